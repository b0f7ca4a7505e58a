"""ALS from the `implicit` library: as a method, and as a signal of harp-plus.

pip install implicit
python examples/own_recommender.py demo
"""

import sys

import numpy as np
import pandas as pd
from implicit.als import AlternatingLeastSquares
from scipy.sparse import csr_matrix

from harp.experiments import compare, run


class Als:
    def fit(self, known: pd.DataFrame) -> None:
        """HARP calls this with all that is known, and again whenever that grows."""
        rows, self.users = pd.factorize(known["user"])
        columns, self.items = pd.factorize(known["item"])
        self.model = AlternatingLeastSquares(16, 1.0, alpha=4, num_threads=1, random_state=0)
        self.model.fit(csr_matrix((np.ones(len(known)), (rows, columns))), show_progress=False)

    def score(self, user: str, items: list[str]) -> np.ndarray:
        at = self.items.get_indexer(items)
        scores = self.model.item_factors[at] @ self.model.user_factors[self.users.get_loc(user)]
        return np.where(at < 0, 0, scores)  # an item that nobody has yet


if __name__ == "__main__":
    data, metrics = sys.argv[1], ["map@5", "coverage@1"]
    als = run(data, recommender=Als, metrics=metrics, name="als")
    both = run(data, recommender=Als, metrics=metrics, preset="harp-plus", name="harp-plus-als")
    print(compare(als, both).verdict)
