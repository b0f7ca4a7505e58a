"""Minds that wrap the embedded one, to watch or disturb it."""

import asyncio
import random

from harp.agents.minds.embedded import EmbeddedMind
from harp.protocols import Frozen, MindFailure, Request


class Jittery(EmbeddedMind):
    async def ask(self, request):
        await asyncio.sleep(random.random() / 100)
        return await super().ask(request)


def recording():
    requests = []

    class Recording(EmbeddedMind):
        async def ask(self, request):
            requests.append(request)
            return await super().ask(request)

    return Recording, requests


def failing_at(operation, error=None):
    class Failing(EmbeddedMind):
        async def ask(self, request):
            if request.operation == operation:
                raise error or MindFailure("made to fail")
            return await super().ask(request)

    return Failing


class Opinion(Frozen):
    reason: str


class Ask(Request[Opinion]):
    operation = "opine"
    template = "Give an opinion.\n---\n{{ topic }}"
    topic: str
