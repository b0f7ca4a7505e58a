"""A run's settings as an earlier format stored them, in today's terms."""

import json
import re
import tomllib
from functools import cache
from importlib.resources import files

from harp.protocols.keys import without_keys

_BY_MODULE = re.compile(r'"harp\.[\w.]+(?<!\.py):(\w+)"')


@cache
def _short_names() -> dict[str, str]:
    return tomllib.loads((files(__package__) / "short_names.toml").read_text("utf-8"))


def _by_short_name(path: re.Match[str]) -> str:
    name = _short_names().get(path[1])
    return f'"{name}"' if name else path[0]


def current_settings(stored: str) -> str:
    settings = json.loads(_BY_MODULE.sub(_by_short_name, stored))
    # Format 1 stored whatever it was given.
    settings["chat"]["extra_body"] = without_keys(settings["chat"].get("extra_body", {}))
    if not settings["loop"].get("rounds"):
        return json.dumps(settings)
    # Format 1 had one user model, so did not name it.
    settings["loop"].setdefault("user", {"use": "fixed"})
    if settings["loop"]["user"]["use"] in ("fitted", "mind"):
        settings["loop"]["user"].setdefault("taste", 1)
    # People forgot each slate at once, and reflection undid an edit of a profile.
    settings["loop"].setdefault("remembers", False)
    for intervention in settings["loop"]["interventions"]:
        if intervention.get("user"):
            intervention.setdefault("lasts", False)
    return json.dumps(settings)
