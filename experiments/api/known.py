"""What a recommender from elsewhere may be trained on."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from harp.experiments.api.settings import resolve
from harp.experiments.datasets.dataset import Dataset
from harp.experiments.datasets.loading import load_dataset
from harp.experiments.datasets.split import Split


def known_interactions(
    data: str | Path | Dataset,
    settings: Mapping[str, Any] | None = None,
    *,
    before_warmup: bool = False,
    **more: Any,
) -> pd.DataFrame:
    """All that `run` with the same settings knows at test time, by user and oldest first."""
    resolved = resolve({**(settings or {}), **more})
    dataset = load_dataset(data, resolved.data, resolved.seed)
    return Split(dataset, resolved).known_rows(before_warmup=before_warmup)
