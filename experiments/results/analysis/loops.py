"""Closed loops side by side. Users in a loop affect each other, so the unit is the seed."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np

from harp.experiments.environments.measures import is_of_a_round, titles_of
from harp.experiments.results.analysis import doubts
from harp.experiments.results.analysis.differences import Change, changes
from harp.experiments.results.analysis.doubts import Side
from harp.experiments.results.groups import Member, name_of
from harp.experiments.results.statistics.significance import ALPHA, Estimated, holm, p_text, t_test
from harp.graph.edges import Floats
from harp.protocols import Frozen, InputError

ENOUGH_SEEDS = 5
MOST_FAILED = 0.05
"""Failures spread through a loop, so with this share of them no gap is safe."""
_OF_THE_WORLD = ("seed", "users", "split", "warmup_rounds")
_OF_THE_USERS = ("user", "pickiness", "position_bias", "drift", "boredom", "patience")


class Gap(Frozen):
    a: float
    b: float
    difference: float
    """`b - a`."""
    low: float | None
    high: float | None
    """A 95% interval for this figure alone; `None` where there is nothing to take it over."""

    @property
    def form(self) -> str:
        """A format in which a small difference does not read as none."""
        return "+.5f" if 0 < abs(self.difference) < 0.0005 else "+.3f"


class MeasureGap(Gap):
    """Of the mean over the rounds that are compared."""

    p: float | None
    """With Holm's correction for the number of measures."""
    p_alone: float | None
    unit: Literal["seed", "user"] | None
    """What the interval and the test are over."""
    rounds: tuple[Gap, ...]


class LoopComparison(Frozen):
    a: str
    b: str
    seeds: tuple[int, ...]
    users: int
    rounds: tuple[int, ...]
    """Those that are compared: all that both have, less a past that they share."""
    measures: dict[str, MeasureGap]
    differing: tuple[str, ...]
    """The measures in which a difference is claimed."""
    verdict: str
    conclusive: bool
    """False with one seed, or where failures could explain the result."""
    changes: tuple[Change, ...]
    failed: dict[str, int]
    """Slates, in `a` and in `b`."""
    warnings: tuple[str, ...]


def compare_loops(a: Side, b: Side, measures: Sequence[str] = ()) -> LoopComparison:
    """On `measures`, by default all that both have."""
    pairs, unpaired = doubts.paired(a, b)
    names, (a, b) = (name_of(a), name_of(b)), zip(*pairs, strict=True)
    for pair in pairs:
        _check_one_world(*pair)
    rounds, seeds = _rounds(*pairs[0]), tuple(dict.fromkeys(each.settings.seed for each in a))
    titles = titles_of(*(each.summary.rounds[0] for each in (*a, *b)))
    titles = {name: titles[name] for name in measures or titles if name in titles}
    own = [{} if seeds[1:] else _by_user(side, rounds) for side in (a, b)]
    gaps = {
        name: _gap(
            *(by_seed(side, name, rounds) for side in (a, b)), *(each.get(name) for each in own)
        )
        for name in titles
    }
    (gaps,) = corrected([gaps])
    differing = tuple(name for name, gap in gaps.items() if gap.p is not None and gap.p < ALPHA)
    doubt = _failures_could_explain(a, b, [gaps[name] for name in differing])
    if doubt:
        verdict = f"No verdict on the method: {doubt}, which could explain the result."
    elif not any(each.difference for gap in gaps.values() for each in gap.rounds):
        verdict = "No difference: every measure is the same in every round."
    elif not seeds[1:]:
        verdict = _ONE_SEED
    else:
        verdict = _finding(names, {titles[name]: gaps[name] for name in differing}, len(seeds))
    return LoopComparison(
        a=names[0],
        b=names[1],
        seeds=seeds,
        users=a[0].summary.users,
        rounds=tuple(rounds),
        measures=gaps,
        differing=differing if seeds[1:] and not doubt else (),
        verdict=verdict,
        conclusive=bool(seeds[1:]) and not doubt,
        changes=tuple(changes(a[0].run, b[0].run)),
        failed={key: sum(e.summary.failed for e in side) for key, side in (("a", a), ("b", b))},
        warnings=(*unpaired, *_warnings(a, b, len(seeds)), *doubts.warnings_for(a, b)),
    )


_ONE_SEED = (
    "No verdict from one seed. The differences are exactly what the change did to this one world, "
    "and another seed could reverse them."
)


def corrected(families: Sequence[dict[str, MeasureGap]]) -> list[dict[str, MeasureGap]]:
    """By Holm's method, over them all. A measure that never moved is no test."""

    def is_test(gap: MeasureGap) -> bool:
        return gap.p_alone is not None and bool(gap.low or gap.high)

    ps = iter(holm([g.p_alone or 0 for each in families for g in each.values() if is_test(g)]))
    return [
        {
            name: g.model_copy(update={"p": next(ps)}) if is_test(g) else g
            for name, g in each.items()
        }
        for each in families
    ]


def by_seed(side: Side, measure: str, rounds: Sequence[int]) -> Floats:
    """Seeds by rounds. A seed's replicates are averaged."""
    found: defaultdict[int, list[list[float]]] = defaultdict(list)
    for each in side:
        found[each.settings.seed].append([each.summary.rounds[n - 1][measure] for n in rounds])
    return np.array([np.mean(replicates, axis=0) for replicates in found.values()])


def _gap(a: Floats, b: Floats, a_users: Floats | None, b_users: Floats | None) -> MeasureGap:
    by_user = a_users is not None and b_users is not None and a_users.shape == b_users.shape
    gaps = b_users - a_users if by_user and a_users is not None and b_users is not None else b - a

    def figures(ours: Floats, theirs: Floats, found: Estimated) -> dict[str, float | None]:
        means = float(ours.mean()), float(theirs.mean())
        difference = round(means[1] - means[0], 12)
        return {
            "a": means[0],
            "b": means[1],
            "difference": difference,
            "low": found.low,
            "high": found.high,
        }

    overall = t_test(gaps.mean(axis=1).tolist())
    rounds = (figures(a[:, n], b[:, n], t_test(gaps[:, n].tolist())) for n in range(a.shape[1]))
    unit = None if overall.p is None else "user" if by_user else "seed"
    rest = {"p": overall.p, "p_alone": overall.p, "unit": unit, "rounds": tuple(rounds)}
    return MeasureGap.model_validate(figures(a, b, overall) | rest)


def _by_user(side: Side, rounds: Sequence[int]) -> dict[str, Floats]:
    """Users by rounds, for the measures that are means over users. Not once some have left."""
    found: defaultdict[str, list[list[float]]] = defaultdict(list)
    for each in side:
        if each.summary.rounds[rounds[-1] - 1].get("retention", 1) < 1:
            return {}
        with each.run.opened() as (store, record):
            log, loop = store.log(record.id), each.settings.loop
            versions = {
                s["round"]: v for v, s in log.artifact_summaries().items() if is_of_a_round(s)
            }
            for number in rounds:
                results = list(log.results(round=each.settings.warmup_rounds + number))
                artifact = log.artifact(versions[number])
                entropies = json.loads(artifact.data) if artifact else {}
                found["acceptance"].append([r.target in r.ranking[: loop.slate] for r in results])
                found["satisfaction"].append([r.measured.get("satisfaction", 0) for r in results])
                found["entropy"].append([entropies[r.user] for r in results])
    shape = len(side), len(rounds), -1
    return {name: np.reshape(rows, shape).mean(axis=0).T for name, rows in found.items()}


def _rounds(a: Member, b: Member) -> range:
    ours, theirs = a.settings.loop, b.settings.loop
    last = min(ours.rounds, theirs.rounds)
    apart = [
        e.round
        for x, y in ((ours, theirs), (theirs, ours))
        for e in x.interventions
        if e not in y.interventions
    ]
    first = min(apart, default=1)
    is_shared = first <= last and a.summary.rounds[: first - 1] == b.summary.rounds[: first - 1]
    return range(first if is_shared else 1, last + 1)


def _check_one_world(a: Member, b: Member) -> None:
    apart = [
        Change(setting=name, a=a.record.settings[name], b=b.record.settings[name])
        for name in _OF_THE_WORLD
        if getattr(a.settings, name) != getattr(b.settings, name)
    ]
    # Items that a loop adds are stored with its data.
    adds = any(each.add_items for run in (a, b) for each in run.settings.loop.interventions)
    if a.facts.digest != b.facts.digest and not apart:
        named = [f"{each.facts.dataset} ({each.facts.digest[:8]})" for each in (a, b)]
        is_same = adds and (a.facts.dataset, a.settings.data) == (b.facts.dataset, b.settings.data)
        apart += [] if is_same else [Change(setting="dataset", a=named[0], b=named[1])]
    if apart:
        raise InputError(
            f"Loops {a.name!r} and {b.name!r} are of different worlds, so they cannot be paired. "
            f"They differ in {'; '.join(map(str, apart))}. To change one thing in the same world: "
            f"{a.run.command('swap', 'SLOT=NAME')}"
        )


def _failures_could_explain(a: Side, b: Side, claimed: Sequence[MeasureGap]) -> str:
    def share(side: Side) -> float:
        failed = (max(e.summary.failed, sum(e.summary.failures.values())) for e in side)
        return sum(failed) / sum(e.summary.users * len(e.summary.rounds) for e in side)

    if not (worst := max(share(a), share(b))):
        return ""
    nearest = (min(abs(g.low or 0), abs(g.high or 0)) / max(1, abs(g.a), abs(g.b)) for g in claimed)
    is_within_reach = worst >= MOST_FAILED or any(each <= worst for each in nearest)
    return " and ".join(filter(None, map(doubts.failures_in, (a, b)))) if is_within_reach else ""


def _finding(names: tuple[str, str], differing: dict[str, MeasureGap], seeds: int) -> str:
    if not differing:
        return (
            f"No significant difference over {seeds} seeds. Any gap inside an interval may be real."
        )
    said = (
        f"{title[0].lower()}{title[1:]} {gap.difference:{gap.form}} (p = {p_text(gap.p or 0)})"
        for title, gap in differing.items()
    )
    return f"Over {seeds} seeds, {names[1]} differs from {names[0]} in {', '.join(said)}."


def _warnings(a: Side, b: Side, seeds: int) -> Iterator[str]:
    ours, theirs = a[0].settings.loop, b[0].settings.loop
    if seeds == 1:
        yield (
            "With one seed, intervals are over users, as if they did not affect each other, and "
            "measures of the whole world have none. For a verdict, use --seeds 1,2,3,4,5."
        )
    elif seeds < ENOUGH_SEEDS:
        yield f"{seeds} seeds are few: only a large gap can show. Use {ENOUGH_SEEDS} or more."
    if ours.rounds != theirs.rounds:
        yield f"They have {ours.rounds} and {theirs.rounds} rounds. The shared ones are compared."
    if apart := [f"loop.{n}" for n in _OF_THE_USERS if getattr(ours, n) != getattr(theirs, n)]:
        yield f"The simulated users differ ({', '.join(apart)}), so this tests no recommender."
    brief = a[0].summary.fidelity
    if brief and brief["agreement"] <= brief["agreement_of_popularity"]:
        yield "The user model predicts real choices no better than popularity does."
