import gc

import pytest
from hypothesis import settings

from tests.support.data import write_movielens
from tests.support.server import StandIn

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_collection_finish():
    """By now the libraries are loaded, and the collector would walk them again and again."""
    gc.freeze()
    gc.set_threshold(50_000)


@pytest.fixture(autouse=True)
def _own_folder_and_no_keys(tmp_path, tmp_path_factory, monkeypatch):
    """Each test has its own `harp.db`, and none can use a developer's key or server."""
    monkeypatch.chdir(tmp_path)
    for variable in ("OPENAI_API_KEY", "OPENAI_BASE_URL", "AZURE_OPENAI_API_KEY", "FORCE_COLOR"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
    monkeypatch.setenv("LANGSMITH_TRACING", "false")


@pytest.fixture
def made_up_keys(monkeypatch):
    """For the providers that want one even from a stand-in."""
    for name in ("AZURE_OPENAI_API", "ANTHROPIC_API", "GOOGLE_API", "AWS_SECRET_ACCESS"):
        monkeypatch.setenv(f"{name}_KEY", "made-up-0123456789")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "made-up")
    monkeypatch.setenv("AWS_DEFAULT_REGION", "us-east-1")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")


@pytest.fixture(scope="session")
def movies(tmp_path_factory):
    """Made-up MovieLens files: 40 users, `u0` to `u39`, and 120 films."""
    return write_movielens(tmp_path_factory.mktemp("data") / "movies")


@pytest.fixture
def server():
    with StandIn() as running:
        yield running


@pytest.fixture(scope="session")
def many_runs(tmp_path_factory):
    """A store to read, never to write, with a run of each shape."""
    from tests.support.stores import build

    return build(tmp_path_factory.mktemp("runs"))
