"""The tables of a user's story."""

from collections.abc import Iterator, Sequence

from rich.console import RenderableType
from rich.padding import Padding
from rich.text import Text

from harp.experiments.cli.output import table, text
from harp.experiments.config.wording import counted
from harp.experiments.results.trace.contrast import Contrast
from harp.experiments.results.trace.fitted import Fitted
from harp.experiments.results.trace.gist import Namer, figures, says, spelled
from harp.experiments.results.trace.reader import Trace
from harp.experiments.results.trace.records import profile_changes
from harp.experiments.results.trace.turns import Edge, RankedItem
from harp.protocols import Facets, Message, UserProfile

_COLOURS = {"build": "magenta", "transmit": "blue", "understand": "green", "sync": "yellow"}
CUT_SHOWN = 3
PLACES_SHOWN = 10


def stage_label(stage: str) -> Text:
    return Text.assemble((f"{stage.capitalize():<11}", f"bold {_COLOURS[stage]}"))


def indented(part: RenderableType, columns: int = 2) -> Padding:
    return Padding(part, (0, 0, 0, columns), expand=False)


def gate(edges: Sequence[Edge], name: Namer, *, full: bool) -> Iterator[RenderableType]:
    gated = any(edge.homophily is not None for edge in edges)
    shown = edges if full else edges[: sum(edge.kept for edge in edges) + CUT_SHOWN]
    rows = []
    for edge in shown:
        matches = f". Matches: {', '.join(edge.matched)}" if edge.matched else ""
        fate = " (cut)" * (not edge.kept) + " (disliked)" * edge.disliked
        cells = [name(edge.neighbour) + fate, says(edge.offer) + matches]
        numbers = [edge.offer.base, *([*edge.channels, edge.homophily] * gated), edge.score]
        cells += map(_figure, numbers)
        rows.append([text(cell, "" if edge.kept else "dim") for cell in cells])
    channels = ["pref", "qual", "ctxt", "aud", "H"] * gated
    yield indented(table(["neighbour", "says", "base", *channels, "score"], rows, numbers_from=2))
    if any(edge.disliked for edge in shown):
        yield indented(text("What it disliked is heard, and counts against.", "dim"))
    if hidden := len(edges) - len(shown):
        yield indented(text(f"{hidden} more were cut; --full shows them.", "dim"))


def facets(formed: Facets, name: Namer) -> RenderableType:
    rows = []
    for facet in formed.facets:
        more = [f"{len(facet.supporters) - 2} more"] * (len(facet.supporters) > 2)
        supporters = "; ".join([*map(name, facet.supporters[:2]), *more])
        rows.append((facet.text, _figure(facet.confidence), supporters))
    return indented(table(["facet", "confidence", "supported by"], rows))


def ranking(
    places: Sequence[RankedItem], targets: Sequence[str], name: Namer, *, full: bool
) -> Iterator[RenderableType]:
    shown = [p for p in places if full or p.rank <= PLACES_SHOWN or p.item.id in targets]
    rows = []
    for place in shown:
        style, star = ("bold", " ★") if place.item.id in targets else ("", "")
        cells = (f"{place.rank}{star}", name(place.item), _figure(place.score), place.reason)
        rows.append([text(cell, style) for cell in cells])
        vouched = f"vouched for by {', '.join(map(name, place.vouchers))}" if place.vouchers else ""
        evidence = {signal: value for signal, value in place.evidence.items() if full or value}
        if more := "; ".join(filter(None, [figures(evidence), vouched])):
            rows[-1][-1] = Text("\n" if place.reason else "").join(
                [rows[-1][-1], text(more, "dim")]
            )
    yield indented(table(["#", "candidate", "score", "why"], rows))
    if hidden := len(places) - len(shown):
        yield indented(text(f"{hidden} more were ranked; --full shows them.", "dim"))


def contrast(found: Contrast, name: Namer) -> Iterator[RenderableType]:
    if not found.pick.points:
        return
    pick, target = name(found.pick.item), name(found.target.item)
    yield indented(text(f"Why {pick}, and not {target}:"))
    rows = [
        (s.signal, f"{s.pick or 0:+.2f}", f"{s.target or 0:+.2f}", f"{s.share:+.4f}")
        for s in found.shares
    ]
    rows.append(
        ("score", f"{found.pick.score:.4f}", f"{found.target.score:.4f}", f"{found.gap:+.4f}")
    )
    yield indented(table(["signal", "pick", "target", "share of the gap"], rows, numbers_from=1))


def profile(before: UserProfile | None, after: UserProfile) -> RenderableType:
    rows = []
    for change in profile_changes(before, after):
        marked = [text(phrase) for phrase in change.same]
        marked += [
            text("+" * bool(before) + each, "green" if before else "") for each in change.added
        ]
        marked += [text(f"−{each}", "red") for each in change.removed]
        rows.append([change.field, Text(" " if change.field == "rules" else ", ").join(marked)])
    return indented(table(["field", "value"], rows))


def fit(fitted: Fitted, name: Namer, *, full: bool) -> Iterator[RenderableType]:
    if rows := [(each, f"{weight:+.3f}", _figure(share)) for each, weight, share in fitted.weights]:
        yield indented(table(["signal", "weight", "importance"], rows, numbers_from=1))
    for field, value in fitted.rest.items():
        if full or not isinstance(value, dict):
            yield indented(text(f"{field}: {spelled(value, name)}", "dim"))


def calls(trace: Trace, message: Message, *, full: bool) -> Iterator[RenderableType]:
    for reference in message.calls:
        if (call := trace.store.calls.get(reference.id)) is None:
            yield indented(text(f"Call {reference.operation}: pruned from the cache.", "dim"))
            continue
        line = (
            f"Call {call.operation} to {call.model}: {call.prompt_tokens:,} tokens in, "
            f"{call.completion_tokens:,} out, {call.seconds:.1f} s, "
            f"{counted(call.retries, 'retry', 'retries')}, "
            + ("cached" if reference.cached else "paid for")
            + (call.fault and f"; unusable: {call.fault}")
        )
        yield indented(text(line, "dim"))
        if full:
            yield indented(text(f"Prompt:\n{call.prompt}\nReply:\n{call.reply}", "dim"), 8)


def _figure(number: float | None) -> str:
    return "·" if number is None else f"{number:.2f}"
