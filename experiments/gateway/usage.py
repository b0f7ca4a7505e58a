"""What a run has spent so far."""

from typing import NamedTuple

from harp.experiments.config.wording import counted
from harp.experiments.results.printable import dollars


class Usage(NamedTuple):
    calls: int = 0
    cached: int = 0
    tokens: int = 0
    cost: float | None = None
    retries: int = 0
    """The requests that this command has made for a call after its first."""

    def __str__(self) -> str:
        said = [counted(self.calls, "call"), f"{self.cached:,} cached"]
        if self.retries:
            said.append(counted(self.retries, "retry", "retries"))
        return ", ".join([*said, f"{self.tokens:,} tokens", dollars(self.cost)])
