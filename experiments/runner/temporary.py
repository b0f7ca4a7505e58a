"""Temporary folders that a later run removes, should their process be killed."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from harp.store import Store

_PREFIX = "harp-temporary-"
_SHARED_MEMORY = Path("/dev/shm")


@contextmanager
def temporary_folder() -> Iterator[Path]:
    """It is held by a lock, which the system frees when the process ends."""
    clear_abandoned()
    with (
        tempfile.TemporaryDirectory(
            prefix=f"{_PREFIX}{os.getpid()}-", ignore_cleanup_errors=True
        ) as outer,
        FileLock(Path(outer, "lock")),
    ):
        (folder := Path(outer, "held")).mkdir()  # only now can `clear_abandoned` see it
        try:
            yield folder
        finally:
            # While it is held, or another process would take it for abandoned and remove it too.
            shutil.rmtree(folder, ignore_errors=True)


def clear_abandoned() -> None:
    for outer in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with suppress(OSError):  # it is held, or gone, or another account's
            if not outer.is_symlink() and (outer / "held").is_dir():
                FileLock(outer / "lock", blocking=False).acquire().lock.release()
                _clear_semaphores(outer.name.removeprefix(_PREFIX).partition("-")[0])
                shutil.rmtree(outer)


def _clear_semaphores(pid: str) -> None:
    """Of loky's pool, on Linux. Its tracker removes them, unless that was killed too."""
    if pid.isdecimal() and not Path("/proc", pid).exists():
        for semaphore in _SHARED_MEMORY.glob(f"sem.loky-{pid}-*"):
            semaphore.unlink(missing_ok=True)


@contextmanager
def scratch_store() -> Iterator[Store]:
    """One that is thrown away."""
    with temporary_folder() as folder, Store(folder / "scratch.db", create=True) as store:
        yield store
