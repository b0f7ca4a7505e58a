"""The terminal's answers to `harp trace`'s narrower questions."""

from collections.abc import Iterable, Sequence

from rich.text import Text
from rich.tree import Tree

from harp.experiments.cli.output import console, say, show, table, text
from harp.experiments.cli.story_tables import calls, indented, stage_label
from harp.experiments.config.wording import counted
from harp.experiments.results.stored_run import Run
from harp.experiments.results.trace.causes import Cause
from harp.experiments.results.trace.gist import fields, gist, kind, spelled
from harp.experiments.results.trace.parting import Parting
from harp.experiments.results.trace.reader import Trace, warn_if_partial
from harp.experiments.results.trace.spread import reach_of, spread
from harp.experiments.results.trace.survey import survey
from harp.protocols import Message

AGENTS_SHOWN = 30
DIFFERENCES_SHOWN = 12


def line(trace: Trace, message: Message) -> Text:
    return Text.assemble(
        stage_label(message.stage),
        text(f"{kind(message.payload)} ", "bold"),
        text(gist(message, trace.name)),
        text(f"  {trace.round_name(message.round)}, {message.id}", "dim"),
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
        show(text(f"--full shows {counted(hidden, 'more difference')}.", "dim"))


def show_partings(verdict: str, rows: Sequence[tuple[str, str, Parting | None]]) -> None:
    cells = []
    for user, change, parted in rows:
        where = parted and (parted.first.round, kind(parted.first.payload), parted.gist)
        cells.append((user, change, *(where or ("", "not traced", ""))))
    listed = table(["user", "", "round", "the runs part at", "how"], cells)
    show(verdict, "", listed if cells else "Nobody was repaired or broken.")
    show(text("Name a user to see each field that differs.", "dim"))


def show_spread(trace: Trace, message: str, hops: int | None, *, full: bool) -> None:
    warn_if_partial(trace, "steps")
    reached = spread(trace, message, hops)
    show(line(trace, trace.message(message)), "")
    if not reached:
        return show("It reached no other agent.")
    shown = reached[: None if full else AGENTS_SHOWN]
    trace.learn(agent for each in shown for agent in (each.agent, each.source))
    rows = []
    for each in shown:
        did = {"read": each.read, "passed on": each.passed_on, "in its ranking": each.ranking}
        what = "" if each.quoted else " (a later note)"
        source = trace.name(each.source) if each.source != each.agent else ""
        deeds = f"{', '.join(deed for deed in did if did[deed])}{what}"
        rows.append(
            (trace.round_name(each.round), each.hops, trace.name(each.agent), deeds, source)
        )
    show(table(["in", "hops", "agent", "", "from"], rows))
    if hidden := len(reached) - len(shown):
        show(text(f"{hidden:,} more; --full shows them.", "dim"))
    reach = reach_of(reached)
    later = f" Later notes that followed from it reached {reach.followed:,} more." * bool(
        reach.followed
    )
    return show(
        f"It reached {counted(reach.quoted, 'agent')} in its own words, and was present in "
        f"{counted(reach.rankings, 'ranking')}.{later} To see whether it mattered:",
        text(
            "  " + Run(trace.record.name, trace.store.path).command("swap", "--without", message),
            "cyan",
        ),
    )


def show_heard(trace: Trace, *, full: bool) -> None:
    warn_if_partial(trace, "counts")
    found, most = survey(trace), None if full else AGENTS_SHOWN // 3
    if not found.heard:
        return show("No neighbour was weighed in this run.")
    lists = {
        "Most heard": found.heard,
        "Most cut": found.most_cut(),
        "Never heard": found.unheard(),
    }
    for title, listed in ((title, each[:most]) for title, each in lists.items() if each):
        trace.learn(each.agent for each in listed)
        rows = [(trace.name(agent), agent, f"{kept:,}", f"{cut:,}") for agent, kept, cut in listed]
        show(text(title, "bold"), table(["agent", "", "kept", "cut"], rows, numbers_from=2), "")
    unheard = len(found.unheard())
    return show(f"Of {counted(len(found.heard), 'agent')} asked, {unheard:,} never got a hearing.")
