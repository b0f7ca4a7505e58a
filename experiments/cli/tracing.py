"""`harp trace`."""

from typing import Annotated

from typer import Argument, Option

from harp.experiments.cli import options as o
from harp.experiments.cli.output import console, show_json


def trace(
    run: o.RunName,
    user: Annotated[str, Argument(metavar="USER", help="A user's id.")],
    full: Annotated[
        bool, Option("--full", help="Show every neighbour, and each prompt and reply.")
    ] = False,
    store: o.StoreFile = o.DEFAULT_STORE,
    json: o.Json = False,
) -> None:
    """Tell a user's story: who said what, how it was weighed, and what changed."""
    from harp.experiments.cli.story import Story
    from harp.experiments.runs import open_run
    from harp.experiments.trace.records import as_records

    opened = open_run(run, store)
    messages = opened.trace(user)
    if json:
        show_json(as_records(opened, messages))
    else:
        console().print(Story(opened, messages, full=full).tell())
