"""What the list of runs and a run's own page show."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from harp.experiments.environments.measures import ever_defined
from harp.experiments.results.analysis.differences import flat
from harp.experiments.results.analysis.misses import MEANINGS
from harp.experiments.results.stored_run import Run
from harp.experiments.results.summary import summarise
from harp.experiments.results.trace.fitted import fitted
from harp.experiments.results.trace.reader import Trace
from harp.experiments.viewer import cases
from harp.experiments.viewer.paging import paged
from harp.store.runs import RunRecord

CASES_PER_PAGE = 25
CURVES = {
    "acceptance": "Slates from which the user chose",
    "coverage": "Share of the catalogue shown so far",
    "gini": "Inequality of exposure",
    "long_tail": "Share of exposure in the long tail",
    "entropy": "Variety of a user’s recent interests",
    "homogeneity": "Likeness between users",
    "satisfaction": "Chance that a user took something that it likes",
    "retention": "Users who have not left",
    "regret": "True utility lost against the best slate",
    "tipped": "Users who took an item on a tip",
    "repeats": "Share of what was shown that had been passed over before",
    "visits": "People who came",
    "items_a_visit": "Items taken in a visit",
    "depth": "Pages in a visit",
    "return_time": "Rounds from one visit to the next",
    "seller_gini": "Inequality of sellers’ exposure",
    "sellers": "Sellers with an item on offer",
    "success": "Conversations that found the wish",
    "turns": "Length of a conversation",
    "named": "Conversations in which the wish was given away",
}


class Advance(NamedTuple):
    phase: str
    done: int
    total: int
    """Turns, over all phases."""


class Curve(NamedTuple):
    name: str
    meaning: str
    points: list[tuple[int, float | None]]


def progress(trace: Trace) -> Advance:
    """Items' profiles are many and quick, so they count only where each takes a call."""
    phases, passed = trace.record.phases, trace.record.phases_done
    is_quick = trace.settings.build["item"]["use"] == "rules"
    work = [0 if is_quick and each.name.endswith(" items") else each.turns for each in phases]
    now = min(passed, len(phases) - 1)
    if now + 1 < len(phases) and trace.log.turn_count(now + 1):
        now += 1  # users begin while items still build their profiles
    done = sum(work[:passed])
    done += sum(trace.log.turn_count(at) for at in range(passed, now + 1) if work[at])
    where = f"{phases[now].name}, in {trace.round_name(phases[now].round)}"
    return Advance(where, done, sum(work))


def headline(trace: Trace) -> dict[str, Any]:
    record = trace.record
    return {
        "record": record,
        "summary": summarise(trace.store, record),
        "progress": None if record.status == "done" else progress(trace),
    }


def run_page(trace: Trace, search: str, show: str, sort: str, page: int) -> dict[str, Any]:
    about, rows, record = headline(trace), cases.rows(trace), trace.record
    summary = about["summary"]
    tenths = [(f"{n / 10:.1f}", summary.homophily.get(str(n), 0)) for n in range(10)]
    return about | {
        "cases": paged(cases.choose(rows, search, show, sort), page, CASES_PER_PAGE),
        "query": {"run": record.name, "q": search, "show": show, "sort": sort},
        "everyone": len(rows),
        "traced": sum(row.traced for row in rows),
        "verdicts": sorted(Counter(row.verdict for row in rows).items()),
        "causes": Counter(row.cause for row in rows if row.cause).most_common(),
        "meanings": MEANINGS,
        "ranks": cases.rank_spread(rows) if summary.users else [],
        "homophily": tenths if summary.homophily else [],
        "curves": _curves(summary.rounds),
        "fits": fitted(trace)[-1:],
        "settings": flat(trace.settings),
        "resume": Run(record.name, trace.store.path).command("resume"),
        "groups": [each.name for each in trace.store.groups.all() if record.name in each.runs],
        "others": comparable(record, trace.store.runs.all()),
    }


def comparable(record: RunRecord, runs: Sequence[RunRecord]) -> list[str]:
    """The other runs that look as if on the same cases, or of one world. `compare` makes sure."""

    def cases_of(run: RunRecord) -> tuple[object, ...] | None:
        if run.status != "done" or not run.summary:
            return None
        data = run.facts.get("content", run.dataset)
        if run.summary["rounds"]:
            return data, *(
                run.settings[name] for name in ("seed", "users", "split", "warmup_rounds")
            )
        deciding = (run.settings.get(name) for name in ("seed", "users", "candidates"))
        return data, *deciding, *(run.summary[n] for n in ("users", "split", "negatives"))

    own = cases_of(record)
    return [each.name for each in runs if own and each.id != record.id and cases_of(each) == own]


def _curves(rounds: Sequence[Mapping[str, Any]]) -> list[Curve]:
    return [
        Curve(name, CURVES.get(name, ""), [(r["round"], r[name]) for r in rounds])
        for name in ever_defined(*rounds)
    ]
