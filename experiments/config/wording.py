"""Words for messages, here so that every layer above can use them."""


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def title_of(name: str) -> str:
    return name.replace("_", " ").capitalize()


def round_name(round: int, warmups: int, *, is_loop: bool) -> str:
    """A closed loop's rounds go by one count, that of its export and its interventions."""
    if not is_loop:
        return f"round {round}"
    if round > warmups:
        return f"round {round - warmups}"
    if not round:
        return "the start"
    return f"the warm-up ({round})" if warmups > 1 else "the warm-up"
