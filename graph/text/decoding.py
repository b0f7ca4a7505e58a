"""Bytes as text."""

from functools import lru_cache

from charset_normalizer import from_bytes

from harp.protocols import InputError

WESTERN = ("cp1252", "latin_1")
"""Almost any bytes pass for these, so a reader should say that it guessed."""
# With every encoding on offer, Western text is taken for cp1250.
_USUAL = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", *WESTERN]


@lru_cache(maxsize=4)  # a table is opened several times, to see its kind and its columns
def encoding_of(raw: bytes, name: str) -> str:
    # All the bytes must decode, but only the first are judged as prose, which ids are not.
    best = from_bytes(
        raw, steps=1, chunk_size=20, threshold=9, cp_isolation=_USUAL, preemptive_behaviour=False
    ).best()
    if best is None:
        raise InputError(f"{name} cannot be read as text. Save it as UTF-8.")
    return best.encoding


def decode(raw: bytes, name: str) -> str:
    return raw.decode(encoding_of(raw, name)).removeprefix("\ufeff")
