import pytest

from harp.experiments import run
from harp.graph import semantic
from harp.graph.homophily import channel_scores
from harp.graph.text.encoder import Encoder
from harp.protocols import ItemProfile, UserProfile
from harp.protocols.errors import Unavailable
from tests.support.extras import need


@pytest.fixture(scope="module")
def model():
    need("onnxruntime", "semantic")
    try:
        semantic.encoder(semantic.MODEL)
    except Unavailable as error:
        pytest.skip(str(error))
    return semantic.MODEL


def test_sushi_matches_japanese_and_not_plumbing(model):
    me = UserProfile(primary_interests=("sushi",))
    japanese, plumber = ItemProfile(serves=("japanese",)), ItemProfile(serves=("plumbing",))
    assert channel_scores(me, japanese)[0] == 0
    assert semantic.semantic_scores(me, japanese, model, semantic.THRESHOLD)[0] == 1
    assert semantic.semantic_scores(me, plumber, model, semantic.THRESHOLD)[0] == 0


def test_the_gate_and_the_ranker_run_with_it(movies, model):
    settings = {"understand.gate": "semantic", "understand.rank.semantic": model}
    results = run(movies, settings, preset="harp-plus", users=5).results()
    assert all("meaning" in result.signals[0] for result in results)


def test_a_folder_without_the_model_says_what_is_missing(tmp_path):
    need("onnxruntime", "semantic")
    with pytest.raises(Unavailable, match=r"has no tokenizer\.json"):
        Encoder(str(tmp_path))
