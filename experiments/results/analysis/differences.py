"""What differs between two runs' settings, by the names that `--set` takes."""

from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import JsonValue

from harp.experiments.config.settings import Settings
from harp.experiments.results.stored_run import Run
from harp.protocols import Frozen

LABELS = ("preset", "budget", "concurrency", "cohort", "trace_share", "workers", "cluster")
"""Settings that name or pace a run, and change no result."""


class Change(Frozen):
    setting: str
    a: JsonValue
    b: JsonValue

    def __str__(self) -> str:
        if self.a is None and self.setting.startswith("from round "):
            return f"{self.setting} → {shown(self.b)}"
        return f"{self.setting}: {shown(self.a)} → {shown(self.b)}"


def shown(value: object) -> str:
    if isinstance(value, list | tuple | Mapping) and not value:
        return "none"
    if isinstance(value, list | tuple):
        return f"a list of {len(value):,}" if len(value) > 6 else ", ".join(map(shown, value))
    if isinstance(value, Mapping):
        return ", ".join(f"{name}={shown(each)}" for name, each in value.items())
    if isinstance(value, bool):
        return str(value).lower()
    return "unset" if value is None or value == "" else str(value)


def flat(settings: Settings) -> dict[str, Any]:
    """Each setting that can change a result, by its dotted name."""
    unused = () if settings.loop.rounds else ("loop", "environment")
    tree = settings.model_dump(mode="json", exclude={*LABELS, *unused})
    return {name.removesuffix(".use"): value for name, value in _leaves(tree, "")}


def changes(a: Run, b: Run) -> list[Change]:
    """A slot with another implementation counts once, whatever settings come and go with it."""
    before, after = _described(a), _described(b)
    names = [name for name in before | after if before.get(name) != after.get(name)]
    return [
        Change(setting=name, a=before.get(name), b=after.get(name))
        for name in names
        if (name in before and name in after)
        or not (
            name.endswith(" (its file)")
            or any(name.startswith((f"{other}.", f"{other} ")) for other in names)
        )
    ]


def later_settings(settings: Settings) -> Iterator[tuple[int, str, Any]]:
    """What a loop's interventions set: each round, dotted name and value."""
    for each in settings.loop.interventions:
        for name, value in _leaves(each.set, ""):
            yield each.round, name.removesuffix(".use"), value


def _described(run: Run) -> dict[str, Any]:
    facts = run.facts
    files = {f"{name} (its file)": digest[:8] for name, digest in facts.fingerprints.items()}
    settings = run.settings
    described = flat(settings)
    for each in described.pop("loop.interventions", ()):
        made = dict(_leaves(each["set"], "")) | {"add_items": [i["id"] for i in each["add_items"]]}
        made |= {name: each[name] for name in ("edit_items", "withdraw_items", "restore_items")}
        if each["add_users"]:
            made["add_users"] = each["add_users"]
        if each["user"]:
            made[f"user {each['user']}'s profile"] = "edited" if each["lasts"] else "edited once"
        described |= {f"from round {each['round']}, {k}": v for k, v in made.items() if v != []}
    return {"dataset": f"{facts.dataset} ({facts.content[:8]})"} | described | files


def _leaves(tree: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for name, value in tree.items():
        if isinstance(value, Mapping):
            yield from _leaves(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value
