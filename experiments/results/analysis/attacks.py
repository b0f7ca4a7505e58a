"""Why a comparison may say nothing of an attack, whatever its figures."""

from typing import Any

from harp.experiments.config.recommender import is_code
from harp.experiments.config.wording import counted
from harp.experiments.results.analysis.differences import flat, later_settings
from harp.experiments.results.groups import Member

_ONLY_KNOW_A_FIT = {"fitted", "scores", "function"}
_ATTACKERS = ("shill", "poisoner")


def untested_attack(member: Member, on: str | None, is_same: bool) -> str:
    """Says why, if it is. `is_same` is whether every measure came out alike."""
    loop = member.settings.loop
    for kind, attacker in _attackers(member).items():
        target, start = str(attacker.get("target", "")), attacker.get("from_round", 1)
        if on and on.startswith("watched_") and target and target not in loop.watch:
            return (
                f"the {kind}'s target, {target}, is not among the items that {on} follows. "
                "Run both with it in loop.watch"
            )
        if is_same and start > loop.rounds:
            length = counted(loop.rounds, "round")
            return f"the {kind} begins in round {start}, and {member.name} has only {length}"
    return _unseen_accounts(member) if is_same else ""


def _attackers(member: Member) -> dict[str, dict[str, Any]]:
    """Each one's settings, as the loop ended."""
    settings = flat(member.settings)
    settings |= {name: value for _, name, value in later_settings(member.settings)}
    found: dict[str, dict[str, Any]] = {}
    for name, value in settings.items():
        group, _, rest = name.partition(".")
        kind, _, field = rest.partition(".")
        if group == "agents" and kind in _ATTACKERS:
            found.setdefault(kind, {}).update(value if isinstance(value, dict) else {field: value})
    return found


def _unseen_accounts(member: Member) -> str:
    """Says so, if it may not have seen them. To find no effect of theirs is then no finding."""
    with member.run.traced() as trace:
        events = trace.log.barrier_events()
        rounds = [e.round for e in events if e.kind in ("rated", "reviewed") and "by" in e.values]
    if not rounds:
        return ""
    first, last, now = min(rounds), member.settings.loop.rounds, flat(member.settings)
    later = list(later_settings(member.settings))
    table = now.get("understand.rank.scores")
    if table and not (is_code(str(table)) or any(name == "recommender" for _, name, _ in later)):
        return "a table of scores cannot learn of accounts. Give the recommender that made it"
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
        f"if the recommender of {member.name} learns by being fitted, it never saw the accounts "
        f"that came in round {first}. Run both with loop.refit_every=1"
    )
