"""What is refused as too large to be real data."""

from harp.protocols import InputError

MIB = 1 << 20

LONGEST_LINE = 16 * MIB
DEEPEST_NESTING = 100
LARGEST_FILE = 64 * 1024 * MIB
"""After decompression. Amazon's largest category of reviews is about half of this."""
GREATEST_EXPANSION = 200
"""Real tables shrink 3 to 30 times."""
ALWAYS_ALLOWED = 128 * MIB
"""A file this small may have been compressed by any ratio."""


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
