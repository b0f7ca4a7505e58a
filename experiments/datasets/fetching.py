"""Downloads a known dataset, once."""

import hashlib
import http.client
import sys
import urllib.request
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path
from rich.console import Console
from rich.progress import DownloadColumn, Progress

from harp.experiments.config.data import DataSettings
from harp.experiments.datasets.known import BY_HAND, KNOWN, Download
from harp.experiments.datasets.limits import MIB, check_size
from harp.protocols import InputError

TIMEOUT_SECONDS = 30
_SIGNATURES = {".zip": b"PK", ".gz": b"\x1f\x8b"}


def fetch(name: str, settings: DataSettings) -> Path:
    """The folder in the cache that holds a known dataset."""
    cache = (
        Path(settings.cache).expanduser() if settings.cache else user_cache_path("harp") / "data"
    )
    folder = cache / name
    if name in BY_HAND:
        if folder.is_dir() and any(folder.iterdir()):
            return folder
        raise InputError(
            f"{name} has to be downloaded by hand. {BY_HAND[name]}. Then give HARP that folder, "
            f"or move the files to {folder}."
        )
    known = KNOWN[name]
    for download in known.downloads:
        path = folder / download.name
        if not path.exists():
            _fetch_missing(name, folder, settings.mirror)
        if not _matches(path, download):
            raise InputError(
                f"{path} does not match its publisher's checksum. Delete it, and HARP will "
                "download it again."
            )
    return folder


def _fetch_missing(name: str, folder: Path, mirror: str) -> None:
    known = KNOWN[name]
    if mirror and not mirror.startswith(("http://", "https://")):
        raise InputError(f"data.mirror must begin with http:// or https://, and is {mirror!r}.")
    print(f"Downloading {name} to {folder}\n{known.licence}", file=sys.stderr)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / ".lock"):
            for download in known.downloads:
                if not (folder / download.name).exists():
                    url = f"{mirror.rstrip('/')}/{download.name}" if mirror else download.url
                    _save(url, download, folder)
    except (OSError, ValueError, http.client.HTTPException) as error:
        missing = (each.url for each in known.downloads if not (folder / each.name).exists())
        raise InputError(
            f"{name} could not be downloaded: {getattr(error, 'reason', error)}. "
            f"Get {' and '.join(missing)} some other way, "
            f"and put what you get, unchanged, in {folder}."
        ) from None


def _save(url: str, download: Download, folder: Path) -> None:
    """The file takes its name only when it is whole and checked."""
    partial = folder / f".{download.name}.part"
    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), DownloadColumn())
    try:
        with (
            urllib.request.urlopen(url, timeout=TIMEOUT_SECONDS) as reply,
            partial.open("wb") as saved,
            Progress(
                *columns, console=console, transient=True, disable=not console.is_terminal
            ) as bar,
        ):
            expected = reply.length
            task = bar.add_task(download.name, total=expected)
            while block := reply.read(MIB):
                bar.advance(task, saved.write(block))
                check_size(download.name, saved.tell(), saved.tell())
            if expected is not None and saved.tell() != expected:
                raise ValueError("the connection closed early")
        if not _matches(partial, download):
            raise ValueError("what arrived does not match its publisher's checksum or file type")
        partial.replace(folder / download.name)
    finally:
        partial.unlink(missing_ok=True)


def _matches(path: Path, download: Download) -> bool:
    with path.open("rb") as stream:
        if not download.md5:  # at least, it is not a proxy's sign-in page
            return stream.read(2) == _SIGNATURES[Path(download.name).suffix]
        digest = hashlib.file_digest(stream, lambda: hashlib.md5(usedforsecurity=False))
    return digest.hexdigest() == download.md5
