"""Reads any table: delimited text, JSON, Parquet or a sheet, plain or compressed."""

from harp.experiments.datasets.files import File
from harp.experiments.datasets.tables.folder import Folder
from harp.experiments.datasets.tables.opening import column_names, read_table
from harp.experiments.datasets.tables.table import Table

__all__ = ["File", "Folder", "Table", "column_names", "read_table"]
