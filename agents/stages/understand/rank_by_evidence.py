"""Understand: a weighted sum of the candidates' evidence, the channels and the mind's opinion."""

import math
import warnings
from collections.abc import Mapping, Sequence
from typing import cast

import numpy as np
from pydantic import PositiveInt
from scipy.special import softmax

from harp.agents.minds.embedded.rank import asked_for
from harp.agents.stages import wording
from harp.agents.stages.understand.rank import MindRanker
from harp.agents.stages.understand.signals import SIGNALS, prior, saying
from harp.graph import semantic
from harp.graph.homophily import NEUTRAL, channel_scores
from harp.graph.matrix import Floats
from harp.graph.text.encoder import encoder
from harp.graph.walks import fading
from harp.protocols import (
    CHANNELS,
    Facets,
    Failure,
    ItemCard,
    MindFailure,
    Pitch,
    Placing,
    Ranking,
    Turn,
    Understand,
    Unit,
)
from harp.protocols.columns import Gated
from harp.protocols.errors import unknown

Signals = dict[str, Floats]
"""For each signal, a figure for every candidate."""

MEANING_HISTORY = 10
TELLING = 0.15
"""The least that a signal must add to a score to be worth a mention."""


class EvidenceRanker(MindRanker):
    """Weighs every signal by what `sync.fit` found it to be worth. The mind is one of them."""

    ask_below: Unit = 1
    """The mind is asked only where the best candidate's chance is at most this. 0 never asks."""
    orders: PositiveInt = 1
    """In how many orders the mind sees the candidates. More than one averages out position bias."""
    ignore: tuple[str, ...] = ()
    """Signals to leave out."""
    semantic: str = ""
    """A sentence encoder, by which channels, history and request also match by meaning."""

    @property
    def extra(self) -> str:
        return "semantic" if self.semantic else ""

    async def rank(self, turn: Turn, pitches: Sequence[Pitch], facets: Facets) -> Ranking:
        evidence = _evidence(pitches)
        signals = evidence | _vouching(turn, pitches) | self._channels(turn, pitches)
        signals |= _request(turn, pitches) | self._meaning(turn, pitches)
        for name in (name for name in self.ignore if name not in SIGNALS and name not in signals):
            warnings.warn(str(unknown("signal to ignore:", name, SIGNALS)), stacklevel=1)
        signals = {name: each.round(3) for name, each in signals.items() if name not in self.ignore}
        fitted = turn.artifact.summary if turn.artifact else {}
        weights = cast(Mapping[str, float], fitted.get("weights", {}))
        alone = cast(Mapping[str, float], fitted.get("weights_without_mind", weights))
        if weights:  # other evidence already has the weight of any that the fit never saw
            unseen = dict.fromkeys(evidence, 0.0)
            weights, alone = {**unseen, **weights}, {**unseen, **alone}
        above = {name: _centred(each) for name, each in signals.items()}
        worth, opinions = _worth(above, alone), dict[int, str]()
        if "mind" not in self.ignore and _chances(worth, len(pitches)).max() <= self.ask_below:
            try:
                points = _points(above, worth, len(pitches))
                signals["mind"], opinions = await self._consult(turn, pitches, facets, points)
                above["mind"] = _centred(signals["mind"])
                worth = _worth(above, weights)
            except MindFailure as failure:
                turn.send(Understand, Failure(slot="understand.rank", cause=str(failure)))
        totals, chances = sum(worth.values(), np.zeros(len(pitches))), _chances(worth, len(pitches))
        points = _points(above, worth, len(pitches))
        rows = np.array([*worth.values()]).reshape(len(worth), len(pitches)).round(3).T.tolist()
        added = [dict(zip(worth, row, strict=True)) for row in rows]
        figures = {name: each.tolist() for name, each in signals.items()}
        return Ranking(
            placings=tuple(
                Placing(
                    item=pitches[at].sender,
                    score=round(float(chances[at]), 4),
                    reason=_reason(points[at], added[at], opinions.get(at, "")),
                    points=added[at],
                    signals={name: each[at] for name, each in figures.items()},
                )
                for at in np.argsort(-totals.round(9), kind="stable").tolist()
            )
        )

    async def _consult(
        self, turn: Turn, pitches: Sequence[Pitch], facets: Facets, points: list[list[str]]
    ) -> tuple[Floats, dict[int, str]]:
        """The mind's ranking as a signal, and its reasons."""
        size, opinions = len(pitches), {}
        signal = np.zeros(size)
        for attempt in range(self.orders):
            order: list[int] = np.roll(range(size), attempt // 2 * 2 * size // self.orders).tolist()
            order = order[:: -1 if attempt % 2 else 1]
            request = await self.request(turn, [pitches[at] for at in order], facets)
            shown = tuple(
                candidate.model_copy(update={"evidence": tuple(points[at])})
                for candidate, at in zip(request.candidates, order, strict=True)
            )
            reply = await turn.ask(request.model_copy(update={"candidates": shown}))
            position = dict(zip((each.label for each in shown), order, strict=True))
            for place, each in enumerate(reply.places, 1):
                signal[position[each.label]] -= math.log(place) / self.orders
                opinions[position[each.label]] = each.reason
        return signal.round(3), opinions

    def _channels(self, turn: Turn, pitches: Sequence[Pitch]) -> Signals:
        if (me := turn.me.profile) is None or not any(pitch.profile for pitch in pitches):
            return {}
        scores = (
            semantic.semantic_scores(me, pitch.profile, self.semantic, semantic.THRESHOLD)
            if self.semantic
            else channel_scores(me, pitch.profile)
            for pitch in pitches
        )
        table = np.array([each or (None,) * len(CHANNELS) for each in scores], float)
        return dict(zip(CHANNELS, np.nan_to_num(table, nan=NEUTRAL).T, strict=True))

    def _meaning(self, turn: Turn, pitches: Sequence[Pitch]) -> Signals:
        if not self.semantic:
            return {}
        sentences, found = encoder(self.semantic), {}
        theirs = sentences.vectors([_text(pitch.card) for pitch in pitches]).astype(float)
        if recent := [_text(seen.card) for seen in turn.me.history[: -MEANING_HISTORY - 1 : -1]]:
            found["meaning"] = theirs @ (fading(len(recent), 0.85) @ sentences.vectors(recent))
        if turn.instruction:
            found["request_meaning"] = theirs @ sentences.vector(turn.instruction)
        return found


def _text(card: ItemCard) -> str:
    return f"{card.title}. {', '.join(card.categories)}"


def _evidence(pitches: Sequence[Pitch]) -> Signals:
    names = dict.fromkeys(name for pitch in pitches for name in pitch.evidence)
    return {name: np.array([pitch.evidence.get(name, 0.0) for pitch in pitches]) for name in names}


def _vouching(turn: Turn, pitches: Sequence[Pitch]) -> Signals:
    """Each neighbour's word counts by its gated score."""
    heard = Gated.of(turn.heard)
    columns = heard.offers.senders, heard.offers.vouches, heard.scores
    users = [(v, score) for who, v, score in zip(*columns, strict=True) if who.is_user]
    loudest = max((score for _, score in users), default=0.0)
    if loudest <= 0:
        return {}
    voices = [(vouches, (score / loudest) ** 2) for vouches, score in users if vouches]
    items = [pitch.sender for pitch in pitches]
    totals = [sum([vouches.get(item, 0) * voice for vouches, voice in voices]) for item in items]
    return {"vouched": np.log(np.array(totals) + 0.05)}


def _request(turn: Turn, pitches: Sequence[Pitch]) -> Signals:
    if not turn.instruction:
        return {}
    candidates = wording.candidates(pitches)
    fits = {each.label: 0.0 for each in candidates}
    for label, clue in asked_for("request", turn.instruction, candidates):
        fits[label] += clue.strength
    return {"request": np.fromiter(fits.values(), float)}


def _centred(figures: Floats) -> Floats:
    """Less the case's mean. `mean` itself takes three times as long."""
    return figures - float(np.add.reduce(figures)) / len(figures)


def _worth(above: Signals, weights: Mapping[str, float]) -> Signals:
    """What each centred signal adds to each candidate's score."""
    return {name: weights.get(name, prior(name)) * each for name, each in above.items()}


def _chances(worth: Signals, size: int) -> Floats:
    chances: Floats = softmax(sum(worth.values(), np.zeros(size)))
    return chances


def _points(above: Signals, worth: Signals, size: int) -> list[list[str]]:
    """For each candidate, what speaks most for it. A lack is never cited, whatever it adds."""
    found: list[list[tuple[float, str]]] = [[] for _ in range(size)]
    for name, added in worth.items():
        if telling := [(at, x) for at, x in enumerate(added.tolist()) if x > TELLING]:
            figures, said = above[name].tolist(), saying(name)
            for at, x in telling:
                if figures[at] > 0:
                    found[at].append((x, said))
    best = (sorted(each, reverse=True)[:3] for each in found)
    return [[f"{said} ({x:+.1f})" for x, said in each] for each in best]


def _reason(points: list[str], added: Mapping[str, float], opinion: str) -> str:
    said = "; ".join(points) or "no signal sets it above the others"
    worst = sorted((name for name in added if added[name] < -TELLING), key=added.__getitem__)[:3]
    against = ", ".join(f"{name.replace('_', ' ')} ({added[name]:+.1f})" for name in worst)
    told = f"{said[0].upper()}{said[1:]}." + (against and f" Against it: {against}.")
    return f"{told} In all {sum(added.values()):+.1f}." + (opinion and f" The mind: {opinion}")
