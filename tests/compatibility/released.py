"""What each release stored and promised, as `record.py` wrote it down."""

import gzip
import json
from pathlib import Path

FOLDERS = {release: Path(__file__).parent / release for release in ("d07d33d", "973b740")}
RECORDS = {
    release: json.loads(gzip.decompress((folder / "record.json.gz").read_bytes()))
    for release, folder in FOLDERS.items()
}
FOLDER, RECORD = FOLDERS["d07d33d"], RECORDS["d07d33d"]
RUNS = RECORD["runs"]


def within(now, then):
    """`now`, less the keys that were added since `then`."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: within(now[key], each) for key, each in then.items() if key in now}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return [within(*pair) for pair in zip(now, then, strict=True)]
    return now
