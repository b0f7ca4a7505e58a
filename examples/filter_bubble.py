"""What does the gate's floor do to filter bubbles?

python examples/filter_bubble.py [DATA [USERS [ROUNDS]]]
"""

import sys

import pandas as pd
from scipy.stats import ttest_rel

from harp.experiments import simulate, write_report

data, users, rounds = [*sys.argv[1:], *["demo", 200, 10][len(sys.argv) - 1 :]]
runs, entropy = {}, {}
for floor in (1, 0.4, 0):  # at 1 the gate does nothing
    gate = {"item_floor": floor, "user_floor": floor}
    settings = {"understand.gate": gate, "users": users, "loop.rounds": rounds}
    runs[floor] = simulate(data, settings, name=f"floor-{floor}")
    entropy[floor] = runs[floor].to_frame().groupby("user")["entropy"].last()

table = pd.DataFrame({floor: run.summary.rounds[-1] for floor, run in runs.items()}).T
# The users and their whims are the same in every run, so each is paired with itself.
for floor in (0.4, 0):
    interval = ttest_rel(entropy[floor], entropy[1]).confidence_interval()
    table.loc[floor, ["entropy gap, from", "to"]] = [interval.low, interval.high]
print(table.rename_axis("floor").round(3).to_string())
print(f"Agreement with real choices: {runs[1].summary.rounds[0]['agreement']:.0%}")
print(f"Wrote {write_report(*runs.values())}")
