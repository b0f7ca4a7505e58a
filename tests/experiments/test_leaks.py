import pytest

from harp.experiments.config.presets import LADDER
from harp.experiments.datasets.split import Split
from harp.experiments.leaks import assert_at_chance_on_random_targets, assert_blind_to_targets
from tests.support.data import write_movielens


@pytest.fixture(scope="module")
def crowd(tmp_path_factory):
    return write_movielens(tmp_path_factory.mktemp("crowd"), users=80, history=(4, 7))


@pytest.mark.parametrize("preset", LADDER)
def test_random_targets_are_found_by_chance(crowd, preset):
    assert_at_chance_on_random_targets(crowd, preset=preset)


@pytest.mark.parametrize("settings", [*({"preset": p} for p in LADDER), {"profile_first": True}])
def test_no_request_depends_on_the_target(movies, settings):
    assert_blind_to_targets(movies, settings)


def test_the_checks_catch_a_leak(crowd, monkeypatch):
    honest = Split.known

    def with_test_edges(split):
        return [*honest(split), *(held[-1] for held in split.held_out.values())]

    monkeypatch.setattr(Split, "known", with_test_edges)
    with pytest.raises(AssertionError, match="depends on the target"):
        assert_blind_to_targets(crowd)
    with pytest.raises(AssertionError, match="ranked first"):
        assert_at_chance_on_random_targets(crowd)
