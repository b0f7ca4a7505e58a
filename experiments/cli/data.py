"""`harp data`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

from rich.console import RenderableType
from typer import Option

from harp.experiments.cli import options as o
from harp.experiments.cli.known import BeforeWarmup, Known, write_known
from harp.experiments.cli.output import say, show, show_json, table, text
from harp.experiments.config.wording import counted

if TYPE_CHECKING:
    from harp.experiments.datasets.description import DataReport, Sample

PHRASES_SHOWN = 6


def data(
    data: o.Data,
    config: o.Config = None,
    assignments: o.Assignments = None,
    format: o.Format = None,
    seed: o.Seed = None,
    samples: Annotated[int, Option(min=0, metavar="N", help="Item profiles to show.")] = 3,
    known: Known = None,
    before_warmup: BeforeWarmup = False,
    json: o.Json = False,
) -> None:
    """Show what a dataset holds, and how HARP understands it."""
    from harp.experiments.api.settings import resolve
    from harp.experiments.datasets.description import describe_dataset
    from harp.experiments.datasets.loading import load_dataset
    from harp.experiments.datasets.split import Split

    settings = resolve(o.overrides(assignments, format, seed=seed), config)
    dataset = load_dataset(data, settings.data, settings.seed)
    report = describe_dataset(dataset, settings, samples)
    if known:
        write_known(Split(dataset, settings).known_rows(before_warmup=before_warmup), known)
    if json:
        show_json(report)
    else:
        show(*_counts(report), *_understanding(report), *_profiles(report))
    for warning in report.warnings:
        say(f"Warning: {warning}", "yellow")


def _counts(report: "DataReport") -> Iterator[RenderableType]:
    about = report.about
    yield text(f"{about.name}: format {about.format}, domain {report.domain}", "bold")
    if about.licence:
        yield about.licence
    published = {name: f"the paper has {count:,}" for name, count in report.published.items()}
    listing = [published.get("items"), f"{report.listed_items:,} listed"]
    if report.listed_items and report.unlisted_items:
        listing.append(f"{report.unlisted_items:,} missing from the item table")
    left_out = (f"{count:,} left out: each {why}" for why, count in report.unevaluable.items())
    made = f"made from {about.instructions_from}" if about.instructions_from else ""
    untimed = ""
    if not about.timed:
        untimed = "in no order" if about.unordered else "the order stands for time"
    rows = [
        ("users", report.users, published.get("users", "")),
        ("items", report.items, "; ".join(filter(None, listing))),
        ("interactions", report.interactions, untimed),
        ("evaluable users", report.evaluable, "; ".join(left_out)),
    ]
    optional = [
        ("test cases", report.cases * (report.cases != report.evaluable), "one for each test item"),
        ("instructions", report.instructions, made),
        ("candidate lists", report.candidate_lists, "used where negatives=shipped"),
        ("links", report.links, f"{report.links_to_unknown:,} name a user with no interaction"),
        ("exposures", report.exposures, "shown and not chosen"),
    ]
    shown = [*rows, *(row for row in optional if row[1])]
    counts = table(["", "", ""], ((name, f"{count:,}", more) for name, count, more in shown))
    counts.show_header, counts.columns[1].justify = False, "right"
    yield from ("", counts)


def _understanding(report: "DataReport") -> Iterator[RenderableType]:
    about = report.about
    yield from ("", table(["table", "read from"], about.files.items())) * bool(about.files)
    columns = [*about.columns.items()]
    if report.attributes:
        columns.append(("other fields", ", ".join(report.attributes)))
    if report.user_columns:
        columns.append(("for --by", ", ".join(report.user_columns)))
    if report.unused:
        columns.append(("not used", ", ".join(report.unused)))
    yield from ("", table(["part", "column"], columns)) * bool(columns)
    if about.skipped:
        rows = (
            (cause, about.first_skipped.get(cause, ""), f"{count:,}")
            for cause, count in about.skipped.items()
        )
        yield from ("", table(["skipped", "first at", "rows"], rows, numbers_from=2))
    if report.notes:
        yield from ("", *(f"Note: {note}" for note in report.notes))


def _profiles(report: "DataReport") -> Iterator[RenderableType]:
    shares = ((channel, f"{share:.1%}") for channel, share in report.channels.items())
    heading = f"filled, of {counted(report.profiled, 'item')}"
    yield from ("", table(["channel", heading], shares, numbers_from=1))
    for sample in report.samples:
        yield from ("", text(f"{sample.title} (item {sample.item})", "bold"))
        rows = list(_phrases(sample))
        yield table(["channel", "phrase", "source"], rows) if rows else "Its profile is empty."


def _phrases(sample: "Sample") -> Iterator[tuple[str, str, str]]:
    for channel, sources in sample.phrases.items():
        for position, (phrase, source) in enumerate(list(sources.items())[:PHRASES_SHOWN]):
            yield "" if position else channel, phrase, source
        if len(sources) > PHRASES_SHOWN:
            yield "", f"and {len(sources) - PHRASES_SHOWN} more", ""
