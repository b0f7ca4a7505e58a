"""The order in which orders were numbered."""

import numpy as np
import pandas as pd

from harp.experiments.datasets.values import Integers, id_ranks

_YEAR = r"(19|20)\d\d((0[1-9]|1[0-2])([0-3]\d)?)?"
"""With its month and day, if it has them."""


def numbered_ranks(ids: "pd.Series[str]") -> Integers | None:
    """The place of each distinct id, such as `#951`, `INV-2024-17` or `44/2023`, if it has one."""
    if ids.str.fullmatch(r"\D*\d+(\.0)?").all():
        return id_ranks(ids)
    if not ids.str.fullmatch(r"\D*\d{1,18}\D+\d{1,18}\D*").all():
        return None
    if ids.str.replace(r"\d+", "0", regex=True).nunique() > 1:
        return None
    fields = [ids.str.replace(r"^\D*(\d+)\D+(\d+)\D*$", at, regex=True) for at in (r"\1", r"\2")]
    # The other number starts again each year. One of a shop or a till would tell no order.
    for period, count in sorted((fields, fields[::-1]), key=lambda pair: pair[0].nunique()):
        if period.nunique() == 1 or period.str.fullmatch(_YEAR).all():
            return np.argsort(np.lexsort([np.array(each, np.int64) for each in (count, period)]))
    return None
