"""Lays a preset, a file and overrides over one another. Later layers win."""

import copy
import json
import os
import re
import tomllib
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from harp.agents.minds.chat.names import parse_model
from harp.agents.toml_files import read_toml
from harp.experiments.config import registry
from harp.experiments.config.loop import LoopSettings
from harp.experiments.config.metrics import depth, label
from harp.experiments.config.own_code.held import name_in_words
from harp.experiments.config.presets import PRESETS
from harp.experiments.config.recommender import (
    WEIGHING,
    Place,
    as_slots,
    is_code,
    is_preset,
    is_table,
)
from harp.experiments.config.settings import EMBEDDED, USUAL_QUESTIONER, Settings
from harp.experiments.config.slots import group_of, implementation, make_stage
from harp.experiments.config.validation import SettingError, setting_names, validated
from harp.protocols import STAGES, InputError, Stage
from harp.protocols.environment import ENVIRONMENT_SLOT, Environment
from harp.protocols.errors import unknown
from harp.protocols.simulated import USER_SLOT
from harp.protocols.stages import ASK_SLOT, GROUPS, SLOTS

Tree = dict[str, Any]
UserReader = Callable[[str], list[str]]
"""Reads the ids in the file that the setting `users` names."""
MOST_EXTENDS = 16
_OF_A_RECOMMENDER = ("transmit.retrieve", "understand.rank")
_OF_THE_METHOD = ("phases", *GROUPS, "profile_first", "reflection_passes", "memory_notes")


def resolve(
    overrides: Mapping[str, Any] = {},
    config: str | Path | None = None,
    read_users: UserReader | None = None,
) -> Settings:
    """Settings from the preset that the overrides or the file name, by default `harp`."""
    from_file = read_toml(Path(config)) if config else {}
    named = overrides.get("preset") or from_file.get("preset")
    overrides = {"recommender": from_file.pop("recommender", None), **overrides}
    alone = not named and overrides["recommender"] is not None
    preset = str(named or ("random" if alone else "harp"))
    tree = _preset(preset)
    try:
        _overlay(tree, from_file)
        called = _label(overrides, tree) if alone else Path(preset).stem
        _overlay(tree, {**overrides, "preset": called}, keeps_ranker=bool(named))
        return _finish(tree, read_users)
    except SettingError as error:
        files = [file for file in (config, preset) if file and Path(file).is_file()]
        place = "" if error.setting in overrides else _place_of(error.setting, files)
        raise InputError(f"{place}{error}") from None


def change(
    settings: Settings, overrides: Mapping[str, Any], read_users: UserReader | None = None
) -> Settings:
    """The same settings but for `overrides`. A new `preset` replaces the whole method."""
    tree = settings.model_dump(mode="json")
    if preset := overrides.get("preset"):
        tree = {key: value for key, value in tree.items() if key not in _OF_THE_METHOD}
        tree |= _preset(str(preset))
        tree["understand"].setdefault("ask", dict(settings.choice(ASK_SLOT)))
        if settings.loop.rounds:  # sellers and friends belong to the world, and not to the method
            tree["agents"] = copy.deepcopy(settings.agents) | tree.get("agents", {})
        overrides = {**overrides, "preset": Path(preset).stem}
    if overrides.get("model") == EMBEDDED:
        overrides = {"base_url": "", **overrides}
    if "base_url" in overrides:
        tree["chat"]["identity"] = ""
    # A function that found candidates for a preset gives way to one that does the same.
    retriever, ranker = (settings.choice(s)["use"] for s in _OF_A_RECOMMENDER)
    keeps_ranker = bool(preset) or (retriever == "function" and ranker != "off")
    if overrides.get("recommender") is not None and not keeps_ranker and ranker not in WEIGHING:
        overrides = {**overrides, "preset": _label(overrides, tree)}
    _overlay(tree, overrides, keeps_ranker=keeps_ranker)
    return _finish(tree, read_users)


def with_method(settings: Settings, method: Any) -> Settings:
    """Given a preset's name or file, or else a recommender of any shape."""
    if is_preset(method):
        return change(settings, {"preset": method})
    return change(change(settings, {"preset": "random"}), {"recommender": method})


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """`KEY=VALUE` pairs. A value is TOML or JSON where it parses as such, and otherwise text."""
    parsed: dict[str, Any] = {}
    for assignment in assignments:
        key, equals, value = map(str.strip, assignment.partition("="))
        if not (key and equals):
            raise InputError(f"Write a setting as KEY=VALUE, such as seed=7, not {assignment!r}.")
        parsed[key] = parse_value(value)
    return parsed


def parse_value(text: str) -> Any:
    with suppress(ValueError, RecursionError):
        value = tomllib.loads(f"value = {text}")["value"]
        return value if isinstance(value, str | int | float | list | dict) else text
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    return text


def _preset(name: str, depth: int = 0) -> Tree:
    path = Path(name) if name.endswith(".toml") else PRESETS.get(name)
    if path is None:
        raise unknown("preset", name, PRESETS)
    if depth > MOST_EXTENDS:
        raise InputError(f"{path} extends itself, by way of other presets. Break the circle.")
    layer = read_toml(path)
    layer.pop("about", None)
    parent = str(layer.pop("extends", ""))
    parent = str(path.parent / parent) if parent.endswith(".toml") else parent
    tree = _preset(parent, depth + 1) if parent else {stage: {} for stage in STAGES}
    _overlay(tree, layer)
    return tree


def _overlay(tree: Tree, layer: Mapping[str, Any], *, keeps_ranker: bool = True) -> None:
    # Shorter keys first, so that `gate=x` does not undo `gate.floor=1` from the same layer.
    for key in sorted(layer, key=lambda key: key.removesuffix(".use").count(".")):
        if key != "recommender":
            _assign(tree, tuple(key.split(".")), layer[key])
        elif layer[key] is not None:
            whole_catalogue = layer.get("negatives", tree.get("negatives")) == "all"
            ranker = tree["understand"].get("rank", {}).get("use", "")
            place = Place(ranker, whole_catalogue or _is_loop(layer, tree), keeps_ranker)
            _overlay(tree, as_slots(layer[key], place))


def _is_loop(layer: Mapping[str, Any], tree: Tree) -> bool:
    tables = [each.get("loop") for each in (layer, tree)]
    rounds = [each.get("rounds") for each in tables if isinstance(each, Mapping)]
    return any([layer.get("loop.rounds"), *rounds])


def _label(layer: Mapping[str, Any], tree: Tree) -> str:
    """What a method is called that is only the user's recommender."""
    given = layer["recommender"]
    if not _is_loop(layer, tree) or is_table(given):
        return "own"
    if isinstance(given, str):
        return label(given) if is_code(given) else "own"
    return name_in_words(given)


def _assign(tree: Tree, path: tuple[str, ...], value: Any) -> None:
    slot, in_method = ".".join(path[:2]), path[0] in (*STAGES, *GROUPS)
    in_method = in_method or slot == USER_SLOT
    if path[0] in STAGES and len(path) > 1 and slot not in SLOTS:
        raise SettingError(str(unknown("slot", slot, SLOTS)), slot)
    if isinstance(value, Mapping) and (value or in_method):
        for key in sorted(value, key=lambda key: key != "use"):
            _assign(tree, (*path, key), value[key])
    elif path in ((ENVIRONMENT_SLOT,), (ENVIRONMENT_SLOT, "use")):
        _fill_slot(tree, ENVIRONMENT_SLOT, value)
    elif in_method and len(path) == 1:
        _fill_stage(tree, path[0], value)
    elif in_method and path[2:] in ((), ("use",)):
        _fill_slot(tree, slot, value)
    else:
        for key in path[:-1]:
            if not isinstance(tree.get(key), dict):
                tree[key] = {}
            tree = tree[key]
        tree[path[-1]] = str(value) if isinstance(value, Path) else copy.deepcopy(value)


def _holder(tree: Tree, slot: str) -> tuple[Tree, str]:
    """The table that has a slot's choice, and its key there."""
    stage, _, name = slot.partition(".")
    return (tree.setdefault(stage, {}), name) if name else (tree, slot)


def _fill_slot(tree: Tree, slot: str, value: Any) -> None:
    slots, name = _holder(tree, slot)
    if isinstance(value, Stage):
        slots[name] = {"use": registry.name_of(group_of(slot), type(value)), **value.model_dump()}
        return
    use = registry.name_of(group_of(slot), value) if isinstance(value, type) else str(value)
    use = {"True": "on", "False": "off"}.get(use) or registry.anchored(use)
    if group_of(slot) == "agents" and use == "off":
        slots.pop(name, None)
        return
    accepted, before = implementation(slot, use).model_fields, slots.get(name, {})
    # What was set on purpose carries over, where the new implementation has the same setting.
    chosen = (
        make_stage(slot, before).model_dump(exclude_defaults=True) if "use" in before else before
    )
    slots[name] = {"use": use, **{key: each for key, each in chosen.items() if key in accepted}}


def _fill_stage(tree: Tree, stage: str, value: Any) -> None:
    """`off`, a preset to take the stage from, or an implementation of one of its slots."""
    slots = [slot for slot in SLOTS if slot.startswith(stage + ".")]
    # How to ask is chosen apart from a method, so that two methods hold the same conversations.
    if isinstance(value, str) and ":" not in value and ASK_SLOT in slots:
        slots.remove(ASK_SLOT)
    if isinstance(value, str) and value in PRESETS:
        kept = {name: each for name, each in tree.get(stage, {}).items() if name == "ask"}
        tree[stage] = kept | _preset(value)[stage]
        return
    if stage == "agents" and value != "off":
        raise InputError("Name the kind of agent, as in agents.seller=FILE.py:CLASS.")
    errors = []
    for slot in slots:
        try:
            if isinstance(value, Stage) and not isinstance(value, SLOTS[slot]):
                continue
            _fill_slot(tree, slot, value)
            if value != "off":
                return
        except InputError as error:
            errors.append(error)
    if isinstance(value, str) and ":" in value and len({str(each) for each in errors}) == 1:
        raise errors[0]
    if value != "off":
        choices = {name for slot in slots for name in registry.names(slot)}
        raise unknown(f"implementation or preset for {stage}:", str(value), choices | {*PRESETS})


def _finish(tree: Tree, read_users: UserReader | None) -> Settings:
    """Validates, and spells out every stage's defaults, so that a stored run is complete."""
    names = []
    tree["transmit"].setdefault("speak", {}).setdefault("use", "plain")
    tree["understand"].setdefault("ask", {}).setdefault("use", USUAL_QUESTIONER)
    for kind in tree.get("agents", {}).keys() & {"user", "item"}:
        tree["agents"][kind].setdefault("use", kind)
    slots = [*SLOTS, *(f"{group}.{name}" for group in GROUPS for name in tree.get(group, {}))]
    if isinstance(loop := tree.setdefault("loop", {}), dict):
        user = loop["user"] = LoopSettings().user | loop.get("user", {})
        # Making a user model imports it, which a run with no loop need not wait for.
        if loop.get("rounds") or len(user) > 1:
            slots.append(USER_SLOT)
    tree.setdefault(ENVIRONMENT_SLOT, {}).setdefault("use", "slates")
    for slot in [*slots, ENVIRONMENT_SLOT]:
        holder, name = _holder(tree, slot)
        made = make_stage(slot, holder.get(name, {}))
        holder[name] = {"use": holder[name]["use"], **made.model_dump(mode="json")}
        names += [slot, *setting_names(type(made), slot + ".")]
        if isinstance(made, Environment) and made.repeats:
            _assign(tree, ("data", "repeats"), True)
    if isinstance(users := tree.get("users"), str) and read_users:
        tree["users"] = int(users) if re.fullmatch(r"-?\d+", users) else read_users(users)
    _anchor(tree)
    if isinstance(loop, dict) and (loop.get("acceptance") or loop.get("acceptance_of")):
        _fix_what_was_measured(tree, loop)
    settings = validated(Settings, tree, also=(*names, "recommender"))
    retrieve = settings.transmit["retrieve"]
    if settings.negatives == "all" and depth(settings.metrics) > int(str(retrieve["count"])):
        retrieve["count"] = depth(settings.metrics)
    if settings.base_url and not settings.uses_chat and not settings.mind:
        raise InputError("A base URL needs a model to ask for. Add --model NAME.")
    return settings


def _fix_what_was_measured(tree: Tree, loop: Tree) -> None:
    """After a swap of the method or the slate, it is still the old one that has the rate."""
    if not loop.get("acceptance_of"):
        method = ("preset", *STAGES, *_OF_THE_METHOD)
        loop["acceptance_of"] = {key: copy.deepcopy(tree[key]) for key in method if key in tree}
    if not loop.get("acceptance_slate"):
        loop["acceptance_slate"] = loop.get("slate", LoopSettings().slate)


def _anchor(tree: Tree) -> None:
    """Replaces whatever depends on the current folder or the environment."""
    if isinstance(mind := tree.get("mind"), type):
        tree["mind"] = registry.name_of("mind", mind)
    elif isinstance(mind, str):
        tree["mind"] = registry.anchored(mind)
    if str(tree.get("domain")).endswith(".toml"):
        tree["domain"] = str(Path(tree["domain"]).resolve())
    if isinstance(chat := tree.get("chat"), dict) and (folder := chat.get("prompts")):
        if not any(Path(str(folder)).glob("*.jinja")):
            raise InputError(f"chat.prompts: {folder} is not a folder with .jinja files in it.")
        chat["prompts"] = str(Path(str(folder)).resolve())
    if tree.get("model", EMBEDDED) != EMBEDDED and not tree.get("base_url"):
        # Another provider's key must not go to OpenAI's address.
        url = os.environ.get("OPENAI_BASE_URL", "")
        tree["base_url"] = "" if url and parse_model(str(tree["model"]), True).provider else url


def _place_of(setting: str, files: Iterable[str | Path]) -> str:
    key = re.compile(rf"\b{re.escape(setting.rpartition('.')[2])}[\"']?\s*[=.\]]")
    for file in files:
        lines = Path(file).read_text("utf-8", errors="replace").splitlines()
        if numbers := [number for number, line in enumerate(lines, 1) if key.search(line)]:
            return f"{file}, line {numbers[0]}: "
    return ""
