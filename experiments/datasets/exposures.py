"""What each user was shown and did not choose."""

import numpy as np
import pandas as pd

from harp.graph.world import MOST_PASSED_OVER
from harp.protocols import Address, keyed_hash


class Exposures:
    def __init__(self, rows: pd.DataFrame, seed: int) -> None:
        self._seed = seed
        self._rows = rows.groupby("user", sort=False).indices
        self._items, self._times = rows["item"].to_numpy(), rows["time"].to_numpy()

    def before(self, user: Address, time: int) -> list[Address]:
        """The latest of those strictly before a time, oldest first. Ties go by keyed hash."""
        rows = np.asarray(self._rows.get(user.id, ()), np.intp)
        rows = rows[self._times[rows] < time]
        if len(rows) > MOST_PASSED_OVER:
            rows = rows[self._times[rows] >= np.sort(self._times[rows])[-MOST_PASSED_OVER]]
        shown = sorted(
            (when, keyed_hash(self._seed, "exposure", user, item), item)
            for when, item in zip(self._times[rows].tolist(), self._items[rows], strict=True)
        )
        return [Address.item(item) for _, _, item in shown[-MOST_PASSED_OVER:]]
