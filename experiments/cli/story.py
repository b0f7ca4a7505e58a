"""A user's messages, told as a story for the terminal."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from rich.console import Group, RenderableType
from rich.rule import Rule
from rich.text import Text

from harp.experiments.cli import story_tables as tables
from harp.experiments.cli.output import text
from harp.experiments.cli.story_dialogue import dialogue
from harp.experiments.cli.story_tables import indented, stage_label
from harp.experiments.config.wording import counted
from harp.experiments.results.trace.contrast import contrast
from harp.experiments.results.trace.dialogue import script_of
from harp.experiments.results.trace.fitted import fitted
from harp.experiments.results.trace.gist import gist, kind
from harp.experiments.results.trace.happenings import in_words, on_show, told, with_taken
from harp.experiments.results.trace.reader import Trace
from harp.experiments.results.trace.turns import LoggedTurn
from harp.protocols import (
    STORE,
    Act,
    Address,
    Answer,
    Case,
    Cue,
    Enquiry,
    Facets,
    Failure,
    Message,
    Offer,
    Outcome,
    Pitch,
    Proposal,
    Query,
    Ranking,
    Refused,
    Remark,
    Reworded,
    Skipped,
    Terms,
    Thought,
    ToolUsed,
    UserBuilt,
    Verdict,
    Weighed,
    Withheld,
    Write,
)

Lines = Iterator[RenderableType]


class Story:
    def __init__(self, trace: Trace, turns: Sequence[LoggedTurn], *, full: bool = False) -> None:
        self._trace, self._turns, self._full = trace, turns, full
        self._name, self._me = trace.name, turns[0].agent
        self._results = {
            r.round: r for r in trace.log.rankings(user=self._me.id) if self._me.is_user
        }
        self._heard = [each for each in trace.log.notes(self._me) if each.note.author != self._me]

    def tell(self) -> Group:
        record = self._trace.record
        parts: list[RenderableType] = [text(f"{self._name(self._me)} in {record.name}", "bold")]
        turns = {turn.phase: turn for turn in self._turns}
        fits = {each.phase: each for each in fitted(self._trace)}
        for phase in sorted(turns.keys() | fits.keys()):
            heading, round = text(self._trace.heading(phase), "bold"), record.phases[phase].round
            if self._trace.loop_round(round) not in (0, round):
                heading.append(f" (--round {round})", "not bold dim")
            parts += ["", Rule(heading, align="left")]
            if turn := turns.get(phase):
                parts += self._turn(turn)
            if fit := fits.get(phase):
                parts.append(stage_label("sync") + text(f"{fit.title}:"))
                parts += tables.fit(fit, self._name, full=self._full)
            parts += self._news(phase + 1)
        return Group(*parts)

    def _turn(self, turn: LoggedTurn) -> Lines:
        """Of a conversation, only the dialogue, unless the story is to be full."""
        visit = self._trace.visit(self._me, turn.round) if turn.name == "offer" else []
        script = script_of(visit)
        if self._full or not script:
            for step in turn.steps():
                for message in step.messages:
                    yield from self._lines(step, message)
                    yield from tables.calls(self._trace, message, full=self._full)
        if not script:
            yield from self._happenings(turn)
            return
        yield from dialogue(script, self._name)
        if not self._full:
            yield from (text(f"{e.slot} failed. {e.cause}", "red") for _, e in turn.all(Failure))
            if built := turn.last(UserBuilt):
                wanted = ", ".join(built.payload.profile.asked_for)
                yield stage_label("sync") + text(f"Its profile keeps what was asked for: {wanted}.")
            yield text("--full shows how each slate was ranked.", "dim")

    def _happenings(self, turn: LoggedTurn) -> Lines:
        """A visit step by step, or what came of the acts in an agent's own turn."""
        if turn.name == "offer":
            events = [e for step in self._trace.visit(self._me, turn.round) for e in step.in_order]
        else:
            acts = self._trace.log.events(phase=turn.phase) if turn.all(Act) else ()
            events = [e for e in acts if self._me in (e.agent, e.values.get("by"))]
        if events:
            yield text("What happened:")
        for (step, what), group in groupby(events, lambda each: (each.step, each.kind)):
            first, *rest = alike = list(group)
            said = [in_words([e.agent, " ", *told(e)], self._name) for e in alike]
            if what == "shown" and rest:
                items = "; ".join(in_words(on_show(each), self._name) for each in alike)
                said = [f"{self._name(first.agent)} is shown: {items}"]
            yield from (indented(text(f"Step {step}: {each}" if step else each)) for each in said)

    def _lines(self, turn: LoggedTurn, message: Message) -> Lines:
        def said(words: str, style: str = "") -> Text:
            return stage_label(message.stage) + text(words, style)

        simulated = self._trace.loop_round(message.round)
        match payload := message.payload:
            case Case():
                what = (
                    counted(len(payload.candidates), "candidate") if payload.candidates else "items"
                )
                where = "" if payload.candidates else ", from the whole catalogue"
                yield said(f"The environment asks for {what} in order{where}.")
            case Enquiry():
                asked = gist(message, self._name).removeprefix("Asks ").removesuffix(".")
                yield said(f"{self._who(message)} asks {asked} to describe themselves.")
            case Pitch() if (payload.notes or payload.text) and self._me in message.recipients:
                words = filter(None, (payload.text, *(note.text for note in payload.notes)))
                who = f"Candidate {self._name(payload.sender)}"
                if message.sender != payload.sender:
                    who = f"For {self._name(payload.sender)}, {self._name(message.sender)}"
                yield said(f"{who} adds: {'; '.join(f'“{each}”' for each in words)}")
            case Query():
                yield said(f"{self._who(message)} asks {self._all(message)}: “{payload.text}”")
            case Answer():
                yield said(f"{self._who(message)} answers: “{payload.text}”")
            case Cue() | Terms() | Refused() | Reworded() | Withheld():
                yield said(gist(message, self._name))
            case Ranking() if not (turn.ranking and turn.ranking.id == message.id):
                best = "; ".join(self._name(each.item) for each in payload.placings[:3])
                yield said(f"{self._who(message)} drafts a ranking, led by {best}.")
            case Weighed() if payload.weights:
                gated = any(weight.homophily is not None for weight in payload.weights.values())
                why = (
                    ""
                    if gated or payload.profile
                    else " With no profile yet, it trusts base scores."
                )
                yield said(
                    f"It keeps {len(payload.kept)} of "
                    f"{counted(len(payload.weights), 'neighbour')}.{why}"
                )
                yield from tables.gate(turn.edges, self._name, full=self._full)
            case Facets() if payload.facets:
                yield said("It forms facets of its taste:")
                yield tables.facets(payload, self._name)
            case Offer() | Pitch() | Weighed() | Facets():
                pass
            case Ranking():
                result = self._results.get(message.round)
                if result and simulated:
                    result = with_taken(result, [each.payload.target for each in turn.all(Outcome)])
                target = Address.item(result.target) if result and result.target else None
                ranked = any(place.item == target for place in turn.places)
                whose = "simulated user's" if simulated else "user's own"
                star = f" (★ is the {whose} choice, which it cannot see)" * ranked
                yield said(f"It ranks the candidates{star}:")
                starred = result.targets if result else ()
                yield from tables.ranking(turn.places, starred, self._name, full=self._full)
                if result and (versus := contrast(turn, result)):
                    yield from tables.contrast(versus, self._name)
                if target and not (ranked or simulated):
                    yield indented(text(f"The held-out item, {self._name(target)}, is not here."))
                yield indented(text(f"Follow it to its causes with: --why {message.id}", "dim"))
            case Outcome() if simulated:
                taken = self._name(payload.target)
                where = (
                    f"at {payload.rank} on the slate" if payload.rank else "from outside the slate"
                )
                rated = "" if payload.rating is None else f", and rates it {payload.rating:g}"
                yield said(f"The simulated user takes {taken}, {where}{rated}.")
            case Skipped():
                yield said(
                    f"The simulated user takes nothing from a slate of {len(payload.slate)}."
                )
            case Outcome():
                placed = f"ranked {payload.rank}" if payload.rank else "not ranked"
                yield said(f"The user really chose {self._name(payload.target)}, {placed}.")
            case Write():
                verb = "New memory for" if payload.replace else "Note to"
                alike = [each for each in turn.all(Write) if each.payload.text == payload.text]
                if message.id == alike[0].id:
                    whose = "; ".join(self._whom(each.payload.to) for each in alike)
                    yield said(f"{verb} {whose}: “{payload.text}”")
            case Proposal():
                yield said(
                    f"It reflects, and proposes a {'new' if payload.before else 'first'} profile:"
                )
                yield tables.profile(payload.before, payload.after)
            case Verdict():
                verb = "accepts" if payload.accepted else "rejects"
                yield said(f"The critic {verb} it. {payload.reason}")
            case UserBuilt() if any(p.payload.after == payload.profile for p in turn.all(Proposal)):
                yield said("That becomes its profile.")
            case UserBuilt():
                yield said("It builds its profile:")
                yield tables.profile(None, payload.profile)
            case Failure():
                yield said(gist(message, self._name), "red")
            case Remark():
                yield said(payload.text)
            case Thought():
                yield said(f"The model: {gist(message, self._name)}")
            case ToolUsed() if self._full:
                yield said(f"Tool {payload.call} →")
                yield indented(text(payload.result))
            case ToolUsed():
                yield said(f"Tool {gist(message, self._name)}")
            case _:
                alone = message.recipients == (message.sender,) or STORE in message.recipients
                to = "" if alone else f" to {self._all(message)}"
                yield said(f"{kind(payload)}{to}: {gist(message, self._name)}")

    def _who(self, message: Message) -> str:
        return "It" if message.sender == self._me else self._name(message.sender)

    def _all(self, message: Message) -> str:
        more = [f"{len(message.recipients) - 3} more"] * (len(message.recipients) > 3)
        return "; ".join([*map(self._name, message.recipients[:3]), *more])

    def _whom(self, address: Address) -> str:
        return "itself" if address == self._me else self._name(address)

    def _news(self, version: int) -> Iterable[RenderableType]:
        if news := [each for each in self._heard if each.version == version]:
            evicted = sum(each.evicted == version for each in news)
            overflow = f" ({evicted} found no room)" if evicted else ""
            yield text(
                f"At the barrier, others have sent it {counted(len(news), 'note')}{overflow}:"
            )
            kept = [each.note for each in news if self._full or each.evicted != version]
            yield from (indented(text(f"{self._name(n.author)}: “{n.text}”")) for n in kept)
