"""`harp trace`."""

import json as jsonlib
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any
from urllib.parse import quote

from pydantic_core import to_jsonable_python
from typer import Argument, Option

from harp.experiments.cli import options as o
from harp.experiments.cli.output import console, say, show_json, stdout
from harp.experiments.config.wording import counted
from harp.protocols import InputError

if TYPE_CHECKING:
    from harp.experiments.results.stored_run import Run
    from harp.experiments.results.trace.filters import Filters


def _filter(metavar: str, help: str) -> Any:
    return Option(metavar=metavar, help=help, rich_help_panel="Filters")


def trace(
    run: o.RunName,
    user: Annotated[
        str | None, Argument(metavar="[USER]", help="A user's id, or any agent as KIND:ID.")
    ] = None,
    stage: Annotated[str | None, _filter("NAME", "build, transmit, understand or sync.")] = None,
    round: Annotated[int | None, _filter("N", "Messages of this round.")] = None,
    sender: Annotated[
        str | None, _filter("WHO", "KIND[:ID], such as item:7; or environment.")
    ] = None,
    item: Annotated[str | None, _filter("ID", "Messages from, to or about an item.")] = None,
    text: Annotated[str | None, _filter("WORDS", "Messages that hold these words.")] = None,
    kind: Annotated[str | None, _filter("NAME", "A payload, such as Ranking.")] = None,
    why: Annotated[
        str | None, Option(metavar="MESSAGE", help="Follow a message's id to its causes.")
    ] = None,
    spread: Annotated[
        str | None, Option(metavar="MESSAGE", help="Follow a message or a note forwards.")
    ] = None,
    hops: Annotated[int | None, Option(metavar="N", help="How far to follow it.")] = None,
    heard: Annotated[bool, Option("--heard", help="List the most heard and most cut.")] = False,
    tables: Annotated[
        Path | None, Option(metavar="FOLDER", help="Write the whole log as Parquet tables.")
    ] = None,
    diff: Annotated[
        str | None, Option(metavar="RUN", help="Find where another run parts from this one.")
    ] = None,
    graphml: Annotated[
        Path | None, Option(metavar="FILE", help="Write a round's gated graph as GraphML.")
    ] = None,
    full: Annotated[
        bool, Option("--full", help="Show every neighbour, and each prompt and reply.")
    ] = False,
    store: o.StoreFile = o.DEFAULT_STORE,
    json: o.Json = False,
    jsonl: Annotated[bool, Option("--jsonl", help="Print JSON, a message a line.")] = False,
) -> None:
    """Tell a user's story: who said what, how it was weighed, and what changed."""
    from harp.experiments.results.groups import Group, one_run, open_run

    filters: Filters = {"stage": stage, "round": round, "sender": sender}
    filters |= {"item": item, "text": text, "kind": kind}
    given = [name for name, value in filters.items() if value is not None]
    whole_run = {"spread": spread, "tables": tables, "heard": heard or None}
    questions = {"why": why, "diff": diff, "graphml": graphml, **whole_run}
    asked = [name for name, value in questions.items() if value is not None]
    clash = asked + [name for name in given if not (graphml and name == "round")]
    if asked and len(clash) > 1:
        raise InputError(f"--{clash[0]} does not go with --{clash[1]}. Ask one at a time.")
    if hops is not None and spread is None:
        raise InputError("--hops limits --spread. Add that, or leave it out.")
    if user is not None and whole_run.keys() & asked:
        raise InputError(f"--{asked[0]} is about the whole run. Leave the user out.")
    form = "jsonl" if jsonl else "json" if json else ""
    if tables and isinstance(group := open_run(run, store), Group):
        _write_tables({tables / quote(each.name, safe=""): each for each in group}, form)
        return
    opened = one_run(run, store)
    if graphml:
        _write_graph(opened, user, round, graphml, form)
    elif tables:
        _write_tables({tables: opened}, form)
    elif spread is not None or heard:
        _across(opened, spread, hops, form, full)
    elif diff is not None:
        _diff(opened, one_run(diff, store), user, form, full)
    elif why is not None:
        _why(opened, why, form)
    elif user is None and not given and not form:
        raise InputError(f"Name a user or a filter, as in: {_example(opened)}")
    else:
        _messages(opened, user, filters if given else {}, form, full)


def _messages(run: "Run", user: str | None, filters: "Filters", form: str, full: bool) -> None:
    from harp.experiments.cli.story import Story
    from harp.experiments.cli.story_answers import show_messages
    from harp.experiments.results.trace.filters import select
    from harp.experiments.results.trace.records import as_record

    with run.traced() as log:
        if form:
            _print((as_record(log, each) for each in select(log, user, **filters)), form)
        elif filters or user is None:
            show_messages(log, select(log, user, **filters), full=full)
        else:
            console().print(Story(log, log.user(user), full=full).tell())


def _why(run: "Run", message: str, form: str) -> None:
    from harp.experiments.cli.story_answers import show_causes
    from harp.experiments.results.trace.causes import causes
    from harp.experiments.results.trace.records import as_record

    with run.traced() as log:
        root = causes(log, message)
        if form:
            _print(({**as_record(log, each), "depth": depth} for depth, each in root.walk()), form)
        else:
            show_causes(log, root)


def _diff(a: "Run", b: "Run", user: str | None, form: str, full: bool) -> None:
    from harp.experiments.cli.story_answers import show_parting, show_partings
    from harp.experiments.results.analysis.compare import compare
    from harp.experiments.results.analysis.rankings import Comparison
    from harp.experiments.results.analysis.replays import moved
    from harp.experiments.results.trace.parting import parting, parting_if_traced

    with a.traced() as ours, b.traced() as theirs:
        if user is not None:
            parted = parting(ours, theirs, user)
            if form:
                _print([parted.record()] if parted else [], form)
            else:
                show_parting(ours, theirs, parted, full=full)
            return
        found = compare(a, b)
        if isinstance(found, Comparison):
            changed = dict.fromkeys(found.repaired, "repaired")
            changed |= dict.fromkeys(found.broken, "broken")
        else:
            changed = {each.user: "changed" for each in moved(ours, theirs)}
        rows = [(u, how, parting_if_traced(ours, theirs, u)) for u, how in changed.items()]
    if form:
        _print(
            ({"user": u, "change": how, **(p.record() if p else {})} for u, how, p in rows), form
        )
    else:
        show_partings(found.verdict, rows)


def _write_graph(run: "Run", user: str | None, round: int | None, file: Path, form: str) -> None:
    import networkx as nx

    from harp.experiments.results.trace.files import GRAPHML, check_destination

    check_destination(file, *GRAPHML)
    graph = run.graph(user, round=round)
    nx.write_graphml(graph, file)
    nodes, edges = graph.number_of_nodes(), graph.number_of_edges()
    if form:
        _print([{"file": str(file), "nodes": nodes, "edges": edges}], form)
    else:
        say(f"Wrote {counted(nodes, 'agent')} and {counted(edges, 'edge')} to {file}.")


def _write_tables(runs: "dict[Path, Run]", form: str) -> None:
    written: list[dict[str, Any]] = []
    for folder, run in runs.items():
        counts = run.write_tables(folder)
        with run.traced() as log:
            partial = bool(log.partial)
        for name, rows in counts.items():
            file = str(folder / f"{name}.parquet")
            written.append({"table": name, "file": file, "rows": rows, "partial": partial})
        if not form:
            say(f"Wrote to {folder}: " + ", ".join(f"{n} ({rows:,})" for n, rows in counts.items()))
    if form:
        _print(written, form)


def _across(run: "Run", message: str | None, hops: int | None, form: str, full: bool) -> None:
    from harp.experiments.cli.story_answers import show_heard, show_spread

    if message is None and form:
        _print((each._asdict() for each in run.heard()), form)
    elif message is None:
        with run.traced() as log:
            show_heard(log, full=full)
    elif form:
        _print(map(vars, run.spread(message, hops=hops)), form)
    else:
        with run.traced() as log:
            show_spread(log, message, hops, full=full)


def _example(run: "Run") -> str:
    with run.traced() as log:
        return run.command("trace", next(iter(log.users()), "USER"))


def _print(records: Iterable[dict[str, Any]], form: str) -> None:
    if form == "json":
        show_json(list(records))
        return
    for record in records:
        print(jsonlib.dumps(to_jsonable_python(record, inf_nan_mode="null")), file=stdout())
