import shutil

import pytest

from tests.compatibility.released import FOLDER


@pytest.fixture
def old_store():
    """The released store, as `harp.db` in the test's own folder."""
    return shutil.copyfile(FOLDER / "store.sqlite", "harp.db")
