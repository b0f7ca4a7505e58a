"""What was offered and taken in a closed loop."""

import json
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean
from typing import Any, NamedTuple

from harp.experiments.environments.measures import DECIMALS, is_of_a_round, satisfaction
from harp.protocols import Address, Event
from harp.protocols.events import Step, steps_in
from harp.store.log import Log

MEANS_OVER_PEOPLE = (
    "acceptance",
    "entropy",
    "satisfaction",
    "retention",
    "tipped",
    "success",
    "turns",
)
SUMS_OVER_PEOPLE = ("revenue", "added_revenue", "surplus")
"""A shop's."""


def history(log: Log) -> Iterator[dict[str, Any]]:
    """An entry for each step of each visit, in the rounds that are finished."""
    for number, entropies in _finished_rounds(log):
        for step in steps_in(log.events(round=number)):
            yield _entry(number, step, entropies[step.user.id])


def _entry(round: int, step: Step, entropy: float) -> dict[str, Any]:
    taken = [event.item.id for event in step.took if event.item]
    causes = [event.values["cause"] for event in step.others if event.kind == "failed"]
    only_if_any = {
        "step": None if step.number == 1 else step.number,
        "tipped_by": step.took[0].sender if step.took else None,
        "also": taken[1:] or None,
        "rating": step.took[0].values.get("rating") if step.took else None,
        "left": step.left or None,
        "failure": causes[0] if causes else None,
    }
    return {
        "round": round,
        "user": step.user.id,
        "slate": [item.id for item in step.shown],
        "accepted": taken[0] if taken else None,
        "entropy": entropy,
        **{name: value for name, value in only_if_any.items() if value is not None},
    }


class PersonsRound(NamedTuple):
    """What one person did in a round. The defaults are of one who stayed away."""

    slates: int = 0
    accepted: int = 0
    satisfaction: float = 0.0
    took_a_tip: bool = False
    entropy: float | None = None
    has_left: bool = False
    """In this round or an earlier one."""
    like: str = ""
    """For a newcomer, the user of the log whose taste it has."""
    money: Mapping[str, float] = {}
    """Its part of each of `SUMS_OVER_PEOPLE`."""
    conversation: tuple[bool, int] | None = None
    """If it had one, whether it found its wish, and the turns that it counts as."""


def people_by_round(log: Log) -> list[dict[str, PersonsRound]]:
    """By id, all who have visited or joined so far."""
    rounds: list[dict[str, PersonsRound]] = []
    people: dict[str, PersonsRound] = {}
    accounts: set[str] = set()
    likes: dict[str, str] = {}
    for number, entropies in _finished_rounds(log):
        events = list(log.events(round=number))
        steps = defaultdict(list)
        for step in steps_in(events):
            steps[step.user.id].append(step)
        arrivals = (e for e in events if e.kind == "joined" and "like" in e.values)
        joined = {e.agent.id: Address(e.values["like"]).id for e in arrivals}
        likes, money = likes | joined, _money_in(events)
        accounts.update(e.agent.id for e in events if e.kind == "joined" and "account" in e.values)
        left = {e.agent.id for e in events if e.kind == "left"}
        left.update(user for user, before in people.items() if before.has_left)
        endings = (e for e in events if e.kind in ("found", "missed") and "turns" in e.values)
        talks = {e.agent.id: (e.kind == "found", e.values["turns"]) for e in endings}
        people = {
            user: _round_of(steps[user], entropies.get(user), user in left)._replace(
                like=likes.get(user, ""), money=money.get(user, {}), conversation=talks.get(user)
            )
            for user in dict.fromkeys([*people, *entropies, *joined, *sorted(left - accounts)])
        }
        rounds.append(people)
    return rounds


def figures_among(people: Mapping[str, PersonsRound]) -> dict[str, float | None]:
    """The `MEANS_OVER_PEOPLE` and `SUMS_OVER_PEOPLE`, of some of them."""
    everyone = people.values()
    sums: dict[str, float | None] = {
        name: round(math.fsum(each.money.get(name, 0) for each in everyone), DECIMALS)
        for name in SUMS_OVER_PEOPLE
    }
    if not people:
        return dict.fromkeys(MEANS_OVER_PEOPLE) | sums
    slates = sum(each.slates for each in everyone)
    entropies = [each.entropy for each in everyone if each.entropy is not None]
    talks = [each.conversation for each in everyone if each.conversation]
    return sums | {
        "success": fmean(found for found, _ in talks) if talks else None,
        "turns": fmean(turns for _, turns in talks) if talks else None,
        "acceptance": sum(each.accepted for each in everyone) / slates if slates else None,
        "entropy": fmean(entropies) if len(entropies) == len(people) else None,
        "satisfaction": fmean(each.satisfaction for each in everyone),
        "retention": fmean(not each.has_left for each in everyone),
        "tipped": fmean(each.took_a_tip for each in everyone),
    }


def _money_in(events: Sequence[Event]) -> Mapping[str, Mapping[str, float]]:
    """By user, from the events as `shop` records them."""
    money: defaultdict[str, defaultdict[str, float]] = defaultdict(lambda: defaultdict(float))
    for event in events:
        price, own = event.values.get("price"), event.agent.id
        if not isinstance(price, int | float):
            continue
        if event.kind == "took":
            money[own]["revenue"] += event.quantity * price
            money[own]["surplus"] += event.values.get("surplus", 0)
            if not event.values.get("unprompted"):
                money[own]["added_revenue"] += event.quantity * price
        elif event.kind == "displaced":
            money[own]["added_revenue"] -= event.quantity * price
    return money


def _round_of(steps: Sequence[Step], entropy: float | None, has_left: bool) -> PersonsRound:
    took = [event for step in steps for event in step.took]
    return PersonsRound(
        slates=sum(step.is_slate for step in steps),
        accepted=sum(step.is_accepted for step in steps),
        satisfaction=satisfaction(took),
        took_a_tip=any(event.source.startswith("tip") for event in took),
        entropy=entropy,
        has_left=has_left,
    )


def _finished_rounds(log: Log) -> Iterator[tuple[int, dict[str, float]]]:
    """Each one's number, and its visitors' entropies."""
    for version, summary in log.artifact_summaries().items():
        if is_of_a_round(summary) and (artifact := log.artifact(version)):
            yield summary["round"], json.loads(artifact.data)
