"""The compiled LangGraph graph through which every turn runs.

START ─┬─ user.enquire ─ items.answer ─ users.answer ─ user.understand ─┬─ END
       │                                    END ─ user.sync ─ environment
       ├─ user.act ─ END
       └─ items.build ─ END
"""

import asyncio
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Annotated, TypedDict

from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.runtime import Runtime

from harp.agents.mailbox import Mailbox
from harp.agents.pipeline import expect
from harp.agents.speakers import Speakers
from harp.agents.tasks import Task
from harp.agents.user import UserAgent, carrying
from harp.protocols import (
    ENVIRONMENT,
    Case,
    Enquiry,
    Message,
    Outcome,
    Ranking,
    Remark,
    Skipped,
    Sync,
    Transmit,
    World,
)


class Conversation(TypedDict):
    messages: Annotated[list[Message], operator.add]


@dataclass(frozen=True)
class TurnContext:
    """What the nodes of one pass work with. No stage is ever handed it."""

    world: World
    speakers: Speakers
    user: UserAgent | None = None
    case: Case | None = None
    reveal: Callable[[Ranking | None], Outcome | Skipped] | None = None
    """The environment's answer to a warm-up ranking."""
    task: Task | None = None
    items: Sequence[Mailbox] = ()
    """Items that build their profiles. A node costs too much for each to have a pass."""

    @property
    def agent(self) -> UserAgent:
        return expect(self.user, UserAgent)

    def said(self) -> Conversation:
        return {"messages": self.agent.mailbox.drain()}


async def _enquire(state: Conversation, runtime: Runtime[TurnContext]) -> Conversation:
    context = runtime.context
    case = expect(context.case, Case)
    context.agent.mailbox.send(Transmit, case, sender=ENVIRONMENT)
    context.agent.enquire(case, context.world)
    return context.said()


def _enquiry(state: Conversation) -> tuple[Message, Enquiry]:
    return next((m, m.payload) for m in state["messages"] if isinstance(m.payload, Enquiry))


async def _items_answer(state: Conversation, runtime: Runtime[TurnContext]) -> Conversation:
    context, (asked, enquiry) = runtime.context, _enquiry(state)
    context.speakers.offer(
        context.agent.mailbox, asked, [n for n in enquiry.neighbours if n.is_item]
    )
    context.speakers.pitch(context.agent.mailbox, asked)
    return context.said()


async def _users_answer(state: Conversation, runtime: Runtime[TurnContext]) -> Conversation:
    context, (asked, enquiry) = runtime.context, _enquiry(state)
    context.speakers.offer(
        context.agent.mailbox, asked, [n for n in enquiry.neighbours if n.is_user]
    )
    return context.said()


async def _understand(state: Conversation, runtime: Runtime[TurnContext]) -> Conversation:
    await runtime.context.agent.understand(state["messages"])
    return runtime.context.said()


async def _reveal(state: Conversation, runtime: Runtime[TurnContext]) -> Conversation:
    context = runtime.context
    assert context.reveal is not None
    ranking = next(iter(carrying(Ranking, state["messages"]).values()), None)
    context.agent.mailbox.send(Sync, context.reveal(ranking), sender=ENVIRONMENT)
    return context.said()


async def _sync(state: Conversation, runtime: Runtime[TurnContext]) -> Conversation:
    if isinstance(state["messages"][-1].payload, Outcome):
        await runtime.context.agent.sync(state["messages"], runtime.context.world)
    return _closing_words(runtime.context)


async def _act(state: Conversation, runtime: Runtime[TurnContext]) -> Conversation:
    context = runtime.context
    assert context.task is not None
    await context.task(context.agent, context.world)
    return _closing_words(context)


def _closing_words(context: TurnContext) -> Conversation:
    # Calls are logged with the message that they led to, so calls that led to none need one.
    if context.agent.mailbox.has_unlogged_calls:
        context.agent.send(Sync, Remark(text="The reply changed nothing."))
    return context.said()


async def _build_items(state: Conversation, runtime: Runtime[TurnContext]) -> Conversation:
    context = runtime.context
    await asyncio.gather(*map(context.speakers.build_item, context.items))
    return {"messages": [message for mailbox in context.items for message in mailbox.drain()]}


async def _opening(state: Conversation, runtime: Runtime[TurnContext]) -> str:
    context = runtime.context
    return "user.enquire" if context.case else "user.act" if context.task else "items.build"


async def _after_ranking(state: Conversation, runtime: Runtime[TurnContext]) -> str:
    return "environment" if runtime.context.reveal else END


@cache
def turn_graph() -> CompiledStateGraph[Conversation, TurnContext]:
    graph = StateGraph(Conversation, context_schema=TurnContext)
    graph.add_sequence(
        [
            ("user.enquire", _enquire),
            ("items.answer", _items_answer),
            ("users.answer", _users_answer),
            ("user.understand", _understand),
        ]
    )
    graph.add_sequence([("environment", _reveal), ("user.sync", _sync)])
    graph.add_node("user.act", _act)
    graph.add_node("items.build", _build_items)
    graph.add_conditional_edges(START, _opening, ["user.enquire", "user.act", "items.build"])
    graph.add_conditional_edges("user.understand", _after_ranking, ["environment", END])
    return graph.compile()


async def play(context: TurnContext) -> list[Message]:
    """One pass through the graph. Returns every message, in the order sent."""
    finished = await turn_graph().ainvoke({"messages": []}, context=context)
    messages: list[Message] = finished["messages"]
    return messages
