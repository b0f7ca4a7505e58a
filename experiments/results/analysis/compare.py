"""The verdict on two runs or groups, of either kind."""

from pathlib import Path

from harp.experiments.config.metrics import is_built_in
from harp.experiments.environments.measures import MORE_MEASURES, TIPPED, titles_of
from harp.experiments.results.analysis.doubts import Side
from harp.experiments.results.analysis.loops import LoopComparison, compare_loops
from harp.experiments.results.analysis.rankings import DECIDING, Comparison, compare_rankings
from harp.experiments.results.groups import Member, Runs, members_of
from harp.experiments.results.stored_run import DEFAULT_STORE
from harp.protocols.errors import unknown


def compare(
    a: Runs,
    b: Runs,
    *,
    on: str | None = None,
    by: str | None = None,
    store: str | Path = DEFAULT_STORE,
) -> Comparison | LoopComparison:
    """Paired tests of `b` against `a`. Each is a run, or a group of seeds by name or as a list.

    `on` is the one measure that decides: by default Hit@1, or for loops any, with Holm's
    correction. `by` is a column about users, or `history`, for each of whose values `segments` has
    a verdict. Refuses runs that are unfinished, on different cases, or of different worlds.
    """
    return compare_sides(members_of(a, store), members_of(b, store), on, by)


def compare_sides(
    a: Side, b: Side, on: str | None = None, by: str | None = None
) -> Comparison | LoopComparison:
    on, is_loop = on and spelled(on, a[0]), bool(a[0].settings.loop.rounds)
    found = compare_loops(a, b, on=on) if is_loop else compare_rankings(a, b, on=on or DECIDING)
    if not by:
        return found
    from harp.experiments.results.analysis.segments import loop_segments, ranking_segments

    parts = loop_segments(a, b, on, by) if is_loop else ranking_segments(a, b, on or DECIDING, by)
    return found.model_copy(update={"by": by, "segments": parts})


def check_measure(side: Side, on: str) -> None:
    """Refuses, before a swap is paid for, a measure that it could not be judged on."""
    known, on = _measures_in(side[0]), spelled(on, side[0])
    can_be_worked_out = on == TIPPED if side[0].settings.loop.rounds else is_built_in(on)
    if on not in known and not can_be_worked_out:
        raise unknown("measure", on, known)


def spelled(on: str, run: Member) -> str:
    """A measure may be named as a table shows it."""
    plain = on.strip().lower().replace(" ", "_")
    if on in _measures_in(run):
        return on
    by_title = {title.lower().replace(" ", "_"): name for name, title in MORE_MEASURES.items()}
    return plain if plain in _measures_in(run) else by_title.get(plain, plain)


def _measures_in(run: Member) -> list[str]:
    return list(titles_of(*run.summary.rounds) or run.summary.metrics)
