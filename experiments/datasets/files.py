"""A file's bytes, wherever it is kept and however it is compressed."""

import bz2
import gzip
import io
import lzma
import zipfile
import zlib
from collections import deque
from collections.abc import Callable, Generator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import IO, Any

import pyarrow as pa

from harp.experiments.datasets.limits import MIB, check_size
from harp.protocols import InputError

COMPRESSED = (".gz", ".bz2", ".xz", ".zst")
_DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": lambda stream: pa.CompressedInputStream(stream, "zstd"),
}
_SAMPLED_BLOCKS = 8
# zipfile raises RuntimeError for a password, and its subclass for a method that it lacks.
_DAMAGE = (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error, lzma.LZMAError)


@dataclass(frozen=True)
class File:
    path: Path
    member: str = ""
    """Its path inside a zip archive."""
    sheet: str = ""
    nested: bool = False

    @property
    def name(self) -> str:
        name = PurePosixPath(self.member).name or self.path.name
        return f"{name} [{self.sheet}]" if self.sheet else name

    @property
    def parent(self) -> str:
        """The name of the folder that it is in, if that is inside the dataset's own."""
        return PurePosixPath(self.member).parent.name or self.path.parent.name * self.nested

    @property
    def plain_name(self) -> str:
        """In lower case, with no suffix for compression."""
        name = PurePosixPath((self.member or self.path.name).lower())
        return name.stem if name.suffix in COMPRESSED else name.name

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.plain_name).suffix

    @property
    def stem(self) -> str:
        return self.sheet.lower() or PurePosixPath(self.plain_name).stem

    def stored_size(self) -> int:
        """In bytes, of the file or of the archive's member, which may itself be compressed."""
        if not self.member:
            return self.path.stat().st_size
        with zipfile.ZipFile(self.path) as archive:
            return archive.getinfo(self.member).file_size

    def expansion(self) -> float:
        """How many bytes of content a stored byte holds, judged by the first few blocks."""
        with closing(self._blocks()) as blocks:
            sample = [(len(block), read) for block, read in islice(blocks, _SAMPLED_BLOCKS)]
        return sum(size for size, _ in sample) / sample[-1][1] if sample else 1

    def blocks(self) -> Generator[bytes, None, None]:
        """The content, decompressed, within the limits on size."""
        with closing(self._blocks()) as blocks:
            yield from (block for block, _ in blocks)

    def _blocks(self) -> Generator[tuple[bytes, int], None, None]:
        """Each with the number of stored bytes read so far."""
        try:
            with ExitStack() as stack:
                raw, stored = self._open(stack)
                stream, size = _decompressed(raw, stack), 0
                while block := stream.read(MIB):
                    size += len(block)
                    check_size(self.name, size, stored)
                    yield block, raw.tell()
        except _DAMAGE as error:
            cause = getattr(error, "strerror", None) or error
            raise InputError(
                f"{self.name} cannot be read: {cause}. Check that it is complete and readable."
            ) from None

    def start(self) -> bytes:
        with closing(self.blocks()) as blocks:
            return next(blocks, b"")

    def check(self) -> None:
        """Applies the limits on size ahead of a parser that is far slower than decompression."""
        with ExitStack() as stack:
            stream = _decompressed(self._open(stack)[0], stack)
            stored_plain = isinstance(stream, io.BufferedReader)
        if not stored_plain:
            deque(self.blocks(), maxlen=0)

    def seekable(self) -> IO[bytes]:
        if not self.member and self.path.suffix.lower() not in COMPRESSED:
            return self.path.open("rb")
        return io.BytesIO(b"".join(self.blocks()))

    def _open(self, stack: ExitStack) -> tuple[IO[bytes], int]:
        stored = self.path.stat().st_size
        stream: IO[bytes]
        if self.member:
            archive = stack.enter_context(zipfile.ZipFile(self.path))
            check_size(self.name, archive.getinfo(self.member).file_size, stored)
            stream = stack.enter_context(archive.open(self.member))
        else:
            check_size(self.name, stored, stored)
            stream = stack.enter_context(self.path.open("rb"))
        return stream, stored


def _decompressed(stream: IO[bytes], stack: ExitStack) -> IO[bytes]:
    magic = stream.read(8)
    stream.seek(0)
    for start, decompress in _DECOMPRESSORS.items():
        if magic.startswith(start):
            content: IO[bytes] = stack.enter_context(decompress(stream))
            return content
    return stream
