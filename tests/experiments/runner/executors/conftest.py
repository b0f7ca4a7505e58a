import subprocess
import sys
import time

import pytest

WORKERS = 2


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """A Dask scheduler and workers on loopback: separate processes that share no code with ours."""
    from distributed import Client

    folder = tmp_path_factory.mktemp("cluster")
    file, dask = folder / "scheduler.json", [sys.executable, "-m", "dask"]
    quiet = {"cwd": folder, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    local += ["--scheduler-file", str(file)]
    processes = [subprocess.Popen([*dask, "scheduler", "--port", "0", *local], **quiet)]
    try:
        deadline = time.monotonic() + 120
        while not file.exists():
            assert time.monotonic() < deadline, "the scheduler did not start"
            time.sleep(0.05)
        worker = [*dask, "worker", "--no-nanny", "--nthreads", "1", *local]
        processes += [subprocess.Popen(worker, **quiet) for _ in range(WORKERS + 1)]
        with Client(scheduler_file=str(file), set_as_default=False, timeout=60) as client:
            client.wait_for_workers(WORKERS + 1, timeout=120)  # one is there to be killed
            address = client.scheduler.address
        yield address
    finally:
        for process in processes:
            process.kill()
            process.wait()
