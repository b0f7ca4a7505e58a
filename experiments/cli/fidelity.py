"""`harp fidelity`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

from rich.console import RenderableType
from typer import Option

from harp.experiments.cli import options as o
from harp.experiments.cli.output import show, show_json, table, text
from harp.experiments.cli.results import mind_line
from harp.experiments.config.wording import counted

if TYPE_CHECKING:
    from harp.experiments.results.analysis.fidelity import Fidelity


def fidelity(
    data: o.Data,
    truth: Annotated[
        str | None, Option(metavar="FILE", help="A table of randomly shown and rated items.")
    ] = None,
    config: o.Config = None,
    assignments: o.Assignments = None,
    format: o.Format = None,
    model: o.Model = None,
    base_url: o.BaseUrl = None,
    users: o.Users = None,
    seed: o.Seed = None,
    budget: o.Budget = None,
    store: o.StoreFile = o.DEFAULT_STORE,
    json: o.Json = False,
) -> None:
    """Score the simulated user (loop.user) on what it has not seen."""
    from harp.experiments.api.fidelity import fidelity

    settings = o.overrides(
        assignments, format, model=model, base_url=base_url, users=users, seed=seed, budget=budget
    )
    found = fidelity(data, settings, truth=truth, store=store, config=config)
    if json:
        show_json(found)
    else:
        show(*_parts(found))


def _parts(found: "Fidelity") -> Iterator[RenderableType]:
    name, errors, order = found.user_model, found.rating_error, found.order
    yield text(f"The user model {name} on {found.dataset}", "bold")
    size = f"{counted(found.pairs, 'pair')} of {counted(found.users, 'user')}"
    yield (
        f"Liking, on randomly shown items ({found.truth}): {size}."
        if found.truth
        else f"Taking, on held-out items among drawn ones: {size}."
    )
    rows = [
        [
            label,
            *(f"{value:.3f}" for value in (each.auc, each.user_auc, *each.ratios.values())),
            *[f"{errors[key]:.3f}" if key in errors else ""] * bool(errors),
        ]
        for key, label, each in [
            ("model", name, found),
            *((k, k, b) for k, b in found.baselines.items()),
        ]
    ]
    chance = [f"{1 / (1 + int(ratio[2:])):.3f}" for ratio in found.ratios]
    rows.append(
        [
            "chance",
            "0.500",
            "0.500",
            *chance,
            *[f"{errors.get('the mean', 0):.3f}"] * ("the mean" in errors),
        ]
    )
    headers = ["", "AUC", "A user's AUC", *found.ratios, *["Rating error"] * bool(errors)]
    yield from ("", table(headers, rows, numbers_from=1), "")
    if rate := found.like_rate:
        log = f" Of the log, {rate['log']:.1%} is liked." if "log" in rate else ""
        which = "these items" if found.truth else "the held-out items"
        yield f"It likes {rate['model']:.1%} of {which}, and real users {rate['real']:.1%}.{log}"
    ranked = sorted(order.real, key=lambda each: -order.real[each])
    lines = [[each, f"{order.real[each]:.3f}", f"{order.simulated[each]:.3f}"] for each in ranked]
    what = "Liked" if found.truth else "Taken"
    yield from (
        "",
        table(["A recommender's pick", f"{what}, really", "Simulated"], lines, numbers_from=1),
        "",
    )
    if order.tau is not None:
        popular = order.tau_of_popularity
        beside = "" if popular is None else f" (by popularity alone: {popular:.2f})"
        yield f"The two orders agree by Kendall's tau {order.tau:.2f}{beside}."
    yield from [mind_line(found.mind)] * bool(found.mind)
    yield from (f"Note: {note}" for note in found.notes)
