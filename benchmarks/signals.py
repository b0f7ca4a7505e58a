"""What each signal of harp-plus is worth on the dev split: it is left out, and the rest refitted.

python -m benchmarks.signals DATA ... [KEY=VALUE ...]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from scipy.special import logsumexp

from harp.agents.stages.sync.fit import SignalWeights
from harp.agents.stages.sync.softmax import fit_softmax
from harp.agents.stages.understand.signals import prior
from harp.experiments import run
from harp.experiments.config.resolve import parse_assignments
from harp.protocols import CHANNELS

GROUPS = {
    "all four channels": CHANNELS,
    "all of the graph": ("overlap", "kinship", "company", "follows", "beside", "vouched"),
    "all of the text": ("categories", "twin", "topic", "audience_taste", "meaning"),
    "all of time": ("current", "unreleased", "era", "fresh"),
    "all of niche": ("niche_topic", "niche_twin", "niche_era"),
    "all of standing": ("fame_fit", "rating", "rating_fit"),
}


def arrays(results, names):
    signals = [[[each.get(name, 0) for name in names] for each in r.signals] for r in results]
    return np.array(signals), np.array([r.candidates.index(r.target) for r in results])


def ablate(finished):
    """For each thing left out, the dev cases' Hit@1 and mean log loss."""
    warmup, cases = finished.results(warmup=True), finished.results()
    names = list(cases[0].signals[0])
    (known, chosen), (signals, targets) = arrays(warmup, names), arrays(cases, names)
    for label, left_out in {"nothing": (), **{name: (name,) for name in names}, **GROUPS}.items():
        kept = [at for at, name in enumerate(names) if name not in left_out]
        priors = np.array([prior(names[at]) for at in kept])
        scores = signals[..., kept] @ fit_softmax(
            known[..., kept], chosen, priors, SignalWeights().pull
        )
        loss = np.mean(logsumexp(scores, axis=1) - scores[np.arange(len(targets)), targets])
        yield label, (np.mean(scores.argmax(axis=1) == targets), loss)


def main(words):
    settings = {"preset": "harp-plus", "split": "dev", "trace_share": 0}
    settings |= parse_assignments(word for word in words if "=" in word)
    names = [word for word in words if "=" not in word] or ["demo"]
    with tempfile.TemporaryDirectory() as folder:
        tables = [dict(ablate(run(name, settings, store=Path(folder, "s.db")))) for name in names]
    print("| Left out | " + " | ".join(Path(name).name for name in names) + " |")
    for label in tables[0]:
        changes = (np.subtract(table[label], table["nothing"]) for table in tables)
        cells = [f"{hit:+.3f} / {loss:+.3f}" for hit, loss in changes]
        if label == "nothing":
            cells = [f"{table[label][0]:.3f} / {table[label][1]:.3f}" for table in tables]
        print(f"| {label} | " + " | ".join(cells) + " |")


if __name__ == "__main__":
    main(sys.argv[1:])
