"""`harp recommend`."""

from typing import Annotated

from typer import Argument, Option

from harp.experiments.cli import options as o
from harp.experiments.cli.output import show, show_json, text


def recommend(
    run: o.RunName,
    user: Annotated[
        str | None, Argument(metavar="[USER]", help="Leave it out for someone new.")
    ] = None,
    request: Annotated[
        str, Option(metavar="TEXT", help="What the user wants, in plain language.")
    ] = "",
    likes: Annotated[
        list[str] | None,
        Option("--like", metavar="ITEM", help="An item that the user has: an id or a title."),
    ] = None,
    top: Annotated[int, Option(metavar="N", help="How many items.")] = 10,
    assignments: o.Assignments = None,
    model: o.Model = None,
    base_url: o.BaseUrl = None,
    budget: o.Budget = None,
    store: o.StoreFile = o.DEFAULT_STORE,
    json: o.Json = False,
) -> None:
    """Recommend from the whole catalogue, with a reason for each item."""
    from harp.experiments.api.recommend import recommend

    settings = o.overrides(assignments, model=model, base_url=base_url, budget=budget)
    found = recommend(
        run, user, request=request, likes=likes or (), top=top, settings=settings, store=store
    )
    if json:
        show_json(found)
        return
    if not found:
        show("The user has every item in the catalogue.")
    for place, each in enumerate(found, 1):
        heading = text(f"{place:>3}. {each.title or each.item}", "bold")
        heading.append(text(f"  item {each.item}, score {each.score:.3f}", "dim not bold"))
        show(heading, f"     {each.reason}")
