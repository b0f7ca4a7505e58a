"""The terminal's answers to `harp trace`'s narrower questions."""

from collections.abc import Iterable, Sequence

from rich.text import Text
from rich.tree import Tree

from harp.experiments.cli.output import console, say, show, table, text
from harp.experiments.cli.story_tables import calls, indented, stage_label
from harp.experiments.results.trace.causes import Cause
from harp.experiments.results.trace.gist import counted, fields, gist, kind, spelled
from harp.experiments.results.trace.parting import Parting
from harp.experiments.results.trace.reader import Trace
from harp.protocols import Message

DIFFERENCES_SHOWN = 12


def line(trace: Trace, message: Message) -> Text:
    return Text.assemble(
        stage_label(message.stage),
        text(f"{kind(message.payload)} ", "bold"),
        text(gist(message, trace.name)),
        text(f"  round {message.round}, {message.id}", "dim"),
    )


def show_messages(trace: Trace, messages: Iterable[Message], *, full: bool) -> None:
    out, message = console(), None
    for message in messages:
        out.print(line(trace, message), soft_wrap=True)
        if full:
            out.print(indented(text(spelled(fields(message.payload), trace.name))))
            for part in calls(trace, message, full=True):
                out.print(part)
    if message is None:
        say("No message passes these filters.")


def show_causes(trace: Trace, root: Cause) -> None:
    def grow(tree: Tree, node: Cause) -> Tree:
        for cause in node.causes:
            grow(tree.add(line(trace, cause.message)), cause)
        if node.lost:
            tree.add(text(f"{node.lost} more, in turns outside the run's trace_share", "dim"))
        return tree

    show(grow(Tree(line(trace, root.message), guide_style="dim"), root))


def show_parting(a: Trace, b: Trace, parted: Parting | None, *, full: bool) -> None:
    if parted is None:
        show("Every message is the same in both runs.")
        return
    show(f"The runs agree on {counted(parted.shared, 'message')}, and then part:")
    for trace, message in ((a, parted.a), (b, parted.b)):
        said = line(trace, message) if message else text("No more messages.")
        show(text(trace.record.name, "bold"), indented(said))
    if shown := parted.differences[: None if full else DIFFERENCES_SHOWN]:
        show("", table(["field", a.record.name, b.record.name], shown))
    if hidden := len(parted.differences) - len(shown):
        show(text(f"{hidden:,} more fields differ; --full shows them.", "dim"))


def show_partings(verdict: str, rows: Sequence[tuple[str, str, Parting | None]]) -> None:
    cells = []
    for user, change, parted in rows:
        where = parted and (parted.first.round, kind(parted.first.payload), parted.gist)
        cells.append((user, change, *(where or ("", "not traced", ""))))
    listed = table(["user", "", "round", "the runs part at", "how"], cells)
    show(verdict, "", listed if cells else "Nobody was repaired or broken.")
    show(text("Name a user to see each field that differs.", "dim"))
