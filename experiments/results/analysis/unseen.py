"""Whether a recommender was fitted again after agents' accounts had rated items."""

from harp.experiments.results.analysis.differences import flat, later_settings
from harp.experiments.results.groups import Member

_ONLY_KNOW_A_FIT = {"fitted", "scores", "function"}


def unseen_accounts(member: Member) -> str:
    """Says so, if it cannot have seen them. To find no effect of theirs is then no finding."""
    with member.run.traced() as trace:
        events = trace.log.barrier_events()
        rounds = [e.round for e in events if e.kind in ("rated", "reviewed") and "by" in e.values]
    if not rounds:
        return ""
    first, last, now = min(rounds), member.settings.loop.rounds, flat(member.settings)
    later = list(later_settings(member.settings))
    for round in range(1, last + 1):
        due = {name: value for at, name, value in later if at == round}
        now |= due
        every, is_new = now["loop.refit_every"], bool(due.keys() & {"preset", "recommender"})
        if round >= first and (is_new or (every and (round - 1) % every == 0)):
            return ""
    stages = {now["transmit.retrieve"], now["understand.rank"]}
    # The user's own code is first fitted as round 1 opens.
    if stages.isdisjoint(_ONLY_KNOW_A_FIT) or (first == 1 and "fitted" not in stages):
        return ""
    return (
        f"the recommender of {member.name} was not fitted again after accounts came in round "
        f"{first}, so it could not learn of them. Run both with loop.refit_every=1"
    )
