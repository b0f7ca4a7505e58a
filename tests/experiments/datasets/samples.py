"""Small files for the readers' tests."""

from harp.experiments.config.data import DataSettings
from harp.experiments.datasets.loading import load_dataset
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
