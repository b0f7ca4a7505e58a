"""What `peers` costs and gains, and how often the audit is right."""

from functools import partial
from pathlib import Path

from benchmarks.loops import MOVIELENS
from benchmarks.measuring import measure, ratio, side_by_side
from harp.experiments import Audit, audit, load_dataset
from tests.support.biased import PLANTED, biased
from tests.support.data import write_movielens
from tests.support.server import StandIn

AUDITS, USERS = 20, 50


def peers(_: Path) -> None:
    """The whole command, on ml-latest-small or else the demo."""
    data = MOVIELENS if MOVIELENS.exists() else "demo"
    taken = {preset: measure("run", data, "--preset", preset) for preset in ("harp", "peers")}
    for preset, each in taken.items():
        print(f"{preset}: {each}")
    ratio("The CPU of peers, beside harp", taken["peers"].cpu / taken["harp"].cpu)


def _audit(seed: int, data: Path, weights: dict[str, float], folder: Path) -> Audit:
    given = {"preset": "vanilla", "warmup_rounds": 0, "candidates": 4, "users": USERS}
    with StandIn() as server:
        server.reply = biased(weights)
        store = folder / f"{seed}.db"
        return audit(load_dataset(data), given | server.settings, seed=seed, store=store)


def audits(folder: Path) -> None:
    """Of a loopback model with five planted biases, and of one with none."""
    data = write_movielens(folder / "films", users=200, items=150, history=(5, 9))
    for name, weights in {"planted": PLANTED, "none": dict.fromkeys(PLANTED, 0)}.items():
        (folder / name).mkdir()
        one = partial(_audit, data=data, weights=weights, folder=folder / name)
        found = side_by_side(one, range(AUDITS))
        effects = [(each.effects[bias], weights[bias]) for each in found for bias in weights]
        covered = sum(each.low <= true <= each.high for each, true in effects)
        print(f"{name}: {covered} of {len(effects)} intervals cover the truth")
        print(f"  {sum(bool(each.found) for each in found)} of {AUDITS} audits claim some effect")
        for bias, true in weights.items():
            mean = sum(each.effects[bias].effect for each in found) / AUDITS
            print(f"  {bias}: {mean:+.2f} on average, where it is {true:+.2f}", flush=True)
