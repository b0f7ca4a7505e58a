"""Makes the stages that a run's settings name."""

import hashlib
from collections.abc import Iterator, Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any, cast

from harp.agents.pipeline import Pipeline
from harp.experiments.config import registry
from harp.experiments.config.code import digest_of, imported_by, path_named
from harp.experiments.config.metrics import label
from harp.experiments.config.recommender import is_code, sources_in
from harp.experiments.config.settings import Choice, Settings
from harp.experiments.config.validation import validated
from harp.protocols import InputError, Stage
from harp.protocols.environment import ENVIRONMENT_SLOT, Environment
from harp.protocols.errors import Unavailable
from harp.protocols.simulated import USER_SLOT, UserModel
from harp.protocols.stages import GROUPS, SLOTS

LOOP_SLOTS: dict[str, type[Stage]] = {USER_SLOT: UserModel, ENVIRONMENT_SLOT: Environment}
INTERFACES: dict[str, type[Stage]] = {**SLOTS, **GROUPS, **LOOP_SLOTS}
EXTRAS = {
    "gym": ("gymnasium",),
    "torch": ("torch", "transformers"),
    "semantic": ("onnxruntime", "tokenizers", "huggingface_hub"),
    "cluster": ("distributed",),
}


def group_of(slot: str) -> str:
    """The registry's name for a slot: all activities share one, as do all kinds of agent."""
    return slot if slot in INTERFACES else slot.partition(".")[0]


def implementation(slot: str, name: str) -> type[Stage]:
    return registry.load(group_of(slot), name, INTERFACES[group_of(slot)])


def make_stage(slot: str, choice: Mapping[str, Any]) -> Stage:
    if "use" not in choice:
        raise InputError(f'Nothing fills {slot}. Set it, or let the preset say `extends = "harp"`.')
    settings = {name: value for name, value in choice.items() if name != "use"}
    return validated(implementation(slot, str(choice["use"])), settings, slot)


def make_pipeline(settings: Settings) -> Pipeline:
    stages: dict[str, Any] = {s.partition(".")[2]: make_stage(s, settings.choice(s)) for s in SLOTS}
    kinds: dict[str, Choice] = {"user": {"use": "user"}, "item": {"use": "item"}, **settings.agents}
    agents: dict[str, Any] = {k: make_stage(f"agents.{k}", each) for k, each in kinds.items()}
    return Pipeline(**stages, agents=agents)


def make_environment(settings: Settings) -> Environment:
    return cast(Environment, make_stage(ENVIRONMENT_SLOT, settings.environment))


def check_available(settings: Settings) -> None:
    """Refuses a method that needs a chat model or an extra which is not there."""
    for slot in slots_of(settings):
        stage = make_stage(slot, settings.choice(slot))
        who = f"{settings.preset} ({slot} = {settings.choice(slot)['use']})"
        if stage.needs_chat and not (settings.uses_chat or settings.mind):
            raise Unavailable(f"{who} needs a chat model. Give one with --model NAME.")
        require_extra(stage.extra, who)


def require_extra(extra: str, who: str) -> None:
    if not all(map(find_spec, EXTRAS.get(extra, ()))):
        raise Unavailable(
            f"{who} needs the {extra} extra. In HARP's folder, run: pip install '.[{extra}]'"
        )


def slots_of(settings: Settings) -> list[str]:
    named = (f"{group}.{name}" for group in GROUPS for name in getattr(settings, group))
    return [*SLOTS, *named, *(LOOP_SLOTS if settings.loop.rounds else ())]


def own_code(settings: Settings) -> dict[str, str]:
    """The name of each class, function or object from outside HARP, by the setting that uses it."""
    names = {slot: str(settings.choice(slot)["use"]) for slot in slots_of(settings)}
    names = {slot: registry.path_of(group_of(slot), name) for slot, name in names.items()}
    names["mind"] = settings.mind and registry.path_of("mind", settings.mind)
    names["transmit.retrieve.function"] = str(settings.transmit["retrieve"].get("function", ""))
    names |= {f"metric {label(name)}": name for name in settings.metrics}
    names |= {f"measure {label(name)}": name for name in settings.loop.measures}
    names |= {key: name for key, name in _scores(settings).items() if is_code(name)}
    names |= {name: name for name in settings.loop.own_code()}
    return {key: n for key, n in names.items() if ":" in n and not registry.is_harps(n)}


def named_files(settings: Settings) -> dict[str, Path]:
    """The user's own domain, prompts and table of scores."""
    files = {"domain": Path(settings.domain)} if Path(settings.domain).is_file() else {}
    if settings.chat.prompts:
        files |= {f"prompt {p.name}": p for p in Path(settings.chat.prompts).glob("*.jinja")}
    return files | {key: Path(name) for key, name in _scores(settings).items() if not is_code(name)}


def _scores(settings: Settings) -> dict[str, str]:
    return sources_in({slot: settings.choice(slot) for slot in SLOTS})


def fingerprints(settings: Settings) -> dict[str, str]:
    """Hashes of the user's own code, what that imports, and the files that settings name."""
    found: dict[str, str] = {}
    for key, code in own_code(settings).items():
        if files := registry.files_behind(code):
            found[key] = hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()
        for path, name in (pair for file in files for pair in imported_by(file).items()):
            both = found.get(module := f"{key}'s import {name}", "") + digest_of(path)
            found[module] = hashlib.sha256(both.encode()).hexdigest()
    own = named_files(settings)
    given = [(slot, settings.choice(slot)) for slot in slots_of(settings)]
    given += [(f"round {each.round}'s set", each.set) for each in settings.loop.interventions]
    for key, value in (leaf for prefix, tree in given for leaf in _texts(prefix, tree)):
        if not key.endswith(".use") and (named := path_named(value)):
            own.setdefault(key, named)
    return found | {name: digest_of(path) for name, path in own.items()}


def _texts(key: str, value: object) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict | list):
        for name, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _texts(f"{key}.{name}", each)
    elif isinstance(value, str):
        yield key, value
