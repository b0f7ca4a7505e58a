"""A worker's line to the driver. Many questions are on it at once, each with its number."""

import asyncio
import itertools
import json
import pickle
import socket
from contextlib import suppress
from typing import Any, NamedTuple, Self

from harp.experiments.gateway.failures import Failed
from harp.protocols import Stopped
from harp.protocols.gateway import Cached, Call, Completion, Tokens

TOKEN_BYTES = 32
CONNECT_SECONDS = 20
SILENT_SECONDS = 60
"""How long the other machine may answer no packet, before it is taken for lost."""
_SIZE_BYTES = 8
_GONE = "The connection to the driver has closed."


class Endpoint(NamedTuple):
    """Where a run's driver listens, and the token that it asks for."""

    host: str
    port: int
    token: bytes


def keep_alive(writer: asyncio.StreamWriter) -> None:
    """A machine that is cut off closes nothing, and would hold its claims on calls for ever."""
    line = writer.get_extra_info("socket")
    line.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    options = {
        "TCP_KEEPIDLE": SILENT_SECONDS // 3,
        "TCP_KEEPINTVL": SILENT_SECONDS // 3,
        "TCP_KEEPCNT": 2,
        "TCP_USER_TIMEOUT": SILENT_SECONDS * 1000,
    }
    for name, value in options.items():
        if hasattr(socket, name):  # not every system has each
            line.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)


async def read_frame(reader: asyncio.StreamReader) -> bytes:
    return await reader.readexactly(int.from_bytes(await reader.readexactly(_SIZE_BYTES)))


def write_answer(writer: asyncio.StreamWriter, number: int, answer: object) -> None:
    _write_frame(writer, pickle.dumps((number, answer)))


def _write_frame(writer: asyncio.StreamWriter, body: bytes) -> None:
    if not writer.is_closing():
        writer.write(len(body).to_bytes(_SIZE_BYTES) + body)


class Client:
    """It is also the worker's `Account`: the cache, the budget and the limits stay the driver's."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._writer = writer
        self._numbers = itertools.count()
        self._waiting: dict[int, asyncio.Future[Any]] = {}
        self.listening = asyncio.create_task(self._listen(reader))
        """Ends when the driver hangs up."""

    @classmethod
    async def open(cls, endpoint: Endpoint) -> Self:
        try:
            async with asyncio.timeout(CONNECT_SECONDS):
                reader, writer = await asyncio.open_connection(endpoint.host, endpoint.port)
        except OSError as error:
            raise Stopped(
                f"A worker cannot reach this machine at {endpoint.host}:{endpoint.port} "
                f"({error.strerror or 'no answer'}). Run harp where the workers can connect to it."
            ) from None
        keep_alive(writer)
        writer.write(endpoint.token)
        return cls(reader, writer)

    async def snapshot(self, piece: int) -> bytes:
        body: bytes = await self._ask("snapshot", piece)
        return body

    async def keyed_limits(self) -> list[int]:
        limits: list[int] = await self._ask("keyed_limits")
        return limits

    async def claim(self, call: Call) -> Cached | None:
        cached: Cached | None = await self._ask("claim", vars(call))
        return cached

    async def admit(self, key: str, most: Tokens) -> None:
        await self._ask("admit", key, most)

    async def settle(
        self, key: str, completion: Completion | None, billed: bool
    ) -> tuple[int, float | None]:
        id, cost = await self._ask("settle", key, completion and vars(completion), billed)
        return id, cost

    async def fail(self, failed: Failed) -> None:
        await self._ask("fail", failed)

    async def release(self, key: str) -> None:
        self._send("release", key)

    async def wind_down(self) -> None:
        with suppress(Stopped):
            await self._ask("wind_down")

    def _send(self, *question: object) -> int:
        number = next(self._numbers)
        _write_frame(self._writer, json.dumps([number, *question]).encode())
        return number

    async def _ask(self, *question: object) -> Any:
        if self.listening.done():
            raise Stopped(_GONE)
        waiting = self._waiting[self._send(*question)] = asyncio.get_running_loop().create_future()
        if isinstance(answer := await waiting, Exception):
            raise answer
        return answer

    async def _listen(self, reader: asyncio.StreamReader) -> None:
        with suppress(EOFError, OSError):
            while True:
                # The driver is whoever sent this process its tasks, which are pickles too.
                self._hand_over(*pickle.loads(await read_frame(reader)))
        self._writer.close()
        for number in list(self._waiting):
            self._hand_over(number, Stopped(_GONE))

    def _hand_over(self, number: int, answer: object) -> None:
        if (waiting := self._waiting.pop(number, None)) and not waiting.done():
            waiting.set_result(answer)
