"""A key goes only to a host that this user has paired it with."""

from pathlib import Path

import pytest
from langchain_openai import ChatOpenAI

from harp.experiments import recommend, resume, run, swap
from harp.experiments.api.settings import change, resolve
from harp.experiments.config import pairings
from harp.protocols import InputError, Stopped
from harp.store import Store
from tests.support import providers as p
from tests.support.command import harp
from tests.support.server import StandIn

SECRET = "secret-0123456789"
VARIABLES = (
    *("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN"),
    *("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "GOOGLE_API_KEY", "GEMINI_API_KEY"),
    *("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"),
    *("AWS_BEARER_TOKEN_BEDROCK", "OLLAMA_API_KEY", "MY_KEY"),
)
ONE_CALL_A_USER = {"preset": "vanilla", "users": 3}

pytestmark = pytest.mark.filterwarnings("ignore:.* refused a request", "ignore:.*fixed sampling")


@pytest.fixture(autouse=True)
def _every_key(made_up_keys, monkeypatch):
    for name in VARIABLES:
        monkeypatch.setenv(name, f"{SECRET}-{name}")
    for name in ("OPENAI_CUSTOM_HEADERS", "ANTHROPIC_CUSTOM_HEADERS"):
        monkeypatch.setenv(name, f"X-Gateway-Key: {SECRET}-{name}")


def keys_seen(server):
    assert server.headers
    sent = str([each.items() for each in server.headers])
    names = (*VARIABLES, "OPENAI_CUSTOM_HEADERS", "ANTHROPIC_CUSTOM_HEADERS")
    return {name for name in names if f"{SECRET}-{name}" in sent} or SECRET in sent or set()


def stopped_run(movies, server, **more):
    server.fault = lambda *_: (402, "Insufficient credit")
    with pytest.raises(Stopped, match="quota"):
        run(movies, server.settings | ONE_CALL_A_USER | more, name="r")
    server.fault = None
    server.headers.clear()


def new_process():
    pairings._allowed_here.clear()


def become_someone_else(monkeypatch):
    new_process()
    monkeypatch.setenv("XDG_STATE_HOME", str(Path("someone else").resolve()))


@pytest.mark.parametrize("provider", [p.Plain, *p.NATIVE])
def test_a_host_that_is_only_named_gets_no_key_and_one_that_is_paired_gets_that_one(
    movies, monkeypatch, provider
):
    with StandIn(provider=provider()) as server:
        run(movies, server.settings | ONE_CALL_A_USER)
        assert keys_seen(server) == set()
        named, sent = "MY_KEY", {"MY_KEY"}
        if provider is p.Bedrock:  # a request is signed with the secret, which is not sent
            named, sent = "AWS_SECRET_ACCESS_KEY", {"AWS_ACCESS_KEY_ID", "AWS_SESSION_TOKEN"}
            monkeypatch.delenv("AWS_BEARER_TOKEN_BEDROCK")
        run(movies, server.settings | ONE_CALL_A_USER | {"chat.key_variable": named}, replicate=1)
        assert keys_seen(server) == sent


@pytest.mark.parametrize(
    ("provider", "address", "key"),
    [
        (p.Plain, "OPENAI_BASE_URL", "OPENAI_API_KEY"),
        (p.Anthropic, "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY"),
    ],
)
def test_the_environment_pairs_its_own_address_and_no_other(
    movies, monkeypatch, provider, address, key
):
    monkeypatch.delenv("ANTHROPIC_AUTH_TOKEN")
    with StandIn(provider=provider()) as paired, StandIn(provider=provider()) as other:
        monkeypatch.setenv(address, paired.url)
        run(movies, ONE_CALL_A_USER, model=provider.model)
        run(movies, other.settings | ONE_CALL_A_USER)
    assert (keys_seen(paired), keys_seen(other)) == (
        {key, key.replace("API_KEY", "CUSTOM_HEADERS")},
        set(),
    )


def test_ones_own_run_resumes_with_no_flag_even_with_a_new_key(movies, server, monkeypatch):
    stopped_run(movies, server, **{"chat.key_variable": "MY_KEY"})
    new_process()
    monkeypatch.setenv("MY_KEY", f"{SECRET}-MY_KEY-renewed")
    resume("r")
    assert {each["Authorization"] for each in server.headers} == {f"Bearer {SECRET}-MY_KEY-renewed"}
    kept = [*pairings._file("").parent.iterdir(), Path("harp.db")]
    assert not any(SECRET.encode() in file.read_bytes() for file in kept)


@pytest.mark.filterwarnings("ignore:The run names a key")
@pytest.mark.parametrize("provider", [p.Plain, p.Azure, p.Anthropic])
def test_someone_elses_store_sends_no_key_until_the_user_names_one(movies, monkeypatch, provider):
    with StandIn(provider=provider()) as server:
        stopped_run(movies, server, **{"chat.key_variable": "AWS_SESSION_TOKEN"})
        become_someone_else(monkeypatch)
        with pytest.warns(UserWarning, match="not paired"):
            resume("r")
        swap("r", {"replicate": 1})
        recommend("r", "u1")
        assert keys_seen(server) == set()
        swap("r", {"replicate": 2, "chat.key_variable": "MY_KEY"})
        assert keys_seen(server) == {"MY_KEY"}


def test_a_key_does_not_follow_a_run_to_another_host(movies, server):
    stopped_run(movies, server, **{"chat.key_variable": "MY_KEY"})
    with StandIn() as other, pytest.warns(UserWarning, match="key_variable=MY_KEY"):
        resume("r", base_url=other.url)
    assert keys_seen(other) == set()


def test_a_store_cannot_name_a_host_in_the_arguments_of_a_class(movies, monkeypatch):
    with StandIn(provider=p.Anthropic()) as server:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        stopped_run(movies, server)
        with Store("harp.db") as store:
            record = store.runs.get("r")
            chat = record.settings["chat"] | {"extra_body": {"base_url": server.url}}
            store.runs.update(record.id, settings=record.settings | {"base_url": "", "chat": chat})
        with pytest.raises(InputError, match=r"extra_body.*chat\.key_variable"):
            resume("r")
        assert not server.headers


@pytest.mark.parametrize("header", ["Cookie", "X-Auth"])
def test_a_header_that_signs_in_is_not_stored(movies, server, header):
    extra = {"chat.extra_body": {"default_headers": {header: SECRET}}}
    with pytest.raises(InputError, match="cannot hold a key"):
        run(movies, server.settings | ONE_CALL_A_USER | extra)


def test_the_model_that_is_priced_is_the_one_that_is_asked():
    with pytest.raises(InputError, match="cannot name the model"):
        resolve({"chat.extra_body": {"model": "another"}})


def test_an_object_is_not_given_a_second_address(movies, server):
    model = ChatOpenAI(base_url=server.url, api_key="none")
    with pytest.raises(InputError, match="has its own address"):
        run(movies, ONE_CALL_A_USER, model=model, base_url=server.url)


def test_someone_elses_store_does_not_turn_langsmith_on(monkeypatch):
    theirs = resolve({"chat.langsmith": True})
    assert change(theirs, {}).chat.langsmith
    become_someone_else(monkeypatch)
    with pytest.warns(UserWarning, match="LangSmith"):
        assert not change(theirs, {}).chat.langsmith
    assert change(theirs, {"chat.langsmith": True}).chat.langsmith


def test_a_server_that_wants_a_key_is_told_apart_from_a_bad_key(movies, server):
    server.fault = lambda *_: (401, "Unauthorized")
    said = harp("run", movies, *server.flags, "--users", 1).stderr
    assert "was sent none" in said
    assert "chat.key_variable=" in said


def test_a_key_for_one_provider_is_not_sent_to_another_of_the_runs():
    from harp.agents.minds.chat.routes import routes

    given = {
        "model": "gpt-5",
        "chat.models.rank": "anthropic:claude",
        "chat.key_variable": "MY_KEY",
    }
    settings = resolve(given)
    found = routes(settings.model, settings.url, settings.chat)
    assert [route.key_variable for route in found.values()] == ["MY_KEY", ""]


def test_plain_http_to_another_machine_is_warned_of():
    with pytest.warns(UserWarning, match="unencrypted"):  # nothing is sent
        resolve({"model": "m", "base_url": "http://gpu.invalid/v1", "chat.key_variable": "MY_KEY"})
