"""Does the gate matter more when there is less room for neighbours? It ends in a DataFrame.

python examples/study.py [DATA]
"""

import sys

from harp.experiments import Study, ablate

study = Study(
    name="room",
    settings={"preset": "dialogue", "split": "dev", "users": 200},
    variants={"no gate": {"understand.gate": "off"}, "gate": {}},
    grid={"transmit.neighbours.k": [4, 16]},
)
findings = ablate(sys.argv[1] if len(sys.argv) > 1 else "demo", study, seeds=[1, 2])

frame = findings.to_frame()
print(frame.groupby(["transmit.neighbours.k", "variant"])["hit@1"].agg(["mean", "std"]))
