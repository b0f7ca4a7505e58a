"""What can go wrong, sorted by what happens next."""

import difflib
import errno
import re
from collections.abc import Iterable

MOST_CHOICES_LISTED = 20

# What is said when there is no room to load a library, start a thread or decompress a row.
_NO_ROOM = re.compile(
    r"failed to map segment|cannot allocate memory|can't start new thread|allocation error", re.I
)


class HarpError(Exception):
    """An error whose message is written for the user."""


class InputError(HarpError):
    """Bad data, settings or usage. The command line exits with 2."""


class Unavailable(InputError):
    """A method needs a chat model or an extra that is absent. A study skips the method."""


class StageError(HarpError):
    """A stage or a mind raised, or returned nonsense. The command line exits with 2."""


class Stopped(HarpError):
    """The run cannot go on for now, and can be resumed. The command line exits with 3."""


class MindFailure(HarpError):
    """One request got no usable reply. It is recorded, and the run goes on."""


def out_of_memory(error: BaseException) -> Stopped | None:
    """The error to raise if this one means that memory ran out, which is no stage's fault."""
    if isinstance(error, OSError) and error.errno == errno.ENOMEM:
        is_out = True
    else:
        is_out = isinstance(error, MemoryError) or bool(_NO_ROOM.search(str(error)))
    remedy = "Use a part of the data or a larger machine, or raise a limit such as ulimit -v."
    return Stopped(f"Memory ran out. {remedy}") if is_out else None


def unknown(kind: str, name: str, choices: Iterable[str], remedy: str = "") -> InputError:
    """The error for a name that is not among `choices`, with the nearest one that is."""
    valid = sorted(choices)
    parts = [f"Unknown {kind} {name!r}."]
    few = len(valid) <= MOST_CHOICES_LISTED
    if nearest := difflib.get_close_matches(name, valid, n=1, cutoff=0.4 if few else 0):
        parts.append(f"Did you mean {nearest[0]!r}?")
    if few and valid != nearest:
        parts.append(f"Choose from: {', '.join(valid)}.")
    return InputError(" ".join([*parts, remedy]).strip())
