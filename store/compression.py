"""How the store's rows are compressed: with Zstandard, and in store format 1 with zlib."""

import threading
import zlib

import zstandard

GARBLED = zlib.error, zstandard.ZstdError
SHORT = 256
"""Bytes. Less JSON than this hardly shrinks, so is stored as it is."""
_JSON_STARTS = b"[", b"{"


class _Contexts(threading.local):
    """Making one takes longer than a row does, and threads cannot share one."""

    def __init__(self) -> None:
        self.packer = zstandard.ZstdCompressor(level=1, write_checksum=True)
        self.unpacker = zstandard.ZstdDecompressor()


_contexts = _Contexts()


def compress(body: bytes | memoryview) -> bytes:
    is_short_json = len(body) < SHORT and bytes(body[:1]) in _JSON_STARTS
    return bytes(body) if is_short_json else _contexts.packer.compress(body)


def decompress(row: bytes) -> bytes:
    if row[:1] in _JSON_STARTS:
        return row
    is_format_1 = not row.startswith(zstandard.FRAME_HEADER)
    return zlib.decompress(row) if is_format_1 else _contexts.unpacker.decompress(row)
