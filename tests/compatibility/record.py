"""Records what a release stores and promises, for later releases to be tested against.

With that release installed, from the root of this repository:

    python -m tests.compatibility.record tests/compatibility/RELEASE EXAMPLES_OF_THAT_RELEASE
"""

import gzip
import json
import os
import shutil
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from harp.experiments import list_runs, open_run, prune, resume, run, simulate, swap, sweep
from harp.experiments.config.presets import PRESETS
from harp.protocols import Stopped
from tests.compatibility import surface
from tests.support.command import harp, harp_json
from tests.support.data import write_movielens
from tests.support.server import StandIn

USERS = ["u1", "u2", "u3", "u4"]
BY_MODULE = {
    "understand.gate": "harp.graph.gates:ChannelGate",
    "understand.rank": "harp.agents.recommenders.classics:PopularityRanker",
    "transmit.evidence": "harp.agents.stages.transmit.evidence:AudienceOverlap",
    "transmit.retrieve": "harp.agents.stages.transmit.retrieve:MostPopular",
    "sync.remember": "harp.agents.stages.sync.remember:RewrittenMemory",
}
COMMANDS = [
    "run films --users 3 --name new",
    "run films --users 3 --dry-run",
    "resume harp",
    "data films",
    "runs",
    "swap harp understand.gate=off",
    "compare harp harp-plus",
    "ablate films --study classics --users 3",
    "sweep films transmit.neighbours.k=4,8 --users 3",
    "recommend harp u1",
    "simulate films --rounds 1 --users 3",
    "trace harp u1 --kind Ranking",
    "trace harp u1 --diff harp-plus",
    "report harp",
    "stages",
    "studies",
    "prune",
]
COMPARED = ["popular forked", "swept-random swept-ease"]


def write_films():
    return write_movielens("films", users=10, items=48, history=(5, 8))


def stop_at(name):
    def watch(progress):
        if progress.name == name:
            raise Stopped("Stopped on purpose.")

    return watch


def write_runs():
    films = write_films()
    for preset in ("harp", "harp-plus", "ease"):
        run(films, preset=preset, users=USERS, name=preset)
    run(films, BY_MODULE, users=USERS, name="by-module")
    simulate(films, {"loop.pickiness": 0.7}, rounds=3, users=USERS, name="loop")
    with suppress(Stopped):
        run(films, users=USERS, seed=7, name="stopped", watch=stop_at("reflect"))
    with suppress(Stopped):
        settings = {"loop.pickiness": 0.7, "preset": "popularity", "users": USERS}
        simulate(films, settings, rounds=3, name="stopped-loop", watch=stop_at("offer"))
    with StandIn() as server:
        run(films, server.settings, users=USERS[:2], name="chat")
        with suppress(Stopped):  # within a phase, so some paid calls are in no finished turn
            settings = {"users": USERS, "seed": 7, "budget": "16k", "concurrency": 1}
            run(films, server.settings | settings, name="stopped-chat")
        few = {"users": USERS[:1], "budget": "85000tokens", "loop.reflect_every": 0}
        simulate(films, server.settings | few, rounds=1, seeds=[1, 2], name="chats")
    write_groups(films)
    prune()


def write_groups(films):
    settings = {"loop.pickiness": 0.7, "preset": "popularity", "users": USERS}
    simulate(films, settings, rounds=2, seeds=[1, 2, 3], name="popular")
    swap("popular", {"preset": "itemknn"}, from_round=2, name="forked")
    sweep(films, {"preset": ["random", "ease"]}, seeds=[1, 2], users=USERS, name="swept")


def exported(name):
    return [json.loads(line) for line in harp("export", name).stdout.splitlines()]


def traced(name):
    return harp_json("trace", name)


def record(folder, examples):
    write_runs()
    shutil.copy("harp.db", folder / "store.sqlite")
    runs = {
        each.name: {
            "status": each.record.status,
            "summary": each.summary.model_dump(mode="json"),
            "export": exported(each.name),
            "trace": traced(each.name),
        }
        for each in list_runs()
    }
    for name in ("stopped", "stopped-loop"):
        runs[name]["resumed"] = exported(resume(name).name)
    promises = {
        "runs": runs,
        "verdicts": {pair: harp_json("compare", *pair.split()) for pair in COMPARED},
        "names": surface.names(),
        "flags": surface.flags(),
        "settings": sorted(surface.keys(open_run("harp").settings.model_dump(mode="json"))),
        "stages": {f"{e['slot']}={e['name']}": list(e["settings"]) for e in harp_json("stages")},
        "presets": sorted(PRESETS),
        "studies": [study["name"] for study in harp_json("studies")],
        "keys": {each: sorted(surface.keys(harp_json(*each.split()))) for each in COMMANDS},
        "examples": {path.name: path.read_text("utf-8") for path in sorted(examples.glob("*.*"))},
    }
    (folder / "record.json.gz").write_bytes(gzip.compress(json.dumps(promises).encode(), mtime=0))
    (folder / "documented.txt").write_text(surface.documented(promises["names"], examples.parent))


if __name__ == "__main__":
    folder, examples = (Path(each).resolve() for each in sys.argv[1:])
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        record(folder, examples)
