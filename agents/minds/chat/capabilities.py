"""What one server accepts, learned from what it refuses."""

import re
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
    "thinking": re.compile(r"reasoning|effort|\bthink"),
}


@dataclass(frozen=True)
class Capabilities:
    output: Output
    limit_fields: tuple[str, ...] = ()
    """The names for the reply's token limit that are still worth trying, in order."""
    refused: frozenset[str] = frozenset()
    most_properties: int | None = None
    """In one schema. A larger one is asked for in JSON mode."""

    def after(self, complaint: str, *, thinks: bool) -> Self | None:
        """The capabilities without what a refusal names, if it names anything to drop."""
        said = complaint.lower()
        for name, words in _OPTIONAL.items():
            is_sent = thinks or name not in ("thinking", "chat_template_kwargs")
            if is_sent and name not in self.refused and words.search(said):
                return replace(self, refused=self.refused | {name})
        if len(self.limit_fields) > 1 and self.limit_fields[0] in said:
            return replace(self, limit_fields=self.limit_fields[1:])
        return self.plainer() if _OUTPUT.search(said) else None

    def plainer(self) -> Self | None:
        """The capabilities with the next simpler way of asking for JSON."""
        plainer = _NEXT_OUTPUT.get(self.output)
        return replace(self, output=plainer) if plainer else None

    def changes_from(self, earlier: Self) -> list[str]:
        changes = [f"no `{field}`" for field in sorted(self.refused - earlier.refused)]
        if self.output != earlier.output:
            changes.append("JSON mode" if self.output == "json" else "JSON by the prompt alone")
        return changes
