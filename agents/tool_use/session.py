"""What a turn's model and tools share."""

import asyncio
from collections import Counter
from collections.abc import Coroutine
from typing import Any, TypeVar, cast
from weakref import WeakKeyDictionary

from harp.agents.delivery.conversation import PLAYING
from harp.protocols import (
    AgentTurn,
    Asker,
    ChatRequest,
    InputError,
    MindFailure,
    Payload,
    Understand,
)

T = TypeVar("T")
MOST_CALLS = 25


class Session:
    def __init__(self) -> None:
        self.most_calls, self._calls = MOST_CALLS, 0
        self.in_order = asyncio.Lock()
        """Calls go one at a time, so that the log does not depend on which is answered first."""
        self._loop = asyncio.get_running_loop()
        self._talk = PLAYING.get(None)
        self._asked = Counter[str]()

    def check_turn(self) -> None:
        """An agent that is built once would show every user the first one's history."""
        if self._talk and PLAYING.get(self._talk) is not self._talk:
            raise InputError(
                "This model or tool was made for another turn. Call chat_model(turn) and "
                "Toolkit(turn) in each turn, and build the agent from those."
            )

    def numbered(self, request: ChatRequest) -> ChatRequest:
        asked = request.model_dump_json()
        self._asked[asked] += 1
        return request.model_copy(update={"sample": self._asked[asked] - 1})

    def count_call(self) -> None:
        self._calls += 1
        if self._calls > self.most_calls:
            raise MindFailure(
                f"The agent did not stop calling tools within its {self.most_calls} model calls. "
                "Allow it more with chat_model(turn, most_calls=...)."
            )

    def wait_for(self, work: Coroutine[Any, Any, T]) -> T:
        """For a node that is not async, which LangGraph runs in a thread."""
        try:
            asyncio.get_running_loop()
        except RuntimeError:
            return asyncio.run_coroutine_threadsafe(work, self._loop).result()
        work.close()
        raise InputError(
            "`invoke` would hold up every other turn, and wait for ever. In a stage, write "
            "`await ….ainvoke(…)`. The nodes of a graph that is run that way may use `invoke`."
        )


_sessions: WeakKeyDictionary[Asker, Session] = WeakKeyDictionary()


def session_of(turn: Asker) -> Session:
    """One for a turn, so that a model which is made afresh in each node has the same limit."""
    if turn not in _sessions:
        try:
            _sessions[turn] = Session()
        except RuntimeError:
            raise InputError(
                "Call chat_model(turn) in the stage's own async method, and hand it to your nodes."
            ) from None
    return _sessions[turn]


def log(turn: Asker, payload: Payload) -> None:
    if hasattr(turn, "send"):  # a bare mind, as in a test, has no log
        cast(AgentTurn, turn).send(Understand, payload)
