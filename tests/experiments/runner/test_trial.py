"""`harp run --check`."""

import pytest

from harp.experiments import check, list_runs, run
from tests.support.command import harp
from tests.support.providers import OpenAI
from tests.support.server import StandIn, operation


@pytest.mark.filterwarnings("ignore:.* refused a request")
def test_one_call_of_each_operation_projects_the_run_which_then_uses_them(movies):
    with StandIn(provider=OpenAI()) as server:
        settings = server.settings | {"model": "gpt-5-mini", "users": 8}
        settings["chat.prices.all"] = {"input": 0.25, "output": 2}
        trial = check(movies, settings)
        assert server.operations() == dict.fromkeys(["facets", "rank", "remember", "reflect"], 1)
        assert list_runs() == []
        tried = server.bill
        calls = run(movies, settings).summary.calls
    assert [call.thinking_tokens for call in trial.calls] == [700] * 4
    accepted = trial.accepted["gpt-5-mini"]
    assert (accepted.refused, accepted.limit_field) == (("temperature",), "max_completion_tokens")
    assert (calls.made, calls.cached, trial.projected.calls) == (44, 4, 44)
    projected = trial.projected.prompt_tokens + trial.projected.completion_tokens
    assert projected == pytest.approx(server.bill - tried, rel=0.15)
    assert trial.projected.cost == pytest.approx(calls.cost, rel=0.15)


def test_a_check_that_fails_says_why_and_exits_with_3(movies, server):
    server.fault = lambda body, _: "filtered" if operation(body) == "reflect" else None
    result = harp("run", movies, *server.flags, "--users", 2, "--check")
    assert result.exit_code == 3
    assert "reflect failed. The reply stayed unusable: the provider filtered it" in result.stdout


def test_a_check_needs_a_model(movies):
    result = harp("run", movies, "--check")
    assert (result.exit_code, "--model" in result.stderr) == (2, True)
