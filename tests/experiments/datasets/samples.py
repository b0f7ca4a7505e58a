"""Small files for the readers' tests."""

import numpy as np
import pandas as pd

from harp.experiments.api.settings import resolve
from harp.experiments.config.data import DataSettings
from harp.experiments.datasets.loading import from_frames, load_dataset
from harp.experiments.datasets.split import Split
from tests.support import ROOT

SHARED = ROOT.parent / "shared" / "data"
SECOND = 10**9


def write(folder, files):
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def load(path, seed=42, **settings):
    return load_dataset(path, DataSettings(**settings), seed)


def load_text(folder, content, name="log.csv", **settings):
    return load(write(folder, {name: content}) / name, **settings)


def rows(dataset, *columns):
    """The interactions as tuples, with None for a missing rating."""
    frame = dataset.interactions[list(columns or dataset.interactions.columns)].astype(object)
    return [tuple(row) for row in frame.where(frame.notna(), None).to_numpy()]


def framed(frame, **settings):
    return from_frames(frame, settings=DataSettings(**settings))


def choices(users=40, items=60, each=8, seed=0):
    """A row for each choice, oldest first, with its `step` from 0. Low ids are the popular ones."""
    draw, weights = np.random.default_rng(seed), 1 / np.arange(3, items + 3)
    chosen = [draw.choice(items, each, False, weights / weights.sum()) for _ in range(users)]
    return pd.DataFrame(
        {
            "user": np.repeat(np.arange(1, users + 1), each),
            "item": np.concatenate(chosen) + 1,
            "step": np.tile(np.arange(each), users),
        }
    )


def last_choices(frame):
    last = frame.loc[frame.groupby("user")["step"].idxmax()]
    return dict(zip(last["user"].astype(str), last["item"].astype(str), strict=True))


def targets(dataset, **settings):
    split = Split(dataset, resolve({"candidates": 2, **settings}))
    return {user.id: split.held_out[user][-1].item.id for user in split.evaluable}


def said(dataset):
    return " ".join(dataset.about.notes)
