"""Reads the TOML files that people write: domains, presets and settings."""

import codecs
import tomllib
from pathlib import Path
from typing import Any

from harp.protocols import InputError
from harp.protocols.errors import unknown

LARGEST_FILE = 16 << 20


def read_toml(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise unknown("file", str(path), map(str, path.parent.glob("*.toml")))
    if path.stat().st_size > LARGEST_FILE:
        raise InputError(f"{path} is larger than {LARGEST_FILE >> 20} MiB, the limit for TOML.")
    raw = path.read_bytes()
    try:
        utf16 = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        text = raw.decode("utf-16" if utf16 else "utf-8-sig")
    except UnicodeDecodeError:
        text = raw.decode("cp1252", errors="replace")
    try:
        return tomllib.loads(text.replace("\r\n", "\n").replace("\r", "\n"))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(
            f"{path} is not valid TOML: {error}. Put text, and keys with spaces, in quotes."
        ) from None
