"""What one server accepts, learned from what it refuses."""

import re
from dataclasses import dataclass, replace
from typing import Any, Self

from harp.agents.minds.chat.settings import Output

_OUTPUT = re.compile(
    r"response.?format|json.?(schema|object|mode)|schema|structured|grammar|guided"
)
_NEXT_OUTPUT: dict[Output, Output] = {"schema": "json", "json": "prompt"}


@dataclass(frozen=True)
class Capabilities:
    output: Output
    limit_fields: tuple[str, ...]
    """The names for the reply's token limit that are still worth trying, in order."""
    refused: frozenset[str] = frozenset()

    def body(
        self, sampling: dict[str, Any], name: str, schema: dict[str, Any] | None
    ) -> dict[str, Any]:
        """The request's fields, besides the model and the messages."""
        body = {key: value for key, value in sampling.items() if key not in self.refused}
        limit = body.pop("max_tokens")
        if self.limit_fields:
            body[self.limit_fields[0]] = limit
        if schema and self.output == "schema":
            described = {"name": name, "strict": True, "schema": schema}
            body["response_format"] = {"type": "json_schema", "json_schema": described}
        elif schema and self.output == "json":
            body["response_format"] = {"type": "json_object"}
        return body

    def after(self, complaint: str) -> Self | None:
        """The capabilities without what a complaint names, if it names anything to drop."""
        said = complaint.lower()
        for field in ("seed", "temperature"):
            if field not in self.refused and re.search(rf"\b{field}\b", said):
                return replace(self, refused=self.refused | {field})
        if self.limit_fields and self.limit_fields[0] in said:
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
        if earlier.limit_fields and not self.limit_fields:
            changes.append("no token limit")
        return changes
