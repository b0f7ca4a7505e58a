"""The tables as Parquet files, and as DataFrames."""

from contextlib import ExitStack
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from harp.experiments.results.trace.files import not_ours
from harp.experiments.results.trace.reader import Trace, warn_if_partial
from harp.experiments.results.trace.tables import Tables
from harp.protocols import InputError

_NULLABLE = {pa.int32(): pd.Int32Dtype(), pa.int64(): pd.Int64Dtype()}


def frames(trace: Trace) -> dict[str, pd.DataFrame]:
    warn_if_partial(trace, "tables")
    tables = Tables(trace)
    batches = {name: list[object]() for name in tables.schemas}
    for name, batch in tables.batches():
        batches[name].append(batch)
    whole = {
        name: pa.Table.from_batches(each, tables.schemas[name]) for name, each in batches.items()
    }
    return {name: table.to_pandas(types_mapper=_NULLABLE.get) for name, table in whole.items()}


def write(trace: Trace, folder: Path) -> dict[str, int]:
    """Earlier tables are replaced only when the new ones are whole."""
    if folder.is_file():
        raise InputError(f"{folder} is a file. Name a folder for the tables.")
    tables = Tables(trace)
    files = {name: folder / f"{name}.parquet" for name in tables.schemas}
    for file in (each for each in files.values() if each.exists() and not _is_ours(each)):
        raise not_ours(file)
    warn_if_partial(trace, "tables")
    folder.mkdir(parents=True, exist_ok=True)
    counts = dict.fromkeys(files, 0)
    drafts = {name: file.with_name(f".{file.name}.part") for name, file in files.items()}
    try:
        with ExitStack() as opened:
            writers = {
                name: opened.enter_context(parquet.ParquetWriter(drafts[name], schema))
                for name, schema in tables.schemas.items()
            }
            for name, batch in tables.batches():
                writers[name].write_batch(batch)
                counts[name] += len(batch)
        for name, file in files.items():
            drafts[name].replace(file)
        if "events" not in files and _is_ours(stale := folder / "events.parquet"):
            stale.unlink()  # an earlier loop's would pass for this run's
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)
    return counts


def _is_ours(file: Path) -> bool:
    try:
        return b"harp.run" in (parquet.read_schema(file).metadata or {})
    except (OSError, ValueError):
        return False
