"""Plays an environment in a tiny world, by the real runner, and finds what it must not do."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, cast

import pandas as pd
from pydantic_core import to_jsonable_python

from harp.agents.visits.loop import Loop
from harp.agents.visits.people import Look, People, Response
from harp.experiments import Dataset, DataSettings, from_frames
from harp.experiments.api.simulate import loop_settings
from harp.experiments.results.summary import Facts
from harp.experiments.runner.launch import register
from harp.experiments.runner.loop_population import LoopPopulation
from harp.experiments.runner.phases import OFFER
from harp.experiments.runner.playing import play_through
from harp.experiments.runner.populate import populate
from harp.experiments.runner.temporary import scratch_store
from harp.protocols import (
    ENVIRONMENT,
    Address,
    Environment,
    Event,
    Mind,
    Past,
    Person,
    UserModel,
    keyed_random,
)
from harp.protocols.address import PERSON
from harp.store.lines import Line

USERS, ITEMS, ROUNDS = 8, 40, 3
_GENRES = ("Comedy", "Horror", "Western")
_SHORTEST_SECRET = 8
"""A state that is written in fewer characters could be in a message by chance."""


class KeyedTaste(UserModel):
    """Tastes by lot, which need no fitting."""

    def appeal(self, past: Past, user: Address, items: Sequence[Address]) -> list[float]:
        return [keyed_random(0, "taste", user, item).gauss() for item in items]

    def rating(self, past: Past, user: Address, items: Sequence[Address]) -> list[float]:
        return [3.5 + each / 2 for each in self.appeal(past, user, items)]


@dataclass
class _Played:
    kept_state: Sequence[str] = ()
    events: list[Event] = field(default_factory=list)
    measures: list[dict[str, Any]] = field(default_factory=list)
    told: list[dict[Address, list[Line]]] = field(default_factory=list)
    """For each round and visitor, what the environment and the people sent to agents."""
    states: dict[int, list[object]] = field(default_factory=dict)
    """By round, as its visits found it."""


class _OtherSecrets:
    """People who choose just as these do, though all that is hidden about them is another's."""

    def __init__(self, loop: Loop) -> None:
        self._people, users = loop.people, list(loop.everyone)
        self._others = dict(zip(users, [*users[1:], users[0]], strict=True))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._people, name)

    def person(self, user: Address) -> Person:
        return self._people.person(self._others.get(user) or next(iter(self._others)))

    async def respond(self, look: Look) -> Response:
        response = await self._people.respond(look)
        choices = [each._replace(satisfaction=each.satisfaction * 0.9) for each in response.choices]
        return response._replace(choices=choices)


async def fault_of(environment: Environment, mind: Mind) -> str:
    """In words that follow its name; or nothing, if it keeps the contract."""
    first = await _play(environment, mind)
    if first.kept_state:
        return (
            f"keeps state outside settle(): {', '.join(first.kept_state)}. Record an event in "
            "the visit, and return the new state from settle()."
        )
    if difference := _difference(first, await _play(environment, mind, {"cohort": 1})):
        return (
            f"is not repeatable: {difference} differs when the same run is played again. Draw "
            "luck from session.random() or round.random(), and keep state only by settle()."
        )
    other = await _play(environment, mind, has_other_secrets=True)
    if leak := _whole_state_in(first) or _secret_in(first, other):
        return (
            f"hands hidden state to an agent: {leak}. Agents may learn what a person does and "
            "says, as by session.say(), and nothing else of it."
        )
    return ""


async def is_repeatable(environment: Environment, mind: Mind, given: Mapping[str, Any]) -> bool:
    """With the settings that are `given`."""
    first = await _play(environment, mind, given)
    second = await _play(environment, mind, {**given, "cohort": 1})
    return not (first.kept_state or _difference(first, second))


async def _play(
    environment: Environment,
    mind: Mind,
    given: Mapping[str, Any] = {},
    has_other_secrets: bool = False,
) -> _Played:
    usual = {"preset": "popularity", "loop.user": KeyedTaste, "loop.pickiness": 0.9}
    settings = loop_settings({**usual, **given, "environment": environment}, ROUNDS, None, None)
    population, played = cast(LoopPopulation, populate(_sample(settings.data), settings)), _Played()
    loop = population.loop
    if has_other_secrets:
        loop.people = cast(People, _OtherSecrets(loop))

    def note_state(_: object) -> None:
        if loop.visitors and loop.number not in played.states:
            played.states[loop.number] = _forms_of(loop.state)

    with scratch_store() as store:
        record = register(store, population, "check")
        await play_through(store, record, population, note_state, lambda *_: mind)
        log = store.log(record.id)
        played.kept_state = Facts.model_validate(store.runs.get("check").facts).kept_state
        played.events, played.measures = list(log.events()), [*log.artifact_summaries().values()]
        for at in (at for at, phase in enumerate(record.phases) if phase.name == OFFER):
            told = defaultdict(list)
            for user in log.agents(at):
                told[user] = list(filter(_is_from_the_world, log.lines(at, user)))
            played.told.append(told)
    return played


def _sample(settings: DataSettings) -> Dataset:
    rows = [
        (f"u{user}", f"i{item}", time, 2 + (user + item) % 4)
        for user in range(USERS)
        for time, item in enumerate(keyed_random(0, "sample", user).sample(range(ITEMS), 14))
    ]
    items = [
        (f"i{n}", f"Film {n}", _GENRES[n % 3], f"Studio {n % 4}", 2 + n % 5) for n in range(ITEMS)
    ]
    return from_frames(
        pd.DataFrame(rows, columns=["user", "item", "time", "rating"]),
        pd.DataFrame(items, columns=["item", "title", "categories", "brand", "price"]),
        settings=settings,
    )


def _is_from_the_world(message: Line) -> bool:
    is_to_an_agent = any(Address(each).id for each in message.recipients)
    return is_to_an_agent and Address(message.sender).kind in (ENVIRONMENT, PERSON)


def _difference(first: _Played, second: _Played) -> str:
    for ours, theirs in zip(first.events, second.events, strict=False):
        if ours != theirs:
            return f"the event {ours.kind!r} of {ours.agent} in round {ours.round}"
    if len(first.events) != len(second.events):
        return "the number of events"
    if first.measures != second.measures:
        return "a measure"
    if _payloads(first) != _payloads(second):
        return "what an agent is told"
    return ""


def _payloads(played: _Played) -> list[object]:
    turns = (turn for round in played.told for turn in round.values())
    return [[message.payload for message in turn] for turn in turns]


def _secret_in(first: _Played, other: _Played) -> str:
    """Once people have done or said something else, agents may well be told something else."""
    for ours, theirs in zip(first.told, other.told, strict=True):
        have_parted = ours.keys() != theirs.keys()
        for user in ours:
            have_parted |= len(ours[user]) != len(theirs[user])
            for one, another in zip(ours[user], theirs[user], strict=False):
                if one.payload == another.payload:
                    continue
                if _is_told(one) and _is_told(another) and one.kind == another.kind:
                    return f"the {one.kind} to {user} depends on its person's secrets"
                have_parted = True
                break
        if have_parted:
            break
    return ""


def _is_told(message: Line) -> bool:
    """As opposed to what the person does or says."""
    return message.sender == ENVIRONMENT and message.base not in ("Outcome", "Skipped")


def _whole_state_in(played: _Played) -> str:
    for round, told in enumerate(played.told, 1):
        forms = played.states.get(round, [])
        for message in (message for turn in told.values() for message in turn):
            if any(_holds(part, form) for part in _parts(message.payload) for form in forms):
                return f"a {message.kind} holds the environment's whole state"
    return ""


def _forms_of(state: object) -> list[object]:
    """The ways in which a message could hold it."""
    plain = to_jsonable_python(state, serialize_unknown=True)
    return [] if len(str(plain)) < _SHORTEST_SECRET else [str(state), plain]


def _parts(payload: object) -> Iterator[object]:
    parts = [payload]
    for part in parts:
        yield part
        if isinstance(part, dict | list):
            parts += part.values() if isinstance(part, dict) else part


def _holds(part: object, form: object) -> bool:
    return form in part if isinstance(part, str) and isinstance(form, str) else part == form
