"""What could make a verdict on two loops wrong, or forbids one."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from harp.experiments.config.pacing import is_among
from harp.experiments.environments.measures import TIPPED
from harp.experiments.results.analysis import doubts
from harp.experiments.results.analysis.credentials import (
    no_better_than_chance,
)
from harp.experiments.results.analysis.differences import Change, later_settings
from harp.experiments.results.analysis.doubts import Side
from harp.experiments.results.analysis.gaps import MeasureGap
from harp.experiments.results.analysis.verdict_check import Verdicts
from harp.experiments.results.groups import Member
from harp.protocols import InputError

ENOUGH_SEEDS = 5
MOST_FAILED = 0.05
"""Failures and empty slates spread through a loop, so with this share of them no gap is safe."""
_OF_THE_WORLD = ("seed", "users", "split", "warmup_rounds")
_OF_THE_USERS = (
    *("user", "pickiness", "acceptance", "position_bias"),
    *("drift", "boredom", "patience", "remembers", "price_response"),
)


def check_one_world(a: Member, b: Member) -> None:
    apart = [
        Change(setting=name, a=a.record.settings[name], b=b.record.settings[name])
        for name in _OF_THE_WORLD
        if getattr(a.settings, name) != getattr(b.settings, name)
    ]
    if not apart and not _have_one_dataset(a, b):
        named = [f"{each.facts.dataset} ({each.facts.content[:8]})" for each in (a, b)]
        apart.append(Change(setting="dataset", a=named[0], b=named[1]))
    if apart:
        raise InputError(
            f"Loops {a.name!r} and {b.name!r} are of different worlds, so they cannot be paired. "
            f"They differ in {'; '.join(map(str, apart))}. To change one thing in the same world: "
            f"{a.run.command('swap', 'SLOT=NAME')}"
        )


def _have_one_dataset(a: Member, b: Member) -> bool:
    """Items that a loop adds are stored with its data, and do not make it another."""
    if a.facts.content == b.facts.content:
        return True
    added = {i.id for run in (a, b) for e in run.settings.loop.interventions for i in e.add_items}
    digests = set()
    for dataset in (a.run.dataset(), b.run.dataset()):
        listed = {id: item for id, item in dataset.items.items() if id not in added}
        digests.add(replace(dataset, items=listed).content)
    return len(digests) == 1


def unfit_people(a: Side, b: Side, check: Verdicts | None) -> str:
    ours, theirs = a[0].summary.fidelity, b[0].summary.fidelity
    has_one_rate = ours.get("fitted_acceptance") == theirs.get("fitted_acceptance")
    if has_one_rate and ours.get("reluctance") != theirs.get("reluctance"):
        return (
            "the wish to skip was fitted anew in each, to give one acceptance, which hides the "
            "change. Give both the same loop.acceptance_of and loop.acceptance_slate; or change "
            "the people by a swap with --from-round 1"
        )
    if check and check.passed:  # as where people did not choose what they rated
        return ""
    return no_better_than_chance(a) or no_better_than_chance(b)


def could_explain(a: Side, b: Side, claimed: Sequence[MeasureGap]) -> str:
    undone = [doubts.undone_in(side, "empty", MOST_FAILED) for side in (a, b)]
    undone += [doubts.undone_in(side, "unscored", doubts.MOST_UNSCORED) for side in (a, b)]
    return " and ".join(filter(None, [_failures_could_explain(a, b, claimed), *undone]))


def _failures_could_explain(a: Side, b: Side, claimed: Sequence[MeasureGap]) -> str:
    def share(side: Side) -> float:
        failed = (max(e.summary.failed, sum(e.summary.failures.values())) for e in side)
        return sum(failed) / max(1, sum(map(doubts.turns_in, side)))

    if not (worst := max(share(a), share(b))):
        return ""
    nearest = (min(abs(g.low or 0), abs(g.high or 0)) / max(1, abs(g.a), abs(g.b)) for g in claimed)
    is_within_reach = worst >= MOST_FAILED or any(each <= worst for each in nearest)
    return " and ".join(filter(None, map(doubts.failures_in, (a, b)))) if is_within_reach else ""


def warnings_for(a: Side, b: Side, seeds: int, gaps: dict[str, MeasureGap]) -> Iterator[str]:
    ours, theirs = a[0].settings.loop, b[0].settings.loop
    if 1 < seeds < ENOUGH_SEEDS:
        yield f"{seeds} seeds are few: only a large gap can show. Use {ENOUGH_SEEDS} or more."
    if ours.rounds != theirs.rounds:
        yield f"They have {ours.rounds} and {theirs.rounds} rounds. The shared ones are compared."
    if apart := [f"loop.{n}" for n in _OF_THE_USERS if _course(a[0], n) != _course(b[0], n)]:
        yield f"The simulated users differ ({', '.join(apart)}), so this tests no recommender."
    if _rules(a[0]) != _rules(b[0]):
        yield "The environments differ, so this compares two worlds, and not two recommenders."
    if "retention" in gaps and gaps["retention"].difference:
        yield "They keep different users, and acceptance and long tail are of those who stayed."
    if TIPPED in gaps and gaps[TIPPED].difference and "acceptance" in gaps:
        yield (
            "They take different numbers of tips. Acceptance counts only what is taken from a "
            "slate, so it falls where a tip is taken instead. Satisfaction counts both."
        )
    brief = a[0].summary.fidelity
    if brief and brief["agreement"] <= brief["agreement_of_popularity"]:
        yield "The user model predicts real choices no better than popularity does."


def _course(run: Member, name: str) -> list[object]:
    """A setting of the loop as it began, and as each intervention changed it."""
    later = [each for each in later_settings(run.settings) if is_among(each[1], (f"loop.{name}",))]
    return [getattr(run.settings.loop, name), *later]


def _rules(run: Member) -> list[object]:
    later = [each for each in later_settings(run.settings) if is_among(each[1], ("environment",))]
    return [run.settings.environment, *later]
