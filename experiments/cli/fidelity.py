"""`harp fidelity`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from rich.console import RenderableType
from typer import Option

from harp.experiments.cli import options as o
from harp.experiments.cli.output import show, show_json, table, text
from harp.experiments.cli.progress import watching
from harp.experiments.cli.results import mind_line
from harp.experiments.config.wording import counted
from harp.protocols import InputError

if TYPE_CHECKING:
    from harp.experiments.results.analysis.fidelity import Fidelity
    from harp.experiments.results.analysis.trade import TradeCheck
    from harp.experiments.results.analysis.verdict_check import Verdicts

BAR = 12


def fidelity(
    data: o.Data,
    truth: Annotated[
        str | None, Option(metavar="FILE", help="A table of randomly shown and rated items.")
    ] = None,
    verdicts: Annotated[
        bool, Option("--verdicts", help="Check whether a loop orders recommenders as people did.")
    ] = False,
    recommender: Annotated[
        list[str] | None,
        Option(
            *("--recommender", "--preset"),
            metavar="NAME|FILE[:NAME]",
            help="A preset or your own, to join that check. Give it again for more.",
        ),
    ] = None,
    plot: Annotated[
        Path | None, Option(metavar="FILE", help="Draw that check, as PNG, SVG or PDF.")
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
    from harp.experiments.studies.fidelity import fidelity

    settings = o.overrides(
        assignments, format, model=model, base_url=base_url, users=users, seed=seed, budget=budget
    )
    if plot and not (verdicts and o.is_for_a_picture(plot)):
        raise InputError(
            "--plot needs --verdicts, and a .png, .svg or .pdf in a folder that exists."
        )
    with watching() as watch:
        found = fidelity(
            data,
            settings,
            truth=truth,
            verdicts=verdicts,
            recommenders=recommender or (),
            store=store,
            config=config,
            watch=watch,
        )
    if plot and found.verdicts:
        from harp.experiments.report.verdict_check import draw

        draw(found.verdicts, plot)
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
    yield from _of_choices(found)
    if found.shop:
        yield from _of_trade(found.shop)
    if found.verdicts:
        yield from _of_the_check(found.verdicts)
    yield from [mind_line(found.mind)] * bool(found.mind)
    yield from (f"Note: {note}" for note in found.notes)


def _of_choices(found: "Fidelity") -> Iterator[RenderableType]:
    if found.choice_log_loss is not None:
        yield (
            f"On the last impression of {counted(found.choices, 'user')}, its log loss is "
            f"{found.choice_log_loss:.3f} (chance: {found.choice_log_loss_of_chance:.3f})."
        )
    if learnt := found.price_response:
        unit, doubling = (
            f"{each.value:.3g} [{each.low:.3g}, {each.high:.3g}]"
            for each in (learnt.per_unit, learnt.relative)
        )
        better = "first" if learnt.used == "per_unit" else "second"
        yield (
            f"A higher price costs an item {unit} in log-odds for each unit of money, or "
            f"{doubling} for a doubling. The {better} fits better, and is used. Brackets are 95% "
            "intervals."
        )


def _of_trade(check: "TradeCheck") -> Iterator[RenderableType]:
    from harp.experiments.results.analysis.trade import TITLES

    rows = [
        [
            TITLES[name],
            *(f"{x:,.0f}" if each.real >= 100 else f"{x:.3g}" for x in (each.real, each.simulated)),
            "" if each.error is None else f"{each.error:+.0%}",
        ]
        for name, each in check.figures.items()
    ]
    title = (
        f"The shop over {check.days:g} days from the date, with no slates, in {check.seeds} seeds"
    )
    yield from ("", text(title, "bold"), "")
    yield from (table(["", "Real", "Simulated", "Off by"], rows, numbers_from=1), "")


def _of_the_check(check: "Verdicts") -> Iterator[RenderableType]:
    worths = check.recommenders
    most_real = max(each.real for each in worths.values())
    most_simulated = max(each.simulated for each in worths.values())
    rows = [
        [
            name,
            _bar(each.real, most_real),
            _bar(each.simulated, most_simulated),
            f"{each.offline:.3f}",
        ]
        for name, each in worths.items()
    ]
    whose = f"Slates of {check.slate} for {counted(check.users, 'user')}"
    yield from ("", text(f"{whose}, through the loop", "bold"), "")
    yield table(["Recommender", "Real worth", "Satisfaction", "Recall@10"], rows, numbers_from=3)
    yield from ("", text(check.describe(), "bold"))
    for better, worse in check.wrong:
        yield f"  Wrong: {better} is really better than {worse}."
    yield check.limits


def _bar(value: float, most: float) -> str:
    return f"{value:.3f} " + "#" * round(BAR * value / (most or 1))
