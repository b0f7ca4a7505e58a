"""A run's figures, for people."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from rich.console import RenderableType
from rich.text import Text

from harp.experiments.cli.output import show, show_json, table, text, warn
from harp.experiments.config.wording import counted, title_of
from harp.experiments.environments.measures import titles_of
from harp.experiments.results.printable import dollars
from harp.experiments.results.statistics.metrics import metric_name

if TYPE_CHECKING:
    from harp.experiments.results.stored_run import Run
    from harp.experiments.results.summary import Part, Summary
    from harp.experiments.runner.estimate import Estimate


MEASURES_A_TABLE = 8
MOST_ROUNDS_SHOWN = 20
MOST_CAUSES_SHOWN = 5


def with_interval(value: float, interval: tuple[float, float], style: str = "") -> Text:
    return Text.assemble(
        (f"{value:.3f}", style), (f" [{interval[0]:.3f}, {interval[1]:.3f}]", "dim")
    )


def mind_line(mind: str) -> str:
    if mind != "embedded":
        return f"Mind: {mind}."
    return "Mind: embedded (local rules, no language model). These are not the paper's figures."


def show_run(run: "Run", json: bool) -> None:
    summary = run.summary
    if json:
        show_json(summary)
    else:
        (_show_rounds if summary.rounds else _show_scores)(summary)
        show(*(f"Note: {note}" for note in summary.notes))
        show("", "Next:", *(text(f"  {step}", "cyan") for step in _next_steps(run, summary)))
    show_warnings(summary.warnings)


def show_warnings(warnings: Iterable[str]) -> None:
    for warning in dict.fromkeys(warnings):
        warn(warning)


def _show_rounds(summary: "Summary") -> None:
    *earlier, last = summary.rounds
    shown = [*earlier[:: -(-len(summary.rounds) // MOST_ROUNDS_SHOWN)], last]
    titles = titles_of(*summary.rounds)
    for name, idle in (("retention", 1), ("tipped", 0), ("sellers", 1)):
        if all(each.get(name) == idle for each in summary.rounds):
            del titles[name]
    names = list(titles)
    tables: list[RenderableType] = []
    for start in range(0, len(names), MEASURES_A_TABLE):
        part = names[start : start + MEASURES_A_TABLE]
        rows = [[f"{each['round']:.0f}", *(_figure(each[m]) for m in part)] for each in shown]
        tables += [table(["Round", *(titles[name] for name in part)], rows, numbers_from=0), ""]
    show(
        text(f"{summary.run}: {summary.preset} on {summary.dataset}, in a closed loop", "bold"),
        "",
        *tables,
        *([summary.conversations.describe()] if summary.conversations else []),
        *filter(None, [fidelity_line(summary), summary.assumptions]),
        mind_line(summary.mind),
        *remarks(summary),
    )


def _figure(value: float | None) -> str:
    if value is None:
        return "–"
    return f"{value:,.0f}" if isinstance(value, int) or abs(value) >= 1000 else f"{value:.3f}"


def fidelity_line(summary: "Summary") -> str:
    if summary.agreement is None:
        return ""
    if summary.user_model == "recorded":
        return "The users like what the table of truth says that they liked."
    brief = summary.fidelity
    said = (
        f"The users are simulated, by `{summary.user_model or 'fixed'}`. Of the candidates in a "
        "real user's test case, they prefer the one that was really chosen "
        f"{summary.agreement:.0%} of the time in {summary.run}"
    )
    said += f" (popularity alone: {brief['agreement_of_popularity']:.0%})." if brief else "."
    if "rating_error" in brief:
        said += (
            f" Their ratings are off by {brief['rating_error']:.2f} stars (a user's own mean: "
            f"{brief['rating_error_of_mean']:.2f})."
        )
    return said


def _scores_table(title: str, name: str, scores: "Summary | Part") -> RenderableType:
    rows = [
        [
            metric_name(metric),
            with_interval(value, scores.intervals[metric], "bold"),
            *(
                with_interval(r.metrics[metric], r.intervals[metric]) if metric in r.metrics else ""
                for r in scores.references.values()
            ),
        ]
        for metric, value in scores.metrics.items()
    ]
    return table([title, name, *map(title_of, scores.references)], rows, numbers_from=1)


def _show_scores(summary: "Summary") -> None:
    tables = [_scores_table("", summary.preset, summary), ""]
    for name, part in summary.parts.items():
        tables += [_scores_table(f"{title_of(name)} ({part.cases:,})", summary.preset, part), ""]
    whole = summary.negatives == "all"
    among = "over the whole catalogue" if whole else f"{summary.negatives} negatives"
    show(
        text(f"{summary.run}: {summary.preset} on {summary.dataset}", "bold"),
        f"{summary.describe_cases()}, {summary.failed:,} failed, "
        f"{among}, in {summary.seconds:,.0f} s. Brackets are 95% intervals.",
        "",
        *tables,
        mind_line(summary.mind),
        *remarks(summary),
    )


def remarks(summary: "Summary") -> list[str]:
    calls, said = summary.calls, []
    if calls.made or calls.cached:
        said.append(
            f"Calls: {calls.made:,} made ({calls.repaired:,} unusable), {calls.cached:,} cached; "
            f"{calls.prompt_tokens:,} tokens in, {calls.completion_tokens:,} out"
            + (f"; {dollars(calls.cost)}." if calls.made else ".")
        )
    if calls.presumed_tokens:
        said.append(
            f"No server counted {calls.presumed_tokens:,} of those tokens. "
            "They are the most that could have been billed."
        )
    if summary.failures:
        listed = ", ".join(f"{count:,} in {slot}" for slot, count in summary.failures.items())
        said.append(f"Requests with no usable reply: {listed}.")
        said += [f"  {n:,} × {why}" for why, n in list(summary.causes.items())[:MOST_CAUSES_SHOWN]]
    if summary.failed:
        fate = "slates were left empty" if summary.rounds else "cases failed, and count as misses"
        said.append(f"{summary.failed:,} {fate}.")
    if summary.instruction != "none":
        said.append(f"Instructions, which describe the held-out item: {summary.instruction}.")
    if summary.profiled_edges:
        said.append(f"Edges with a profile at both ends: {summary.profiled_edges:.0%}.")
    if summary.gate_changed is not None:
        said.append(f"Kept neighbours that the gate changed: {summary.gate_changed:.0%}.")
    if summary.critic:
        said.append(f"Critic: {', '.join(f'{n:,} {what}' for what, n in summary.critic.items())}.")
    if summary.unevaluable:
        said.append(
            f"Users who cannot be evaluated, and are neighbours only: {summary.unevaluable:,}."
        )
    return said


def _next_steps(run: "Run", summary: "Summary") -> list[str]:
    with run.opened() as (store, record):
        played = (at for at, phase in enumerate(record.phases) if phase.name in ("test", "offer"))
        user = store.log(record.id).agents(next(played))[0].id
    steps = [run.command("resume", "--retry-failed")] if summary.failures else []
    steps += [run.command("trace", user), run.command("report")]
    if summary.rounds:
        half = str(len(summary.rounds) // 2 + 1)
        steps.append(run.command("swap", change_to_try(run), "--from-round", half))
    else:
        steps += [run.command("swap", change_to_try(run)), run.command("recommend", user)]
    return steps


def change_to_try(run: "Run") -> str:
    """One that can make a difference to this run."""
    settings = run.settings
    if settings.environment["use"] == "conversation":
        asks = settings.understand["ask"]["use"] != "never"
        return f"understand.ask={'never' if asks else 'entropy'}"
    if settings.understand["gate"]["use"] != "off":
        return "understand.gate=off"
    return "preset=ease" if settings.preset == "itemknn" else "preset=itemknn"


def show_estimate(estimate: "Estimate") -> None:
    show_warnings(estimate.warnings)
    if not (estimate.calls or estimate.cached):
        show(f"{counted(estimate.users, 'user')}, and no call to a chat model: this run is free.")
        return
    operations = ", ".join(f"{count:,} {name}" for name, count in estimate.operations.items())
    show(
        text(
            f"Estimate for {counted(estimate.users, 'user')} on {estimate.model}; "
            "nothing was sent.",
            "bold",
        ),
        f"Calls:  {estimate.describe_calls()}" + (f" ({operations})" if operations else ""),
        f"Cached: {estimate.cached:,}",
        f"Tokens: about {estimate.prompt_tokens:,} in and {estimate.completion_tokens:,} out",
        f"Cost:   {'' if estimate.cost is None else 'about '}{dollars(estimate.cost)}",
        "Thinking is not included. `harp run --check` measures it, with one call of each kind.",
    )
