"""Bytes as text."""

from charset_normalizer import from_bytes

from harp.protocols import InputError

WESTERN = ("cp1252", "latin_1")
"""Almost any bytes pass for these, so a reader should say that it guessed."""
# With every encoding on offer, Western text is taken for cp1250.
_USUAL = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", *WESTERN]


def decode(raw: bytes, name: str, encoding: str = "") -> tuple[str, str]:
    """A file's text, and the encoding in which it was read."""
    # Any GBK passes for UTF-16, in which a real file's spaces and line ends have zero bytes.
    usual = _USUAL if b"\0" in raw else ["utf_8", *WESTERN]
    allowed = [encoding.lower().removesuffix("-sig")] if encoding else usual
    # The library expects prose: by default it refuses tables of ids, and misranks short files.
    fits = from_bytes(raw, cp_isolation=allowed, threshold=100 if encoding else 1.5)
    if not fits:
        raise InputError(
            f"{name} cannot be read as {encoding or 'text'}. Save it as UTF-8, or, for a table, "
            "name its encoding with data.encoding, such as cp1251 or gbk."
        )
    best = min(fits, key=lambda fit: (fit.encoding != "utf_8", fit.encoding not in WESTERN))
    return str(best), best.encoding
