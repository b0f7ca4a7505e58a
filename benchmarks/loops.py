"""Closed loops on ml-latest-small, or without that on the demo, with the default user."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from benchmarks.measuring import ROOT, environment, measure, ratio

MOVIELENS = ROOT.parent / "shared" / "data" / "ml-latest-small"
JESTER = MOVIELENS.with_name("jester")
DATA = MOVIELENS if MOVIELENS.exists() else "demo"


def _round_times(preset: str, rounds: int) -> list[float]:
    script = Path(__file__).with_name("timed_rounds.py")
    command = [sys.executable, *map(str, (script, DATA, preset, rounds))]
    with tempfile.TemporaryDirectory() as folder:
        return json.loads(subprocess.check_output(command, cwd=folder, env=environment()))


def rounds(folder: Path) -> None:
    """CPU for a further round, as the median of rounds 2 to 5. The first fits the user."""
    for preset in ("popularity", "ease"):
        print(f"{preset}: {median(_round_times(preset, 5)[1:]):.2f} s")


def seeds(folder: Path) -> None:
    """Five rounds of `ease` over five seeds, as one command."""
    words = "simulate", DATA, "--preset", "ease", "--rounds", 5, "--seeds", "1,2,3,4,5"
    print(f"They take {measure(*words)}")


def late(folder: Path) -> None:
    """Round 200 of `popularity` beside round 10, each as the median of the nine around it."""
    times = _round_times("popularity", 204)
    early, last = (median(times[number - 5 : number + 4]) for number in (10, 200))
    print(f"Round 10 takes {early:.3f} s of CPU, and round 200 {last:.3f} s")
    ratio("CPU", last / early)


def check(folder: Path) -> None:
    """The check of verdicts on Jester, beside five rounds of `ease` there."""
    if not JESTER.exists():
        print(f"Skipped: there is no {JESTER}")
        return
    log = JESTER / "log.csv"
    loop = measure("simulate", log, "--preset", "ease", "--rounds", 5)
    checked = measure("fidelity", log, "--truth", JESTER / "truth.csv", "--verdicts")
    print(f"The loop takes {loop}; the check takes {checked}")
    print("  {agreed} of {pairs} pairs; by recall, {offline}".format(**checked.said["verdicts"]))
    ratio("CPU", checked.cpu / loop.cpu)
