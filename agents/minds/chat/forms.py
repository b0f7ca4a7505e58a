"""The JSON that a model is asked for, and how a reply is read out of what it sends."""

import json
import math
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, NamedTuple

from pydantic import BaseModel, ValidationError, create_model

from harp.agents.minds.chat.limits import reply_tokens
from harp.protocols import Frozen, OrderingRequest, Place, RankReply, Request, Unit

Schema = dict[str, Any]

# What OpenAI's strict mode documents. Other keywords are still enforced when a reply is read.
_KEPT = ("type", "enum", "minimum", "maximum", "minItems", "maxItems")
_BOUNDS = ("minimum", "maximum", "minItems", "maxItems", "maxLength")
_THINKING = re.compile(r"\A\s*<think>.*?(?:</think>|\Z)|\A[^{]*</think>", re.DOTALL)
_DECODER = json.JSONDecoder(strict=False)
_MOST_STARTS = 20
NEIGHBOUR_LABELS = 16


class _Assessment(Frozen):
    reason: str
    score: Unit


@dataclass(frozen=True, eq=False)
class Form:
    wire: type[BaseModel]
    labels: tuple[str, ...] = ()
    """The candidates, in the form for a ranking."""
    neighbours: int = NEIGHBOUR_LABELS
    unasked: tuple[str, ...] = ()

    @cached_property
    def schema(self) -> Schema:
        whole = self.wire.model_json_schema()
        for name in self.unasked:
            del whole["properties"][name]
        labels = [f"N{number}" for number in range(1, self.neighbours + 1)]
        schema = _strict(whole, whole.get("$defs", {}), labels)
        if self.labels:
            size = len(self.labels)
            label = {"type": "string", "enum": list(self.labels)}
            order = {"type": "array", "items": label, "minItems": size, "maxItems": size}
            schema["properties"]["order"] = order
        return schema

    @cached_property
    def size(self) -> int:
        return len(json.dumps(self.schema))

    @cached_property
    def properties(self) -> int:
        """How many the schema has, at any depth."""
        return _properties(self.schema)

    @cached_property
    def reply_tokens(self) -> int:
        return reply_tokens(self.schema)

    @cached_property
    def instruction(self) -> str:
        return f"Reply with one JSON object and nothing else, shaped like:\n{_sketch(self.schema)}"

    def read(self, text: str) -> BaseModel:
        """The reply in a model's text. Raises `ValueError`, worded for the model to act on."""
        found = _json_in(text)
        if self.labels:
            _rescale_scores(found)
        data = _tidied(found, self.schema)
        try:
            parsed = self.wire.model_validate(data)
        except ValidationError as error:
            faults = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()[:3])
            raise ValueError("; ".join(faults)) from None
        return self._ranking(parsed.model_dump()) if self.labels else parsed

    def _ranking(self, data: dict[str, Any]) -> RankReply:
        assessed, order = data["assessments"], data["order"]
        if sorted(order) != sorted(self.labels):
            # No schema can forbid a repeat in a list, but every candidate has exactly one score.
            order = sorted(self.labels, key=lambda label: -assessed[label]["score"])
        return RankReply(places=tuple(Place(label=label, **assessed[label]) for label in order))


class Shape(NamedTuple):
    """A form's schema, in each way that it may be sent."""

    schema: Schema
    unbounded: Schema
    text: str


def form_of(request: Request[Any]) -> Form:
    if isinstance(request, OrderingRequest):
        return _ranking_form(tuple(candidate.label for candidate in request.candidates))
    reply: type = request.reply_type()
    # Rounded up, so that users with fewer neighbours than others still get the same schema.
    sets = math.ceil(len(getattr(request, "neighbours", ())) / NEIGHBOUR_LABELS)
    return _plain_form(reply, max(1, sets) * NEIGHBOUR_LABELS, request.unasked())


@cache
def _plain_form(reply: type[BaseModel], neighbours: int, unasked: tuple[str, ...]) -> Form:
    return Form(reply, neighbours=neighbours, unasked=unasked)


@cache
def _ranking_form(labels: tuple[str, ...]) -> Form:
    """A required key for each candidate, so that none can be left out or judged twice."""
    keys: dict[str, Any] = dict.fromkeys(labels, _Assessment)
    assessments = create_model("Assessments", **keys)
    return Form(create_model("Ranking", assessments=assessments, order=list[str]), labels)


@cache
def shape_of(form: Form, text_limit: int | None) -> Shape:
    schema = with_text_limit(form.schema, text_limit) if text_limit else form.schema
    return Shape(schema, without_bounds(schema), json.dumps(schema))


def with_text_limit(schema: Any, limit: int) -> Any:
    """The schema with a longest length for every free string."""
    if isinstance(schema, list):
        return [with_text_limit(each, limit) for each in schema]
    if not isinstance(schema, dict):
        return schema
    if schema.get("type") == "string" and "enum" not in schema:
        return {**schema, "maxLength": limit}
    return {key: with_text_limit(value, limit) for key, value in schema.items()}


def without_bounds(schema: Schema) -> Schema:
    """For a server that refuses them. They are still enforced when a reply is read."""
    plain = {keyword: each for keyword, each in schema.items() if keyword not in _BOUNDS}
    if "properties" in plain:
        plain["properties"] = {name: without_bounds(s) for name, s in plain["properties"].items()}
    if "items" in plain:
        plain["items"] = without_bounds(plain["items"])
    if "anyOf" in plain:
        plain["anyOf"] = [without_bounds(each) for each in plain["anyOf"]]
    return plain


def _properties(node: Schema) -> int:
    own = node.get("properties", {})
    inner = [*own.values(), *node.get("anyOf", ()), node.get("items")]
    return len(own) + sum(map(_properties, filter(None, inner)))


def _strict(node: Schema, definitions: Schema, labels: list[str]) -> Schema:
    """References inlined, every property required and no other allowed."""
    if "$ref" in node:
        return _strict(definitions[node["$ref"].rpartition("/")[2]], definitions, labels)
    strict = {keyword: node[keyword] for keyword in _KEPT if keyword in node}
    if node.get("format") == "neighbour":
        strict["enum"] = labels
    if "const" in node:
        strict["enum"] = [node["const"]]
    if "anyOf" in node:
        strict["anyOf"] = [_strict(option, definitions, labels) for option in node["anyOf"]]
    if "items" in node:
        strict["items"] = _strict(node["items"], definitions, labels)
    if node.get("type") == "object":
        if "properties" not in node:
            raise TypeError("a reply cannot hold a dict: use a list of small models")
        properties = {
            name: _strict(each, definitions, labels) for name, each in node["properties"].items()
        }
        strict |= {
            "properties": properties,
            "required": [*properties],
            "additionalProperties": False,
        }
    return strict


def _sketch(node: Schema) -> str:
    if "anyOf" in node:
        return " or ".join(map(_sketch, node["anyOf"]))
    if "properties" in node:
        shapes = {name: _sketch(each) for name, each in node["properties"].items()}
        parts = [f'"{name}": {shape}' for name, shape in shapes.items()]
        if len(parts) > 3 and all(re.fullmatch(r"C\d+", name) for name in shapes):
            parts[1:-1] = ["…"]
        return "{" + ", ".join(parts) + "}"
    if "items" in node:
        return f"[{_sketch(node['items'])}, …]"
    if "enum" in node:
        return " | ".join(map(json.dumps, node["enum"][:3])) + " | …" * (len(node["enum"]) > 3)
    if "minimum" in node and "maximum" in node:
        return f"<{node['minimum']:g} to {node['maximum']:g}>"
    return "null" if node.get("type") == "null" else f"<{node.get('type', 'anything')}>"


def _json_in(text: str) -> object:
    """The last whole object after any thinking, whatever fences or prose surround it."""
    text, found, position = _THINKING.sub("", text), None, 0
    for _ in range(_MOST_STARTS):
        if (start := text.find("{", position)) < 0:
            break
        try:
            candidate, position = _DECODER.raw_decode(text, start)
            found = candidate or found
        except (ValueError, RecursionError):
            if text[start + 1 :].lstrip().startswith('"'):
                raise ValueError("the JSON is broken or unfinished") from None
            position = start + 1
    if found is None:
        raise ValueError("there is no JSON object in it")
    return found


def _rescale_scores(ranking: Any) -> None:
    """A model may score out of 5, 10 or 100: llama.cpp holds only integers to a schema's bounds."""
    with suppress(AttributeError, LookupError, TypeError, ValueError, OverflowError):
        assessed = ranking["assessments"].values()
        if (top := max(float(each["score"]) for each in assessed)) > 1:
            scale = next((scale for scale in (5, 10, 100) if top <= scale), top)
            for each in assessed:
                each["score"] = round(float(each["score"]) / scale, 4)


def _tidied(value: object, node: Schema) -> object:
    """Forgives what costs nothing to: unasked-for keys, long lists, and numbers out of bounds."""
    match value:
        case str():
            return value if value.isascii() else value.encode(errors="replace").decode()
        case dict() if "properties" in node:
            shapes = node["properties"]
            return {key: _tidied(each, shapes[key]) for key, each in value.items() if key in shapes}
        case list() if "items" in node:
            return [_tidied(each, node["items"]) for each in value[: node.get("maxItems")]]
        case int() | float() if "anyOf" in node:
            return _tidied(value, node["anyOf"][0])
        case int() | float() if isinstance(value, int) or math.isfinite(value):
            return min(max(value, node.get("minimum", value)), node.get("maximum", value))
    return value
