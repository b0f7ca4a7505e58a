"""What lasts: runs, their logs and results, datasets and the call cache, in one SQLite file."""

from harp.store.store import Store

__all__ = ["Store"]
