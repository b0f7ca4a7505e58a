"""One run of a study, made ready: its settings and data are checked before anything is spent."""

import json
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from harp.experiments.api import run as running
from harp.experiments.config.code import code_hash
from harp.experiments.config.settings import Settings
from harp.experiments.config.slots import fingerprints
from harp.experiments.datasets.dataset import Dataset
from harp.experiments.datasets.loading import Reader
from harp.experiments.environments.given_lists import suited
from harp.experiments.results.analysis.alike import deciding
from harp.experiments.studies.study import Arm, Study
from harp.protocols import InputError


@dataclass(frozen=True)
class Step:
    arm: Arm
    settings: Settings
    dataset: Dataset
    fork: running.Fork | None = None
    key: str = ""
    """Of the data's reading, by which a later run finds it in the store."""

    @cached_property
    def identity(self) -> str:
        data = self.dataset.content
        return identity_of(data, self.settings, self.files, code_hash())

    @cached_property
    def files(self) -> dict[str, str]:
        return fingerprints(self.settings)

    @property
    def repeat(self) -> tuple[int, int]:
        return self.settings.seed, self.settings.replicate


def identity_of(data: str, settings: Settings, files: Mapping[str, str], code: str | None) -> str:
    """The same for two runs of the same data, settings and files of code."""
    labels = settings.seed, settings.replicate, settings.base_url, settings.preset
    parts = data, deciding(settings), labels, settings.trace_share, files, code
    return json.dumps(parts, sort_keys=True)


def steps_of(
    data: running.Data, study: Study, resolved: Iterable[tuple[Arm, Settings]], store: str | Path
) -> Iterator[Step]:
    loaded, distinct = dict[str, tuple[Dataset, str]](), dict[str, Dataset]()
    reader = Reader()
    for arm, settings in resolved:
        if (reading := f"{settings.seed} {settings.data!r}") not in loaded:
            dataset, key = running.read(data, settings, store, reader)
            loaded[reading] = distinct.setdefault(dataset.digest, dataset), key
        dataset, key = loaded[reading]
        settings = _protocol(study, suited(settings, dataset), dataset)
        _check(arm, settings, dataset)
        yield Step(arm, settings, dataset, key=key)


def _protocol(study: Study, settings: Settings, dataset: Dataset) -> Settings:
    """On its own benchmarks, the paper's figures come from what its authors' release does."""
    if not (study.paper and dataset.about.benchmark):
        return settings
    theirs = {"negatives": "listed", "bystanders": "none"}
    unset = theirs.keys() - settings.model_fields_set
    return settings.model_copy(update={key: theirs[key] for key in unset})


def _check(arm: Arm, settings: Settings, dataset: Dataset) -> None:
    if "instruction" in arm.point and settings.split == "dev":
        raise InputError("The dev split has no instructions to vary. Add --set split=test.")
    if "instruction" in arm.point and not any(user.instruction for user in dataset.users.values()):
        raise InputError(
            f"{dataset.about.name} has no instructions to vary. To write them from the held-out "
            "item, add --set data.make_instructions=item."
        )
    if arm.repeat.get("replicate") and not (settings.uses_chat or settings.mind):
        message = "The embedded mind never varies, so its replicates are equal. Use --seeds."
        warnings.warn(message, stacklevel=1)


def repeating(data: running.Data, study: Study, store: str | Path) -> Callable[..., Step]:
    """What makes a step again for another seed and replicate, by which the data may be drawn."""

    def repeated(step: Step, repeat: tuple[int, int]) -> Step:
        other = step.settings.model_copy(update={"seed": repeat[0], "replicate": repeat[1]})
        return next(steps_of(data, study, [(step.arm, other)], store))

    return repeated
