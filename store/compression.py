"""How the store's rows are compressed: with Zstandard, and in store format 1 with zlib."""

import threading
import zlib

import zstandard

GARBLED = zlib.error, zstandard.ZstdError


class _Contexts(threading.local):
    """Making one takes longer than a row does, and threads cannot share one."""

    def __init__(self) -> None:
        self.packer = zstandard.ZstdCompressor(level=1, write_checksum=True)
        self.unpacker = zstandard.ZstdDecompressor()


_contexts = _Contexts()


def compress(body: bytes | memoryview) -> bytes:
    return _contexts.packer.compress(body)


def decompress(row: bytes) -> bytes:
    is_format_1 = not row.startswith(zstandard.FRAME_HEADER)
    return zlib.decompress(row) if is_format_1 else _contexts.unpacker.decompress(row)
