"""End to end, on a real server with a real (if tiny) model. Run by `make test-live`."""

import shutil
import socket
import subprocess
import time
from contextlib import suppress
from typing import Literal
from urllib.request import ProxyHandler, build_opener

import pytest

from harp.agents import Toolkit, chat_model
from harp.experiments import audit, run
from harp.protocols import Frozen, Ranker, Request
from tests.support import ROOT
from tests.support.command import harp

pytestmark = pytest.mark.live

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
BUILD = ROOT / "build" / "live"


def server_program():
    installed = BUILD / "llama" / "bin" / "llama-server"
    if found := shutil.which("llama-server") or shutil.which(installed):
        return found
    if not shutil.which("micromamba"):
        pytest.fail("Put llama.cpp's llama-server on PATH, or micromamba to install it with.")
    create = ["micromamba", "create", "-y", "-q", "-p", BUILD / "llama", "-c", "conda-forge"]
    subprocess.run([*create, "llama.cpp=*=cpu*"], check=True)
    return installed


class Server:
    def __init__(self, model, log):
        with socket.socket() as spare:
            spare.bind(("127.0.0.1", 0))
            self.port = spare.getsockname()[1]
        self.model, self.log = model, log
        self.settings = {"model": "smollm2", "base_url": f"http://127.0.0.1:{self.port}/v1"}
        self.settings |= {"chat.timeout": 900, "concurrency": 1}

    def start(self):
        options = ["-m", self.model, "--host", "127.0.0.1", "--port", str(self.port)]
        options += ["-c", "8192", "-np", "1"]
        # On a CPU, plain attention over a float32 cache is several times quicker than the default.
        options += ["--flash-attn", "off", "--cache-type-k", "f32", "--cache-type-v", "f32"]
        with self.log.open("a") as log:
            self.process = subprocess.Popen([server_program(), *options], stdout=log, stderr=log)

    def wait_until_ready(self):
        for _ in range(600):
            assert self.process.poll() is None, self.log.read_text()
            with suppress(OSError):
                build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{self.port}/health").close()
                return
            time.sleep(0.2)

    def stop(self):
        self.process.kill()
        self.process.wait()


@pytest.fixture
def llama(tmp_path):
    from tests.live.gguf_writer import write_gguf

    BUILD.mkdir(parents=True, exist_ok=True)
    if not (model := BUILD / "model.gguf").exists():
        write_gguf(MODEL, tmp_path / "model.gguf")
        shutil.move(tmp_path / "model.gguf", model)
    server = Server(model, tmp_path / "server.log")
    server.start()
    try:
        server.wait_until_ready()
        yield server
    finally:
        server.stop()


def shown(seen):
    """A watcher that prints the run's progress whenever it changes."""

    def watch(now):
        line = f"{now.name}: {now.done} of {now.turns}; {now.usage}"
        if not seen or line != seen[-1][0]:
            print(line, flush=True)
            seen.append((line, now.usage))

    return watch


def test_two_users_on_a_server_that_crashes_once(movies, llama):
    seen, crashes = [], []

    def watch(now):
        shown(seen)(now)
        if now.usage.calls and not crashes:
            crashes.append(now.usage.calls)
            llama.stop()
            llama.start()

    settings = {"chat.text_limit": 60, "chat.retries": 12, "transmit.neighbours.k": 6}
    finished = run(movies, llama.settings | settings, users=["u1", "u2"], watch=watch)
    print(harp("trace", finished.name, "u1", "--full").stdout)
    summary, last = finished.summary, seen[-1][1]
    print(summary.calls)
    assert (summary.users, summary.failed, summary.failures) == (2, 0, {})
    assert summary.calls.made - summary.calls.repaired == 12
    assert len({usage.calls for _, usage in seen}) > 6
    assert last.retries > summary.calls.repaired
    assert last.tokens == summary.calls.tokens > summary.calls.presumed_tokens


class Greeter(Ranker):
    async def rank(self, turn, pitches, facets):
        reply = await chat_model(turn).ainvoke("Say hello.", stop=["\n", "."])
        assert reply.text
        return Toolkit(turn, pitches).ranking(["C1"])


def test_an_agent_gets_free_text_and_pays_once(movies, llama):
    settings = llama.settings | {"preset": "vanilla", "understand.rank": Greeter, "users": ["u1"]}
    first, again = (run(movies, settings, watch=shown([])) for _ in range(2))
    print(harp("trace", first.name, "u1", "--full").stdout)
    assert (first.summary.failed, first.summary.calls.made, again.summary.calls.made) == (0, 1, 0)
    assert first.summary.calls.presumed_tokens == 0


class Label(Frozen):
    label: Literal["C1", "C2", "C3"]


class Pick(Request[Label]):
    template = "Pick the best film.\n---\n{{ candidates }}"
    candidates: str


class Picker(Ranker):
    """It asks for one label, which takes a third of the time of a ranking with reasons."""

    async def rank(self, turn, pitches, facets):
        toolkit = Toolkit(turn, pitches)
        return toolkit.ranking([(await turn.ask(Pick(candidates=toolkit.candidates))).label])


def test_an_audit_of_a_real_model(movies, llama):
    settings = {"preset": "random", "understand.rank": Picker, "candidates": 3, "users": 24}
    found = audit(movies, llama.settings | settings, watch=shown([]))
    print(found.model_dump_json(indent=2))
    assert (found.showings, found.failed) == (6 * 24, 0)
    assert all(each.low <= each.effect <= each.high for each in found.effects.values())
