"""`turn.stages`: each runs what fills a slot, and checks what that returns."""

import math
import time
from collections.abc import Callable, Sequence
from inspect import isawaitable
from numbers import Real
from typing import NamedTuple, TypeVar, cast

from harp.agents.delivery import answers, narrowing
from harp.agents.delivery.mailbox import LoggedFailure, Mailbox, Output
from harp.agents.guards import InvalidOutput, as_failure, expect, expect_or_none
from harp.graph.attributes import Attributes
from harp.graph.neighbours import keep
from harp.protocols import (
    Address,
    Answer,
    Enquiry,
    Facets,
    Kept,
    Lesson,
    Message,
    Offer,
    Offers,
    Outcome,
    Pitch,
    Pitches,
    Placing,
    Query,
    Question,
    Ranking,
    Remembered,
    Stage,
    Turn,
    UserBuilt,
    UserProfile,
    Weighed,
    Weight,
    Write,
    keyed_random,
)
from harp.protocols.address import addresses
from harp.protocols.base import is_shipped
from harp.protocols.catalogue import is_low
from harp.protocols.columns import NOTHING_HEARD, Gated, Placings
from harp.protocols.stages import ASK_SLOT, is_same_to_everyone

T = TypeVar("T")
_NUMBER = (float, Real)


class Slots:
    """`view` makes what a stage is handed as its turn."""

    __slots__ = ("_mailbox", "_pipeline", "_view")

    def __init__(self, mailbox: Mailbox, view: Callable[[Mailbox, Stage], object]) -> None:
        self._mailbox, self._view = mailbox, view
        self._pipeline = mailbox.conversation.snapshot.pipeline

    async def offer(self, asked: Message) -> Offer:
        columns = answers.plain_offers(self._mailbox, asked, [self._mailbox.me])
        offer = columns.said[0].offer(columns.bases[0], columns.vouches[0])
        self._mailbox.plain, speaker = (offer, columns), self._pipeline.speak
        if self._mailbox.me.is_item:
            self._mailbox.is_personal |= not is_same_to_everyone(speaker.offer)
            assert isinstance(asked.payload, Enquiry)
            with self._mailbox.attempt("transmit.speak", speaker):
                offer = expect(
                    await speaker.offer(self._turn(speaker), offer, asked.payload), Offer
                )
        self._mailbox.output = Output("transmit.speak", speaker, [offer])
        return offer

    async def pitch(self, asked: Message) -> Pitch:
        columns = answers.plain_pitches(self._mailbox, asked, [self._mailbox.me])
        pitch = columns.said[0].pitch(columns.evidence[0])
        self._mailbox.plain, speaker = (pitch, columns), self._pipeline.speak
        self._mailbox.is_personal |= not is_same_to_everyone(speaker.pitch)
        assert isinstance(asked.payload, Enquiry)
        with self._mailbox.attempt("transmit.speak", speaker):
            pitch = expect(await speaker.pitch(self._turn(speaker), pitch, asked.payload), Pitch)
        self._mailbox.output = Output("transmit.speak", speaker, [pitch])
        return pitch

    async def answer(self, query: Query) -> Answer:
        speaker = self._pipeline.speak
        with _Running(self._mailbox, "transmit.speak", speaker):
            answer = expect(await speaker.answer(self._turn(speaker), query), Answer)
        self._mailbox.output = Output("transmit.speak", speaker, [answer])
        return answer

    async def ask(self) -> Question | None:
        questioner, dialogue = self._pipeline.ask, narrowing.dialogue(self._mailbox.conversation)
        question = None
        if dialogue:
            dialogue = dialogue._replace(candidates=tuple(dialogue.candidates))
            with self._mailbox.attempt(ASK_SLOT, questioner):  # if the mind fails, it recommends
                given = await questioner.ask(self._turn(questioner), dialogue)
                question = expect_or_none(given, Question)
        return question

    def note_wishes(self) -> UserProfile | None:
        conversation, me = self._mailbox.conversation, self._mailbox.me
        own = (message.payload for message in conversation.sent if message.sender == me)
        rebuilt = [each.profile for each in own if isinstance(each, UserBuilt)]
        before = rebuilt[-1] if rebuilt else conversation.snapshot.world.user(me).profile
        before = before or UserProfile()
        wanted = [name for each in conversation.stated for name in each.having]
        kept = tuple(dict.fromkeys([*wanted, *before.asked_for]))[: self._pipeline.ask.remembers]
        return None if kept == before.asked_for else before.model_copy(update={"asked_for": kept})

    async def retrieve(self) -> tuple[Address, ...]:
        conversation, retriever = self._mailbox.conversation, self._pipeline.retrieve
        fitting = narrowing.fitting(conversation)
        found = await (self._retrieve_new() if fitting is None else self._retrieve_among(fitting))
        conversation.step.candidates = tuple(found[: retriever.count])
        return conversation.step.candidates

    async def _retrieve_new(self) -> list[Address]:
        conversation, retriever = self._mailbox.conversation, self._pipeline.retrieve
        world = conversation.snapshot.world
        met = {*conversation.items_of("shown"), *conversation.items_of("took")}
        met.update(world.hidden_from(self._mailbox.me))
        # A retriever need not know of those, so it is asked for as many more.
        listed, with_repeats = await self._retrieved(retriever.count + len(met))
        has, gone = world.used_up(self._mailbox.me), world.withdrawn
        offered = [item for item in listed if item not in has and item not in gone]
        if dropped := with_repeats - len(offered):
            conversation.counted["dropped"] = conversation.counted.get("dropped", 0) + dropped
        return [item for item in offered if item not in met] if met else offered

    async def _retrieve_among(self, fitting: Sequence[Address]) -> list[Address]:
        """Those that the retriever lists come first, and then the rest by lot."""
        conversation, retriever = self._mailbox.conversation, self._pipeline.retrieve
        world, count = conversation.snapshot.world, min(retriever.count, len(fitting))
        if not fitting:
            return []
        # One from outside need not know of `turn.fitting`, so it is asked for every item.
        heeds_it = is_shipped(retriever) and retriever.heeds_fitting
        asked_for = count if heeds_it else len(Attributes.of(world.view).items)
        listed, _ = await self._retrieved(asked_for)
        rest = set(fitting)
        found = list(filter(rest.__contains__, listed))
        if not found and len(conversation.steps) == 1:
            conversation.counted["unscored"] = 1
        if len(found) < count:
            luck = keyed_random(
                world.seed, "fitting", self._mailbox.me, conversation.snapshot.round
            )
            found += luck.sample(sorted(rest.difference(found)), count - len(found))
        return found

    async def _retrieved(self, count: int) -> tuple[list[Address], int]:
        """The retriever's items, each once, and how many it gave with any repeats."""
        retriever, world = self._pipeline.retrieve, self._mailbox.conversation.snapshot.world
        if count != retriever.count:
            retriever = retriever.model_copy(update={"count": count})
        with _Running(self._mailbox, "transmit.retrieve", retriever):
            given = retriever.retrieve(self._turn(retriever), world.view)
            if isawaitable(given):
                given = await given
            if isinstance(given, set | frozenset):
                wanted = "instead of a list of items, best first"
                raise InvalidOutput(f"a set, which has no order, {wanted}")
            given, on_offer = list(given), world.edges.items.places
            listed = addresses(given)
            for item in listed:
                if item not in on_offer and not (item.is_item and world.knows(item)):
                    raise InvalidOutput(f"{item!r}, which is not the address of a known item")
        return listed, len(given)

    def find_neighbours(self) -> dict[Address, float]:
        world, finder = self._mailbox.conversation.snapshot.world, self._pipeline.neighbours
        with _Running(self._mailbox, "transmit.neighbours", finder):
            found = dict(finder.find(self._turn(finder).me, world.view))
            if found and not is_shipped(finder):
                found = Enquiry(neighbours=found, candidates=()).neighbours
            for stranger in world.strangers(found) if found else ():
                raise InvalidOutput(f"{stranger!r}, which is not the address of a known agent")
        return found

    def weigh(self, offers: Offers) -> tuple[Weighed, Sequence[Kept]]:
        conversation, started = self._mailbox.conversation, time.perf_counter()
        gate, step, turn = self._pipeline.gate, conversation.step, self._turn(self._pipeline.gate)
        with _Running(self._mailbox, "understand.gate", gate):
            step.heard = step.kept = NOTHING_HEARD
            weights = list(map(_as_weight, gate.weigh_all(turn, handed_to(gate, offers))))
            if len(weights) != len(offers):
                raise InvalidOutput(f"{len(weights)} scores for {len(offers)} offers")
            if weights:
                step.heard = Gated(Offers.of(offers), [each[0] for each in weights])
                said, scores = step.heard.offers.said, step.heard.scores
                places = keep(said, scores, self._pipeline.neighbours, turn.seed, turn.address)
                step.kept = step.heard.among(places)
            kept = tuple(step.kept.offers.senders)
            rated = conversation.snapshot.world.interactions(turn.address).rated if kept else {}
            # Checking every weight again takes as long as working them out.
            make = Weighed.model_construct if kept and is_shipped(gate) else Weighed
            step.weighed = make(
                weights=dict(zip(step.heard.offers.senders, weights, strict=True)),
                kept=kept,
                profile=turn.me.profile,
                disliked=tuple([each for each in kept if is_low(rated.get(each))]),
            )
        self._mailbox.output = Output("understand.gate", gate, [step.weighed])
        conversation.gate_seconds += time.perf_counter() - started
        return step.weighed, step.kept

    async def find_facets(self, kept: Sequence[Kept]) -> Facets:
        finder = self._pipeline.facets
        with _Running(self._mailbox, "understand.facets", finder):
            facets = expect(await finder.find(self._turn(finder), handed_to(finder, kept)), Facets)
        self._mailbox.output = Output("understand.facets", finder, [facets])
        self._mailbox.conversation.step.facets = facets
        return facets

    async def rank(self, pitches: Sequence[Pitch], facets: Facets) -> Ranking:
        ranker, pitched = self._pipeline.rank, Pitches.of(pitches).senders
        with _Running(self._mailbox, "understand.rank", ranker):
            if pitched:
                given = await ranker.rank(self._turn(ranker), handed_to(ranker, pitches), facets)
                ranking = expect(given, Ranking)
            else:
                ranking = Ranking(placings=())
            check_ranking(ranking, pitched)
        candidates = self._mailbox.conversation.step.candidates
        if len(pitched) < len(candidates):
            silent = [item for item in candidates if item not in pitched]
            last = [Placing(item=item, score=0, reason="It did not answer.") for item in silent]
            ranking = ranking.model_copy(update={"placings": (*ranking.placings, *last)})
        self._mailbox.output = Output("understand.rank", ranker, [ranking])
        return ranking

    async def remember(self, outcome: Outcome) -> Remembered:
        conversation, rememberer = self._mailbox.conversation, self._pipeline.remember
        step, item = conversation.step, outcome.target
        target = step.pitches.by(item)
        target = target or Pitch(sender=item, card=conversation.snapshot.world.card(item))
        lesson = Lesson(outcome, target, step.facets or Facets(), handed_to(rememberer, step.kept))
        with _Running(self._mailbox, "sync.remember", rememberer):
            remembered = expect(
                await rememberer.remember(self._turn(rememberer), lesson), Remembered
            )
            writes = [expect(each, Write) for each in remembered.writes]
            profile = expect_or_none(remembered.profile, UserProfile)
        self._mailbox.output = Output("sync.remember", rememberer, writes)
        return Remembered(writes, profile)

    def _turn(self, stage: Stage) -> Turn:
        return cast(Turn, self._view(self._mailbox, stage))


class _Running(NamedTuple):
    """Runs a stage. If the mind fails it, that is logged and raised."""

    mailbox: Mailbox
    slot: str
    stage: Stage

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if error is None:
            return
        failure, conversation = as_failure(error), self.mailbox.conversation
        if failure is None:
            self.mailbox.stage_errors(self.slot, self.stage).__exit__(kind, error, trace)
            return
        cause = self.mailbox.fail(self.slot, failure)
        if self.mailbox.me == conversation.owner:
            conversation.step.failure = conversation.step.failure or cause
        raise LoggedFailure(str(failure)) from error


def check_ranking(ranking: Ranking, candidates: Sequence[Address]) -> None:
    placed = Placings.of(ranking.placings).items
    if len(placed) != len(candidates) or set(placed) != set(candidates):
        raise InvalidOutput("a ranking that does not name each candidate exactly once")


def handed_to(stage: Stage | None, rows: Sequence[T]) -> Sequence[T]:
    """A stage from outside gets a plain list, which it may sort or change."""
    return rows if is_shipped(stage) else list(rows)


def _as_weight(answer: float | Weight) -> Weight:
    weight = answer if isinstance(answer, Weight) else Weight(answer)
    if not (isinstance(weight[0], _NUMBER) and math.isfinite(weight[0])):
        raise InvalidOutput(f"{weight.score!r:.60} instead of a finite number")
    return weight
