"""The driver's arrays in one file, which the workers of its machine map and do not copy."""

import mmap
import pickle
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from harp.experiments.datasets.dataset import Dataset
from harp.experiments.runner.population import Built
from harp.protocols import Item, Stopped

_ALIGNMENT = 64


class Mapped(NamedTuple):
    file: Path
    spans: list[tuple[int, int]]
    """Where each array lies in the file, and lastly the pickle that refers to them."""

    @classmethod
    def write(cls, file: Path, dataset: Dataset, built: Built) -> "Mapped":
        arrays, spans = list[pickle.PickleBuffer](), []
        compact = replace(dataset, items=_Listings(dataset.items))
        rest = pickle.dumps((compact, built), protocol=5, buffer_callback=arrays.append)
        try:
            with file.open("wb") as written:
                for part in (*(array.raw() for array in arrays), memoryview(rest)):
                    written.write(bytes(-written.tell() % _ALIGNMENT))
                    spans.append((written.tell(), written.tell() + written.write(part)))
        except OSError as error:
            raise Stopped(f"Cannot write {file}: {error.strerror}. Free some disk space.") from None
        return cls(file, spans)

    def read(self) -> tuple[Dataset, Built]:
        with self.file.open("rb") as opened:
            whole = memoryview(mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ))
        *arrays, rest = (whole[start:end] for start, end in self.spans)
        dataset, built = pickle.loads(rest, buffers=arrays)
        return dataset, built


class _Listings(Mapping[str, Item]):
    """The item table as one array of JSON."""

    def __init__(self, items: Mapping[str, Item]) -> None:
        self._places = dict(zip(items, range(len(items)), strict=True))
        rows = (item.model_dump_json(exclude_defaults=True) for item in items.values())
        self._rows = pa.array(rows, pa.large_string(), size=len(items))

    def __getitem__(self, id: str) -> Item:
        return Item.model_validate_json(self._rows[self._places[id]].as_py())

    def __contains__(self, id: object) -> bool:
        return id in self._places

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)
