"""A stored run, as Python sees it."""

import shlex
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from harp.experiments.config.settings import Settings
from harp.experiments.results.notebook_runs import runs_as_html
from harp.experiments.results.slates import history
from harp.experiments.results.summary import Facts, Summary, summarise
from harp.experiments.results.trace.catalogue import catalogue_of
from harp.experiments.results.trace.causes import Cause, causes
from harp.experiments.results.trace.contrast import Contrast, contrast_of
from harp.experiments.results.trace.filters import Filters, select
from harp.experiments.results.trace.happenings import as_row
from harp.experiments.results.trace.parting import Parting, parting
from harp.experiments.results.trace.reader import Trace, warn_if_partial
from harp.experiments.results.trace.records import as_frame
from harp.experiments.results.trace.spread import Reached, spread
from harp.experiments.results.trace.survey import Heard, survey
from harp.protocols import Address, Event, InputError, Message, Result
from harp.store import Store
from harp.store.calls import CallRecord
from harp.store.runs import RunRecord

if TYPE_CHECKING:
    import networkx as nx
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

    def export(self, *, events: bool = False) -> Iterator[dict[str, Any]]:
        """The test cases, or a closed loop's slates or `events`, as `harp export` writes them."""
        if events:
            yield from map(as_row, self.events())
            return
        if self.settings.loop.rounds:
            with self.opened() as (store, record):
                yield from history(store.log(record.id))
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

    def events(self) -> Iterator[Event]:
        """All that happened in a closed loop, in order of round."""
        if not self.settings.loop.rounds:
            raise InputError(f"Run {self.name!r} is not a closed loop, so it has no events.")
        with self.opened() as (store, record):
            yield from store.log(record.id).events()

    def to_frame(self) -> "pd.DataFrame":
        """The test cases, a row each."""
        import pandas as pd

        return pd.DataFrame(self.export())

    def exposure(self) -> "pd.DataFrame":
        """Of a loop's catalogue: each item's `seller`, and how often it was `shown` and `taken`."""
        import pandas as pd

        if not self.settings.loop.rounds:
            raise InputError(f"Run {self.name!r} is not a closed loop, so nothing was shown.")
        with self.traced() as trace:
            sellers = catalogue_of(trace)
            met = Counter((e.kind, e.item.id) for e in trace.log.events() if e.item)
        shown, taken = (
            Counter({item: count for (kind, item), count in met.items() if kind == wanted})
            for wanted in ("shown", "took")
        )
        items = sorted({*sellers, *shown, *taken}, key=lambda item: (-shown[item], item))
        rows = [(item, sellers.get(item, ""), shown[item], taken[item]) for item in items]
        return pd.DataFrame(rows, columns=["item", "seller", "shown", "taken"])

    def trace(self, user: str | None = None, **filters: Unpack[Filters]) -> list[Message]:
        """The messages of a user's turns, or of every user's, in order.

        The filters are `stage`, `round`, `sender`, `item`, `text` and `kind`.
        """
        with self.traced() as trace:
            return list(select(trace, _id(user), **filters))

    def trace_frame(self, user: str | None = None, **filters: Unpack[Filters]) -> "pd.DataFrame":
        """`trace`, a message a row."""
        with self.traced() as trace:
            return as_frame(trace, select(trace, _id(user), **filters))

    def causes(self, message: Message | str) -> Cause:
        """The tree of messages behind one, back to the feedback that wrote what they quote."""
        with self.traced() as trace:
            return causes(trace, message if isinstance(message, str) else message.id)

    def spread(self, message: Message | str, *, hops: int | None = None) -> list[Reached]:
        """Forwards from a message or a note: who read it, passed it on, and ranked with it."""
        with self.traced() as trace:
            warn_if_partial(trace, "steps")
            return spread(trace, message if isinstance(message, str) else message.id, hops)

    def heard(self) -> list[Heard]:
        """How often each agent's offer was kept and cut, the most heard first."""
        with self.traced() as trace:
            warn_if_partial(trace, "counts")
            return survey(trace).heard

    def contrast(self, user: str, *, round: int | None = None) -> Contrast | None:
        """The pick against the target, signal by signal; `None` where the target was the pick."""
        with self.traced() as trace:
            return contrast_of(trace, str(user), round)

    def tables(self) -> "dict[str, pd.DataFrame]":
        """`messages`, `edges`, `placings`, `notes`, `calls` and a loop's `events`, in memory."""
        from harp.experiments.results.trace.table_files import frames

        with self.traced() as trace:
            return frames(trace)

    def write_tables(self, folder: str | Path) -> dict[str, int]:
        """The same as Parquet files, in bounded memory. Returns the rows in each."""
        from harp.experiments.results.trace.table_files import write

        with self.traced() as trace:
            return write(trace, Path(folder).expanduser())

    def diff(self, other: "str | Run", user: str) -> Parting | None:
        """The first of a user's messages that differs in another run; `None` if none does."""
        run = other if isinstance(other, Run) else Run(other, self.store)
        with self.traced() as ours, run.traced() as theirs:
            return parting(ours, theirs, str(user))

    def graph(self, user: str | None = None, *, round: int | None = None) -> "nx.DiGraph[str]":
        """An edge from each neighbour to the user who weighed it, by default in the last round."""
        from harp.experiments.results.trace.graphs import gated_graph

        with self.traced() as trace:
            return gated_graph(trace, _id(user), round)

    def call(self, call_id: int) -> CallRecord | None:
        """A model call that a message refers to; `None` once the cache has been pruned of it."""
        with self.opened() as (store, _):
            return store.calls.get(call_id)

    def titles(self, items: Iterable[str]) -> dict[str, str]:
        """Of those that have one."""
        addresses = [Address.item(item) for item in items]
        with self.traced() as trace:
            trace.learn(addresses)
            return {each.id: title for each in addresses if (title := trace.title(each.id))}

    def dataset(self) -> "Dataset":
        """The data as it was read and prepared."""
        from harp.experiments.datasets.dataset import Dataset

        with self.opened() as (store, record):
            return Dataset.from_parts(store.datasets.parts(record.dataset))

    def known(self, *, before_warmup: bool = False) -> "pd.DataFrame":
        """The interactions that were known at test time, by user and oldest first."""
        from harp.experiments.datasets.split import Split

        return Split(self.dataset(), self.settings).known_rows(before_warmup=before_warmup)

    def command(self, verb: str, *words: str) -> str:
        """A `harp` command about this run, ready to paste."""
        place = [] if str(self.store) == DEFAULT_STORE else ["--store", str(self.store)]
        if (
            verb in ("trace", "recommend") and words and words[0].startswith("-")
        ):  # an id, not an option
            return shlex.join(["harp", verb, self.name, *place, "--", *words])
        return shlex.join(["harp", verb, self.name, *words, *place])

    def _repr_html_(self) -> str:
        return runs_as_html(self.name, [self.summary])

    @contextmanager
    def opened(self) -> Iterator[tuple[Store, RunRecord]]:
        with Store(self.store, read_only=True) as store:
            yield store, store.runs.get(self.name)

    @contextmanager
    def traced(self) -> Iterator[Trace]:
        with self.opened() as (store, record):
            yield Trace(store, record)


def _id(user: object) -> str | None:
    return None if user is None else str(user)


def list_runs(store: str | Path = DEFAULT_STORE) -> list[Run]:
    """A store's runs, oldest first."""
    with Store.if_any(store) as opened:
        return [Run(name, opened.path) for name in opened.runs.names()] if opened else []
