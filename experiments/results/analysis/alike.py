"""Whether runs are repeats of one experiment, so that they can be pooled in one verdict."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from harp.experiments.config.pacing import CHANGEABLE_ON_RESUME, is_among
from harp.experiments.config.settings import Settings
from harp.experiments.results.analysis.differences import flat, shown
from harp.experiments.results.groups import Member, name_of
from harp.protocols import InputError

_NOT_DECIDING = ("seed", "replicate", "chat.identity", *CHANGEABLE_ON_RESUME)
_MOST_NAMED = 3


def deciding(settings: Settings) -> dict[str, Any]:
    """The settings that all repeats of an experiment share."""
    return {key: value for key, value in flat(settings).items() if not is_among(key, _NOT_DECIDING)}


def settings_apart(ours: Settings, theirs: Settings) -> str:
    """In words; empty if they are repeats."""
    return _apart(deciding(ours), deciding(theirs))


def recipe_of(run: Member) -> dict[str, Any]:
    """The same for repeats. Objects from Python go by their names, which is all that is stored."""
    data, facts = run.settings.data, run.facts
    is_drawn = facts.dataset == "synthetic" or data.sample_users or data.make_instructions != "off"
    files = {f"{name} (its file)": digest[:8] for name, digest in facts.fingerprints.items()}
    settings = {key: _nameless(value) for key, value in deciding(run.settings).items()}
    dataset = facts.dataset if is_drawn else f"{facts.dataset} ({facts.content[:8]})"
    return {"dataset": dataset, **settings, **{_nameless(k): v for k, v in files.items()}}


def check_alike(members: Sequence[Member]) -> None:
    """Refuses a group with odd members, and names them."""
    if not members[1:]:
        return
    group, recipes = name_of(members), list(map(recipe_of, members))
    usual = max(recipes, key=recipes.count)
    odd = [(m, recipe) for m, recipe in zip(members, recipes, strict=True) if recipe != usual]
    if odd:
        said = "; ".join(f"{m.name} has {_apart(recipe, usual)}" for m, recipe in odd[:20])
        remedy = "Run those seeds again alike, or leave them out."
        if len(rounds := {each.settings.loop.rounds for each in members}) > 1:
            command = members[0].run.command("resume", "--rounds", str(max(rounds)))
            remedy = f"To give all as many rounds: {command.replace(members[0].name, group, 1)}"
        raise InputError(
            f"The runs of {group!r} are not alike, so cannot be pooled: {said}. {remedy}"
        )
    repeat, times = Counter(each.repeat for each in members).most_common(1)[0]
    if times > 1:
        twins = " and ".join(each.name for each in members if each.repeat == repeat)
        raise InputError(f"{twins} have the same seed, so are not two repeats. Leave one out.")


def _apart(ours: dict[str, Any], theirs: dict[str, Any]) -> str:
    names = [name for name in ours | theirs if ours.get(name) != theirs.get(name)]
    said = (f"{n} = {shown(ours.get(n))}, not {shown(theirs.get(n))}" for n in names[:_MOST_NAMED])
    return ", and ".join(said)


def _nameless(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _nameless(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_nameless, value))
    return re.sub(r"<\w+>:", "<>:", value) if isinstance(value, str) else value
