"""What a replay showed: whose rankings changed, and which neighbours mattered to one of them."""

from collections.abc import Iterator

from pydantic import TypeAdapter

from harp.experiments.results.searching import natural
from harp.experiments.results.summary import Facts
from harp.experiments.results.trace.reader import Trace
from harp.protocols import Address, Facets, Frozen, Guidance, Proposal, Ranking, Verdict, Weighed
from harp.store.runs import RunRecord

WORKED_OUT = {
    Weighed: "understand.gate=off",
    Facets: "understand.facets=off",
    Guidance: "understand.rank.profiles=none",
    Ranking: "understand.rank=off",
    Proposal: "sync.reflect=off",
    Verdict: "sync.critic=off",
}
"""What an agent works out is not delivered to it, so it goes by a swap and not by `without`."""
_CHANGES_NO_RESULT = ("without", "budget", "concurrency", "workers", "cluster", "cohort")


class Moved(Frozen):
    """A ranking that differs in a replay. Ids are the dataset's own."""

    user: str
    round: int
    before: tuple[str, ...]
    after: tuple[str, ...]
    target: str
    """The best placed, of several. In a closed loop, what the user first took, if anything."""

    seed: int | None = None

    @property
    def ranks(self) -> tuple[int | None, int | None]:
        return _place(self.target, self.before), _place(self.target, self.after)

    @property
    def places_changed(self) -> int:
        return sum(a != b for a, b in zip(self.before, self.after, strict=False))


class Mattered(Moved):
    """One ranking, with one kept neighbour silent."""

    neighbour: Address
    score_change: float
    """What the first pick's score gains without it."""
    failure: str = ""


MATTERED = TypeAdapter(list[Mattered])


def moved(a: Trace, b: Trace) -> list[Moved]:
    """In every round, the warm-up included."""
    found = []
    for old in a.log.rankings():
        if (new := b.log.result(old.user, old.round)) and new.ranking != old.ranking:
            about = {"user": old.user, "round": old.round, "target": old.target}
            about["seed"] = a.settings.seed
            found.append(Moved(**about, before=old.ranking, after=new.ranking))
    return sorted(found, key=lambda each: (each.round, natural(each.user)))


def is_confounded(a: Trace, b: Trace) -> bool:
    """Whether other code made the replay, so that not all that moved is for what it lacks."""
    return _code(a.record) != _code(b.record)


def stored_mattering(trace: Trace, user: str, round: int) -> list[Mattered] | None:
    body = trace.log.replay(user, round)
    return None if body is None else MATTERED.validate_json(body)


def replays_without(trace: Trace, name: str) -> Iterator[str]:
    """The finished runs that differ from this one only by lacking an agent or a message."""

    def rest(run: RunRecord) -> object:
        settings = type(trace.settings).model_validate(run.settings)
        return run.dataset, _code(run), settings.model_dump(exclude=set(_CHANGES_NO_RESULT))

    wanted = [*trace.settings.without, name]
    for each in trace.store.runs.all():
        if (
            each.status == "done"
            and each.settings.get("without") == wanted
            and rest(each) == rest(trace.record)
        ):
            yield each.name


def _code(run: RunRecord) -> object:
    facts = Facts.model_validate(run.facts)
    return facts.versions.get("code"), facts.fingerprints


def _place(item: str, ranking: tuple[str, ...]) -> int | None:
    return ranking.index(item) + 1 if item in ranking else None
