import json
import os
import shutil
import subprocess
import sys

import pytest

from harp.experiments import open_run
from tests.support import ROOT
from tests.support.command import harp
from tests.support.hosts import PRIVATE


def in_a_private_network(part):
    path = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(ROOT)]))
    command = [*PRIVATE, sys.executable, "-m", "tests.support.hosts", part]
    env = os.environ | {"PYTHONPATH": path}
    return subprocess.run(command, env=env, capture_output=True, text=True, timeout=180)


@pytest.mark.slow
def test_workers_on_other_hosts_give_the_same_bytes_though_one_is_cut_off(movies):
    # No install can bring the right to make namespaces, so this may skip even under .ci/run.
    if not (shutil.which("unshare") and shutil.which("ip")):
        pytest.skip("needs Linux's unshare and ip, to make network namespaces")
    if (tried := in_a_private_network("network")).returncode:
        pytest.skip(f"cannot make network namespaces here: {tried.stderr[-200:]}")
    shutil.copytree(movies, "movies")
    for file in ("custom_sync.py", "custom_domain.toml"):
        shutil.copy(ROOT / "examples" / file, file)

    done = in_a_private_network("driver")

    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == {"files that workers see": [[], []], "hosts left": ["steady"]}
    stores = "alone.db", "spread.db"
    for name in ("own", "chat"):
        alone, spread = (harp("export", name, "--store", store).stdout for store in stores)
        assert alone == spread != ""
    alone, spread = (open_run("own", store).trace() for store in stores)
    assert alone == spread != []
    # The reply that was lost with the host may have been billed, so it is counted.
    assert open_run("chat", "spread.db").summary.calls.presumed_tokens > 0
