"""A Dask cluster whose workers are on hosts of their own, which are network namespaces.

`PRIVATE` starts this program in a network that leads nowhere else, and that ends with it:

    python -m tests.support.hosts driver

It runs on the files in its working folder, which the workers cannot see, and prints what it found.
"""

import asyncio
import json
import os
import subprocess
import sys
from pathlib import Path

from tests.support.server import StandIn

PRIVATE = ["unshare", "--map-root-user", "--net", "--mount-proc", "--pid", "--kill-child"]
DRIVER = "10.77.0.1"
HOSTS = {"steady": "10.77.0.2", "doomed": "10.77.0.3"}
SCHEDULER = f"tcp://{DRIVER}:8786"
CHAT_PORT = 8000
"""Each host has its own stand-in on its own loopback, and they all give the same replies."""
SILENT_SECONDS = 3


def shell(*commands):
    subprocess.run(" && ".join(commands), shell=True, check=True)


def make_network():
    shell(
        "mount -t tmpfs none /run",
        "ip link set lo up",
        "ip link add switch type bridge",
        f"ip address add {DRIVER}/24 dev switch",
        "ip link set switch up",
    )
    for host, address in HOSTS.items():
        shell(
            f"ip netns add {host}",
            f"ip link add {host} type veth peer name cable netns {host}",
            f"ip link set {host} master switch up",
            f"ip -n {host} address add {address}/24 dev cable",
            f"ip -n {host} link set cable up",
            f"ip netns exec {host} ip link set lo up",
        )


def work(host, hidden):
    """The doomed host pulls its cable at its first call to the model, which it has claimed."""
    from distributed import Worker

    subprocess.run(["mount", "-t", "tmpfs", "none", hidden], check=True)

    def pull_the_cable(body, attempt):
        shell("ip link set cable down")

    async def serve():
        async with Worker(SCHEDULER, host=HOSTS[host], nthreads=1, dashboard=False) as worker:
            await asyncio.to_thread(__import__, "harp.experiments.runner.executors.worker")
            await worker.finished()

    with StandIn(port=CHAT_PORT, fault=pull_the_cable if host == "doomed" else None):
        asyncio.run(serve())


def drive():
    for host in HOSTS:
        command = [sys.executable, "-m", __spec__.name, "work", host, Path.cwd()]
        subprocess.Popen(["ip", "netns", "exec", host, *command], cwd="/", stdout=sys.stderr)

    from distributed import Client, LocalCluster

    from harp.experiments import run
    from harp.experiments.runner.executors import client as line

    line.SILENT_SECONDS = SILENT_SECONDS
    own = {"sync.remember": "custom_sync.py:PostMortem", "domain": "custom_domain.toml"}
    place = {"host": DRIVER, "scheduler_port": 8786, "dashboard_address": f"{DRIVER}:0"}
    with (
        LocalCluster(n_workers=0, **place),
        Client(SCHEDULER, set_as_default=False) as dask,
        StandIn(port=CHAT_PORT) as server,
    ):
        runs = {
            "own": own | {"users": 12},
            "chat": server.settings | {"users": 6, "concurrency": 4},
        }
        for name, settings in runs.items():
            run("movies", settings, name=name, store="alone.db")
        dask.wait_for_workers(len(HOSTS), timeout=120)
        seen = list(dask.run(os.listdir, Path.cwd()).values())
        for name, settings in runs.items():
            run("movies", settings, name=name, store="spread.db", cluster=SCHEDULER)
        left = [host for host, address in HOSTS.items() if address in str(dask.nthreads())]
    return {"files that workers see": seen, "hosts left": left}


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["network"]:
            make_network()
        case ["work", host, hidden]:
            work(host, hidden)
        case ["driver"]:
            os.environ["DASK_DISTRIBUTED__COMM__TIMEOUTS__TCP"] = "11s"  # the least that it takes
            make_network()
            print(json.dumps(drive()))
