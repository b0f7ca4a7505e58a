"""How far the simulated people behind a loop's verdict can be trusted."""

import json
import shlex
from collections.abc import Mapping
from statistics import fmean

from harp.experiments.config.pacing import is_among
from harp.experiments.config.settings import Settings
from harp.experiments.results.analysis.differences import later_settings
from harp.experiments.results.analysis.doubts import Side
from harp.experiments.results.analysis.verdict_check import Verdicts
from harp.experiments.results.groups import Member
from harp.experiments.results.stored_run import DEFAULT_STORE
from harp.experiments.results.summary import describe_mind
from harp.protocols.simulated import USER_SLOT

_NOT_MODELS = ("recorded", "truth")
"""They act on what is known, and predict nothing."""


def user_model_key(settings: Settings, fingerprints: Mapping[str, str]) -> str:
    """The same for runs whose people have one model, down to its code and its mind."""
    code = {name: each for name, each in fingerprints.items() if name.startswith(USER_SLOT)}
    mind = "" if settings.loop.user["use"] == "fitted" else describe_mind(settings)
    return json.dumps([settings.loop.user, code, mind], sort_keys=True)


def check_of(a: Member, b: Member) -> Verdicts | None:
    """That of the one user model which plays every round of both, if one does."""
    key, other = (user_model_key(each.settings, each.facts.fingerprints) for each in (a, b))
    later = [name for each in (a, b) for _, name, _ in later_settings(each.settings)]
    if a.summary.agreement is None:
        return None
    if key != other or any(is_among(name, (USER_SLOT,)) for name in later):
        return None
    with a.run.opened() as (store, _):
        found = store.checks.find(a.facts.log_content, key)
    return None if found is None else Verdicts.model_validate(found)


def credentials(member: Member, check: Verdicts | None) -> str:
    model = str(member.settings.loop.user["use"])
    if member.summary.agreement is None:
        return ""
    if check:
        return f"These simulated people were checked against real ones. {check.describe()}"
    if model in _NOT_MODELS:
        return f"These people act on known tastes ({model})."
    words = ["harp", "fidelity", "DATA", "--verdicts", "--truth", "FILE"]
    if model != "fitted":
        words += ["--set", f"{USER_SLOT}={model}"]
    if str(member.run.store) != DEFAULT_STORE:
        words += ["--store", str(member.run.store)]
    return (
        "These simulated people's verdicts have not been checked against real ones. To check, give "
        "a FILE of what people thought of randomly shown items, or in place of --truth set "
        f"data.test_from to a date: {shlex.join(words)}"
    )


def no_better_than_chance(side: Side) -> str:
    """Says so, if there were enough real test cases to tell."""
    from scipy.stats import binomtest

    briefs, settings = [each.summary.fidelity for each in side], side[0].settings
    if not all(briefs) or settings.loop.user["use"] in _NOT_MODELS:
        return ""
    cases, chance = int(briefs[0]["cases"]), briefs[0].get("chance", 1 / settings.candidates)
    if not cases or chance == 1:
        return ""
    agreement = fmean(each["agreement"] for each in briefs)
    low, high = binomtest(round(agreement * cases), cases).proportion_ci(0.9)
    if low > chance or high >= 2 * chance:
        return ""
    return (
        f"the simulated people predict real choices no better than chance ({agreement:.0%} of "
        f"{cases:,} test cases, where chance is {chance:.0%})"
    )
