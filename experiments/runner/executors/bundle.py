"""All that a worker needs to make the population: data, settings, and the user's own code."""

import pickle
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import cloudpickle

from harp.agents.minds.embedded import EmbeddedMind
from harp.experiments.config import registry
from harp.experiments.config.own_code.held import HELD
from harp.experiments.config.own_code.modules import out_of_sight
from harp.experiments.config.own_code.session import OwnCode
from harp.experiments.config.settings import Settings
from harp.experiments.config.slots import named_files, own_code
from harp.experiments.environments.users.impressions import Slates
from harp.experiments.runner.executors.mapped import Mapped
from harp.experiments.runner.temporary import temporary_folder
from harp.protocols import InputError

_INSTALLED = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


class Local(NamedTuple):
    """What a worker on the driver's machine reads for itself."""

    mapped: Mapped
    store: Path
    run: int


Data = Local | dict[str, bytes]
"""Elsewhere, a worker is sent the dataset's parts."""


def pack(data: Data, settings: Settings, measured: Slates | None, *, is_remote: bool) -> bytes:
    contents = {
        "domain.toml" if what == "domain" else path.name: path.read_bytes()
        for what, path in named_files(settings).items()
        if is_remote
    }
    code = _pack_code(settings, is_remote)
    return pickle.dumps((data, settings.model_dump(), measured, contents, code))


def unpack(bundle: bytes, lasting: ExitStack) -> tuple[Data, Settings, Slates | None]:
    """On another machine, the user's files are written to a folder that `lasting` removes."""
    data, tree, measured, contents, code = pickle.loads(bundle)
    try:
        outside, answers = pickle.loads(code)
    except ImportError as error:
        raise InputError(f"A worker cannot load your code: {error}. Install that there.") from None
    registry.adopt(outside)
    EmbeddedMind.answering.update(answers)
    if not contents:
        return data, Settings.model_validate(tree), measured
    folder = lasting.enter_context(temporary_folder())
    for name, body in contents.items():
        (folder / name).write_bytes(body)
    if "domain.toml" in contents:
        tree["domain"] = str(folder / "domain.toml")
    for choice in (tree["understand"]["rank"], tree["transmit"]["retrieve"]):
        if (name := Path(str(choice.get("scores", ""))).name) in contents:
            choice["scores"] = str(folder / name)
    tree["chat"]["prompts"] = tree["chat"]["prompts"] and str(folder)
    return data, Settings.model_validate(tree), measured


def _pack_code(settings: Settings, is_remote: bool) -> bytes:
    """By value: objects from Python, and for another machine the user's files too."""
    names = [name for name in own_code(settings).values() if is_remote or name in HELD]
    with OwnCode().in_use():  # as it was handed over, whatever this process has since done to it
        outside = {name: registry.find("metrics", name) for name in names}
        with out_of_sight():  # cloudpickle sends by value what it cannot import
            return _pickled(outside)


def _pickled(outside: dict[str, Any]) -> bytes:
    modules = set(_beside(outside.values()))
    answers = {
        kind: answer
        for kind, answer in EmbeddedMind.answering.items()
        if outside and (_is_in(kind, modules) or _is_in(answer, modules))
    }
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        packed: bytes = cloudpickle.dumps((outside, answers))
        return packed
    except (TypeError, pickle.PicklingError) as error:
        raise InputError(
            f"{', '.join(outside)} cannot be sent to a worker: {error}. Make such things where "
            "they are used, or install your code as a package."
        ) from None
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


def _is_in(code: Any, modules: set[ModuleType]) -> bool:
    module = sys.modules.get(code.__module__)
    return code.__module__ == "__main__" or module is None or module in modules


def _beside(code: Iterable[Any]) -> Iterator[ModuleType]:
    """The modules that are not installed, and lie in a folder with some of this code."""
    folders = {_folder(sys.modules.get(each.__module__)) for each in code} - {None}
    for name, module in list(sys.modules.items()):
        if _folder(module) in folders and module.__name__ == name and not name.startswith("harp."):
            yield module


def _folder(module: ModuleType | None) -> str | None:
    file = getattr(module, "__dict__", {}).get("__file__")
    return None if not file or file.startswith(_INSTALLED) else str(Path(file).parent)
