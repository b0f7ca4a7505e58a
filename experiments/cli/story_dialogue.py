"""A conversation, for the terminal."""

from collections.abc import Iterator

from rich.console import RenderableType
from rich.table import Table

from harp.experiments.cli.output import text
from harp.experiments.results.trace.dialogue import Script
from harp.experiments.results.trace.gist import Namer


def dialogue(script: Script, name: Namer) -> Iterator[RenderableType]:
    if script.wish and script.wish.item:
        attributes = ", ".join(script.wish.values.get("attributes", ())) or "no attribute"
        yield text(f"Unknown to any agent, it wants {name(script.wish.item)}: {attributes}.", "dim")
    lines = Table(box=None, pad_edge=False, header_style="dim")
    lines.add_column("Turn", justify="right")
    lines.add_column("Who")
    lines.add_column("Says", overflow="fold")
    lines.add_column("Candidates left", justify="right")
    for turn in script.turns:
        offered = "; ".join(name(item) + " ★" * (item in script.taken) for item in turn.slate)
        agent = f"How about: {offered}" if offered else turn.question
        if agent:
            lines.add_row(str(turn.number), "Agent", text(agent))
        left = "" if turn.left is None else f"{turn.left:,}"
        lines.add_row("" if agent else str(turn.number), "Person", text(turn.reply, "bold"), left)
    yield from (lines, text(script.ending))
