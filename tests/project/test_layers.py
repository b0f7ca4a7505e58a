import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
MAY_IMPORT = {
    "protocols": set(),
    "graph": {"protocols"},
    "store": {"protocols"},
    "agents": {"protocols", "graph"},
    "experiments": {"protocols", "graph", "store", "agents"},
}


def imports(folder):
    for path in (ROOT / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("folder", MAY_IMPORT)
def test_imports_follow_the_arrows(folder):
    used = {name.split(".")[1] for name in imports(folder) if name.startswith("harp.")}
    assert used <= MAY_IMPORT[folder] | {folder}


@pytest.mark.parametrize("folder", sorted(set(MAY_IMPORT) - {"store"}))
def test_sql_stays_in_the_store(folder):
    assert not {name.split(".")[0] for name in imports(folder)} & {"sqlalchemy", "sqlite3"}
