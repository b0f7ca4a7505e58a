"""What was read, how it was understood, and what the gate will have to match on."""

from collections import Counter
from pathlib import Path

import pandas as pd

from harp.agents.domains import Domain, load_domain
from harp.agents.stages.build.item import RuleProfile
from harp.agents.toml_files import read_toml
from harp.experiments.config.resolve import resolve
from harp.experiments.config.settings import Settings
from harp.experiments.config.slots import make_pipeline
from harp.experiments.config.wording import counted
from harp.experiments.datasets import plausibility
from harp.experiments.datasets.columns import field_name
from harp.experiments.datasets.dataset import About, Dataset
from harp.experiments.datasets.formats.instructrec import BENCHMARKS
from harp.experiments.datasets.split import Split
from harp.graph.edges import Edges
from harp.graph.world import GraphWorld
from harp.protocols import CHANNELS, Channel, Frozen, ItemProfile, keyed_hash

MOST_PROFILED = 10_000
"""A larger catalogue's channels are measured on a seeded sample of this size."""
BLIND_BELOW = 0.5


class Sample(Frozen):
    item: str
    title: str
    phrases: dict[Channel, dict[str, str]]
    """By channel, each phrase with its source."""


class DataReport(Frozen):
    users: int
    items: int
    """The catalogue: items with an interaction."""
    interactions: int
    evaluable: int
    cases: int
    """Their test items."""
    skipped: int
    """Rows left out. `about.skipped` has them by cause."""
    listed_items: int
    unlisted_items: int
    """Items that have interactions, and no row in the item table."""
    unevaluable: dict[str, int]
    instructions: int
    candidate_lists: int
    links: int
    """Directed edges between users. An undirected link counts in both directions."""
    links_to_unknown: int
    """Those of them with an end that has no interaction."""
    exposures: int
    """Items that were shown and not chosen."""
    unused: tuple[str, ...]
    """The names of the columns that play no part."""
    user_columns: tuple[str, ...]
    """Those about users, by which a verdict can be divided."""
    published: dict[str, int]
    """The paper's counts, for its own benchmarks."""
    about: About
    domain: str
    attributes: tuple[str, ...]
    """The items' fields, which a domain may route."""
    profiled: int
    channels: dict[Channel, float]
    """The share of the profiled items that have each channel filled."""
    samples: tuple[Sample, ...]
    notes: tuple[str, ...]
    """What was assumed, in reading the data and in splitting it."""
    warnings: tuple[str, ...]


def describe_dataset(
    dataset: Dataset, settings: Settings | None = None, samples: int = 3
) -> DataReport:
    """Builds items' profiles as a run would, from the known history alone."""
    settings = settings or resolve()
    split = Split(dataset, settings)
    of_users = () if dataset.user_columns is None else tuple(dataset.user_columns.columns[1:])
    domain = load_domain(settings.domain or dataset.about.domain, dataset.items.values())
    profiles = _profiles(dataset, split, domain, settings)
    channels = {
        channel: sum(bool(each.phrases[channel]) for each in profiles) / max(1, len(profiles))
        for channel in CHANNELS
    }
    unlisted = sum(item.id not in dataset.items for item in split.catalogue)
    attributes = sorted({name for item in dataset.items.values() for name in item.attributes})
    benchmark = BENCHMARKS.get(dataset.about.benchmark)
    ends = pd.DataFrame() if dataset.links is None else dataset.links[["source", "target"]]
    assumed = [note for note in dataset.about.notes if note not in dataset.about.warnings]
    report = DataReport(
        users=dataset.interactions["user"].nunique(),
        items=dataset.interactions["item"].nunique(),
        interactions=len(dataset.interactions),
        evaluable=len(split.evaluable),
        cases=sum(len(split.held_out[user]) - settings.warmup_rounds for user in split.evaluable),
        skipped=sum(dataset.about.skipped.values()),
        listed_items=len(dataset.items),
        unlisted_items=unlisted,
        unevaluable=Counter(split.unevaluable.values()),
        instructions=sum(bool(user.instruction) for user in dataset.users.values()),
        candidate_lists=sum(bool(user.candidates) for user in dataset.users.values())
        if dataset.candidates is None
        else dataset.candidates["list"].nunique(),
        links=len(ends),
        links_to_unknown=int(
            (~ends.isin(set(dataset.interactions["user"].unique())).all(axis=1)).sum()
        ),
        exposures=0 if dataset.exposures is None else len(dataset.exposures),
        unused=tuple(name for name in dataset.about.unused if name not in of_users),
        user_columns=of_users,
        published={"users": benchmark.users, "items": benchmark.items} if benchmark else {},
        about=dataset.about,
        domain=domain.name,
        attributes=tuple(attributes),
        profiled=len(profiles),
        channels=channels,
        samples=tuple(profiles[:samples]),
        notes=(*assumed, *plausibility.notes_about(dataset, split)),
        warnings=(*dataset.about.warnings, *plausibility.warnings_about(dataset, split)),
    )
    own = read_toml(Path(settings.domain)) if settings.domain.endswith(".toml") else {}
    own_fields = set(map(field_name, own.get("fields", ())))
    return report.model_copy(update={"warnings": _warnings(report, own_fields)})


def _profiles(dataset: Dataset, split: Split, domain: Domain, settings: Settings) -> list[Sample]:
    drawn = sorted(split.catalogue, key=lambda item: keyed_hash(settings.seed, "describe", item))
    chosen = dict.fromkeys(drawn[:MOST_PROFILED])
    world = GraphWorld(dataset.items, domain, settings.seed, Edges(repeats=split.repeats))
    world.join((known for known in split.known() if known.item in chosen), round=0)
    builder = make_pipeline(settings).item
    rules = builder if isinstance(builder, RuleProfile) else RuleProfile()
    return [
        Sample(
            item=dossier.item.id,
            title=dossier.card.title,
            phrases=_by_channel(rules.assemble(dossier, dossier.phrases)),
        )
        for dossier in map(world.dossier, chosen)
    ]


def _by_channel(profile: ItemProfile) -> dict[Channel, dict[str, str]]:
    quality = (profile.quality_signal.value,) if profile.quality_signal else ()
    filled = (profile.serves, quality, profile.context, profile.audience)
    return {
        channel: {phrase: profile.sources[phrase] for phrase in phrases}
        for channel, phrases in zip(CHANNELS, filled, strict=True)
    }


def _warnings(report: DataReport, own_fields: set[str]) -> tuple[str, ...]:
    warnings = list(report.warnings)
    if (share := report.channels["preference"]) < BLIND_BELOW:
        if not report.listed_items:
            remedy = "Add a table of items with titles or categories: --set data.files.items=FILE."
        elif report.unlisted_items > report.items * BLIND_BELOW:
            remedy = "Most items are not in the item table. Check that both spell ids alike."
        else:
            remedy = "Name the items' text with data.columns.categories, or set another domain."
        warnings.append(
            f"The gate would be {'mostly ' * bool(share)}blind: {share:.0%} of items have a "
            f"preference phrase. {remedy}"
        )
    if unused := own_fields - {*report.attributes, "categories", "decade"}:
        warnings.append(f"No item has these fields of the domain: {', '.join(sorted(unused))}.")
    if not report.evaluable:
        causes = (f"{counted(count, 'user')}: {why}" for why, count in report.unevaluable.items())
        warnings.append(f"No user can be evaluated ({'; '.join(causes)}).")
    return tuple(warnings)
