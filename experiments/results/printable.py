"""Whatever a user or a model wrote is shown as text, never as codes."""

import re

_CONTROL = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def printable(value: object) -> str:
    """With each control character spelled out, as in `\\x1b`."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], str(value))


def no_formula(text: str) -> str:
    """A spreadsheet reads a cell that starts with an apostrophe as text."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def dollars(cost: float | None) -> str:
    return "price unknown" if cost is None else f"${cost:,.2f}" if cost >= 1 else f"${cost:.4f}"
