import signal
import subprocess
import sys
import tempfile

import pytest

from harp.experiments.runner import temporary
from harp.experiments.runner.temporary import clear_abandoned, temporary_folder

KILLED = """
import os, signal
from harp.experiments.runner.temporary import temporary_folder
with temporary_folder() as folder:
    (folder / "dry.db").touch()
    print(os.getpid(), flush=True)
    os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.fixture
def root(tmp_path, monkeypatch):
    (root := tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(root))
    monkeypatch.setattr(tempfile, "tempdir", str(root))
    return root


def test_what_a_killed_process_left_is_cleared(root, tmp_path, monkeypatch):
    killed = subprocess.run([sys.executable, "-c", KILLED], capture_output=True, text=True)
    assert killed.returncode == -signal.SIGKILL
    assert list(root.glob("*/*/dry.db"))
    monkeypatch.setattr(temporary, "_SHARED_MEMORY", tmp_path)
    (tmp_path / f"sem.loky-{killed.stdout.strip()}-abc").touch()
    (other := tmp_path / f"sem.loky-{killed.stdout.strip()}0-abc").touch()
    clear_abandoned()
    assert list(root.iterdir()) == []
    assert list(tmp_path.glob("sem.*")) == [other]


def test_a_folder_in_use_stays(root):
    with temporary_folder() as first, temporary_folder():
        clear_abandoned()
        assert first.is_dir()
    assert list(root.iterdir()) == []
