"""Where a report is written. It replaces nothing that HARP did not write, or that was edited."""

import base64
import hashlib
import re
from collections.abc import Mapping
from pathlib import Path

from harp.experiments.results.trace.files import check_destination, not_ours
from harp.protocols import InputError

_MARKS = (b"<title>HARP report: ", b"default-src 'none'; img-src data:;")
_DOWNLOAD = re.compile(rb'<a download="[^"]*" href="data:[^,"]*,([^"]*)"')
_LEFT_BEHIND = re.compile(rb"<!-- earlier file (\w+) -->")


def page_in(out: Path) -> Path:
    return out if out.suffix.lower() in (".html", ".htm") else out / "report.html"


def check_page(out: Path) -> None:
    out = out.expanduser()
    if out != page_in(out) and out.is_file():
        raise InputError(f"{out} is a file, and is left as it is. Give a folder, or NAME.html.")
    check_destination(page_in(out), *_MARKS)


def write(out: Path, page: str, files: Mapping[Path, bytes]) -> Path:
    """`files` go beside the page, if `out` is a folder. A refusal writes nothing."""
    check_page(out)
    path = page_in(out)
    beside = {} if out == path else {out / name: body for name, body in files.items()}
    ours = _written_with(path)
    for file in beside:
        if file.is_dir() or (file.exists() and _digest(file.read_bytes()) not in ours):
            raise not_ours(file)
        if file.parent.is_file():
            raise not_ours(file.parent)
    # What an earlier report wrote and this one does not may be replaced by a later one.
    others = (each for folder in {f.parent for f in beside} for each in folder.glob("*"))
    left = {_digest(each.read_bytes()) for each in others if each not in beside and each.is_file()}
    page += "".join(f"<!-- earlier file {digest} -->\n" for digest in sorted(left & ours))
    for file, body in {path: page.encode(), **beside}.items():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(body)
    return path


def _written_with(page: Path) -> set[str]:
    """A page holds each of its files as a download."""
    text = page.read_bytes() if page.is_file() else b""
    held = {_digest(base64.b64decode(each)) for each in _DOWNLOAD.findall(text)}
    return held | {each.decode() for each in _LEFT_BEHIND.findall(text)}


def _digest(body: bytes) -> str:
    return hashlib.sha256(body).hexdigest()[:32]
