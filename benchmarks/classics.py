"""The classics on made-up data with the users and items of the paper's largest catalogue."""

import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measuring import peak_mib
from harp.experiments import from_frames, run

PRESETS = ("popularity", "itemknn", "bm25", "ease")
HISTORY = 28


def measure(preset: str, users: int, items: int) -> tuple[float, float]:
    draw = np.random.default_rng(42)
    repeats = (draw.random(max(0, users * HISTORY - items)) ** 3 * items).astype(int)
    chosen = draw.permutation(np.concatenate([np.arange(items), repeats]))
    log = pd.DataFrame({"user_id": np.arange(len(chosen)) % users, "item_id": chosen})
    titles = [" ".join(f"w{word}" for word in row) for row in draw.zipf(1.3, (items, 6)) % 50_000]
    data = from_frames(log, pd.DataFrame({"item_id": np.arange(items), "title": titles}))
    start = time.process_time()
    with tempfile.TemporaryDirectory() as folder:
        run(data, preset=preset, users=20, store=Path(folder, "harp.db"))
    return time.process_time() - start, peak_mib()


def classics(_: Path, users: int = 7_377, items: int = 120_900) -> None:
    """Each method is a fresh process, which runs 20 cases. Times are CPU seconds."""
    found = {}
    for preset in PRESETS:
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            seconds, peak = found[preset] = process.submit(measure, preset, users, items).result()
        base_seconds, base_peak = found[PRESETS[0]]
        print(
            f"{preset}: a peak of {peak:,.0f} MiB ({peak / base_peak:.1f}x {PRESETS[0]}'s), "
            f"{seconds:.0f} s ({seconds / base_seconds:.1f}x)"
        )
