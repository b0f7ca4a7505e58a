"""What one server accepts, learned from what it refuses."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Self

from harp.agents.minds.chat.settings import Output

_OUTPUT = re.compile(
    r"response.?format|json.?(schema|object|mode)|schema|structured|grammar|guided|tool.?choice"
)
_NEXT_OUTPUT: dict[Output, Output] = {"schema": "json", "json": "prompt"}
# What can be left out, by the words for it in a refusal.
_OPTIONAL = {
    "seed": re.compile(r"\bseed\b"),
    "temperature": re.compile(r"\btemperature\b"),
    "bounds": re.compile(r"\b(min|max)items\b|['\"`](minimum|maximum|maxlength)['\"`]"),
    "chat_template_kwargs": re.compile(r"chat_template_kwargs"),
    "tool_choice": re.compile(r"tool.?choice"),
    "thinking": re.compile(r"reasoning|effort|\bthink"),
}
# These are sent only with an option.
_SENT_WITH = {
    "chat_template_kwargs": "thinking",
    "thinking": "thinking",
    "tool_choice": "tool_choice",
}


def is_about_output(complaint: str) -> bool:
    return bool(_OUTPUT.search(complaint.lower()))


@dataclass(frozen=True)
class Capabilities:
    output: Output
    limit_fields: tuple[str, ...] = ()
    """The names for the reply's token limit that are still worth trying, in order."""
    refused: frozenset[str] = frozenset()
    most_properties: int | None = None
    """In one schema. A larger one is asked for in JSON mode."""

    def without_named(self, complaint: str, options: Collection[str]) -> Self | None:
        """The capabilities without what a refusal names, if it names anything to drop."""
        said = complaint.lower()
        for name, words in _OPTIONAL.items():
            is_sent = name not in _SENT_WITH or _SENT_WITH[name] in options
            if is_sent and name not in self.refused and words.search(said):
                return replace(self, refused=self.refused | {name})
        if len(self.limit_fields) > 1 and self.limit_fields[0] in said:
            return replace(self, limit_fields=self.limit_fields[1:])
        return None

    def plainer(self) -> Self | None:
        """The capabilities with the next simpler way of asking for JSON."""
        plainer = _NEXT_OUTPUT.get(self.output)
        return replace(self, output=plainer) if plainer else None

    def changes_from(self, earlier: Self) -> list[str]:
        changes = [f"no `{field}`" for field in sorted(self.refused - earlier.refused)]
        if self.output != earlier.output:
            changes.append("JSON mode" if self.output == "json" else "JSON by the prompt alone")
        return changes
