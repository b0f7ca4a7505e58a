import pytest

from harp.agents.minds.chat.question import Questions
from harp.agents.minds.chat.settings import ChatSettings
from harp.agents.minds.chat.stand_in import stand_in
from harp.experiments.config.presets import PRESETS
from harp.experiments.datasets.split import Split
from harp.experiments.leaks import assert_at_chance_on_random_targets, assert_blind_to_targets
from harp.protocols import Mind

CHATTING = ("iagent", "i2agent", "agentcf", "recbot")

pytestmark = pytest.mark.xdist_group("torch")  # so that one process imports it


class Reading(Mind):
    """Ranks by what it is shown, so a leak can move it. The stand-in server ranks at random."""

    questions = Questions("stand-in", "", ChatSettings(), 0)

    async def ask(self, request):
        return await stand_in(self.questions.prepare(request))


@pytest.fixture
def method(small):
    return lambda preset: small(preset) | ({"mind": Reading} if preset in CHATTING else {})


@pytest.fixture
def leak(monkeypatch):
    honest = Split.known

    def with_test_edges(split):
        return [*honest(split), *(held[-1] for held in split.held_out.values())]

    monkeypatch.setattr(Split, "known", with_test_edges)
    # The audit of the graph would catch it first, and the comparisons would go untried.
    monkeypatch.setattr("harp.experiments.leaks.watching._Watched._audit", lambda *_: None)


@pytest.mark.parametrize("preset", PRESETS)
def test_random_targets_are_found_by_chance(crowd, method, preset):
    assert_at_chance_on_random_targets(crowd, method(preset), users=24)


@pytest.mark.parametrize("preset", PRESETS)
def test_nothing_depends_on_the_target(crowd, method, preset):
    assert_blind_to_targets(crowd, method(preset), users=2)


@pytest.mark.parametrize(
    ("preset", "sign"),
    [
        *((preset, "What is said or ranked") for preset in ("popularity", "bm25")),
        *((preset, "What was fitted") for preset in ("recbot", "ease", "lightgcn", "sasrec", "p5")),
        *((preset, "A request") for preset in ("vanilla", "iagent", "i2agent", "agentcf")),
    ],
)
def test_a_planted_leak_is_seen_in_scores_artifacts_or_requests(crowd, method, leak, preset, sign):
    with pytest.raises(AssertionError, match=sign):
        assert_blind_to_targets(crowd, method(preset), users=1)


@pytest.mark.parametrize("preset", ["itemknn", "bm25"])
def test_a_planted_leak_lifts_a_method_with_no_mind_above_chance(crowd, leak, preset):
    with pytest.raises(AssertionError, match="ranked first"):
        assert_at_chance_on_random_targets(crowd, preset=preset, users=100)
