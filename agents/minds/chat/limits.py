"""The limit on a reply: what it needs, plus room to think, within what the server allows."""

import re
from math import ceil
from typing import Any

from harp.agents.minds.chat.settings import Thinking
from harp.protocols.gateway import Tokens

ROOM_TO_THINK: dict[Thinking | None, int] = {
    None: 2_000,
    "off": 500,
    "minimal": 1_500,
    "low": 2_000,
    "medium": 6_000,
    "high": 16_000,
    "xhigh": 24_000,
    "max": 32_000,
}
SMALLEST_LIMIT = 64
PROMPT_OVERHEAD = 400
"""Tokens that a chat template, or a provider's preamble to a schema, may add."""

_TOKENS_OF_TEXT = {"field": 250, "inner field": 60, "item": 20}
_ITEMS_IF_UNBOUNDED = 16
_OVERFLOW = re.compile(
    r"context.?(length|size|limit|window)|prompt is too long|input is too long|max_model_len"
    r"|(max.?\w*tokens|token count).{0,60}(too large|exceeds|>|less than|valid range|range from)"
)
_CONTEXT = re.compile(
    r"(?:context (?:length|size|window)(?: is| of)? \(?|n_ctx\W+|context limit: [\d +]+> )(\d+)"
)
_PROMPT = re.compile(
    r"(?:has|contains) (\d+) input tokens|(\d+) in the messages|n_prompt_tokens\W+(\d+)"
    r"|resulted in (\d+) tokens|too long: (\d+) tokens|context limit: (\d+) \+"
)
_LONGEST_REPLY = re.compile(
    r"at most (\d+) completion|> (\d+), which is the max|is \[1, (\d+)\]|or equal to \W?(\d+)"
)


def reply_tokens(schema: dict[str, Any], place: str = "") -> int:
    """A generous count for a reply that follows a schema."""
    if "anyOf" in schema:
        return max(reply_tokens(each, place) for each in schema["anyOf"])
    if "properties" in schema:
        inner = "inner field" if place else "field"
        return sum(5 + reply_tokens(each, inner) for each in schema["properties"].values())
    if "items" in schema:
        return schema.get("maxItems", _ITEMS_IF_UNBOUNDED) * reply_tokens(schema["items"], "item")  # type: ignore[no-any-return]
    return _TOKENS_OF_TEXT[place] if schema.get("type") == "string" and "enum" not in schema else 4


def is_overflow(complaint: str) -> bool:
    """Claude's complaint of a limit under its budget for thinking is the opposite."""
    return bool(_OVERFLOW.search(complaint.lower())) and "budget_tokens" not in complaint


class Limits:
    """What has been learned of one model. A prompt's `size` is in bytes."""

    def __init__(self, room: int) -> None:
        self.room = room
        self.context: int | None = None
        self.longest_reply: int | None = None
        self._tokens, self._bytes = 1, 4
        self._densest = 0.5
        self._overrun = 0

    def fit(self, wanted: int, size: int) -> int:
        limit = min(wanted, self.longest_reply or wanted)
        if self.context:
            left = self.context - ceil(size * self._tokens / self._bytes)
            limit = min(limit, max(left, SMALLEST_LIMIT))
        return limit

    def most(self, limit: int, size: int) -> Tokens:
        """The most that a request could be billed."""
        return Tokens(ceil(size * self._densest) + PROMPT_OVERHEAD, limit + self._overrun)

    def after_reply(self, tokens: Tokens, limit: int, size: int, thinking: int) -> None:
        self._tokens, self._bytes = self._tokens + tokens.prompt, self._bytes + size
        self._densest = max(self._densest, 1.2 * (tokens.prompt - PROMPT_OVERHEAD) / size)
        self.room = max(self.room, ceil(1.5 * thinking))
        # Some servers think outside the limit.
        self._overrun = max(self._overrun, 2 * (tokens.completion - limit))

    def after_overflow(self, complaint: str, limit: int, size: int) -> int:
        """A smaller limit to try. It is negative if the prompt alone is too long."""
        said = complaint.lower()
        self.context = _number(_CONTEXT, said) or self.context
        self.longest_reply = _number(_LONGEST_REPLY, said) or self.longest_reply
        if self.context and (prompt := _number(_PROMPT, said)) and self.context - prompt < limit:
            return self.context - prompt
        fitting = self.fit(limit, size)
        return fitting if SMALLEST_LIMIT < fitting < 0.9 * limit else int(0.75 * limit)


def _number(pattern: re.Pattern[str], text: str) -> int | None:
    match = pattern.search(text)
    return int(match[match.lastindex or 0]) if match else None
