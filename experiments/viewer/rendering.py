"""Templates, and the links between pages."""

from collections.abc import Callable
from datetime import datetime
from functools import cache
from importlib.resources import files
from typing import Any
from urllib.parse import quote, urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from harp.experiments.config.wording import counted
from harp.experiments.results.analysis.differences import shown
from harp.experiments.results.analysis.replays import WORKED_OUT, replays_without
from harp.experiments.results.analysis.verdict import digits_for
from harp.experiments.results.printable import dollars, printable
from harp.experiments.results.statistics.metrics import metric_name
from harp.experiments.results.stored_run import Run
from harp.experiments.results.trace import gist, happenings
from harp.experiments.results.trace.records import profile_changes
from harp.protocols import Address, Case, Message
from harp.protocols.base import shorten
from harp.protocols.profiles import CHANNELS

Linker = Callable[..., str]
"""A view and its arguments to a URL; empty where there is nowhere to go."""


def url(view: str, **arguments: object) -> str:
    """Ids go in the query, where one such as `a/b` or `..` means what it says."""
    given = {name: value for name, value in arguments.items() if value not in (None, "")}
    return f"/{view}?{urlencode(given, safe='/:')}".rstrip("?")


def anchor(name: str) -> str:
    return quote(name, safe="/:")


def asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text("utf-8")


def stylesheet() -> str:
    return asset("base.css") + asset("diagrams.css")


def render(template: str, link: Linker = url, **context: Any) -> str:
    return _environment().get_template(template).render(url=link, **context)


def _as_text(value: object) -> object:
    plain = isinstance(value, str) and not isinstance(value, Markup) and not value.isprintable()
    return printable(value) if plain else value


def _tick(number: float, digits: int) -> str:
    """Short enough for the margin of a chart, even where it is a sum of money."""
    if abs(number) >= 1e5:
        size, suffix = (1e6, "M") if abs(number) >= 1e6 else (1e3, "k")
        return f"{number / size:.4g}{suffix}"
    return f"{number:,.0f}" if abs(number) >= 100 else _figure(number, digits)


def _figure(number: float | None, digits: int = 2) -> str:
    return "·" if number is None else f"{number:,.{digits}f}"


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_as_text,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.tests["address"] = lambda value: isinstance(value, Address)
    environment.filters |= {
        "anchor": anchor,
        "counted": counted,
        "date": lambda seconds: datetime.fromtimestamp(seconds).strftime("%d %b %Y, %H:%M"),
        "dollars": dollars,
        "fields": gist.fields,
        "figure": _figure,
        "tick": _tick,
        "kind": gist.kind,
        "metric": metric_name,
        "setting": shown,
        "shorten": shorten,
    }
    environment.globals |= {
        "Address": Address,
        "CHANNELS": CHANNELS,
        "command": lambda trace, *words: Run(trace.record.name, trace.store.path).command(*words),
        "digits_for": digits_for,
        "gist": gist.gist,
        "is_delivery": lambda payload: not isinstance(payload, (Case, *WORKED_OUT)),
        "replays_without": replays_without,
        "profile_changes": profile_changes,
        "on_show": happenings.on_show,
        "told": happenings.told,
        "where": happenings.where,
        "says": gist.says,
        "spelled": gist.spelled,
        "split_id": Message.split_id,
    }
    return environment
