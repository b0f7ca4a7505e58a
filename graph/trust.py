"""A gate that learns from outcomes whom to trust."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat

from harp.graph.matrix import Floats, Ints, Matrix, sums_by
from harp.protocols import (
    Address,
    Gate,
    Learner,
    Offer,
    Turn,
    Unit,
    UserProfile,
    WarmupRecord,
    World,
)
from harp.protocols.catalogue import is_low

STEPS = 20
UNADVISED = 0.01
"""The share of the voices that any candidate has, so that a choice nobody advised is possible."""


class Advice(NamedTuple):
    """A row for each time that a neighbour spoke for some of a case's candidates."""

    case: Ints
    adviser: Ints
    staked: Floats
    """Its base score, times the candidates that it spoke for."""
    won: Floats
    """Its base score if the chosen item was among them, and otherwise 0."""
    unadvised: Floats
    """By case, the voice of a candidate that nobody speaks for."""
    options: Floats
    """By case, how many candidates it had."""


class TrustGate(Gate, Learner):
    """Scales each neighbouring user's score by how well its history has foretold others' choices.

    A neighbour advises the candidates that it had and liked. Trust is fitted so that the advice,
    weighed by it, makes the real choices likeliest. Items keep their base scores.
    """

    newcomers: Unit = 0.1
    """The trust that a user starts with if it has no history in the log. The others start at 1."""
    pull: PositiveFloat = 0.5
    """How firmly trust is held to where it starts, in cases that one adviser decides alone."""
    trust: dict[Address, NonNegativeFloat] = Field(default_factory=dict)
    """What it has learned."""

    def weigh(self, me: UserProfile, offer: Offer) -> float:
        return offer.base * self.trust.get(offer.sender, 1.0)

    def weigh_all(self, turn: Turn, offers: Sequence[Offer]) -> Sequence[float]:
        """It needs no profile, and so acts in the warm-up too."""
        return [offer.base * self.trust_in(offer.sender, turn.world) for offer in offers]

    def trust_in(self, neighbour: Address, world: World) -> float:
        return self.trust.get(neighbour, self._start(neighbour, world))

    def learn(self, world: World, records: Sequence[WarmupRecord]) -> Self:
        advisers, advice = _advice_in(records, world)
        start = np.array([self._start(each, world) for each in advisers])
        fitted = fit_trust(advice, start, self.pull).round(3).tolist()
        return self.model_copy(update={"trust": dict(zip(advisers, fitted, strict=True))})

    def _start(self, neighbour: Address, world: World) -> float:
        return self.newcomers if neighbour in world.derived(_newcomers) else 1.0


def fit_trust(advice: Advice, start: Floats, pull: float) -> Floats:
    """A candidate's chance is its share of the trusted voices. `start` is a gamma prior's mean.

    Each step divides an adviser's share of the credit for what was chosen by its share of all the
    advice, so one that only echoes others gains nothing, and one that misleads loses.
    """
    trust, cases = start, len(advice.options)
    for _ in range(STEPS):
        voices = trust[advice.adviser]
        for_chosen = sums_by(advice.case, voices * advice.won, cases) + advice.unadvised
        for_any = sums_by(advice.case, voices * advice.staked, cases)
        for_any += advice.unadvised * advice.options
        credit = sums_by(advice.adviser, voices * advice.won / for_chosen[advice.case], len(start))
        stake = sums_by(advice.adviser, advice.staked / for_any[advice.case], len(start))
        trust = (pull * start + credit) / (pull + stake)
    return trust


def _advice_in(records: Sequence[WarmupRecord], world: World) -> tuple[list[Address], Advice]:
    places: dict[Address, int] = {}
    rows, unadvised = [], []
    for case, record in enumerate(records):
        offers = (each.offer for each in record.heard)
        bases = {each.sender: each.base for each in offers if each.sender.is_user and each.base > 0}
        unadvised.append(UNADVISED * sum(bases.values()))
        for user, base in bases.items():
            if advised := _advised(user, record, world):
                place = places.setdefault(user, len(places))
                rows.append((case, place, base * len(advised), base * (record.target in advised)))
    cases, advisers, staked, won = np.array(rows, float).reshape(-1, 4).T
    options = np.array([len(record.candidates) for record in records], float)
    columns = cases.astype(np.intp), advisers.astype(np.intp), staked, won
    return list(places), Advice(*columns, np.array(unadvised), options)


def _advised(user: Address, record: WarmupRecord, world: World) -> list[Address]:
    """The candidates that it had before the case's round, and did not dislike."""
    history = world.interactions(user)
    edges = ((item, history[item]) for item in record.candidates if item in history)
    return [item for item, e in edges if e["round"] < record.round and not is_low(e["rating"])]


def _newcomers(world: World) -> frozenset[Address]:
    matrix = world.derived(Matrix)
    logged = matrix.before(1).degrees
    return frozenset(user for user, row in matrix.users.items() if not logged[row])
