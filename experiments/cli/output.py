"""Printing. Whatever a user or a model wrote reaches the terminal as text, never as codes."""

import codecs
import io
import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from contextvars import ContextVar
from typing import Any, TextIO

from pydantic_core import to_jsonable_python
from rich import box
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from harp.experiments.results.printable import printable

PIPED_WIDTH = 140
_PLAIN = {"→": "->", "★": "*", "−": "-", "›": ">", "≤": "<=", "≥": ">=", "─": "-"}

_STDOUT: ContextVar[TextIO] = ContextVar("stdout")
_WARNED: ContextVar[set[str]] = ContextVar("warned")


def _spelled_out(error: UnicodeError) -> tuple[str | bytes, int]:
    """For output in an encoding that lacks a character, as cp1252 lacks an arrow."""
    assert isinstance(error, UnicodeEncodeError)
    lacking = error.object[error.start]
    return _PLAIN.get(lacking) or ascii(lacking)[1:-1], error.start + 1


codecs.register_error("harp", _spelled_out)


@contextmanager
def results_alone_on_stdout() -> Iterator[None]:
    """Whatever a user's stage prints goes to stderr, so that it cannot spoil the JSON."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="harp")
    token = _STDOUT.set(sys.stdout)
    _WARNED.set(set())
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        _STDOUT.reset(token)


def stdout() -> TextIO:
    return _STDOUT.get(sys.stdout)


def text(value: object, style: str = "") -> Text:
    """Control characters are spelled out, and markup is not interpreted."""
    return Text(printable(value), style)


def console(*, stderr: bool = False) -> Console:
    made = Console(
        file=sys.stderr if stderr else stdout(), markup=False, highlight=False, emoji=False
    )
    if not made.is_terminal:
        made.width = max(made.width, PIPED_WIDTH)
    return made


def show(*parts: RenderableType) -> None:
    """Prints to stdout, a part a line. Text is not wrapped, so that a command can be pasted."""
    out = console()
    for part in parts:
        is_text = isinstance(part, str | Text)
        out.print(text(part) if isinstance(part, str) else part, soft_wrap=is_text)


def say(message: str, style: str = "") -> None:
    """Prints to stderr."""
    console(stderr=True).print(text(message, style), soft_wrap=True)


def warn(message: object) -> None:
    """Once in a command, though it may come both as a run begins and with its result."""
    warned = _WARNED.get(set())
    if str(message) not in warned:
        warned.add(str(message))
        say(f"Warning: {message}", "yellow")


def show_json(value: Any) -> None:
    print(json.dumps(to_jsonable_python(value, inf_nan_mode="null"), indent=2), file=stdout())


def table(
    headers: Iterable[str], rows: Iterable[Iterable[object]], *, numbers_from: int = 99
) -> Table:
    made = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for position, header in enumerate(headers):
        justify = position >= numbers_from
        made.add_column(text(header), justify="right" if justify else "left", overflow="fold")
    for row in rows:
        made.add_row(*(cell if isinstance(cell, Text) else text(cell) for cell in row))
    return made
