"""Finds a domain by its name or its file."""

import tomllib
from collections.abc import Iterable
from pathlib import Path

from harp.agents.domains.domain import Domain
from harp.protocols import Item
from harp.protocols.errors import unknown

SHIPPED = {path.stem: path for path in Path(__file__).parent.glob("*.toml")}


def load_domain(name: str, items: Iterable[Item] = ()) -> Domain:
    """A shipped domain, or the one in a TOML file."""
    path = Path(name) if name.endswith(".toml") else SHIPPED.get(name)
    if path is None:
        raise unknown("domain", name, SHIPPED)
    return Domain.model_validate({"name": path.stem, **tomllib.loads(path.read_text("utf-8"))})
