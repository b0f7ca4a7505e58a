"""What a replay showed: whose rankings changed, and which neighbours mattered to one of them."""

from collections.abc import Iterator
from itertools import zip_longest

from pydantic import TypeAdapter

from harp.experiments.results.searching import natural
from harp.experiments.results.summary import Facts
from harp.experiments.results.trace.reader import Trace
from harp.protocols import Address, Facets, Frozen, Guidance, Proposal, Ranking, Verdict, Weighed
from harp.protocols.events import steps_in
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
    step: int | None = None
    """Of a visit with several slates, the first that differs. The orders are then the slates."""

    @property
    def ranks(self) -> tuple[int | None, int | None]:
        return _place(self.target, self.before), _place(self.target, self.after)

    @property
    def places_changed(self) -> int:
        return sum(a != b for a, b in zip_longest(self.before, self.after))


class Mattered(Moved):
    """One ranking, with one kept neighbour silent."""

    neighbour: Address
    score_change: float
    """What the first pick's score gains without it."""
    failure: str = ""


MATTERED = TypeAdapter(list[Mattered])


def moved(a: Trace, b: Trace) -> list[Moved]:
    """In every round, the warm-up included."""
    ours, theirs = _slates(a), _slates(b)
    found = []
    for old in a.log.rankings():
        if not (new := b.log.result(old.user, old.round)):
            continue
        about = {"user": old.user, "round": old.round, "target": old.target}
        about["seed"] = a.settings.seed
        visit = old.user, a.loop_round(old.round)
        before, after = ours.get(visit, {}), theirs.get(visit, {})
        steps = sorted(before.keys() | after.keys())
        # A result holds a visit's last ranking, and two visits may end at different steps.
        if len(steps) > 1:
            for step in steps:
                slate, other = before.get(step, ()), after.get(step, ())
                if slate != other:
                    found.append(Moved(**about, step=step, before=slate, after=other))
                    break
        elif new.ranking != old.ranking:
            found.append(Moved(**about, before=old.ranking, after=new.ranking))
    return sorted(found, key=lambda each: (each.round, natural(each.user)))


def _slates(trace: Trace) -> dict[tuple[str, int], dict[int, tuple[str, ...]]]:
    """By user and round of the loop, the slate of each step."""
    visits: dict[tuple[str, int], dict[int, tuple[str, ...]]] = {}
    for round in range(1, trace.settings.loop.rounds + 1):
        for step in steps_in(trace.log.events(round=round)):
            if step.is_slate:
                slates = visits.setdefault((step.user.id, round), {})
                slates[step.number] = tuple(item.id for item in step.shown)
    return visits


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
