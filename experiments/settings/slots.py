"""Makes the stages that a run's settings name."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from harp.agents.cast import Cast
from harp.experiments.settings import registry
from harp.experiments.settings.model import Settings
from harp.experiments.settings.validation import validated
from harp.protocols import Activity, InputError, Mind, Stage
from harp.protocols.stages import SLOTS


def group_of(slot: str) -> str:
    """The registry's name for a slot: all activities share one."""
    return slot if slot in SLOTS else "activities"


def implementation(slot: str, name: str) -> type[Stage]:
    return registry.load(group_of(slot), name, SLOTS.get(slot, Activity))


def make_stage(slot: str, choice: Mapping[str, Any]) -> Stage:
    if "use" not in choice:
        raise InputError(f'Nothing fills {slot}. Set it, or let the preset say `extends = "harp"`.')
    settings = {name: value for name, value in choice.items() if name != "use"}
    return validated(implementation(slot, str(choice["use"])), settings, slot)


def make_cast(settings: Settings) -> Cast:
    stages: dict[str, Any] = {s.partition(".")[2]: make_stage(s, settings.choice(s)) for s in SLOTS}
    return Cast(**stages)


def slots_of(settings: Settings) -> list[str]:
    return [*SLOTS, *(f"activities.{name}" for name in settings.activities)]


def fingerprints(settings: Settings) -> dict[str, str]:
    """Hashes of the user's own stages, mind, prompts and domain, by the setting that names them."""
    classes: dict[str, type] = {
        slot: implementation(slot, str(settings.choice(slot)["use"])) for slot in slots_of(settings)
    }
    if settings.mind:
        classes["mind"] = registry.load("mind", settings.mind, Mind)  # type: ignore[type-abstract]
    found = {slot: hash for slot, each in classes.items() if (hash := registry.fingerprint(each))}
    files = {"domain": Path(settings.domain)} if Path(settings.domain).is_file() else {}
    if settings.chat.prompts:
        files |= {f"prompt {p.name}": p for p in Path(settings.chat.prompts).glob("*.jinja")}
    return found | {name: hashlib.sha256(p.read_bytes()).hexdigest() for name, p in files.items()}
