"""What the runner does on seeing that a user's code keeps state of its own."""

from collections.abc import Sequence

from harp.protocols import HarpError
from harp.store import Store
from harp.store.runs import RunRecord


class KeptState(HarpError):
    """These variables changed in turns that one process did not play in order, from the first.

    The run then notes that, and goes over its turns again in that way.
    """

    def __init__(self, variables: list[str]) -> None:
        super().__init__(variables)
        self.variables = variables


def note_state(store: Store, run: RunRecord, variables: Sequence[str]) -> None:
    facts = store.runs.get(run.name).facts
    if not facts.get("kept_state"):
        store.runs.update(run.id, facts=facts | {"kept_state": list(variables)})
