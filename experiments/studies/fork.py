"""A fork: a loop that shares another's past, and has the change as an intervention."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from harp.experiments.api.run import Fork, check_files
from harp.experiments.api.settings import change
from harp.experiments.config.pacing import CHANGEABLE_ON_RESUME, is_among
from harp.experiments.config.settings import Settings
from harp.experiments.config.slots import make_pipeline, slots_of
from harp.experiments.config.wording import counted
from harp.experiments.results.groups import Member
from harp.experiments.runner.loop_plan import changed_settings, is_settable
from harp.experiments.studies.study import dotted
from harp.protocols import STAGES, InputError

_OF_THE_WHOLE_RUN = (*CHANGEABLE_ON_RESUME, "loop.rounds", "trace_share")
_FILLED_BY = {"preset": STAGES, "recommender": ("transmit.retrieve", "understand.rank")}


def forked(parent: Member, changes: Mapping[str, Any], round: int) -> tuple[Settings, Fork]:
    before, changes = parent.settings, dotted(changes)
    if not before.loop.rounds:
        raise InputError(f"--from-round needs a closed loop, and {parent.name!r} ranks test cases.")
    whole = {key: value for key, value in changes.items() if is_among(key, _OF_THE_WHOLE_RUN)}
    if "base_url" in whole:  # the model has moved, so what was paid for still counts
        whole["chat.identity"] = before.chat.identity or before.url
    settings = change(before, whole)
    last = min(before.loop.rounds + 1, settings.loop.rounds)
    if not 1 <= round <= last:
        raise InputError(
            f"--from-round must be from 1 to {last}, not {round}: {parent.name!r} has "
            f"{counted(before.loop.rounds, 'round')}. To go on after those, add loop.rounds=N."
        )
    check_files(parent.run)
    later = {key: value for key, value in changes.items() if key not in whole}
    if "loop.interventions" in later:
        settings = _with_interventions(settings, later.pop("loop.interventions"), round)
    if not later:
        return settings, Fork(parent.name, round)
    stages = [settings, *(each for at, each in changed_settings(settings) if at <= round)]
    reflected, settings = _reflects(settings), prevailing(settings, later, round + 1)
    interventions = [each.model_dump(mode="json") for each in settings.loop.interventions]
    interventions.append({"round": round, "set": _as_json(later, stages[-1])})
    after = change(settings, {"loop.interventions": interventions})
    if _reflects(after) and not reflected:
        # A loop has phases for reflection throughout if it ever reflects, and the past has none.
        interventions[-1]["set"].setdefault("loop.reflect_every", stages[-1].loop.reflect_every)
        after = change(settings, {"loop.interventions": interventions, "loop.reflect_every": 0})
    return after, Fork(parent.name, round)


def _with_interventions(settings: Settings, given: object, round: int) -> Settings:
    """They replace the parent's from this round on. Its earlier ones are of the shared past."""
    past = [each for each in settings.loop.interventions if each.round < round]
    new = change(settings, {"loop.interventions": given}).loop.interventions
    if early := [each.round for each in new if each.round < round and each not in past]:
        raise InputError(
            f"An intervention in round {early[0]} is before --from-round {round}. "
            f"Use --from-round {min(early)}."
        )
    kept = [*past, *(each for each in new if each.round >= round)]
    return change(settings, {"loop.interventions": [each.model_dump(mode="json") for each in kept]})


def prevailing(settings: Settings, changes: Mapping[str, Any], round: int) -> Settings:
    """The newest change wins: no intervention from this round on may undo it."""
    newest = {key: each for key, each in dotted(changes).items() if is_settable(key)}
    if not (newest and settings.loop.interventions) or "loop.interventions" in changes:
        return settings
    interventions = []
    for each in settings.loop.interventions:
        kept = each.model_dump(mode="json")
        if each.round < round or not each.set:
            interventions.append(kept)
            continue
        kept["set"] = {k: v for k, v in dotted(each.set).items() if not _is_covered(k, newest)}
        if kept["set"] or each.changes_world:
            interventions.append(kept)
        # What is broader stays, such as a preset, and the change is made again on top of it.
        if undone := {k: v for k, v in newest.items() if _is_covered(k, kept["set"])}:
            interventions.append({"round": each.round, "set": _as_json(undone, settings)})
    return change(settings, {"loop.interventions": interventions})


def _is_covered(key: str, others: Iterable[str]) -> bool:
    """Whether any of the other settings, given later, would replace this one."""
    filled = _FILLED_BY.get(key, (key,))
    for other in others:
        covering = _FILLED_BY.get(other, (other,))
        if other == key or all(is_among(each, covering) for each in filled):
            return True
    return False


def _reflects(settings: Settings) -> bool:
    stages = [settings, *(each for _, each in changed_settings(settings))]
    return any(not make_pipeline(each).reflect.off for each in stages)


def _as_json(changes: Mapping[str, Any], before: Settings) -> dict[str, Any]:
    """A class or an object from Python becomes the settings of the slots that it fills."""
    found: dict[str, Any] = {}
    for key, value in changes.items():
        try:
            found[key] = json.loads(json.dumps(value))
        except TypeError:
            after, slots = change(before, {key: value}), slots_of(before)
            filled = (
                s for s in slots_of(after) if s not in slots or after.choice(s) != before.choice(s)
            )
            found |= {slot: after.choice(slot) for slot in filled}
    return found
