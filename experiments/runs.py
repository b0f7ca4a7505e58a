"""A stored run, as Python sees it."""

import shlex
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harp.experiments.analysis.summary import Facts, Summary, summarise
from harp.experiments.settings.model import Settings
from harp.protocols import Address, InputError, Message, Result
from harp.protocols.errors import unknown
from harp.store import Store
from harp.store.calls import CallRecord
from harp.store.runs import RunRecord

if TYPE_CHECKING:
    import pandas as pd

    from harp.experiments.datasets.dataset import Dataset

DEFAULT_STORE = "harp.db"


@dataclass(frozen=True)
class Run:
    """A name and a store. Each method reads afresh, so it also follows a run that is under way."""

    name: str
    store: Path

    @property
    def settings(self) -> Settings:
        return Settings.model_validate(self.record.settings)

    @property
    def summary(self) -> Summary:
        with self.opened() as (store, record):
            return summarise(store, record)

    @property
    def metrics(self) -> dict[str, float]:
        return self.summary.metrics

    @property
    def record(self) -> RunRecord:
        with self.opened() as (_, record):
            return record

    @property
    def facts(self) -> Facts:
        return Facts.model_validate(self.record.facts)

    def results(self, *, warmup: bool = False) -> list[Result]:
        """The test cases, or the warm-up cases, in order of user."""
        with self.opened() as (store, record):
            return list(store.log(record.id).results(final=not warmup))

    def export(self) -> Iterator[dict[str, Any]]:
        """The test cases, as `harp export` writes them."""
        for result in self.results():
            yield {
                "user": result.user,
                "target": result.target,
                "rank": result.rank,
                "candidates": list(result.candidates),
                "ranking": list(result.ranking),
                "scores": list(result.scores),
                "history": list(result.history),
                **({"failure": result.failure} if result.failure else {}),
            }

    def to_frame(self) -> "pd.DataFrame":
        """The test cases, a row each."""
        import pandas as pd

        return pd.DataFrame(self.export())

    def trace(self, user: str) -> list[Message]:
        """Every message of a user's turns, in order."""
        address = Address.user(str(user))
        with self.opened() as (store, record):
            log = store.log(record.id)
            messages = [
                m for phase in range(len(record.phases)) for m in log.messages(phase, address)
            ]
            if messages:
                return messages
            played = {
                a.id for phase in range(len(record.phases)) for a in log.agents(phase) if a.is_user
            }
        if address.id in played:
            raise InputError(f"User {address.id!r} is outside the run's trace_share. Try another.")
        raise unknown("user", address.id, played, f"It took no turn in run {self.name!r}.")

    def call(self, call_id: int) -> CallRecord | None:
        """A model call that a message refers to; `None` once the cache has been pruned of it."""
        with self.opened() as (store, _):
            return store.calls.get(call_id)

    def titles(self, items: Iterable[str]) -> dict[str, str]:
        with self.opened() as (store, record):
            return store.datasets.titles(record.dataset, items)

    def dataset(self) -> "Dataset":
        """The data as it was read and prepared."""
        from harp.experiments.datasets.dataset import Dataset

        with self.opened() as (store, record):
            return Dataset.from_parts(store.datasets.parts(record.dataset))

    def command(self, verb: str, *words: str) -> str:
        """A `harp` command about this run, ready to paste."""
        place = [] if str(self.store) == DEFAULT_STORE else ["--store", str(self.store)]
        return shlex.join(["harp", verb, self.name, *words, *place])

    @contextmanager
    def opened(self) -> Iterator[tuple[Store, RunRecord]]:
        with Store(self.store, read_only=True) as store:
            yield store, store.runs.get(self.name)


def open_run(name: "str | Run", store: str | Path = DEFAULT_STORE) -> Run:
    """The run of this name."""
    if isinstance(name, Run):
        return name
    with Store(store) as opened:
        return Run(opened.runs.get(name).name, opened.path)


def list_runs(store: str | Path = DEFAULT_STORE) -> list[Run]:
    """A store's runs, oldest first."""
    if not Path(store).expanduser().exists():
        return []
    with Store(store) as opened:
        return [Run(name, opened.path) for name in opened.runs.names()]
