"""Each run starts from the user's code as it was written, and has one history."""

import runpy
import sys
import threading
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

from harp.experiments import Study, ablate, list_runs, resume, run, simulate, swap
from harp.protocols import InputError, Stopped
from tests.support.command import harp
from tests.support.own_code import CAPS, QUICK, history, write_code, write_shop


@pytest.fixture(autouse=True)
def _shop_and_code():
    write_shop(), write_code()
    yield
    for name in ("ledger", "mine"):
        sys.modules.pop(name, None)


def loop(recommender, rounds=3, **more):
    return simulate("shop", QUICK, rounds=rounds, recommender=recommender, **more)


def stop_in_round(number):
    offers = set()

    def watch(progress):
        offers.update([progress.phase] if progress.name == "offer" else [])
        if len(offers) == number and progress.done:
            raise Stopped("Enough.")

    return watch


@pytest.fixture
def imported(monkeypatch):
    monkeypatch.syspath_prepend(".")
    return __import__("mine")


def test_the_documented_way_keeps_state_without_playing_anything_again():
    whole = loop("mine.py:Observing")
    slates = [(each["user"], item) for each in whole.export() for item in each["slate"]]
    assert len(set(slates)) == len(slates) == 12 * 3 * 5
    shared = loop("mine.py:Observing", workers=2)
    assert not shared.facts.kept_state
    longer = resume(loop("mine.py:Observing", 1), {"loop.rounds": 3})
    for other in (shared, longer, swap(whole, from_round=3).run):
        assert history(other) == history(whole)


# One way of keeping a cap stands for the rest, in the quicker suite.
CAPPED = [CAPS[0], *(pytest.param(name, marks=pytest.mark.slow) for name in CAPS[1:])]


@pytest.mark.parametrize("name", [*CAPPED, "trains_once", "rotating", "generating", "shuffling"])
def test_state_kept_any_other_way_gives_one_history(name):
    first, second = loop(f"mine.py:{name}", seeds=[1, 2])
    assert history(second) == history(loop(f"mine.py:{name}", seed=2))
    if name in CAPS:
        assert history(first) == history(loop("mine.py:Observing", seed=1))
    with pytest.raises(Stopped):
        loop(f"mine.py:{name}", seed=1, name="cut", watch=stop_in_round(2))
    for other in (resume("cut"), swap(first, from_round=3).run):
        assert history(other) == history(first)


@pytest.mark.parametrize("name", [*CAPS, "trains_once", "rotating"])
def test_an_imported_recommender_starts_each_run_as_it_was_written(imported, name):
    given = getattr(imported, name)
    first, second = loop(given, seeds=[1, 2])
    assert history(second) == history(loop(f"mine.py:{name}", seed=2))
    for other in (loop(given, seed=1), swap(first, from_round=2).run):
        assert history(other) == history(first)


@pytest.mark.parametrize("name", ["in_a_global", "trains_once"])
def test_workers_give_way_to_code_that_keeps_state(name):
    with pytest.warns(UserWarning, match=r"keeps state \((shown|trained)\).*observe"):
        shared = loop(f"mine.py:{name}", workers=2)
    assert history(shared) == history(loop(f"mine.py:{name}"))


def test_functions_of_one_name_are_each_played_and_each_forked(imported):
    def closure(most):
        return lambda user, world, count: imported.by_degree(user, world, count, most)

    expected = [history(loop(f"mine.py:{name}", seed=2)) for name in ("top", "tail")]
    for make in (closure, lambda most: partial(imported.by_degree, most=most)):
        seconds = [loop(make(most), seeds=[1, 2])[1] for most in (True, False)]
        assert list(map(history, seconds)) == expected
        assert history(swap(seconds[0], from_round=2).run) == expected[0]


def test_a_class_that_reads_a_loop_s_variable_has_the_value_of_its_own_run():
    Path("script.py").write_text(
        "from harp.experiments import simulate, swap\n"
        "class Signed:\n"
        "    def score(self, user, items):\n"
        "        return [sign * int(item) for item in items]\n"
        "runs = []\n"
        "for sign in (1, -1):\n"
        f"    runs += simulate('shop', {QUICK}, rounds=2, recommender=Signed, seeds=[1])\n"
        "fork = swap(runs[0], from_round=2).run\n"
    )
    script = runpy.run_path("script.py", run_name="__main__")
    up, down = (next(each.export())["slate"] for each in script["runs"])
    assert up == sorted(up, reverse=True) and down == sorted(down) and up != down
    assert history(script["fork"]) == history(script["runs"][0]) and script["sign"] == -1


@pytest.mark.parametrize("read", ["SIGN = {}\nsign = lambda: SIGN", "sign = lambda: {}"])
def test_a_file_that_the_code_reads_is_part_of_it(read):
    reading = read.format("int(open('weights.txt').read())")
    scoring = "\nscore = lambda user, items: [sign() * int(i) for i in items]"
    Path("signed.py").write_text(reading + scoring)
    Path("weights.txt").write_text("1")
    (before,) = loop("signed.py:score", 2, seeds=[1])
    then = history(before)
    Path("weights.txt").write_text("-1")
    (after,) = loop("signed.py:score", 2, seeds=[1])
    assert history(after) != then
    with pytest.raises(InputError, match="no longer gives what it gave in round 1"):
        swap(before, from_round=2)
    with pytest.raises(InputError, match="no longer gives what it gave in round 2"):
        resume(before, {"loop.rounds": 3})
    with pytest.raises(InputError, match="a swap would differ by that too"):
        swap(before, {"loop.slate": 4})
    assert list_runs() == [before, after]
    assert (before.record.status, history(before)) == ("done", then)


@pytest.mark.parametrize(
    "body",
    [
        "from utils import SIGN\ndef score(user, items):\n",
        "def score(user, items):\n    from utils import SIGN\n",
        "import importlib\ndef score(user, items):\n"
        "    SIGN = importlib.import_module('utils').SIGN\n",
    ],
)
def test_each_variant_has_its_own_helpers(body):
    for folder, sign in (("v1", 1), ("v2", -1)):
        Path(folder).mkdir()
        Path(folder, "utils.py").write_text(f"SIGN = {sign}")
        Path(folder, "rec.py").write_text(body + "    return [SIGN * int(i) for i in items]")
    study = Study(variants={v: {"recommender": f"{v}/rec.py:score"} for v in ("v1", "v2")})
    up, down = (each.results()[0].ranking for each in ablate("shop", study).runs)
    assert list(down) == sorted(up) and up == down[::-1]
    assert "utils" not in sys.modules and not any("v1" in each for each in sys.path)


def test_one_run_can_hold_two_helpers_of_one_name():
    test_each_variant_has_its_own_helpers("def score(user, items):\n    from utils import SIGN\n")
    fork = swap(loop("v1/rec.py:score", 2), {"recommender": "v2/rec.py:score"}, from_round=2).run
    assert all(
        each["slate"] == sorted(each["slate"], reverse=each["round"] == 1) for each in fork.export()
    )


def test_a_stage_that_keeps_state_is_resumed_as_it_was():
    Path("tiring.py").write_text(
        "from harp.agents.stages.understand.rank import NoRanker\n"
        "class Tiring(NoRanker):\n"
        "    _met: dict = {}\n"
        "    async def rank(self, turn, pitches, facets):\n"
        "        met = self._met[turn.owner] = self._met.get(turn.owner, 0) + 3\n"
        "        return await super().rank(turn, pitches[met:] + pitches[:met], facets)\n"
    )
    settings = {**QUICK, "preset": "popularity", "understand.rank": "tiring.py:Tiring"}
    whole = simulate("shop", settings, rounds=3)
    assert history(swap(whole, from_round=3).run) == history(whole)


class Tiring:
    """Scores an item lower each time that it is shown. `shown` is a view of `counts`."""

    def __init__(self):
        self.counts = np.zeros((2, 200))
        self.shown, self.liking = self.counts[1], np.arange(200) / 200

    def __getstate__(self):
        return {**vars(self), "liking": np.zeros(200)}

    def observe(self, slates):
        self.has_observed = True
        for slate in slates:
            self.shown[list(map(int, slate.items))] += 1

    def score(self, user, items):
        return (self.liking - self.counts.sum(0))[list(map(int, items))]


def test_a_later_run_gets_a_true_copy_even_if_a_setting_of_the_object_was_changed():
    model = Tiring()
    first = history(loop(model))
    assert history(loop(model)) == first
    model.unused = 2
    assert history(loop(model)) == first
    model.liking = -model.liking
    fresh = Tiring()
    fresh.liking = -fresh.liking
    assert history(loop(model)) == history(loop(fresh)) != first


@pytest.mark.parametrize("going", ["go()", "score.fit = go"])
def test_code_that_goes_to_its_own_folder_leaves_the_store_where_it_is(going):
    here, script = Path.cwd(), Path("model/wandering.py")
    script.parent.mkdir()
    script.write_text(
        "import os\ndef go(*_): os.chdir(os.path.dirname(__file__))\n"
        f"def score(user, items): return list(map(int, items))\n{going}\n"
    )
    assert len(loop(f"{script}:score", rounds=1, seeds=[1, 2])) == 2
    assert Path.cwd() == here and not list(script.parent.glob("*.db"))


def test_a_script_that_parses_its_arguments_gets_its_defaults_and_a_fork_is_listed_as_changed():
    Path("script.py").write_text(
        "import argparse\nargparse.ArgumentParser().parse_args()\n"
        "def score(user, items): return list(map(int, items))\n"
    )
    swap(loop("script.py:score"), {"preset": "random"}, from_round=2)
    assert harp("runs").stdout.count("score, changed") == 1


def test_code_may_use_a_named_tuple():
    class Weights(NamedTuple):
        of_id: int

    def score(user, items):
        return [Weights(2).of_id * int(item) for item in items]

    assert history(loop(score)) == history(loop(lambda user, items: list(map(int, items))))


def test_an_object_that_cannot_be_copied_still_serves():
    class Client:
        def __init__(self):
            self.lock, self.calls = threading.Lock(), 0

        def score(self, user, items):
            with self.lock:
                self.calls += 1
            return [(int(item) * self.calls) % 11 for item in items]

    client = Client()
    first, again = (run("shop", recommender=client).results() for _ in range(2))
    assert first == again and client.calls == 12


def test_a_list_that_is_only_appended_to_collects_from_every_run():
    asked = []

    def score(user, items):
        asked.append(user)
        return [int(item) for item in items]

    runs = [run("shop", recommender=score) for _ in range(2)]
    assert len(asked) == 24 and not runs[1].facts.kept_state


def test_a_generator_that_is_handed_over_is_refused(imported):
    with pytest.raises(InputError, match=r"keeps state in a generator \(places\)"):
        loop(imported.generating)


def test_a_module_that_is_not_on_the_path_comes_with_the_remedy(movies):
    with pytest.raises(InputError, match=r"No module named 'elsewhere'.*PYTHONPATH"):
        run(movies, {"understand.gate": "elsewhere:MyGate"})
