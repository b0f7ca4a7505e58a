"""Why each miss was a miss, by the paper's rules. The first rule that matches wins."""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal, get_args

from harp.agents.minds.embedded.terms import stems
from harp.experiments.results.analysis.cases import aligned
from harp.experiments.results.groups import Runs, one_run
from harp.experiments.results.stored_run import DEFAULT_STORE, Run
from harp.graph.homophily import coverage
from harp.protocols import Address, ItemProfile, Profile, Result, UserProfile

MissCause = Literal[
    "failed", "not retrieved", "near miss", "vocabulary", "bandwidth", "model prior", "other"
]
CAUSES: tuple[MissCause, ...] = get_args(MissCause)

NEAR = 3
CLOSE_GAP = 0.2
WIDE_GAP = 0.3

MEANINGS: dict[MissCause, str] = {
    "failed": "The case got no usable ranking.",
    "not retrieved": "The target was not among the items retrieved from the whole catalogue.",
    "near miss": f"The target was in the top {NEAR}.",
    "vocabulary": "No word of the instruction is among the user's interests.",
    "bandwidth": f"The target scored within {CLOSE_GAP} of the top pick.",
    "model prior": f"The top pick led by over {WIDE_GAP}, and serves none of the user's interests.",
    "other": "No rule matches.",
}


def misses(
    run: Runs, dialogue: Runs | None = None, *, store: str | Path = DEFAULT_STORE
) -> dict[str | tuple[str, str], MissCause]:
    """The cause for each case whose target was not first, by user id.

    In a run where some user has several test items, the key is `(user, target)`. A near miss is
    judged by the top 3 of the `dialogue` run, or without one by the run's own.
    """
    run = one_run(run, store)
    found = causes_of_misses(run, dialogue)
    several = bool(found) and (summary := run.summary).cases > summary.users
    return {case if several else case[0]: cause for case, cause in found.items()}


def causes_of_misses(run: Run, dialogue: Runs | None = None) -> dict[tuple[str, str], MissCause]:
    """By user and target."""
    if dialogue is None:
        results = reference = run.results()
    else:
        results, reference = aligned(run, one_run(dialogue, run.store))
    missed = [pair for pair in zip(results, reference, strict=True) if pair[0].rank != 1]
    users = [Address.user(result.user) for result, _ in missed]
    picks = {Address.item(result.ranking[0]) for result, _ in missed if result.ranking}
    profiles = last_profiles(run, [*users, *picks])
    return {
        (result.user, result.target): cause(
            result,
            other.rank,
            profiles.get(Address.user(result.user)),
            profiles.get(Address.item(result.ranking[0])) if result.ranking else None,
        )
        for result, other in missed
    }


def cause(
    result: Result, near_rank: int | None, me: Profile | None, pick: Profile | None
) -> MissCause:
    """A rule that needs an instruction or a profile does not match where there is none."""
    if result.rank is None:
        return "failed" if result.failure or not result.standing else "not retrieved"
    if near_rank is not None and near_rank <= NEAR:
        return "near miss"
    interests = me.interests if isinstance(me, UserProfile) else ()
    if result.instruction and interests and not stems([result.instruction]) & stems(interests):
        return "vocabulary"
    gap = round(result.scores[0] - result.scores[result.rank - 1], 9)
    if gap <= CLOSE_GAP:
        return "bandwidth"
    serves = pick.serves if isinstance(pick, ItemProfile) else ()
    return "model prior" if gap > WIDE_GAP and coverage(interests, serves) == 0 else "other"


def last_profiles(run: Run, agents: Iterable[Address]) -> dict[Address, Profile]:
    """The profiles that the test phase read."""
    with run.opened() as (store, record):
        versions = store.log(record.id).profiles(agents)
    read = (each for each in versions if each.version < len(record.phases))
    return {each.agent: each.profile for each in read if isinstance(each.profile, Profile)}
