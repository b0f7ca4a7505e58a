"""Lists the public surface of whichever HARP is installed. It imports public modules alone."""

import dataclasses
import inspect
import re
from importlib import import_module

from pydantic import BaseModel
from typer.main import get_command

PUBLIC = [
    *("harp.experiments", "harp.experiments.leaks", "harp.protocols"),
    *("harp.graph", "harp.agents.stages", "harp.agents.domains"),
    *("harp.agents.minds.embedded", "harp.agents.testing"),
]


def parameters(function):
    """Each as [name, kind, whether it is required]."""
    return [
        [p.name, p.kind.name, p.default is p.empty and not p.kind.name.startswith("VAR")]
        for p in inspect.signature(function).parameters.values()
    ]


def describe(thing):
    if inspect.isfunction(thing):
        return {"parameters": parameters(thing)}
    if not inspect.isclass(thing):
        return {}
    own = [base for base in thing.__mro__ if base.__module__.startswith("harp.")]
    names = {name for base in own for name in (*vars(base), *inspect.get_annotations(base))}
    members = {name: getattr(thing, name, None) for name in sorted(names) if name[0] != "_"}
    found = {
        "members": {
            name: parameters(member) if inspect.isfunction(member) else None
            for name, member in members.items()
            if not name.startswith("model_")
        },
        "abstract": sorted(getattr(thing, "__abstractmethods__", ())),
    }
    if issubclass(thing, BaseModel):
        found["required"] = [n for n, field in thing.model_fields.items() if field.is_required()]
    elif dataclasses.is_dataclass(thing) or hasattr(thing, "_fields"):
        found["parameters"] = parameters(thing)
    return found


def names():
    modules = map(import_module, PUBLIC)
    return {f"{m.__name__}:{n}": describe(getattr(m, n)) for m in modules for n in m.__all__}


def documented(names, checkout):
    """A line for each of `names` that the manual or an example shows, with its shown members."""
    pages = [checkout / "README.md", *checkout.glob("docs/*.md"), *checkout.glob("examples/*.py")]
    shown = {word for page in pages for word in re.findall(r"\w+", page.read_text("utf-8"))}
    return "".join(
        " ".join([name, *(each for each in about.get("members", ()) if each in shown)]) + "\n"
        for name, about in names.items()
        if name.partition(":")[2] in shown
    )


def flags():
    commands = get_command(import_module("harp.experiments.cli.app").app).commands
    return {
        name: sorted(flag for p in command.params for flag in p.opts if flag.startswith("-"))
        for name, command in commands.items()
    }


def keys(value, prefix=""):
    """Every key in some JSON, as a dotted path. Lists are looked through."""
    if isinstance(value, list):
        return {key for each in value for key in keys(each, prefix)}
    if not isinstance(value, dict):
        return set()
    return {
        k for name, each in value.items() for k in {prefix + name, *keys(each, f"{prefix}{name}.")}
    }
