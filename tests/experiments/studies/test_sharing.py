"""What seeds share changes none of them."""

from threadpoolctl import threadpool_info, threadpool_limits

from harp.experiments import run, simulate
from harp.experiments.datasets import loading
from harp.experiments.environments.users import signals
from harp.protocols import Gate


def counted(monkeypatch, module, name):
    calls, real = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *given: calls.append(1) or real(*given))
    return calls


def test_seeds_read_the_files_and_factor_the_text_once_and_give_what_each_does_alone(
    movies, monkeypatch
):
    settings = {"preset": "popularity", "users": 8, "loop.pickiness": 0.8}
    alone = simulate(movies, settings, rounds=2, seed=2, store="alone.db")
    readings = counted(monkeypatch, loading, "read_folder")
    factorings = counted(monkeypatch, signals, "svd_factors")
    group = simulate(movies, settings, rounds=2, seeds=[1, 2])
    assert (len(readings), len(factorings)) == (1, 1)
    assert list(group[1].export()) == list(alone.export()) != list(group[0].export())


def test_each_seed_still_draws_its_own_sample_from_the_one_reading(movies):
    settings = {"preset": "random", "data.sample_users": 20, "users": 2, "loop.user": "fixed"}
    first, second = simulate(movies, settings, rounds=1, seeds=[1, 2])
    alone = simulate(movies, settings, rounds=1, seed=2, store="alone.db")
    assert first.facts.content != second.facts.content == alone.facts.content


def blas_threads():
    return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}


def test_turns_have_one_blas_thread_and_the_caller_gets_its_own_back(movies):
    class Counting(Gate):
        def weigh(self, me, offer):
            assert blas_threads() == {1}
            return 1.0

    with threadpool_limits(2, "blas"):
        finished = run(
            movies, {"understand.gate": Counting, "transmit.neighbours.items": 1}, users=1
        )
        assert (finished.summary.failed, blas_threads()) == (0, {2})
