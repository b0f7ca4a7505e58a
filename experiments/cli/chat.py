"""`harp chat`."""

from typing import Annotated

from typer import Argument

from harp.experiments.cli import options as o
from harp.experiments.cli.output import say, show, show_json


def chat(
    run: o.RunName,
    user: Annotated[str, Argument(metavar="USER", help="The user whose agent you talk to.")],
    assignments: o.Assignments = None,
    model: o.Model = None,
    base_url: o.BaseUrl = None,
    budget: o.Budget = None,
    name: o.Name = None,
    store: o.StoreFile = o.DEFAULT_STORE,
    json: o.Json = False,
) -> None:
    """Be the person: say what you want, answer the agent's questions, and pick an item."""
    from harp.experiments.api.chat import chat

    settings = o.overrides(assignments, model=model, base_url=base_url, budget=budget)
    say("Getting the agents ready ...", "dim")
    kept = chat(run, user, settings=settings, name=name, store=store)
    summary = kept.summary
    if json:
        show_json(summary)
        return
    last = summary.rounds[-1]
    outcome = f"Found in {last['turns']:.0f} turns." if last["success"] else "Not found."
    show(f"{outcome} To read it again: {kept.command('trace', user)}")
