"""Hashes of the code and files that make a run: HARP's own, and the user's."""

import ast
import hashlib
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, lru_cache
from importlib.machinery import PathFinder
from importlib.resources import files
from itertools import islice
from pathlib import Path

MOST_FILES = 1000
"""Of a folder that a setting names."""
_PACKAGES = ("protocols", "graph", "store", "agents", "experiments")
_INSTALLED = {"site-packages", "dist-packages"}


@cache
def code_hash() -> str:
    """A hash of all of HARP's own source, prompts and data. Key a cache of its results by this."""
    digest = hashlib.sha256()
    for package in _PACKAGES:
        folder = Path(str(files(f"harp.{package}")))
        for path in sorted(folder.rglob("*")):
            if path.suffix in (".py", ".jinja", ".toml"):
                digest.update(path.relative_to(folder).as_posix().encode() + path.read_bytes())
    return digest.hexdigest()[:16]


def is_reserved(top: str) -> bool:
    """Whether a top-level module is HARP's or Python's."""
    return top == "harp" or top in sys.stdlib_module_names


@lru_cache(maxsize=4096)
def is_installed(path: Path) -> bool:
    """Whether a module's file or folder was put there by an installer."""
    return not _INSTALLED.isdisjoint(path.parts) or any(
        str(folder) in sys.path and any(folder.glob("*.dist-info")) for folder in path.parents
    )


def is_library_class(kind: type) -> bool:
    file = getattr(sys.modules.get(kind.__module__), "__file__", None)
    return is_reserved(kind.__module__.partition(".")[0]) or bool(file and is_installed(Path(file)))


def digest_of(path: Path) -> str:
    """Of a file, or of the files in a folder, stores and caches aside."""
    if path.is_file():
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    found = sorted(each for each in islice(path.rglob("*"), MOST_FILES) if each.is_file())
    kept = (
        each for each in found if not any(word in each.name for word in (".db", ".pyc", ".lock"))
    )
    return hashlib.sha256("".join(map(digest_of, kept)).encode()).hexdigest()


def path_named(value: str) -> Path | None:
    """The file that a setting's value names, or the folder if it is spelled with a slash."""
    with suppress(OSError, ValueError, RuntimeError):
        path = Path(value).expanduser()
        if path.is_file() or ("/" in value and path.name and path.is_dir()):
            return path
    return None


def imported_by(file: Path) -> dict[Path, str]:
    """The modules that a file imports, at any depth, less HARP's and installed ones."""
    found, waiting = {file: ""}, [file]
    while waiting:
        importer = waiting.pop()
        with suppress(OSError, SyntaxError, ValueError, IndexError):
            for name, path in _imports(importer, importer.read_bytes(), file.parent):
                if path not in found:
                    found[path] = name
                    waiting.append(path)
    del found[file]
    return found


@lru_cache(maxsize=256)
def _imports(file: Path, source: bytes, home: Path) -> list[tuple[str, Path]]:
    """Read from the source, so that an import inside a function counts, and nothing is run."""
    found: list[tuple[str, Path]] = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            base, level = getattr(node, "module", "") or "", getattr(node, "level", 0)
            folders = [str(file.parents[level - 1])] if level else [str(home), *sys.path]
            for alias in node.names:
                found += _files_of(f"{base}.{alias.name}".strip("."), folders)
    return found


def _files_of(name: str, folders: list[str]) -> Iterator[tuple[str, Path]]:
    parts = name.split(".")
    if is_reserved(parts[0]):
        return
    for depth, part in enumerate(parts, 1):
        if not (spec := PathFinder.find_spec(part, folders)):
            return
        if spec.origin and is_installed(Path(spec.origin)):
            return
        if spec.origin and spec.origin.endswith(".py"):
            yield ".".join(parts[:depth]), Path(spec.origin).resolve()
        folders = list(spec.submodule_search_locations or ())
