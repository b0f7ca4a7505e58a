"""What `harp swap` says of a replay without an agent or a message."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from harp.experiments.cli.output import show, show_json, table, text
from harp.experiments.config.wording import counted
from harp.protocols import Address

if TYPE_CHECKING:
    from harp.experiments.results.analysis.doubts import Side
    from harp.experiments.results.analysis.replays import Moved
    from harp.experiments.results.trace.reader import Trace

MOVES_SHOWN = 20

Without = Annotated[
    list[str] | None,
    Option(metavar="AGENT|MESSAGE", help="Keep KIND:ID silent, or a message's id undelivered."),
]
NeighboursOf = Annotated[
    str | None,
    Option(metavar="USER", help="Replay one ranking without each kept neighbour in turn."),
]
Round = Annotated[int | None, Option(metavar="N", help="Its round. By default, the last.")]


def moved_in(a: "Side", b: "Side") -> list["Moved"]:
    """In every seed."""
    from harp.experiments.results.analysis.replays import moved

    found = []
    for old, new in zip(a, b, strict=True):
        with old.run.traced() as ours, new.run.traced() as theirs:
            found += moved(ours, theirs)
    return found


def show_moved(a: "Side", b: "Side") -> None:
    from harp.experiments.results.analysis.replays import is_confounded

    found = sorted(moved_in(a, b), key=lambda each: each.after[:1] == each.before[:1])
    seeds = f", in {len({m.seed for m in found})} of {len(a)} seeds" if a[1:] else ""
    if not found:
        where = f" of any of the {len(a)} seeds" if a[1:] else ""
        return show(text(f"It changes no ranking, in any round{where}.", "bold"), "")
    with a[0].run.traced() as trace, b[0].run.traced() as replay:
        if is_confounded(trace, replay):
            name = a[0].name
            again = a[0].run.command(
                "swap", f"seed={trace.settings.seed}", "--name", f"{name}-again"
            )
            return show(
                text(
                    f"The code has changed since {name} ran, so this cannot show what mattered.",
                    "bold",
                ),
                "Repeat the run with today's code, and ask of that one:",
                text(f"  {again}\n", "cyan"),
            )
        rows = [
            (m.user, _when(trace, m) + (seeds and f", seed {m.seed}"), *_how(trace, m))
            for m in found[:MOVES_SHOWN]
        ]
    users = counted(len({each.user for each in found}), "user")
    show(text(f"It changes {counted(len(found), 'ranking')}, of {users}{seeds}:", "bold"))
    show(
        table(["user", "in", "first pick", "target's place", "places moved"], rows, numbers_from=3)
    )
    more = f"{len(found) - MOVES_SHOWN:,} more; --json lists them all.\n"
    return show(text(more if found[MOVES_SHOWN:] else "", "dim"))


def show_mattered(
    run: str, store: Path, user: str, round: int | None, settings: dict[str, Any], json: bool
) -> None:
    from harp.experiments.results.groups import one_run
    from harp.experiments.studies.without import mattered

    opened = one_run(run, store)
    found = mattered(opened, user, round=round, **settings)
    if json:
        return show_json(found)
    with opened.traced() as trace:
        rows = [(trace.name(m.neighbour), *_how(trace, m), f"{m.score_change:+.3f}") for m in found]
        first, when = trace.name(Address.item(found[0].before[0])), trace.round_name(found[0].round)
    changing = sum(each.after != each.before for each in found)
    return show(
        text(f"In {when}, user {user} put {first} first.", "bold"),
        table(
            ["without", "first pick", "target's place", "places moved", "its score"],
            rows,
            numbers_from=2,
        ),
        f"The ranking changes without {changing} of its {counted(len(found), 'kept neighbour')}. "
        "Each one's place goes to the next in line.",
    )


def _when(trace: "Trace", each: "Moved") -> str:
    return trace.round_name(each.round) + (f", step {each.step}" if each.step else "")


def _how(trace: "Trace", each: "Moved") -> tuple[str, str, int]:
    before, after = (
        trace.name(Address.item(order[0])) if order else "nothing"
        for order in (each.before, each.after)
    )
    old, new = (str(rank or "·") for rank in each.ranks)
    pick = "the same" if each.before[:1] == each.after[:1] else f"{before} → {after}"
    return pick, old if old == new else f"{old} → {new}", each.places_changed
