"""A LangGraph agent that looks things up with tools, and then ranks or recommends.

harp run demo --users 20 --model MODEL --preset vanilla \
    --set understand.rank=examples/tool_agent.py:ToolRanker
harp simulate demo --users 20 --model MODEL --preset random \
    --set transmit.retrieve=examples/tool_agent.py:ToolRecommender

Every model call is cached, budgeted and traced, and so is every tool call.
"""

from langchain.agents import create_agent
from pydantic import BaseModel

from harp.agents import Toolkit, chat_model
from harp.protocols import Ranker, Retriever

PROMPT = "You recommend items to one user. Find out what they like with the tools, then choose."


class Choice(BaseModel):
    """Your final answer: the labels of the items, best first."""

    labels: list[str]


async def choose(turn, toolkit, task):
    agent = create_agent(
        chat_model(turn), toolkit.tools, system_prompt=PROMPT, response_format=Choice
    )
    wish = f"\nThe user asks for: {turn.instruction}" if turn.instruction else ""
    result = await agent.ainvoke({"messages": [("user", task + wish)]})
    choice = result.get("structured_response")
    return choice.labels if choice else None


class ToolRanker(Ranker):
    needs_chat = True

    async def rank(self, turn, pitches, facets):
        toolkit = Toolkit(turn, pitches)
        task = f"Rank all of these candidates:\n{toolkit.candidates}"
        return toolkit.ranking(await choose(turn, toolkit, task))


class ToolRecommender(Retriever):
    needs_chat = True
    count: int = 10

    async def retrieve(self, turn, world):
        toolkit = Toolkit(turn)
        task = "Search the catalogue, and choose ten items that the user does not have."
        return toolkit.items(await choose(turn, toolkit, task))
