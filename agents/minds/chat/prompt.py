"""Renders a request as a prompt, from a Jinja template."""

import json
import re
from collections.abc import Collection
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import Environment, StrictUndefined, Template, TemplateError, TemplateSyntaxError
from jinja2.sandbox import SandboxedEnvironment
from pydantic import BaseModel

from harp.protocols import InputError, ItemCard, ItemProfile, RankRequest, Request
from harp.protocols.base import tokens
from harp.protocols.errors import unknown

SHIPPED = Path(__file__).parent / "prompts"

_LISTS = ("categories", "topics")
_DIVIDER = re.compile(r"^---[ \t]*\n", re.MULTILINE)
_QUOTED = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=str).encode


class Prompt(NamedTuple):
    fixed: str
    """The same for most users, and sent first so that providers' prefix caches hit."""
    particular: str

    @property
    def text(self) -> str:
        return f"{self.fixed}\n\n{self.particular}".strip()


def quote(value: object, without: Collection[str] = (), most: int | None = None) -> str:
    """Anything as one line of JSON, so that text cannot pose as the prompt.

    What is empty is left out, and so are the fields that `without` names, at any depth.
    `most` limits a list of categories or topics.
    """
    return _QUOTED(_plain(value, {*without, "sources"}, most))


def _plain(value: Any, without: set[str], most: int | None) -> object:
    layout = _layout(value.__class__)
    if layout is list:
        return [each if type(each) is str else _plain(each, without, most) for each in value]
    if layout is float:
        return round(value, 2)
    if not isinstance(layout, _Model):
        return value
    plain: dict[str, Any] = {}
    for name, each in vars(value).items():
        if name not in without and (each or (each == 0 and each is not False)):
            kept = each[:most] if most and name in _LISTS else each
            plain[name] = kept if type(kept) is str else _plain(kept, without, most)
    if layout.is_profile:
        plain.pop("city", None)  # its context has it
    elif layout.is_card and str(value.year) in value.title:
        plain.pop("year", None)
    # A card's fields stand beside its holder's, unless a name would clash: fewer tokens.
    if not layout.has_rating and isinstance(plain.get("card"), dict):
        card = plain.pop("card")
        label = {"label": plain.pop("label")} if "label" in plain else {}
        return label | card | plain
    return plain


class _Model(NamedTuple):
    is_profile: bool
    is_card: bool
    has_rating: bool


@cache
def _layout(kind: type) -> _Model | type | None:
    """Found once for a class, since `isinstance` is slow with pydantic's."""
    if issubclass(kind, BaseModel):
        has_rating = "rating" in kind.model_fields
        return _Model(issubclass(kind, ItemProfile), issubclass(kind, ItemCard), has_rating)
    return list if issubclass(kind, tuple | list) else float if issubclass(kind, float) else None


class Prompts:
    def __init__(self, folder: str = "") -> None:
        self._folders = [Path(folder), SHIPPED] if folder else [SHIPPED]
        # A prompt file may come from someone else's study, and should not be able to run code.
        self._jinja = (SandboxedEnvironment if folder else Environment)(
            undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
        )
        self._jinja.filters["quote"] = quote
        self._templates: dict[type, tuple[str, Template, Template]] = {}

    def render(self, request: Request[Any], form: str) -> Prompt:
        """The prompt, ending its fixed part with `form`, and cut to the request's budget."""
        origin, fixed, particular = self._load(type(request))
        while True:
            given = {"unasked": request.unasked(), **vars(request)}
            try:
                prompt = Prompt(
                    f"{fixed.render(given).strip()}\n\n{form}".strip(),
                    particular.render(given).strip(),
                )
            except (TemplateError, TypeError) as error:
                fields = ", ".join(type(request).model_fields)
                raise InputError(f"{origin}: {error}. A template can use: {fields}.") from error
            if not isinstance(request, RankRequest) or tokens(prompt.text) <= request.token_budget:
                return prompt
            if (smaller := _trimmed(request)) is None:
                return prompt
            request = smaller

    def _load(self, kind: type[Request[Any]]) -> tuple[str, Template, Template]:
        if kind not in self._templates:
            origin, source = self._source(kind)
            *fixed, particular = _DIVIDER.split(source, maxsplit=1)
            try:
                self._jinja.parse(source)
                halves = map(self._jinja.from_string, ("".join(fixed), particular))
                self._templates[kind] = (origin, next(halves), next(halves))
            except TemplateSyntaxError as error:
                raise InputError(f"{origin}, line {error.lineno}: {error.message}") from error
        return self._templates[kind]

    def _source(self, kind: type[Request[Any]]) -> tuple[str, str]:
        for folder in self._folders:
            if folder == SHIPPED and kind.template is not None:
                return f"{kind.__name__}.template", kind.template
            if (path := folder / f"{kind.operation}.jinja").is_file():
                try:
                    return str(path), path.read_text("utf-8-sig")
                except UnicodeDecodeError:
                    raise InputError(f"{path} is not UTF-8. Save it as UTF-8.") from None
        names = (path.stem for folder in self._folders for path in folder.glob("*.jinja"))
        raise unknown("prompt", kind.operation, set(names), f"Give {kind.__name__} a `template`.")


def _trimmed(request: RankRequest) -> RankRequest | None:
    """One step smaller: the weakest facet goes first, then candidates' oldest notes."""
    if request.facets:
        weakest = min(reversed(request.facets), key=lambda facet: facet.confidence)
        facets = tuple(facet for facet in request.facets if facet is not weakest)
        return request.model_copy(update={"facets": facets})
    if any(candidate.memory for candidate in request.candidates):
        cut = tuple(c.model_copy(update={"memory": c.memory[1:]}) for c in request.candidates)
        return request.model_copy(update={"candidates": cut})
    return None
