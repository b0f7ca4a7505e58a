"""What looks like a key in `chat.extra_body`, which is stored and shown."""

import re
from typing import Any

_NAME_OF_A_KEY = re.compile(
    r"(api|access|secret|private|subscription).?key|secret|password|authorization|credentials"
    r"|^(key|token)$|(auth|access|api|session|bearer|ad|hf).?token$",
    re.IGNORECASE,
)
_HEADER_WITH_A_KEY = re.compile(r"auth|cookie|key|token|session|signature", re.IGNORECASE)
_KEY = re.compile(r"sk-[\w-]{6,}|Bearer \S|AIza[\w-]{20,}")


def names_of_keys(extra_body: Any) -> list[str]:
    names: list[str] = []
    _hidden("", extra_body, names)
    return names


def without_keys(extra_body: Any) -> Any:
    return _hidden("", extra_body, [])


def _hidden(name: str, value: Any, names: list[str], is_header: bool = False) -> Any:
    if isinstance(value, dict):
        are_headers = name.lower().endswith("headers")
        return {inner: _hidden(inner, each, names, are_headers) for inner, each in value.items()}
    if isinstance(value, list):
        return [_hidden(name, each, names) for each in value]
    is_named = _NAME_OF_A_KEY.search(name) or (is_header and _HEADER_WITH_A_KEY.search(name))
    if isinstance(value, str) and (is_named or _KEY.match(value)):
        names.append(name)
        return "(a key, not shown)"
    return value
