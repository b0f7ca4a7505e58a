"""Lines runs up user by user. Every paired test starts here."""

import hashlib
from collections.abc import Sequence

from harp.experiments.results.analysis.differences import changes
from harp.experiments.results.stored_run import Run
from harp.protocols import InputError, Result

DECIDE_CASES = ("seed", "users", "split", "candidates", "negatives", "shuffle", "data", "loop")


def finished(run: Run) -> list[Result]:
    """A finished run's test cases, in order of user."""
    if (status := run.record.status) != "done":
        raise InputError(f"Run {run.name!r} is {status}. Finish it with: {run.command('resume')}")
    if run.settings.loop.rounds:
        raise InputError(f"Run {run.name!r} is a closed loop, which has no test cases.")
    return run.results()


def cases_key(results: Sequence[Result]) -> str:
    """The same for runs that ranked the same candidates for the same users."""
    digest = hashlib.sha256()
    for result in results:
        # Over the whole catalogue, each method retrieves its own candidates for the same case.
        shown = None if result.standing else result.candidates
        digest.update(ascii((result.user, result.target, shown)).encode())
    return digest.hexdigest()


def aligned(*runs: Run) -> list[list[Result]]:
    """Each run's test cases, in one order. Runs on different cases are refused."""
    results = [finished(run) for run in runs]
    key = cases_key(results[0])
    for other, theirs in zip(runs[1:], results[1:], strict=True):
        if cases_key(theirs) != key:
            differing = changes(runs[0], other)
            deciding = [c for c in differing if c.setting.startswith((*DECIDE_CASES, "warmup_"))]
            raise InputError(
                f"Runs {runs[0].name!r} and {other.name!r} are on different cases, so they cannot "
                f"be paired. They differ in {'; '.join(map(str, deciding or differing))}. To "
                f"change one thing on the same cases: {runs[0].command('swap', 'SLOT=NAME')}"
            )
    return results
