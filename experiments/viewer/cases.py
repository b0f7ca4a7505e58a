"""A run's cases as rows to search, filter and sort."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import groupby
from typing import Any, NamedTuple

from harp.experiments.results.analysis.misses import causes_of_misses
from harp.experiments.results.searching import holds, natural
from harp.experiments.results.stored_run import Run
from harp.experiments.results.trace.reader import Trace
from harp.protocols import Address, Result
from harp.protocols.errors import unknown


class CaseRow(NamedTuple):
    """A test case; before the test and in a closed loop, a user's latest case."""

    user: str
    round: int | None
    """Only where the user has rows in several."""
    verdict: str
    cause: str
    rank: int | None
    target: Address | None
    pick: Address | None
    titles: tuple[str, str]
    """Of the target and the pick."""
    failure: str
    rounds: int
    accepted: int
    """Of a closed loop's rounds so far, those in which the user took something."""
    traced: bool


def verdict(trace: Trace, result: Result) -> str:
    if result.failure:
        return "failed"
    if trace.loop_round(result.round):
        return "accepted" if result.target else "skipped"
    return "hit" if result.rank == 1 else "miss"


def places_taken(trace: Trace, user: Address | None = None) -> dict[tuple[str, int], int | None]:
    """By user and round of the run, the place on its slate of the first item that a visit took."""
    places: dict[tuple[str, int], int | None] = {}
    for event in (each for each in trace.log.events(agent=user) if each.kind == "took"):
        places.setdefault((event.agent.id, event.round + trace.settings.warmup_rounds), event.place)
    return places


ORDERS: dict[str, Callable[[CaseRow], Any]] = {
    "user": lambda row: natural(row.user),
    "rank": lambda row: (row.rank is None, row.rank or 0),
    "result": lambda row: (row.verdict, row.cause),
    "target": lambda row: row.titles[0].casefold(),
    "pick": lambda row: row.titles[1].casefold(),
    "accepted": lambda row: row.accepted,
}


def rows(trace: Trace) -> Sequence[CaseRow]:
    record, run = trace.record, Run(trace.record.name, trace.store.path)
    if record.status == "done":
        return _remembered(run, (record.created, record.seconds))
    return _read(run)


def choose(found: Sequence[CaseRow], search: str, show: str, sort: str) -> list[CaseRow]:
    """`show` is a verdict, a cause of miss or `traced`. `sort` is a column; `-` reverses it."""
    if (column := sort.removeprefix("-")) not in ORDERS:
        raise unknown("column", column, ORDERS)
    kept = [
        row
        for row in found
        if show in ("", row.verdict, row.cause, "traced" * row.traced)
        and (not search or _matches(row, search))
    ]
    kept.sort(key=ORDERS["user"])
    return sorted(kept, key=ORDERS[column], reverse=sort.startswith("-"))


def _matches(row: CaseRow, search: str) -> bool:
    """A row names its user as "User 29", and that finds this user alone."""
    word, _, id = search.strip().partition(" ")
    if word.casefold() == "user" and id.strip() == row.user:
        return True
    return any(holds(each, search) for each in (row.user, *row.titles, row.failure))


def rank_spread(found: Sequence[CaseRow]) -> list[tuple[str, int]]:
    """How many targets came at each of the first ten places, lower, and nowhere."""
    counts = Counter(row.rank and min(row.rank, 11) for row in found)
    last = max(filter(None, counts), default=0)
    spread = [("11+" if rank > 10 else str(rank), counts[rank]) for rank in range(1, last + 1)]
    return spread + [("none", counts[None])] * bool(counts[None])


@lru_cache(maxsize=8)
def _remembered(run: Run, version: tuple[float, float]) -> Sequence[CaseRow]:
    return _read(run)


def _read(run: Run) -> Sequence[CaseRow]:
    with run.traced() as trace:
        results = list(trace.log.results(final=True))
        causes = causes_of_misses(run) if results else {}
        so_far = groupby(() if results else trace.log.results(), lambda result: result.user)
        cases = [[each] for each in results] or [list(each) for _, each in so_far]
        tests = Counter(user for user, _ in {(each.user, each.round) for each in results})
        named = [(_item(each[-1].target), _item(*each[-1].ranking[:1])) for each in cases]
        trace.learn(item for pair in named for item in pair if item)
        found, traced, places = [], set(trace.users()), places_taken(trace)
        for each, (target, pick) in zip(cases, named, strict=True):
            last = each[-1]
            judged = verdict(trace, last)
            cause = causes.get((last.user, last.target), "") if judged == "miss" else ""
            titles = (trace.name(target) if target else "", trace.name(pick) if pick else "")
            taken = [bool(result.target) for result in each if trace.loop_round(result.round)]
            rank = places.get((last.user, last.round)) if taken else last.rank
            about = (rank, target, pick, titles, last.failure, len(taken), sum(taken))
            round = last.round if tests[last.user] > 1 else None
            found.append(CaseRow(last.user, round, judged, cause, *about, last.user in traced))
        return found


def _item(item: str = "") -> Address | None:
    return Address.item(item) if item else None
