"""The settings of one reading, and its account of what was understood and left out."""

from collections import Counter
from dataclasses import dataclass, field

from harp.experiments.config.data import Columns, DataSettings
from harp.experiments.datasets.dataset import About
from harp.experiments.datasets.files import File
from harp.experiments.datasets.limits import GREATEST_EXPANSION, check_memory


@dataclass
class Reading:
    settings: DataSettings = field(default_factory=DataSettings)
    files: dict[str, str] = field(default_factory=dict)
    columns: dict[str, str] = field(default_factory=dict)
    skipped: Counter[str] = field(default_factory=Counter)
    first_skipped: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    unused: list[str] = field(default_factory=list)
    timed: bool = True
    unordered: bool = False
    baskets: bool = False
    published: bool = False
    """A published format keeps its protocol, so that results compare with the papers'."""
    is_truth: bool = False
    """Whether the table says what people liked. A blank label then says nothing."""
    headed: bool = True
    """If false, a table's first row is read as data."""
    pieces: list[tuple[File, str]] = field(default_factory=list)
    """Where the interactions lie in several files: each, with its part of the split, if any."""
    pieces_guessed: bool = False
    """Whether they were taken for shards by their names alone."""

    def skip(self, cause: str, place: str, count: int = 1) -> None:
        self.skipped[cause] += count
        self.first_skipped.setdefault(cause, place)

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def warn(self, text: str) -> None:
        """A note that may mean that the data was misread."""
        if text not in self.warnings:
            self.warnings.append(text)
        self.note(text)

    def check_room(self, file: File, per_byte: float) -> None:
        """`per_byte` is memory for each stored byte. The first of the pieces stands for all."""
        files = [each for each, _ in self.pieces]
        if files[:1] != [file]:
            files = [file]
        what = file.name if len(files) == 1 else f"The {len(files):,} files like {file.name}"
        check_memory(what, per_byte * sum(each.stored_size() for each in files))

    def check_room_for_text(self, file: File, per_byte: float) -> None:
        """The same, for each byte of content."""
        self.check_room(file, per_byte * min(file.expansion(), GREATEST_EXPANSION))

    def with_columns(self, columns: Columns, headed: bool = True) -> "Reading":
        """A fresh reading for a table with columns of its own. `absorb` takes its account."""
        return Reading(self.settings.model_copy(update={"columns": columns}), headed=headed)

    def forget_columns(self, *parts: str) -> None:
        """For a format whose layout is fixed."""
        columns = self.settings.columns.model_copy(update=dict.fromkeys(parts, ""))
        self.settings = self.settings.model_copy(update={"columns": columns})

    def absorb(self, other: "Reading") -> None:
        for cause, count in other.skipped.items():
            self.skip(cause, other.first_skipped[cause], count)
        for text in other.notes:
            (self.warn if text in other.warnings else self.note)(text)

    def about(self, name: str, format: str, domain: str, benchmark: str = "") -> About:
        return About(
            name=name,
            format=format,
            domain=domain,
            benchmark=benchmark,
            timed=self.timed,
            unordered=self.unordered,
            baskets=self.baskets,
            repeats=self.settings.repeats,
            files=self.files,
            columns=self.columns,
            skipped=dict(self.skipped),
            first_skipped=self.first_skipped,
            notes=tuple(self.notes),
            warnings=tuple(self.warnings),
            unused=tuple(dict.fromkeys(self.unused)),
        )
