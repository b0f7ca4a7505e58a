"""Which HARP this is, more exactly than its version says."""

import hashlib
from functools import cache
from importlib.resources import files
from pathlib import Path

_PACKAGES = ("harp.protocols", "harp.graph", "harp.agents", "harp.experiments")


@cache
def code_hash() -> str:
    """Of all of HARP's own files that can change a prompt or a result."""
    digest = hashlib.sha256()
    for package in _PACKAGES:
        for path in sorted(Path(str(files(package))).rglob("*")):
            if path.suffix in (".py", ".jinja", ".toml"):
                digest.update(path.read_bytes())
    return digest.hexdigest()[:16]
