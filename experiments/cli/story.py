"""A user's messages, told as a story for the terminal."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.rule import Rule
from rich.text import Text

from harp.experiments.cli.output import table, text
from harp.experiments.runs import Run
from harp.experiments.trace.records import Names, profile_changes
from harp.graph.homophily import matched_phrases
from harp.protocols import (
    Address,
    Case,
    Enquiry,
    Facets,
    Failure,
    Message,
    Offer,
    Outcome,
    Pitch,
    Proposal,
    Ranking,
    Remark,
    UserBuilt,
    UserProfile,
    Verdict,
    Weighed,
    Write,
)

_COLOURS = {"build": "magenta", "transmit": "blue", "understand": "green", "sync": "yellow"}
CUT_SHOWN = 3

Lines = Iterator[RenderableType]


class Story:
    def __init__(self, run: Run, messages: Sequence[Message], *, full: bool = False) -> None:
        self._run, self._messages, self._full = run, messages, full
        self._name = Names(run, messages)
        self._offers: dict[Address, Offer] = {}
        self._proposed: UserProfile | None = None
        self._me = Message.split_id(messages[0].id)[1]
        with run.opened() as (store, record):
            self._phases = record.phases
            log = store.log(record.id)
            self._targets = {r.round: Address.item(r.target) for r in log.results(user=self._me.id)}
            self._heard = [each for each in log.notes(self._me) if each.note.author != self._me]

    def tell(self) -> Group:
        parts: list[RenderableType] = [text(f"{self._name(self._me)} in {self._run.name}", "bold")]
        for phase, turn in groupby(self._messages, lambda m: Message.split_id(m.id)[0]):
            info = self._phases[phase]
            parts += ["", Rule(text(f"Round {info.round}: {info.name}", "bold"), align="left")]
            for message in turn:
                parts += [*self._lines(message), *self._calls(message)]
            parts += self._news(phase + 1)
        return Group(*parts)

    def _lines(self, message: Message) -> Lines:
        def said(words: str) -> Text:
            stage = Text(f"{message.stage.capitalize():<11}", f"bold {_COLOURS[message.stage]}")
            return stage + text(words, "not bold default")

        match payload := message.payload:
            case Case():
                yield said(
                    f"The environment asks for {len(payload.candidates)} candidates in order."
                )
            case Enquiry():
                items = sum(address.is_item for address in payload.neighbours)
                yield said(
                    f"{items} of its items, {len(payload.neighbours) - items} users and "
                    f"{len(payload.candidates)} candidates are asked to describe themselves."
                )
            case Offer():
                self._offers[payload.sender] = payload
            case Pitch():
                if payload.notes or payload.evidence:
                    figures = (f"{name} {value:.2f}" for name, value in payload.evidence.items())
                    told = "; ".join([*(f"“{note.text}”" for note in payload.notes), *figures])
                    yield said(f"Candidate {self._name(payload.sender)} adds: {told}")
            case Weighed() if payload.weights:
                gated = any(weight.homophily is not None for weight in payload.weights.values())
                why = (
                    ""
                    if gated or payload.profile
                    else " With no profile yet, it trusts base scores."
                )
                yield said(
                    f"It keeps {len(payload.kept)} of {len(payload.weights)} neighbours.{why}"
                )
                yield from self._gate(payload, gated)
            case Facets() if payload.facets:
                yield said("From them it forms facets of its taste:")
                rows = [
                    (f.text, f"{f.confidence:.2f}", self._few(f.supporters)) for f in payload.facets
                ]
                yield _indented(table(["facet", "confidence", "supported by"], rows))
            case Weighed() | Facets():
                pass
            case Ranking():
                yield said("It ranks the candidates (★ is the held-out item, which it cannot see):")
                yield _indented(self._ranking(payload, self._targets.get(message.round)))
            case Outcome():
                placed = f"ranked {payload.rank}" if payload.rank else "not ranked"
                yield said(f"The user really chose {self._name(payload.target)}, {placed}.")
            case Write():
                verb = "New memory for" if payload.replace else "Note to"
                whose = "itself" if payload.to == self._me else self._name(payload.to)
                yield said(f"{verb} {whose}: “{payload.text}”")
            case Proposal():
                self._proposed = payload.after
                yield said(
                    f"It reflects, and proposes a {'new' if payload.before else 'first'} profile:"
                )
                yield _profile(payload.before, payload.after)
            case Verdict():
                verb = "accepts" if payload.accepted else "rejects"
                yield said(f"The critic {verb} it. {payload.reason}")
            case UserBuilt() if payload.profile == self._proposed:
                yield said("That becomes its profile.")
            case UserBuilt():
                yield said("It builds its profile:")
                yield _profile(None, payload.profile)
            case Failure():
                yield said("") + text(f"{payload.slot} failed. {payload.cause}", "red")
            case Remark():
                yield said(payload.text)
            case _:
                yield said(f"{payload.kind}: {payload.model_dump_json(exclude={'kind'})}")

    def _gate(self, weighed: Weighed, gated: bool) -> Lines:
        cut = sorted(
            set(weighed.weights) - set(weighed.kept), key=lambda a: (-weighed.weights[a].score, a)
        )
        shown = [*weighed.kept, *(cut if self._full else cut[:CUT_SHOWN])]
        rows = []
        for sender in shown:
            offer, weight = self._offers[sender], weighed.weights[sender]
            cells = [self._name(sender) + " (cut)" * (sender not in weighed.kept), _says(offer)]
            cells.append(f"{offer.base:.2f}")
            if gated and weighed.profile:
                matched = matched_phrases(weighed.profile, offer.profile).values()
                cells[1] += _prefixed(" Matches: ", ", ".join(p for each in matched for p in each))
                figures = [*weight.channels, *[None] * (4 - len(weight.channels)), weight.homophily]
                cells += ["·" if figure is None else f"{figure:.2f}" for figure in figures]
            cells.append(f"{weight.score:.2f}")
            rows.append([text(cell, "" if sender in weighed.kept else "dim") for cell in cells])
        channels = ["pref", "qual", "ctxt", "aud", "H"] if gated and weighed.profile else []
        yield _indented(
            table(["neighbour", "says", "base", *channels, "score"], rows, numbers_from=2)
        )
        if hidden := len(weighed.weights) - len(shown):
            yield _indented(text(f"{hidden} more were cut; --full shows them.", "dim"))

    def _ranking(self, ranking: Ranking, target: Address | None) -> RenderableType:
        rows = []
        for place, each in enumerate(ranking.placings, 1):
            style, star = ("bold", " ★") if each.item == target else ("", "")
            cells = (f"{place}{star}", self._name(each.item), f"{each.score:.2f}", each.reason)
            rows.append([text(cell, style) for cell in cells])
        return table(["#", "candidate", "score", "why"], rows)

    def _calls(self, message: Message) -> Lines:
        for reference in message.calls:
            if (call := self._run.call(reference.id)) is None:
                yield _indented(text(f"Call {reference.operation}: pruned from the cache.", "dim"))
                continue
            yield _indented(
                text(
                    f"Call {call.operation} to {call.model}: {call.prompt_tokens:,} tokens in, "
                    f"{call.completion_tokens:,} out, {call.seconds:.1f} s, "
                    f"{call.retries} retries, "
                    + ("cached" if reference.cached else "paid for")
                    + _prefixed("; unusable: ", call.fault),
                    "dim",
                )
            )
            if self._full:
                yield _indented(text(f"Prompt:\n{call.prompt}\nReply:\n{call.reply}", "dim"), 8)

    def _news(self, version: int) -> Lines:
        if news := [each for each in self._heard if each.version == version]:
            evicted = sum(each.evicted == version for each in news)
            overflow = f" ({evicted} found no room)" if evicted else ""
            yield text(f"At the barrier, {len(news)} notes arrive from other users{overflow}:")
            kept = [each.note for each in news if self._full or each.evicted != version]
            yield from (_indented(text(f"{self._name(n.author)}: “{n.text}”")) for n in kept)

    def _few(self, addresses: Iterable[Address]) -> str:
        names = list(map(self._name, addresses))
        return "; ".join(names[:2]) + (f"; {len(names) - 2} more" if len(names) > 2 else "")


def _indented(part: RenderableType, columns: int = 2) -> Padding:
    return Padding(part, (0, 0, 0, columns), expand=False)


def _prefixed(prefix: str, words: str) -> str:
    return words and prefix + words


def _says(offer: Offer) -> str:
    said = offer.description
    topics = ", ".join((said.card.categories if said.card else said.topics)[:5]) or said.text
    notes = f"{len(said.notes)} note{'s' * (len(said.notes) > 1)}." if said.notes else ""
    return " ".join(filter(None, [topics and topics + ".", notes]))


def _profile(before: UserProfile | None, after: UserProfile) -> RenderableType:
    rows = []
    for change in profile_changes(before, after):
        marked = [text(phrase) for phrase in change.same]
        marked += [
            text("+" * bool(before) + each, "green" if before else "") for each in change.added
        ]
        marked += [text(f"−{each}", "red") for each in change.removed]
        rows.append([change.field, Text(" " if change.field == "rules" else ", ").join(marked)])
    return _indented(table(["field", "value"], rows))
