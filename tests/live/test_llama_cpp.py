"""Two users, end to end, on a real server with a real (if tiny) model. Run by `make test-live`."""

import shutil
import socket
import subprocess
import time
from contextlib import suppress
from urllib.request import ProxyHandler, build_opener

import pytest

from harp.experiments import run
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


@pytest.fixture
def url(tmp_path):
    from tests.live.gguf_writer import write_gguf

    BUILD.mkdir(parents=True, exist_ok=True)
    if not (model := BUILD / "model.gguf").exists():
        write_gguf(MODEL, tmp_path / "model.gguf")
        shutil.move(tmp_path / "model.gguf", model)
    with socket.socket() as spare:
        spare.bind(("127.0.0.1", 0))
        port = spare.getsockname()[1]
    options = ["-m", model, "--host", "127.0.0.1", "--port", str(port), "-c", "8192", "-np", "1"]
    # On a CPU, plain attention over a float32 cache is several times quicker than the default.
    options += ["--flash-attn", "off", "--cache-type-k", "f32", "--cache-type-v", "f32"]
    with (tmp_path / "server.log").open("w") as log:
        process = subprocess.Popen([server_program(), *options], stdout=log, stderr=log)
    try:
        for _ in range(600):
            assert process.poll() is None, (tmp_path / "server.log").read_text()
            with suppress(OSError):
                build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/health").close()
                break
            time.sleep(0.2)
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        process.kill()
        process.wait()


def test_two_users_on_llama_cpp(movies, url):
    settings = {"chat.text_limit": 60, "chat.timeout": 900, "concurrency": 1}
    settings["transmit.neighbours.k"] = 6
    finished = run(movies, settings, model="smollm2", base_url=url, users=["u1", "u2"])
    print(harp("trace", finished.name, "u1", "--full").stdout)
    summary = finished.summary
    print(summary.calls)
    assert (summary.users, summary.failed, summary.failures) == (2, 0, {})
    assert summary.calls.made - summary.calls.repaired == 12
