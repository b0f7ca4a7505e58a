"""Replays that turn "it was told" into "it mattered"."""

from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from harp.agents.blocking import wait_for
from harp.agents.delivery.conversation import Conversation
from harp.agents.delivery.withholding import Withholding, is_message_id
from harp.agents.turn_graph import play
from harp.experiments.api.settings import change
from harp.experiments.gateway.ledger import Ledger
from harp.experiments.gateway.minds import check_mind, make_mind
from harp.experiments.results.analysis.replays import MATTERED, WORKED_OUT, Mattered
from harp.experiments.results.groups import Member, Runs, one_run
from harp.experiments.results.stored_run import DEFAULT_STORE
from harp.experiments.results.trace.contrast import case_of
from harp.experiments.results.trace.reader import Trace
from harp.experiments.results.trace.turns import LoggedTurn
from harp.experiments.runner.populate import populate
from harp.experiments.runner.population import Population
from harp.protocols import (
    Address,
    Case,
    InputError,
    Mind,
)
from harp.protocols.errors import unknown
from harp.store import Store


def withheld(members: Sequence[Member], names: str | Iterable[str]) -> dict[str, list[str]]:
    """The change of settings by which a replay also lacks these agents or messages."""
    listed = list(map(str, [names] if isinstance(names, str) else names))
    run = members[0].run
    if members[1:] and (messages := list(filter(is_message_id, listed))):
        raise InputError(
            f"{messages[0]} is another message in each seed. Name one run, such as {run.name}."
        )
    found, users = list(run.settings.without), _users(members) if listed else set()
    with run.traced() as trace:
        for name in listed:
            if not is_message_id(name):
                found.append(str(_agent(trace, name, users)))
                continue
            payload = trace.message(name).payload
            if isinstance(payload, Case):
                raise InputError(f"{name} is a case, and a swap keeps the cases. Name another.")
            for remedy in (how for kind, how in WORKED_OUT.items() if isinstance(payload, kind)):
                raise InputError(
                    f"{name} records what an agent worked out, and was not told to it. To do "
                    f"without that: {run.command('swap', remedy)}"
                )
            found.append(name)
    return {"without": list(dict.fromkeys(found))} if listed else {}


def _agent(trace: Trace, name: str, users: set[Address]) -> Address:
    """A replay cannot tell a mistyped user from one who has yet to join, and the log can."""
    agent = trace.address(name)
    if agent.is_user and agent not in users:
        raise unknown("agent", agent, users, "Name one as KIND:ID, such as item:7.")
    if agent.is_user or agent.is_item:
        return agent
    phases = enumerate(trace.record.phases)
    own = [at for at, phase in phases if phase.name == f"{agent.kind} turns"]
    acting = {each for at in own for each in trace.log.agents(at)}
    if acting and agent not in acting:
        raise unknown("agent", agent, acting, "Name one as KIND:ID, such as item:7.")
    return agent


def _users(members: Sequence[Member]) -> set[Address]:
    """Of the data and its links, and those who joined in some seed."""
    found = set(map(Address, members[0].settings.without))
    for run in {member.facts.digest: member.run for member in members}.values():
        dataset = run.dataset()
        found.update(map(Address.user, dataset.interactions["user"].unique()))
        if dataset.links is not None:
            found.update(map(Address.user, {*dataset.links["source"], *dataset.links["target"]}))
    for member in members:
        with member.run.traced() as trace:
            found.update(e.agent for e in trace.log.barrier_events() if e.kind == "joined")
    return found


def mattered(
    run: Runs,
    user: str,
    *,
    round: int | None = None,
    store: str | Path = DEFAULT_STORE,
    **settings: Any,
) -> list[Mattered]:
    """Plays one of a user's cases again without each kept neighbour in turn, by default its last.

    Those that change the ranking most come first. Only the calls that differ are paid for, and the
    answer is stored for the viewer.
    """
    run, user = one_run(run, store), str(user)
    if strange := sorted(settings.keys() - {"budget", "concurrency", "base_url"}):
        raise InputError(f"A replay of one turn cannot change {strange[0]}.")
    with run.traced() as trace:
        result, turn = case_of(trace, user, round)
    if not (kept := [edge.neighbour for edge in turn.edges if edge.kept]):
        raise InputError(f"User {user!r} kept no neighbour in that case, so none can be left out.")
    resolved = change(run.settings, settings)
    check_mind(resolved)
    population = populate(run.dataset(), resolved)
    with population.code.in_use(), Store(run.store) as opened:
        record = opened.runs.get(run.name)
        for index in range(turn.phase):
            population.pass_barrier(index, population.changes(opened.log(record.id), index))
        with closing(Ledger(opened.calls, None, resolved)) as ledger:
            whole, *others = wait_for(_played(population, turn, kept, make_mind(resolved, ledger)))
        before, scores = _order(whole), _scores(whole)
        if before != result.ranking:
            raise InputError(
                f"This turn no longer plays as it did in run {run.name!r}: its code has changed, "
                f"or its calls were pruned. Make the run again, and ask of that one."
            )
        found = [
            Mattered(
                **{"user": user, "round": turn.round, "target": result.target},
                neighbour=neighbour,
                before=before,
                after=_order(conversation),
                score_change=_scores(conversation).get(before[0], 0) - scores[before[0]],
                failure=conversation.step.failure,
            )
            for neighbour, conversation in zip(kept, others, strict=True)
        ]
        found.sort(
            key=lambda m: (m.after[:1] == before[:1], -m.places_changed, -abs(m.score_change))
        )
        opened.journal(record.id).keep_replay(user, turn.round, MATTERED.dump_json(found).decode())
    return found


async def _played(
    population: Population, turn: LoggedTurn, kept: list[Address], mind: Mind
) -> list[Conversation]:
    case, conversations = population.data.case(turn.agent, turn.round), []
    for silent in ([], *([each] for each in kept)):
        conversation = population.conversation(turn.phase, turn.agent, mind, case)
        without = Withholding([*population.settings.without, *silent])
        conversation.snapshot = replace(conversation.snapshot, without=without)
        conversations.append(conversation)
    try:
        await play(conversations)
    finally:
        await mind.aclose()
    return conversations


def _order(conversation: Conversation) -> tuple[str, ...]:
    return tuple(_scores(conversation))


def _scores(conversation: Conversation) -> dict[str, float]:
    return {
        each.item.id: each.score
        for each in (conversation.step.ranking.placings if conversation.step.ranking else ())
    }
