"""The limits of a host, and of this machine."""

import asyncio
import resource
from contextlib import closing

import pytest
import zstandard

from harp.experiments import run
from harp.experiments.api.settings import resolve
from harp.experiments.gateway import ledger as ledger_module
from harp.experiments.gateway.ledger import Ledger
from harp.protocols import Gate, Stopped
from harp.protocols.gateway import Call, Completion, Tokens
from harp.store import Store
from tests.support.command import spawn
from tests.support.data import write_movielens
from tests.support.providers import Gemini, NativeGemini
from tests.support.server import StandIn

pytestmark = pytest.mark.usefixtures("made_up_keys")


@pytest.mark.parametrize(
    ("host", "counted"),
    [
        ({"base_url": "http://127.0.0.1:1", "chat.azure_version": "1"}, 100 + 3000),
        ({}, 3000),  # OpenAI counts the greater
        ({"base_url": "http://127.0.0.1:1"}, 120 + 50),
    ],
)
def test_tokens_a_minute_are_counted_as_the_host_counts_them(monkeypatch, host, counted):
    """A prompt of about 100 tokens, really 120, under a limit of 3,000. Nothing is sent."""
    waits = []

    async def noted(seconds):
        waits.append(seconds)

    async def two_calls(ledger):
        for key in "ab":
            await ledger.claim(Call(key=key, operation="rank", model="m", prompt="four" * 100))
            await ledger.admit(key, Tokens(600, 3000))
            await ledger.settle(key, Completion(text="{}", tokens=Tokens(120, 50)), True)

    monkeypatch.setattr(ledger_module.asyncio, "sleep", noted)
    settings = resolve({"model": "m", "chat.tokens_per_minute": 0.6, **host})  # 100 s a token
    with (
        Store("harp.db", create=True) as store,
        closing(Ledger(store.calls, None, settings)) as ledger,
    ):
        asyncio.run(two_calls(ledger))
    assert [round(seconds / 100) for seconds in waits] == [counted]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("provider", [Gemini, NativeGemini])
def test_geminis_retry_delay_is_obeyed(movies, provider):
    class Throttled(provider):
        def error(self, status, message, /, **more):
            status, body = super().error(status, message, **more)
            info = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "34s"}
            (body[0] if isinstance(body, list) else body)["error"]["details"] = [info]
            return status, body

    with StandIn(fault=lambda *_: (429, "Quota exceeded"), provider=Throttled()) as server:
        with pytest.raises(Stopped, match="more patience"):
            run(movies, server.settings | {"chat.patience": 33}, users=1)
        assert sum("seed" not in sent for sent in server.sent) == 1


def test_too_few_open_files_are_not_blamed_on_the_server():
    films = write_movielens("films", users=110, items=120)

    def few_files():
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))

    with StandIn(latency=1) as server:
        words = ["run", films, *server.flags, "--preset", "vanilla", "--concurrency", 100]
        process = spawn(*words, preexec_fn=few_files)
        said = process.communicate()[1]
    assert (process.returncode, "ulimit -n" in said, "Traceback" in said) == (3, True, False)


@pytest.mark.parametrize(
    "error",
    [
        MemoryError(),
        OSError(12, "Cannot allocate memory"),
        ImportError("_lbfgsb.so: failed to map segment from shared object"),
        RuntimeError("can't start new thread"),
    ],
)
def test_a_stage_is_not_blamed_for_memory_that_ran_out(movies, error):
    class Starved(Gate):
        def weigh(self, me, offer):
            raise error

    with pytest.raises(Stopped, match=r"Memory ran out.*ulimit -v"):
        run(movies, {"understand.gate": Starved}, users=1)


def test_a_store_is_not_called_damaged_for_memory_that_ran_out():
    cannot_decompress = zstandard.ZstdError("decompression error: Allocation error")
    with pytest.raises(Stopped, match="Memory ran out"), Store("harp.db", create=True):
        raise cannot_decompress
