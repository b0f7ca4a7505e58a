"""The snapshot as LangChain tools. They hold nothing that is held out."""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from itertools import islice
from typing import Any

from langchain_core.tools import BaseTool, StructuredTool
from pydantic import BaseModel, Field

from harp.agents.minds.chat.prompt import quote
from harp.agents.stages import wording
from harp.agents.tool_use.catalogue import Catalogue
from harp.agents.tool_use.session import log, session_of
from harp.protocols import (
    Address,
    AgentTurn,
    Answer,
    Frozen,
    ItemCard,
    MindFailure,
    Pitch,
    Placing,
    Query,
    Ranking,
    Remark,
    ToolCall,
    ToolUsed,
    UserState,
)
from harp.protocols.base import shorten

MOST_LISTED = 50


class SearchCatalogue(BaseModel):
    """Finds items by the words of their titles, categories and descriptions, popular ones first.
    Items that the user already has are left out."""

    query: str
    count: int = Field(default=10, ge=1, le=MOST_LISTED)


class ReadItem(BaseModel):
    """An item's listing."""

    item: str = Field(description="Its label, such as C3 or I52.")


class AskItem(ReadItem):
    """Puts a question to an item, which answers from its listing, reviews and memory."""

    question: str


class ReadHistory(BaseModel):
    """The items that the user had last, newest first, with any rating out of 5 and review."""

    count: int = Field(default=20, ge=1, le=MOST_LISTED)


class ReadMemory(BaseModel):
    """The user's profile, and the notes in its memory."""


class _Entry(Frozen):
    label: str
    card: ItemCard
    description: str = ""
    user_rating: float | None = None
    review: str = ""


class Toolkit:
    """For one turn. A model knows candidates as C1, C2, … and other items as I1, I2, …: no id."""

    def __init__(self, turn: AgentTurn, pitches: Sequence[Pitch] = ()) -> None:
        self._turn, self._pitches, self._session = turn, pitches, session_of(turn)
        self._catalogue = turn.world.derived(Catalogue)
        self._candidates = {f"C{place}": each.sender for place, each in enumerate(pitches, 1)}
        self._labels = {item: label for label, item in self._candidates.items()}

    @property
    def tools(self) -> list[BaseTool]:
        """`search_catalogue`, `read_item`, `ask_item`, `read_history` and `read_memory`."""
        return [
            self._tool("search_catalogue", SearchCatalogue, self._search),
            self._tool("read_item", ReadItem, self._read_item),
            self._tool("ask_item", AskItem, self._ask_item),
            self._tool("read_history", ReadHistory, self._read_history),
            self._tool("read_memory", ReadMemory, self._read_memory),
        ]

    @property
    def candidates(self) -> str:
        """What each said, as a line of JSON with its label, for a prompt."""
        return "\n".join(map(quote, wording.candidates(self._pitches)))

    def items(self, labels: Iterable[str] | None) -> list[Address]:
        """Those that an agent named, in order. If it named none, the case is a recorded miss."""
        return self._named(labels, self._find)

    def ranking(self, labels: Iterable[str] | None) -> Ranking:
        """The candidates in that order. Any that were not named follow, as they were shuffled."""
        named = self._named(labels, lambda label: self._candidates.get(label.strip().upper()))
        placings = []
        for place, item in enumerate(named):
            score, reason = 1 - place / len(self._labels), f"Named as {self._labels[item]}."
            placings.append(Placing(item=item, score=score, reason=reason))
        for item, label in self._labels.items():
            if item not in named:
                placings.append(Placing(item=item, score=0, reason=f"The agent left {label} out."))
        return Ranking(placings=tuple(placings))

    def _named(
        self, labels: Iterable[str] | None, find: Callable[[str], Address | None]
    ) -> list[Address]:
        if isinstance(labels, str | set | frozenset | Mapping):
            raise TypeError(f"give a list of labels, best first, and not a {type(labels).__name__}")
        found = {str(label): find(str(label)) for label in labels or ()}
        if unknown := [label for label, item in found.items() if item is None]:
            listed = shorten(", ".join(unknown), 200)
            log(self._turn, Remark(text=f"The agent named what is not on offer: {listed}."))
        if not (named := list(dict.fromkeys(filter(None, found.values())))):
            raise MindFailure("The agent returned no ranking: it named no item that is on offer.")
        return named

    def _tool(
        self, name: str, schema: type[BaseModel], answer: Callable[..., Awaitable[str]]
    ) -> BaseTool:
        async def use(**arguments: Any) -> tuple[str, ToolUsed]:
            self._session.check_turn()
            async with self._session.in_order:
                result = await answer(**vars(schema(**arguments)))
                used = ToolUsed(call=ToolCall(name=name, arguments=arguments), result=result)
                log(self._turn, used)
            return result, used

        return StructuredTool(
            name=name,
            description=" ".join((schema.__doc__ or "").split()),
            args_schema=schema,
            coroutine=use,
            func=lambda **arguments: self._session.wait_for(use(**arguments)),
            response_format="content_and_artifact",
        )

    async def _search(self, query: str, count: int) -> str:
        world, me = self._turn.world, self._turn.me
        has = world.used_up(me.address) if isinstance(me, UserState) else ()
        found = self._catalogue.search(query, list(self._labels))
        on_offer = (item for item in found if item not in has and item not in world.withdrawn)
        lines = [quote(self._entry(item), ["blurb"]) for item in islice(on_offer, count)]
        return "\n".join(lines) or "No item has any of those words."

    async def _read_item(self, item: str) -> str:
        if (address := self._find(item)) is None:
            return f"No item has the label {item!r}."
        listing = self._turn.world.listings.get(address.id)
        description = shorten(listing.description, 1500) if listing else ""
        return quote(self._entry(address, description=description), ["blurb"])

    async def _ask_item(self, item: str, question: str) -> str:
        if (address := self._find(item)) is None:
            return f"No item has the label {item!r}."
        self._session.count_call()
        replies = await self._turn.enquire(address, Query(text=shorten(question, 300)))
        answers = [reply.payload.text for reply in replies if isinstance(reply.payload, Answer)]
        return quote(" ".join(answers)) if answers else "It did not answer."

    async def _read_history(self, count: int) -> str:
        me = self._turn.me
        latest = reversed(me.history[-count:]) if isinstance(me, UserState) else ()
        entries = (
            self._entry(each.item, user_rating=each.rating, review=shorten(each.review, 300))
            for each in latest
        )
        return "\n".join(quote(each, ["blurb"]) for each in entries) or "There is no history."

    async def _read_memory(self) -> str:
        me = self._turn.me
        lines = [f"Profile: {quote(me.profile)}"] if me.profile else []
        lines += [f"Note: {quote(note.text)}" for note in me.memory]
        return "\n".join(lines) or "There is no profile yet, and no note."

    def _entry(self, item: Address, **more: Any) -> _Entry:
        label = self._labels.get(item) or self._catalogue.labels[item]
        return _Entry(label=label, card=self._turn.world.item(item).card, **more)

    def _find(self, label: str) -> Address | None:
        label = label.strip().upper()
        return self._candidates.get(label) or self._catalogue.items.get(label)
