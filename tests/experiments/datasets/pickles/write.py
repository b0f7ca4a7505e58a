"""Writes a tiny file in InstructRec's layout with whichever pandas runs this script."""

from pathlib import Path

import numpy as np
import pandas as pd


def frame():
    return pd.DataFrame(
        {
            "reviewerID": ["ann", "bob"],
            "asin": [[np.int64(2), np.int64(0), np.int64(1)], [3, 2, 0]],
            "title": [["C", "A", "B"], ["D", "C", "A"]],
            "description": [["c", "a", "b"], ["d", "c", "a"]],
            "reviewText": [["dull", "fine", "gripping"], ["long", float("nan"), "sweet"]],
            "instruction": ["Something tense", "Something tender"],
            "persona": ["A nurse", "A pilot"],
            "ranked_lists": [np.array([3, 1, 4]), [4, 0, 1]],
            "length": [3, 3],
        },
        index=[5, 9],
    )


if __name__ == "__main__":
    frame().to_pickle(Path(__file__).with_name(f"pandas-{pd.__version__}.pkl"))
