"""Downloads a known dataset, once."""

import sys
from pathlib import Path

import pooch

from harp.experiments.config.data import DataSettings
from harp.experiments.datasets.known import BY_HAND, KNOWN
from harp.protocols import InputError

_SIGNATURES = {".zip": b"PK", ".gz": b"\x1f\x8b"}


def fetch(name: str, settings: DataSettings) -> Path:
    """The folder in the cache that holds a known dataset."""
    folder = Path(settings.cache or pooch.os_cache("harp") / "data").expanduser() / name
    if name in BY_HAND:
        if folder.is_dir() and any(folder.iterdir()):
            return folder
        raise InputError(
            f"{name} has to be downloaded by hand. {BY_HAND[name]}. Then give HARP that folder, "
            f"or move the files to {folder}."
        )
    known, mirror = KNOWN[name], settings.mirror.rstrip("/")
    if mirror and not mirror.startswith(("http://", "https://")):
        raise InputError(f"data.mirror must begin with http:// or https://, and is {mirror!r}.")
    if not all((folder / download.name).exists() for download in known.downloads):
        print(f"Downloading {name} to {folder}\n{known.licence}", file=sys.stderr)
    pooch.get_logger().setLevel("WARNING")
    for download in known.downloads:
        url = f"{mirror}/{download.name}" if mirror else download.url
        checksum = f"md5:{download.md5}" if download.md5 else None
        try:
            _check_kind(Path(pooch.retrieve(url, checksum, download.name, folder)))
        except (OSError, ValueError) as error:
            stale = (folder / download.name).exists()
            raise InputError(
                f"{download.name} does not match its publisher's checksum, and "
                * stale
                + f"{name} could not be downloaded: {str(error).rstrip('.')}. Get {download.url} "
                f"some other way, and put what you get, unchanged, in {folder}."
            ) from None
    return folder


def _check_kind(path: Path) -> None:
    """Some publishers give no checksum, and a proxy's sign-in page must not be kept."""
    with path.open("rb") as stream:
        start = stream.read(2)
    if start != _SIGNATURES[path.suffix]:
        path.unlink()
        raise ValueError(f"what arrived is not a {path.suffix} file")
