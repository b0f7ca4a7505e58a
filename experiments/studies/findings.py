"""What a study found: means and spreads over its repeats, and a paired test for each row."""

import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from harp.experiments.results.analysis.cases import cases_key
from harp.experiments.results.analysis.compare import difference
from harp.experiments.results.statistics import significance
from harp.experiments.results.statistics.metrics import Measures
from harp.experiments.results.stored_run import Run
from harp.experiments.studies.study import Arm, Study
from harp.protocols import Frozen

if TYPE_CHECKING:
    import pandas as pd


class Trial(NamedTuple):
    arm: Arm
    run: Run
    reused: bool
    """Whether it was in the store before, finished or not."""


class Row(Frozen):
    """A variant at one point of the grid, over all its seeds and replicates."""

    variant: str
    place: str
    runs: tuple[str, ...]
    mean: dict[str, float]
    spread: dict[str, float]
    """The standard deviation over the runs; empty for one run."""
    gain: float | None = None
    """In Hit@1, over the first variant at this point, or with no variants over the first point."""
    p: float | None = None
    """Of that gain, with Holm's correction over the study. `None` where the cases differ."""


@dataclass(frozen=True)
class Findings:
    study: Study
    trials: tuple[Trial, ...]
    skipped: dict[str, str]
    """Why each run that could not be made could not, by label."""

    @property
    def runs(self) -> list[Run]:
        return list(dict.fromkeys(trial.run for trial in self.trials))

    @cached_property
    def rows(self) -> list[Row]:
        repeats: defaultdict[tuple[str, str], list[Run]] = defaultdict(list)
        for arm, run, _ in self.trials:
            repeats[arm.variant, arm.place].append(run)
        references: dict[str, list[Run]] = {}
        rows = []
        for (variant, place), runs in repeats.items():
            reference = references.setdefault(place if variant else "", runs)
            gain, p = (None, None) if reference is runs else _paired(reference, runs)
            mean, spread = mean_and_spread(runs)
            names = tuple(run.name for run in runs)
            rows.append(
                Row(
                    variant=variant,
                    place=place,
                    runs=names,
                    mean=mean,
                    spread=spread,
                    gain=gain,
                    p=p,
                )
            )
        adjusted = iter(significance.holm([row.p for row in rows if row.p is not None]))
        return [r if r.p is None else r.model_copy(update={"p": next(adjusted)}) for r in rows]

    def to_frame(self) -> "pd.DataFrame":
        """A row for each run: its variant, its place in the grid, its metrics and its cost."""
        import pandas as pd

        return pd.DataFrame(
            {
                "variant": arm.variant or summary.preset,
                **arm.point,
                "seed": run.settings.seed,
                **arm.repeat,
                "run": run.name,
                "users": summary.users,
                "failed": summary.failed,
                **summary.metrics,
                "calls": summary.calls.made,
                "cached": summary.calls.cached,
                "cost": summary.calls.cost,
                "seconds": summary.seconds,
            }
            for arm, run, _ in self.trials
            for summary in [run.summary]
        )

    def instruction_remark(self) -> str:
        """How much of the last variant's gain goes when instructions do, if the study shows it."""
        last = {row.place: row for row in self.rows}
        full, bare = last.get("instruction=everywhere"), last.get("instruction=none")
        if not (full and bare and full.gain is not None and bare.gain is not None):
            return ""
        gains = (
            f"{full.variant} gains {full.gain:+.3f} with the instruction everywhere, and "
            f"{bare.gain:+.3f} without it"
        )
        if full.gain <= 0 or full.p is None or full.p >= significance.ALPHA:
            return f"{gains}: there is no significant gain for the instruction to explain."
        return f"{gains}: the instruction explains {1 - bare.gain / full.gain:.0%} of the gain."


def mean_and_spread(runs: Sequence[Run]) -> tuple[dict[str, float], dict[str, float]]:
    scored = [run.metrics for run in runs]
    values = {metric: [each[metric] for each in scored] for metric in scored[0]}
    spread = {m: statistics.stdev(each) for m, each in values.items()} if len(runs) > 1 else {}
    return {metric: statistics.fmean(each) for metric, each in values.items()}, spread


def _paired(before: Sequence[Run], after: Sequence[Run]) -> tuple[float | None, float | None]:
    pairs = [(a.results(), b.results()) for a, b in zip(before, after, strict=False)]
    if len(before) != len(after) or any(cases_key(a) != cases_key(b) for a, b in pairs):
        return None, None
    measures = Measures()
    hits = [[measures.by_user("hit@1", [*measures.rankings(r)]) for r in pair] for pair in pairs]
    if len(pairs) == 1:
        found = difference("hit@1", *hits[0])
        return found.difference, found.p
    # Repeats ask the same users again, so the unit that is resampled is the user, not the case.
    gaps: defaultdict[str, list[float]] = defaultdict(list)
    for (results, _), figures in zip(pairs, hits, strict=True):
        for user, old, new in zip(dict.fromkeys(r.user for r in results), *figures, strict=True):
            gaps[user].append(new - old)
    gain = statistics.fmean(gap for each in gaps.values() for gap in each)
    return gain, significance.paired_bootstrap([sum(each) for each in gaps.values()]).p
