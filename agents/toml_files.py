"""Reads the TOML files that people write: domains, presets and settings."""

import tomllib
from pathlib import Path
from typing import Any

from harp.graph.text.decoding import decode
from harp.protocols import InputError
from harp.protocols.errors import unknown

LARGEST_FILE = 16 << 20


def read_toml(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise unknown("file", str(path), map(str, path.parent.glob("*.toml")))
    if path.stat().st_size > LARGEST_FILE:
        raise InputError(f"{path} is larger than {LARGEST_FILE >> 20} MiB, the limit for TOML.")
    text = decode(path.read_bytes(), str(path))
    try:
        return tomllib.loads(text.replace("\r\n", "\n").replace("\r", "\n"))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(
            f"{path} is not valid TOML: {error}. Put text, and keys with spaces, in quotes."
        ) from None
