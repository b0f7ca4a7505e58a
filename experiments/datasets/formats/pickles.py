"""Reads a pickled DataFrame without running anything that the file names.

Each allowed name is unpickled as an inert record of its arguments, and the columns are rebuilt from
those. Not even pandas sees the file, so it does not matter which version wrote it.
"""

import pickle
import re
from typing import Any, Self

import numpy as np
import pyarrow as pa

from harp.experiments.datasets.tables import File
from harp.protocols import InputError

_ALLOWED = {
    "pandas": "DataFrame BlockManager _unpickle_block new_block _new_Index Index RangeIndex "
    "Int64Index UInt64Index Float64Index StringArray ArrowStringArray StringDtype NA "
    "__pyx_unpickle_NDArrayBacked",
    "numpy": "ndarray dtype _reconstruct _frombuffer scalar",
    "pyarrow": "_restore_array type_for_alias py_buffer chunked_array",
    "builtins": "slice bytearray bytes",
    "__builtin__": "slice bytearray bytes",
    "functools": "partial",
    "_codecs": "encode",
}
_PLAIN_DTYPE = re.compile(r"[biufUS]\d{1,6}")


class _Record:
    args: tuple[Any, ...]
    state: Any = None

    def __new__(cls, *args: Any) -> Self:
        record = super().__new__(cls)
        record.args = args
        return record

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def __call__(self, *args: Any) -> "_Record":
        """pandas 1.3 pickles a block as a call of a partial function."""
        return _Record(*args)


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type[_Record]:
        if name not in _ALLOWED.get(module.partition(".")[0], "").split():
            raise pickle.UnpicklingError(f"it names {module}.{name}, which is not allowed")
        return type(name, (_Record,), {})


def read_columns(file: File) -> dict[str, list[Any]]:
    """By name, each column's cells: text, numbers, None, or lists of those."""
    try:
        with file.seekable() as stream:
            return _columns(_Unpickler(stream).load())
    except InputError:
        raise
    except Exception as error:  # a damaged pickle can raise nearly anything
        known = isinstance(error, pickle.UnpicklingError | EOFError | OSError)
        cause = str(error) if known else "it is not a DataFrame of text, numbers and lists"
        raise InputError(
            f"{file.name} was refused: {cause}. Nothing in it was run. Download it again, or "
            "convert it to InstructRec's processed layout."
        ) from None


def _columns(frame: _Record) -> dict[str, list[Any]]:
    manager = frame.state.get("_mgr") or frame.state["_data"]
    if manager.state is None:
        blocks, axes = [block.args[:2] for block in manager.args[0]], manager.args[1]
    else:
        state = manager.state[3]["0.14.1"]
        blocks = [(block["values"], block["mgr_locs"]) for block in state["blocks"]]
        axes = state["axes"]
    names = _flat(axes[0].args[1]["data"])
    columns = {}
    for values, places in blocks:
        is_slice = type(places).__name__ == "slice"
        positions = range(len(names))[slice(*places.args)] if is_slice else _flat(places)
        cells = _flat(values)
        size = len(cells) // len(positions)
        for at, position in enumerate(positions):
            columns[str(names[position])] = list(map(_cell, cells[at * size : (at + 1) * size]))
    return columns


def _flat(array: Any) -> list[Any]:
    """An array's elements, row after row."""
    args, state = array.args, array.state
    match type(array).__name__:
        case "_reconstruct":
            _, shape, dtype, by_column, data = state
            return data if isinstance(data, list) else _unpacked(data, dtype, shape, by_column)
        case "_frombuffer":
            return _unpacked(args[0], args[1], args[2], args[3] == "F")
        case "__pyx_unpickle_NDArrayBacked":
            return _flat(state[1])
        case "ArrowStringArray":
            return _flat(state.get("_pa_array") or state["_data"])
        case "chunked_array":
            return [element for chunk in args[0] for element in _flat(chunk)]
        case "_restore_array":
            alias, length, _, offset, parts = args[0][:5]
            kind = {"string": pa.string(), "large_string": pa.large_string()}[alias.args[0]]
            buffers = [part and pa.py_buffer(_bytes(part)) for part in parts]
            strings = pa.Array.from_buffers(kind, length, buffers, offset=offset)
            strings.validate(full=True)
            return list(strings.to_pylist())
    raise TypeError


def _unpacked(data: Any, dtype: _Record, shape: Any, by_column: bool) -> list[Any]:
    if not _PLAIN_DTYPE.fullmatch(dtype.args[0]):
        raise TypeError
    array = np.frombuffer(_bytes(data), np.dtype(dtype.args[0]).newbyteorder(dtype.state[1]))
    return list(array.reshape(shape, order="F" if by_column else "C").ravel().tolist())


def _bytes(data: Any) -> bytes:
    for _ in range(4):  # at most a buffer of a bytearray of an encoded text
        if isinstance(data, _Record):
            data = data.args[0] if data.args else b""
    return data.encode("latin-1") if isinstance(data, str) else bytes(memoryview(data))


def _cell(value: Any, depth: int = 0) -> Any:
    if isinstance(value, str | int | float):
        return value
    if value is None or isinstance(value, type | dict) or depth > 2:  # the type is pandas's NA
        return None
    if type(value).__name__ == "scalar":
        return _unpacked(value.args[1], value.args[0], -1, False)[0] if value.args[1] else ""
    elements = value if isinstance(value, list | tuple) else _flat(value)
    return [_cell(element, depth + 1) for element in elements]
