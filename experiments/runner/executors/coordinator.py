"""The driver's end of the workers' clients: it hands out snapshots, and keeps the one ledger."""

import asyncio
import hmac
import json
import secrets
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from harp.experiments.gateway.failures import Failed
from harp.experiments.gateway.ledger import Ledger
from harp.experiments.runner.executors.client import (
    TOKEN_BYTES,
    Endpoint,
    keep_alive,
    read_frame,
    write_answer,
)
from harp.protocols import HarpError
from harp.protocols.gateway import Call, Completion, Tokens

GREETING_SECONDS = 10


class Coordinator:
    """Only a caller with the run's random token is served, and what it sends is read as JSON."""

    def __init__(self, ledger: Ledger, snapshot: Callable[[int], bytes]) -> None:
        self._ledger, self._snapshot = ledger, snapshot
        self._token = secrets.token_bytes(TOKEN_BYTES)
        self._clients: set[asyncio.StreamWriter] = set()

    async def open(self, host: str) -> Endpoint:
        self._server = await asyncio.start_server(self._serve, host, 0)
        return Endpoint(host, self._server.sockets[0].getsockname()[1], self._token)

    async def aclose(self) -> None:
        """Workers drop a run when its client closes."""
        self._server.close()
        for writer in self._clients:
            writer.transport.abort()
        while self._clients:
            await asyncio.sleep(0)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        visit, answering = _Visit(self._ledger, self._snapshot), set[asyncio.Task[None]]()
        self._clients.add(writer)
        try:
            # Python 3.11 prints a traceback for a connection whose task ends cancelled.
            with suppress(EOFError, OSError, asyncio.CancelledError):
                keep_alive(writer)
                token = await asyncio.wait_for(reader.readexactly(TOKEN_BYTES), GREETING_SECONDS)
                while hmac.compare_digest(token, self._token):
                    asked = json.loads(await read_frame(reader))
                    answering.add(task := asyncio.create_task(visit.answer(writer, *asked)))
                    task.add_done_callback(answering.discard)
        finally:
            for task in answering:
                task.cancel()
            await asyncio.gather(*answering, return_exceptions=True)
            await visit.release_all()
            writer.close()
            self._clients.discard(writer)


class _Visit:
    """One worker's dealings, so that the calls which it claimed are freed if it dies."""

    def __init__(self, ledger: Ledger, snapshot: Callable[[int], bytes]) -> None:
        self._ledger, self._snapshot = ledger, snapshot
        self._claimed: set[str] = set()

    async def answer(self, writer: asyncio.StreamWriter, number: int, *question: Any) -> None:
        try:
            write_answer(writer, number, await self._reply(list(question)))
        except HarpError as error:
            write_answer(writer, number, error)
        except Exception as error:
            write_answer(writer, number, RuntimeError(f"The driver raised {error!r}"))

    async def release_all(self) -> None:
        while self._claimed:
            await self._ledger.release(self._claimed.pop())

    async def _reply(self, question: list[Any]) -> object:
        ledger = self._ledger
        match question:
            case ["snapshot", int(piece)]:
                return self._snapshot(piece)
            case ["keyed_limits"]:
                return await ledger.keyed_limits()
            case ["claim", call]:
                if (cached := await ledger.claim(Call(**call))) is None:
                    self._claimed.add(call["key"])
                return cached
            case ["admit", str(key), most]:
                await ledger.admit(key, Tokens(*most))
            case ["settle", str(key), completion, bool(billed)]:
                return await ledger.settle(key, completion and Completion(**completion), billed)
            case ["fail", failed]:
                await ledger.fail(Failed(*failed))
            case ["release", str(key)]:
                self._claimed.remove(key)
                await ledger.release(key)
            case ["wind_down"]:
                await ledger.wind_down()
        return None
