"""Any message in one line, and any payload as plain fields."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from pydantic import BaseModel

from harp.experiments.config.wording import counted
from harp.protocols import (
    Address,
    Answer,
    Case,
    Cue,
    Enquiry,
    Facets,
    Failure,
    ItemBuilt,
    Message,
    Offer,
    Opinion,
    Outcome,
    Payload,
    Pitch,
    Poll,
    Proposal,
    Query,
    Ranking,
    Refused,
    Remark,
    Reworded,
    RoundBegins,
    Skipped,
    Terms,
    Thought,
    ToolUsed,
    UserBuilt,
    Verdict,
    Votes,
    Weighed,
    Withheld,
    Write,
)
from harp.protocols.base import shorten
from harp.protocols.messages import ForeignPayload

Namer = Callable[[Address], str]
_ADDRESS = re.compile(r"(user|item):\S+")


def kind(payload: Payload) -> str:
    return payload.name if isinstance(payload, ForeignPayload) else payload.kind


def fields(value: Any) -> Any:
    """Dictionaries and lists all the way down. Unlike a dump, it keeps addresses as addresses."""
    if isinstance(value, ForeignPayload):
        return _with_addresses(value.fields)
    if isinstance(value, BaseModel):
        return {name: fields(getattr(value, name)) for name in type(value).model_fields}
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        return fields(value._asdict())
    if isinstance(value, Mapping):
        return {name: fields(each) for name, each in value.items()}
    return [fields(each) for each in value] if isinstance(value, tuple | list) else value


def _with_addresses(value: Any) -> Any:
    """Without a payload's class, only its spelling tells an address from other text."""
    if isinstance(value, dict):
        return {_with_addresses(key): _with_addresses(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_with_addresses, value))
    return Address(value) if isinstance(value, str) and _ADDRESS.fullmatch(value) else value


def leaves(value: Any, path: tuple[Any, ...] = ()) -> Iterator[tuple[tuple[Any, ...], Any]]:
    """Each scalar in some `fields`, with the keys and positions that lead to it."""
    if isinstance(value, dict | list):
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(each, (*path, key))
    else:
        yield path, value


def figures(named: Mapping[str, float]) -> str:
    return ", ".join(f"{name} {value:.2f}" for name, value in named.items())


def says(offer: Offer) -> str:
    said = offer.description
    topics = ", ".join((said.card.categories if said.card else said.topics)[:5]) or said.text
    return _joined(
        topics,
        counted(len(said.notes), "note") if said.notes else "",
        f"vouches for {counted(len(offer.vouches), 'candidate')}" if offer.vouches else "",
    )


def gist(message: Message, name: Namer) -> str:
    match payload := message.payload:
        case Case():
            count = len(payload.candidates)
            if not count:
                return "Rank the whole catalogue."
            return f"Put {counted(count, 'candidate')} in order."
        case RoundBegins():
            return f"It is this agent's turn, as round {payload.round} opens."
        case Poll():
            peers = counted(len(message.recipients), "peer")
            return f"Asks {peers} about {counted(len(payload.candidates), 'candidate')}."
        case Opinion():
            return f"{name(message.sender)} liked {_listed(map(name, payload.liked))}."
        case Votes():
            leading = sorted(payload.liked, key=payload.liked.__getitem__, reverse=True)[:5]
            return _listed(f"{name(i)} {payload.liked[i]:.0%}" for i in leading) or "No votes."
        case Cue():
            return f"It is this agent's turn, after {payload.after}."
        case Query() | Answer():
            return f"{name(message.sender)}: “{payload.text}”"
        case Terms():
            return f"A conversation opens, of up to {payload.turns} turns."
        case Refused():
            return f"{name(message.sender)} refuses a note. {payload.reason}".strip()
        case Reworded():
            return f"{name(message.sender)} keeps a note as: “{payload.text}”"
        case Enquiry():
            items = sum(address.is_item for address in payload.neighbours)
            users, candidates = len(payload.neighbours) - items, len(payload.candidates)
            asked = {"item": items, "user": users, "candidate": candidates}
            return f"Asks {_listed(counted(n, who) for who, n in asked.items() if n) or 'nobody'}."
        case Offer():
            return f"{name(payload.sender)}: {says(payload) or 'nothing to say'}"
        case Pitch():
            notes = counted(len(payload.notes), "note") if payload.notes else ""
            told = _joined(_listed(payload.card.categories[:5]), notes, payload.text)
            return name(payload.sender) + (told and f": {told}")
        case Weighed() if not payload.weights:
            return "No neighbours."
        case Weighed():
            return f"Keeps {len(payload.kept)} of {counted(len(payload.weights), 'neighbour')}."
        case Facets():
            return _listed(facet.text for facet in payload.facets) or "None."
        case Ranking():
            return f"Puts {name(payload.placings[0].item)} first." if payload.placings else "None."
        case Outcome():
            placed = f"ranked {payload.rank}" if payload.rank else "not ranked"
            return f"The user chose {name(payload.target)}, {placed}."
        case Write():
            whose = "itself" if payload.to == message.sender else name(payload.to)
            return f"To {whose}: “{payload.text}”"
        case Proposal():
            return payload.after.summary or _listed(payload.after.interests)
        case UserBuilt():
            return _listed(payload.profile.interests) or payload.profile.summary
        case ItemBuilt():
            return _listed(payload.profile.serves)
        case Verdict():
            return f"{'Accepted' if payload.accepted else 'Rejected'}. {payload.reason}"
        case Failure():
            return f"{payload.slot} failed. {payload.cause}"
        case Remark():
            return payload.text
        case Thought():
            wanted = f"Calls {_listed(map(str, payload.tool_calls))}." if payload.tool_calls else ""
            said = f"“{shorten(payload.text, 240)}”" if payload.text.strip() else ""
            return shorten(f"{said} {wanted}", 400) or "The model says nothing."
        case ToolUsed():
            return f"{shorten(str(payload.call), 160)} → {shorten(payload.result, 160)}"
        case Withheld():
            to = _listed(map(name, payload.to[:3])) + " and others" * bool(payload.to[3:])
            return f"{payload.what} from {name(message.sender)} to {to} is withheld."
        case Skipped():
            return f"The user took nothing from a slate of {len(payload.slate)}."
    said = shorten(spelled(fields(payload), name), 240)
    return (
        said
        if message.sender == Message.split_id(message.id)[1]
        else f"{name(message.sender)}: {said}"
    )


def spelled(value: Any, name: Namer) -> str:
    """Some `fields` on one line, without the empty ones."""
    if isinstance(value, dict):
        told = ((spelled(key, name), spelled(each, name)) for key, each in value.items())
        return _joined(*(f"{key}: {each}" for key, each in told if each))
    if isinstance(value, list):
        return _listed(spelled(each, name) for each in value)
    if isinstance(value, Address):
        return name(value)
    return "" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)


def _listed(words: Iterable[str]) -> str:
    return ", ".join(filter(None, words))


def _joined(*parts: str) -> str:
    return "; ".join(filter(None, parts))
