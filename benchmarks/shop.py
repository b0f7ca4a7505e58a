"""The environment `shop`: its speed on real invoices, and where its sellers' prices end."""

import math
from functools import partial
from pathlib import Path
from statistics import fmean

import numpy as np
import pandas as pd
from scipy.optimize import brentq

from benchmarks.measuring import ROOT, measure, side_by_side
from harp.experiments import DataSettings, from_frames, simulate

RETAIL = ROOT.parent / "shared" / "data" / "online-retail"
ROUNDS, SEEDS = 41, (1, 2)


def seeds(folder: Path) -> None:
    """Five seeds of ten rounds for all customers of Online Retail, on two workers."""
    if not RETAIL.exists():
        print(f"Skipped: there is no {RETAIL}")
        return
    words = "simulate", RETAIL, "--rounds", 10, "--seeds", "1,2,3,4,5", "--workers", 2
    taken = measure(*words, settings={"environment": "shop"})
    print(f"The default preset: {taken}")


def _last_price(seed: int, owners: str, folder: Path) -> float:
    draw, weeks = np.random.default_rng(0), pd.date_range("2024-01-01", periods=3, freq="W")
    rows = [(f"c{n}", f"tea{draw.integers(2)}", week, 10) for n in range(400) for week in weeks]
    log = pd.DataFrame(rows, columns=["customer", "sku", "date", "price"])
    data = from_frames(log, settings=DataSettings(repeats=True))
    given = {"preset": "random", "environment": "shop", "environment.slates": 0, "trace_share": 0}
    given |= {"loop.user": "fixed", "loop.price_response": 1, "agents.seller": "pricing"}
    given |= {"agents.seller.owners": owners, "seed": seed}
    run = simulate(data, given, rounds=ROUNDS, store=folder / f"sellers-{seed}.db")
    return 10 * fmean(each["price_level"] for each in run.summary.rounds[-4:])


def sellers(folder: Path) -> None:
    """A lone seller of two teas, and a rival for each, beside the prices that the logit gives."""
    for owners, share in (("one", 1), ("each", 0.5)):
        ends = side_by_side(partial(_last_price, owners=owners, folder=folder), SEEDS)
        best = brentq(lambda p, s=share: p * (1 - s / (1 + math.exp(p / 10 - 1))) - 10, 1, 50)
        print(f"owners={owners}: {', '.join(f'{p:.2f}' for p in ends)}; by hand {best:.2f}")
