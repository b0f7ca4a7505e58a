"""Finds a domain by its name or its file, and fits it to a catalogue."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from harp.agents.domains.domain import Domain
from harp.agents.toml_files import read_toml
from harp.protocols import InputError, Item
from harp.protocols.errors import unknown

_FILES = {path.stem: path for path in Path(__file__).parent.glob("*.toml")}
SHIPPED = {name: path for name, path in _FILES.items() if not name.startswith("_")}

_KEYS = (
    *("extends", "top_up", "titles_are_names"),
    *("fields", "values", "generic", "implies", "lexicon"),
)


def load_domain(name: str | Path, items: Iterable[Item] = ()) -> Domain:
    """A shipped domain or a TOML file's, topped up from the listed `items` if it asks for that."""
    name = str(name)
    path = Path(name).expanduser() if name.lower().endswith(".toml") else SHIPPED.get(name)
    if path is None:
        raise unknown("domain", name, SHIPPED, "A domain of your own is the path of a .toml file.")
    return _read(path).fitted(list(items))


def _read(path: Path) -> Domain:
    table = read_toml(path)
    if strays := [key for key in table if key not in (*_KEYS, "name")]:
        raise unknown("key", strays[0], _KEYS, f"It is in {path}.")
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


def _merged(own: Any, inherited: Any) -> Any:
    """Tables and lists are joined, with a domain's own entries first, since the first use wins."""
    if isinstance(own, dict):
        joined = {key: _merged(own[key], inherited[key]) for key in own if key in inherited}
        return own | {key: value for key, value in inherited.items() if key not in own} | joined
    return (*own, *inherited) if isinstance(own, tuple) else own
