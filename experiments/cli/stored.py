"""`harp runs` and `harp export`."""

from datetime import datetime
from json import dumps
from typing import Annotated, Any, Literal

from typer import Option

from harp.experiments.cli import options as o
from harp.experiments.cli.known import BeforeWarmup, Known, write_known
from harp.experiments.cli.output import say, show, show_json, stdout, table
from harp.experiments.config.wording import counted
from harp.protocols import InputError


def runs(
    delete: Annotated[
        list[str] | None,
        Option(metavar="RUN", help="Delete a run or a group first. May be repeated."),
    ] = None,
    store: o.StoreFile = o.DEFAULT_STORE,
    json: o.Json = False,
) -> None:
    """List the runs in a store."""
    from harp.experiments.api.prune import delete_runs
    from harp.experiments.results.groups import list_groups
    from harp.experiments.results.stored_run import list_runs

    if delete:
        delete_runs(*delete, store=store)
        say(f"Deleted {', '.join(delete)}. Paid calls stay cached; `harp prune` shrinks the file.")
    listed = [(run, run.record, run.summary) for run in list_runs(store)]
    groups = list_groups(store)
    if json:
        show_json(
            [
                {
                    **summary.model_dump(),
                    **{"cause": record.cause, "created": _date(record.created)},
                    "groups": [group.name for group in groups if record.name in group.runs],
                }
                for _, record, summary in listed
            ]
        )
        return
    if not listed:
        show(f"There are no runs in {store} yet. Try: harp run demo")
        return
    rows = [
        [
            run.name,
            summary.status + f", {summary.failed:,} failed" * bool(summary.failed),
            summary.preset + ", changed" * _has_changes(record.settings),
            summary.dataset + " (dev)" * (summary.split == "dev"),
            summary.mind.partition(" at ")[0],
            counted(len(summary.rounds), "round") if summary.rounds else f"{summary.cases:,}",
            f"{summary.metrics['hit@1']:.3f}" if summary.metrics else "",
        ]
        for run, record, summary in listed
    ]
    show(table(["run", "status", "preset", "data", "mind", "cases", "Hit@1"], rows, numbers_from=5))
    if groups:
        seeds = [", ".join(dict.fromkeys(str(s.repeat[0]) for s in g.seats)) for g in groups]
        begun = [f"{len(g.runs)} of {len(g.seats)}" for g in groups]
        names = [group.name for group in groups]
        show("", table(["group", "seeds", "runs begun"], zip(names, seeds, begun, strict=True)))
    for run, record, _ in listed:
        if record.cause:
            show("", f"{run.name}: {record.cause}", f"  {run.command('resume')}")


def _has_changes(settings: dict[str, Any]) -> bool:
    """Whether a loop's method changes on the way, as a fork's does."""
    return any(each.get("set") for each in settings.get("loop", {}).get("interventions", ()))


def export(
    run: o.RunName,
    known: Known = None,
    before_warmup: BeforeWarmup = False,
    exposure: Annotated[
        Literal["item", "seller"] | None,
        Option(help="Of a closed loop: how often each was shown and taken, instead of the slates."),
    ] = None,
    events: Annotated[
        bool, Option("--events", help="Of a closed loop: all that happened, instead of the slates.")
    ] = False,
    store: o.StoreFile = o.DEFAULT_STORE,
    json: o.Json = False,
) -> None:
    """Write a run's test cases, or a closed loop's slates, as JSON lines."""
    from harp.experiments.results.groups import Group, one_run, open_run

    if sum(map(bool, (known, exposure, events))) > 1:
        raise InputError("Choose one of --known, --exposure and --events.")
    if known:
        write_known(one_run(run, store).known(before_warmup=before_warmup), known)
        return
    opened = open_run(run, store)
    if exposure:
        rows = opened.exposure()
        if exposure == "seller":
            keys = [name for name in ("run", "seed", "seller") if name in rows]
            rows = rows.groupby(keys, as_index=False)[["shown", "taken"]].sum()
        stdout().write(rows.to_json(orient="records", lines=True))
        return
    for each in opened if isinstance(opened, Group) else [opened]:
        if (status := each.record.status) != "done":
            say(
                f"Warning: run {each.name!r} is {status}; this is what it has so far.",
                "yellow",
            )
    for line in opened.export(events=events):
        print(dumps(line), file=stdout())


def _date(timestamp: float) -> str:
    return datetime.fromtimestamp(timestamp).astimezone().isoformat(timespec="seconds")
