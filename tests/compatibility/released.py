"""What release d07d33d stored and promised, as `record.py` wrote it down."""

import gzip
import json
from pathlib import Path

FOLDER = Path(__file__).parent / "d07d33d"
RECORD = json.loads(gzip.decompress((FOLDER / "record.json.gz").read_bytes()))
RUNS = RECORD["runs"]


def within(now, then):
    """`now`, less the keys that were added since `then`."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: within(now[key], each) for key, each in then.items() if key in now}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return [within(*pair) for pair in zip(now, then, strict=True)]
    return now
