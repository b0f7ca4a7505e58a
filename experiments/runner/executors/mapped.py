"""The driver's arrays in one file, which the workers of its machine map and do not copy."""

import io
import mmap
import os
import pickle
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import pandas as pd
import pyarrow as pa

from harp.experiments.datasets.dataset import Dataset
from harp.experiments.runner.assembly import Built
from harp.protocols import Item, Stopped

_ALIGNMENT = 64

Span = tuple[int, int]
Spans = list[Span]


class Mapped(NamedTuple):
    file: Path
    spans: Spans
    """Where each array lies in the file, and lastly the pickle that refers to them."""

    @classmethod
    def write(cls, file: Path, dataset: Dataset, built: Built) -> "Mapped":
        """From here on the driver reads its reviews from the file too."""
        compact = replace(dataset, items=_Listings(dataset.items))
        try:
            with file.open("wb") as written:
                whole, reviews = _write(written, (compact, built), dataset.interactions["review"])
        except OSError as error:
            raise Stopped(f"Cannot write {file}: {error.strerror}. Free some disk space.") from None
        if os.name == "posix":  # elsewhere, a file that is mapped cannot be removed
            built.split.move_reviews(_read(file, reviews))
            pa.default_memory_pool().release_unused()
        return cls(file, whole)

    def read(self) -> tuple[Dataset, Built]:
        dataset, built = _read(self.file, self.spans)
        return dataset, built


def _write(file: BinaryIO, *things: object) -> list[Spans]:
    """An array that is met twice is written once."""
    known: dict[tuple[int, int], tuple[Span, pa.Buffer]] = {}

    def put(part: Any) -> Span:
        buffer = pa.py_buffer(part)
        if (key := (buffer.address, buffer.size)) not in known:
            file.write(bytes(-file.tell() % _ALIGNMENT))
            # The buffer is kept, or another could take its address.
            known[key] = (file.tell(), file.tell() + file.write(part)), buffer
        return known[key][0]

    def dump(thing: object) -> Spans:
        arrays, rest = list[pickle.PickleBuffer](), io.BytesIO()
        _Pickler(rest, protocol=5, buffer_callback=arrays.append).dump(thing)
        return [*(put(array.raw()) for array in arrays), put(rest.getbuffer())]

    return list(map(dump, things))


class _Pickler(pickle.Pickler):
    def reducer_override(self, thing: object) -> Any:
        """pandas would first copy a column of text into one piece."""
        if isinstance(thing, pd.arrays.ArrowStringArray):
            return pd.array, (pa.array(thing), thing.dtype)
        return NotImplemented


def _read(file: Path, spans: Spans) -> Any:
    with file.open("rb") as opened:
        whole = memoryview(mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ))
    *arrays, rest = (whole[start:end] for start, end in spans)
    return pickle.loads(rest, buffers=arrays)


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
