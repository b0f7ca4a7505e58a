"""What is refused as too large to be real data."""

import sys
from pathlib import Path

from harp.protocols import InputError

MIB, GIB = 1 << 20, 1 << 30

LONGEST_LINE = 16 * MIB
DEEPEST_NESTING = 100
LARGEST_FILE = 64 * 1024 * MIB
"""After decompression. Amazon's largest category of reviews is about half of this."""
GREATEST_EXPANSION = 200
"""Real tables shrink 3 to 30 times."""
ALWAYS_ALLOWED = 128 * MIB
"""A file this small may have been compressed by any ratio."""
BYTES_A_ROW = 100
"""The least that an interaction takes in a run, without its review."""
BYTES_A_PROCESS = 200 * MIB

_CGROUP_LIMITS = (
    Path("/sys/fs/cgroup/memory.max"),
    Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"),
)


class LimitError(InputError):
    """Input is past a stated limit. No reader skips over it."""


def check_size(name: str, size: int, stored: int) -> None:
    """Refuses `size` bytes of content that came out of `stored` bytes on disk."""
    if size > LARGEST_FILE:
        raise LimitError(
            f"{name} holds more than {LARGEST_FILE >> 30} GiB, which is the limit. "
            "Use a part of it."
        )
    if size > max(ALWAYS_ALLOWED, stored * GREATEST_EXPANSION):
        raise LimitError(
            f"{name} decompresses to more than {GREATEST_EXPANSION} times its size, which is the "
            "limit. If it is real data, decompress it first."
        )


def memory_per_byte(start: bytes, separator: str, columns: int) -> float:
    """At the peak of reading delimited text that goes on as it starts. A benchmark checks it."""
    # A cell of text may hold line ends or separators, but seldom many of both.
    rows = min(start.count(b"\n"), start.count(separator.encode()) / max(columns - 1, 1))
    return 2.5 + rows * (90 + 8 * columns) / max(len(start), 1)


def check_memory(what: str, needed: float, remedy: str = "Use a part of it") -> None:
    """`needed` is in bytes, and errs low, so that little is refused that would have fitted."""
    if needed > ALWAYS_ALLOWED and needed > (room := memory_limit()):
        raise LimitError(
            f"{what} would take at least {needed / GIB:,.1f} GiB of memory, and there are "
            f"{room / GIB:,.1f} GiB. {remedy}, or use a larger machine."
        )


def memory_limit() -> int:
    """The machine's memory, or less where a container or `ulimit -v` allows less."""
    import psutil

    limits = [psutil.virtual_memory().total]
    if sys.platform == "linux":
        limits.append(psutil.Process().rlimit(psutil.RLIMIT_AS)[0])
        stated = (file.read_text().strip() for file in _CGROUP_LIMITS if file.is_file())
        limits += map(int, filter(str.isdecimal, stated))
    return min(each for each in limits if each > 0)
