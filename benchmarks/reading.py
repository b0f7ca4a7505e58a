"""Reading 1 and 10 million interactions, beside `pandas.read_csv` and the graph's construction."""

import os
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from benchmarks.measuring import peak_mib
from harp.agents.domains import load_domain
from harp.experiments.api.settings import resolve
from harp.experiments.datasets.limits import MIB, memory_per_byte
from harp.experiments.datasets.loading import load_dataset
from harp.experiments.datasets.split import Split
from harp.graph.world import GraphWorld

SIZES = (1_000_000, 10_000_000)
Figures = dict[str, float]


def write_log(path: Path, size: int) -> Figures:
    """MovieLens's shape: 100 ratings for each user, and a long tail of items."""
    random = np.random.default_rng(42)
    columns = {
        "user_id": np.arange(size) // 100,
        "item_id": (random.random(size) ** 2 * 50_000).astype(int),
        "rating": random.integers(1, 11, size) / 2,
        "timestamp": random.integers(10**9, 17 * 10**8, size),
    }
    csv.write_csv(pa.table(columns), path)
    return {}


def plain(path: Path, _: int) -> Figures:
    start = time.process_time()
    pd.read_csv(path)
    return {"read_csv": time.process_time() - start}


def plain_with_text_ids(path: Path, _: int) -> Figures:
    """The least that pandas must do for `007` to differ from `7`."""
    start = time.process_time()
    pd.read_csv(path, dtype={"user_id": str, "item_id": str})
    return {"text ids": time.process_time() - start}


def harp(path: Path, _: int) -> Figures:
    settings, resting, start = resolve(), peak_mib(), os.times()
    dataset = load_dataset(path)
    end, memory = os.times(), peak_mib() - resting
    user, system, read = end.user - start.user, end.system - start.system, time.process_time()
    world = GraphWorld(dataset.items, load_domain("catalogue"), settings.seed)
    world.join(Split(dataset, settings).known(), round=0)
    graph = time.process_time() - read
    with path.open("rb") as file:
        estimate = path.stat().st_size * memory_per_byte(file.read(MIB), ",", columns=4) / MIB
    times = {"read": user + system, "user": user, "graph": graph}
    return times | {"memory": memory, "estimate": estimate}


def measure(size: int) -> Figures:
    figures: Figures = {}
    with tempfile.TemporaryDirectory() as folder:
        for step in (write_log, plain, plain_with_text_ids, harp):
            with ProcessPoolExecutor(1, get_context("spawn")) as process:
                figures |= process.submit(step, Path(folder, "log.csv"), size).result()
    return figures


def reading(_: Path, sizes: tuple[int, ...] = SIZES) -> None:
    """Each measurement is a fresh process. Times are CPU seconds."""
    results = []
    for size in sizes:
        results.append(found := measure(size))
        base, read, graph = found["read_csv"], found["read"], found["graph"]
        print(
            f"{size:,} rows: read in {read:.2f} s ({found['user']:.2f} s outside the kernel) and "
            f"{found['memory']:,.0f} MiB (estimated at {found['estimate']:,.0f}). read_csv takes "
            f"{base:.2f} s, or {found['text ids']:.2f} s with text ids; the graph, {graph:.1f} s.\n"
            f"  (read + graph) / (read_csv + graph) = {(read + graph) / (base + graph):.2f}, "
            f"read / read_csv = {read / base:.1f}, or {read / found['text ids']:.1f} with text ids"
        )
    first, last = results[0], results[-1]
    print(
        f"{sizes[-1] / sizes[0]:g}x the rows: {last['read'] / first['read']:.1f}x the time "
        f"({last['user'] / first['user']:.1f}x outside the kernel) and "
        f"{last['memory'] / max(first['memory'], 1):.1f}x the memory to read."
    )
