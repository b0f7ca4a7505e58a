"""Words for messages, here so that every layer above can use them."""


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def title_of(name: str) -> str:
    return name.replace("_", " ").capitalize()
