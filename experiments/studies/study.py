"""A study as data: the variants that it compares, and the grid over which it repeats them."""

import itertools
import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, Self

from pydantic import Field, field_validator, model_validator

from harp.agents.toml_files import read_toml
from harp.experiments.config.validation import validated
from harp.experiments.results.analysis.differences import shown
from harp.protocols import STAGES, Frozen, InputError
from harp.protocols.errors import unknown
from harp.protocols.stages import GROUPS

STUDIES = {path.stem: path for path in sorted(Path(__file__).parent.glob("shipped/*.toml"))}
MOST_RUNS = 1000
REPEATING = ("seed", "replicate")
"""Runs that differ in these alone are repeats of one experiment."""


class Arm(NamedTuple):
    """One run of a study."""

    variant: str
    point: dict[str, Any]
    """Its place in the grid."""
    repeat: dict[str, Any]
    overrides: dict[str, Any]
    """The variant's own settings, and its world's."""
    world: str = ""

    @property
    def place(self) -> str:
        point = (f"{short(key)}={_brief(value)}" for key, value in self.point.items())
        return ", ".join(filter(None, (self.world, *point)))

    @property
    def label(self) -> str:
        return ", ".join(filter(None, (self.variant, self.place)))


class Study(Frozen):
    name: str = "study"
    about: str = ""
    paper: str = ""
    """The tables and figures of the paper that it gives."""
    main_table: bool = False
    """Whether to print the paper's five metrics, and what each method would cost by itself."""
    settings: dict[str, Any] = Field(default_factory=dict)
    """For every run, unless the user gives another value."""
    presets: tuple[str, ...] = ()
    """Short for one variant of each of these presets."""
    variants: dict[str, dict[str, Any]] = Field(default_factory=dict)
    """Settings by label. Each variant is tested against the first."""
    worlds: dict[str, dict[str, Any]] = Field(default_factory=dict)
    """Settings by label, such as user models. The variants are compared in each."""
    against: dict[str, str] = Field(default_factory=dict)
    """For some worlds, an earlier one against which their first variant is tested."""
    measures: tuple[str, ...] = ()
    """Those that a study of loops tests and draws, by default all. The first names a winner."""
    grid: dict[str, Any] = Field(default_factory=dict)
    """A list of values for each setting. Every variant runs at every combination."""

    @field_validator("grid")
    @classmethod
    def _lists(cls, grid: dict[str, Any]) -> dict[str, list[Any]]:
        lists = {}
        for key, values in dotted(grid).items():
            if not isinstance(values, list | tuple | range) or not values:
                raise ValueError(f"give {key} a list of values, such as [4, 8, 16]")
            few = list(values[: MOST_RUNS + 1])
            lists[key] = [value for at, value in enumerate(few) if value not in few[:at]]
        return lists

    @model_validator(mode="after")
    def _against_earlier_worlds(self) -> Self:
        labels = list(self.worlds)
        for world, other in self.against.items():
            if world not in labels or other not in labels[: labels.index(world)]:
                raise ValueError(f"in `against`, {world!r} must be a world after {other!r}")
        return self

    def arms(self) -> Iterator[Arm]:
        variants = {Path(preset).stem: {"preset": preset} for preset in self.presets}
        variants = (variants | self.variants) or {"": {}}
        worlds = self.worlds or {"": {}}
        if len(variants) * len(worlds) * math.prod(map(len, self.grid.values())) > MOST_RUNS:
            raise InputError(f"A study has at most {MOST_RUNS:,} runs. Give fewer values.")
        keys = sorted(self.grid, key=lambda key: key not in REPEATING)
        for values in itertools.product(*(self.grid[key] for key in keys)):
            point = dict(zip(keys, values, strict=True))
            repeat = {key: point.pop(key) for key in REPEATING if key in point}
            for world, (label, own) in itertools.product(worlds, variants.items()):
                yield Arm(label, point, repeat, dotted(worlds[world]) | dotted(own), world)

    def widened(self, grid: Mapping[str, Any]) -> "Study":
        return validated(Study, {**vars(self), "grid": {**self.grid, **grid}})


def load_study(study: str | Path | Study) -> Study:
    """A shipped study by its name, or a TOML file."""
    if isinstance(study, Study):
        return study
    path = Path(study) if str(study).endswith(".toml") else STUDIES.get(str(study))
    if path is None:
        raise unknown("study", str(study), STUDIES, "Or give a TOML file.")
    written = read_toml(path)
    try:
        loaded = validated(Study, {"name": path.stem, **written})
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    if not (loaded.presets or loaded.variants or loaded.worlds or loaded.grid):
        raise InputError(f"{path} varies nothing. Give it presets, [variants] or a [grid].")
    return loaded


def dotted(tree: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested tables as the names that `--set` takes, down to a stage's or a group's settings."""
    found: dict[str, Any] = {}
    for key, value in tree.items():
        name = prefix + key
        deepest = 2 if name.startswith((*STAGES, *GROUPS, "data", "loop.user")) else 1
        if isinstance(value, Mapping) and value and name.count(".") < deepest:
            found |= dotted(value, name + ".")
        else:
            found[name.removesuffix(".use")] = value
    return found


def _brief(value: object) -> str:
    return ":".join(map(shown, value.values())) if isinstance(value, Mapping) else shown(value)


def short(setting: str) -> str:
    return setting.rpartition(".")[2]
