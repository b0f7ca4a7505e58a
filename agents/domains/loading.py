"""Finds a domain by its name or its file, and fits it to a catalogue."""

import codecs
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from harp.agents.domains.domain import Domain
from harp.protocols import InputError, Item
from harp.protocols.errors import unknown

_FILES = {path.stem: path for path in Path(__file__).parent.glob("*.toml")}
SHIPPED = {name: path for name, path in _FILES.items() if not name.startswith("_")}

LARGEST_FILE = 16 << 20
_KEYS = ("extends", "top_up", "fields", "values", "generic", "implies", "lexicon")


def load_domain(name: str | Path, items: Iterable[Item] = ()) -> Domain:
    """A shipped domain or a TOML file's, topped up from the listed `items` if it asks for that."""
    name = str(name)
    path = Path(name).expanduser() if name.lower().endswith(".toml") else SHIPPED.get(name)
    if path is None:
        raise unknown("domain", name, SHIPPED, "A domain of your own is the path of a .toml file.")
    return _read(path).fitted(list(items))


def _read(path: Path) -> Domain:
    table = _parse(path)
    for key in table.keys() - {*_KEYS, "name"}:
        raise unknown("key", key, _KEYS, f"It is in {path}.")
    base = table.pop("extends", None)
    try:
        domain = Domain.model_validate({"name": path.stem, **table})
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(str(part) for part in first["loc"] if part != "[key]")
        why = first["msg"].replace("a valid tuple", 'a list, such as ["one", "two"] or []')
        raise InputError(f"{path}, {where}: {why}.") from None
    if base is None:
        return domain
    if str(base) not in _FILES:
        raise unknown("domain", str(base), SHIPPED, f"It is what {path} extends.")
    inherited = _read(_FILES[base]).model_dump(exclude_unset=True)
    return Domain.model_validate(_merged(domain.model_dump(exclude_unset=True), inherited))


def _parse(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as stream:
            data = stream.read(LARGEST_FILE + 1)
    except OSError as error:
        raise InputError(f"The domain {path} cannot be read: {error.strerror}.") from None
    if len(data) > LARGEST_FILE:
        raise InputError(f"{path} is larger than {LARGEST_FILE >> 20} MiB, a domain's limit.")
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = data.decode("utf-16" if wide else "utf-8-sig")
    except UnicodeDecodeError:
        text = data.decode("cp1252", errors="replace")
    try:
        return tomllib.loads(text.replace("\r\n", "\n").replace("\r", "\n"))
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{path} is not valid TOML: {error}. A phrase with a space needs straight quotes, as in "
            '"live music" = ["open mic"].'
        ) from None
    except RecursionError:
        raise InputError(f"{path} is nested too deeply to be a domain.") from None


def _merged(own: Any, inherited: Any) -> Any:
    """Tables and lists are joined, with a domain's own entries first, since the first use wins."""
    if isinstance(own, dict):
        joined = {key: _merged(own[key], inherited[key]) for key in own if key in inherited}
        return own | {key: value for key, value in inherited.items() if key not in own} | joined
    return (*own, *inherited) if isinstance(own, tuple) else own
