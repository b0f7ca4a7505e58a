"""What a stage or a mind must do for runs to be repeatable, resumable and fair."""

from collections.abc import Coroutine, Mapping
from functools import partial
from math import isclose
from typing import Any

from harp.agents.blocking import wait_for
from harp.agents.environments.conversation import Conversation
from harp.agents.item import ItemAgent
from harp.agents.minds.chat.question import Questions
from harp.agents.minds.chat.settings import ChatSettings
from harp.agents.minds.chat.stand_in import stand_in
from harp.agents.testing.environments import fault_of, is_repeatable
from harp.agents.testing.sample import Backwards, SampleCases, SamplePopulation
from harp.agents.testing.simulated import answers_of
from harp.agents.user import UserAgent
from harp.protocols import (
    ENVIRONMENT,
    Environment,
    HarpError,
    Message,
    Mind,
    MindFailure,
    Questioner,
    Ranker,
    Ranking,
    ReplyT,
    Request,
    Scorer,
    Stage,
    SummariseRequest,
    UserModel,
)
from harp.protocols.stages import ASK_SLOT, GROUPS, SLOTS

_SHIPPED_AGENTS = {"user": UserAgent, "item": ItemAgent}


class ContractError(AssertionError):
    """A stage or a mind broke its contract."""


class _StandIn(Mind):
    """Renders each prompt, so that a broken template shows, and answers without a model."""

    def __init__(self) -> None:
        self._questions = Questions("stand-in", "", ChatSettings(), 0)

    async def ask(self, request: Request[ReplyT]) -> ReplyT:
        if (reply := await stand_in(self._questions.prepare(request))) is None:
            raise ContractError(f"no reply to {request.operation!r} can be made up: pass a mind")
        return reply


class _Silent(Mind):
    async def ask(self, request: Request[ReplyT]) -> ReplyT:
        raise MindFailure("The model gave no usable reply.")


def check_stage(stage: Stage, mind: Mind | None = None, *, kind: str = "") -> None:
    """Plays a tiny population with `stage` in its slot, and raises `ContractError` at a fault.

    The stage must answer in its slot's type, also for agents with no profile or metadata and when
    the mind fails; leave the graph alone; say the same whatever the order of turns; and have
    settings that survive JSON. A ranker's order must not depend on ids. Questions go to `mind`,
    or else get a made-up reply. An `Agent` serves the `kind` that is given, by default its class's
    name in lower case. A `UserModel` must answer in range, whatever the order of the questions.
    An `Environment` must keep state only by `settle`, draw only keyed luck, and tell no secret.
    """
    if isinstance(stage, Scorer):
        raise ContractError("A Scorer is checked whenever it runs. Give it as `recommender`.")
    if not isinstance(stage, (*(SLOTS | GROUPS).values(), UserModel, Environment)):
        raise ContractError(f"{stage!r} fills no slot. Pass an instance, as in MyGate().")
    shipped = [name for name, base in _SHIPPED_AGENTS.items() if isinstance(stage, base)]
    kind = kind or next(iter(shipped), type(stage).__name__.lower())
    _run(_check_stage(stage, mind or _StandIn(), kind))


def check_mind(mind: Mind) -> None:
    """Has a mind answer the five operations, and raises `ContractError` at a fault.

    Each reply must fit its request, and depend on nothing else.
    """
    if not isinstance(mind, Mind):
        raise ContractError(f"{mind!r} is not a Mind. Pass an instance, as in MyMind().")
    _run(_check_mind(mind))


async def _check_stage(stage: Stage, mind: Mind, kind: str) -> None:
    name = type(stage).__name__
    try:
        restored = type(stage).model_validate_json(stage.model_dump_json())
    except ValueError as error:
        raise ContractError(f"{name}'s settings cannot be stored as JSON: {error}") from error
    if isinstance(stage, UserModel) and isinstance(restored, UserModel):
        return await _check_user_model(stage, restored, mind)
    if isinstance(stage, Environment):
        return await _check_environment(stage, mind)
    if isinstance(stage, Questioner):
        return await _check_questioner(stage, mind)
    cases = SampleCases()
    sample = SamplePopulation(cases, stage, kind)
    log = await sample.live(mind)
    if sample.tampered:
        raise ContractError(f"{name} changed the graph, which turns may only read.")
    is_answered = (ENVIRONMENT in m.recipients for m in log.values() if m.payload.kind == "Ranking")
    if kind == "user" and not any(is_answered):
        raise ContractError(f"{name} sends no Ranking to the environment, so every case fails.")
    _require_same(name, log, await Backwards(cases, restored, kind).live(mind))
    await SamplePopulation(cases, stage, kind).live(_Silent())
    if isinstance(stage, Ranker):
        renamed = SampleCases(lambda number: str(99 - number))
        again = await SamplePopulation(renamed, stage, kind).live(mind)
        if _rankings(cases, log) != _rankings(renamed, again):
            raise ContractError(f"{name} ranks differently when the items' ids change.")
    return None


async def _check_user_model(model: UserModel, restored: UserModel, mind: Mind) -> None:
    first, second = await answers_of(model, mind, 1), await answers_of(restored, mind, -1)
    for question in first | second:
        ours, theirs = first.get(question, ()), second.get(question, ())
        if len(ours) != len(theirs) or not all(map(partial(isclose, abs_tol=1e-9), ours, theirs)):
            raise ContractError(
                f"{type(model).__name__} is not repeatable: {question} differs when users and "
                "items come in another order. Keep no state but by `past.derived`, and draw "
                "randomness from harp.protocols.keyed_random."
            )


async def _check_environment(environment: Environment, mind: Mind) -> None:
    if fault := await fault_of(environment, mind):
        raise ContractError(f"{type(environment).__name__} {fault}")


async def _check_questioner(questioner: Questioner, mind: Mind) -> None:
    if not await is_repeatable(Conversation(slate=2), mind, {ASK_SLOT: questioner}):
        raise ContractError(
            f"{type(questioner).__name__} is not repeatable. Keep no state between turns, and "
            "draw randomness from harp.protocols.keyed_random."
        )


async def _check_mind(mind: Mind) -> None:
    name = type(mind).__name__
    try:
        log = await SamplePopulation(SampleCases()).live(mind)
        _require_same(name, log, await Backwards(SampleCases()).live(mind))
        if not any(isinstance(message.payload, Ranking) for message in log.values()):
            raise ContractError(f"{name} failed every case.")
        summary = await mind.ask(SummariseRequest(memory=("Chose Harbour (comedy).",)))
        if not isinstance(summary, SummariseRequest.reply_type()):
            raise ContractError(f"{name} answered 'summarise' with {summary!r:.60}.")
    finally:
        await mind.aclose()


def _require_same(name: str, first: Mapping[str, Message], second: Mapping[str, Message]) -> None:
    for key, message in {**first, **second}.items():
        if first.get(key) != second.get(key):
            raise ContractError(
                f"{name} is not repeatable: {message.payload.kind} {key} differs when users take "
                "their turns in another order. Keep no state between turns, and draw randomness "
                "from harp.protocols.keyed_random."
            )


def _rankings(cases: SampleCases, log: Mapping[str, Message]) -> list[list[int]]:
    payloads = (m.payload for m in log.values() if ENVIRONMENT in m.recipients)
    rankings = (payload for payload in payloads if isinstance(payload, Ranking))
    return [[cases.items.index(each.item) for each in ranking.placings] for ranking in rankings]


def _run(check: Coroutine[Any, Any, None]) -> None:
    try:
        wait_for(check)
    except HarpError as error:
        raise ContractError(str(error)) from error
