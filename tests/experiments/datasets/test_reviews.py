"""Reviews wait aside while rows are dropped, and are held once."""

import pandas as pd

from harp.experiments import from_frames, run
from harp.experiments.config.resolve import resolve
from harp.experiments.datasets import reviews
from harp.experiments.runner.executors.mapped import Mapped
from harp.experiments.runner.populate import populate
from tests.experiments.datasets.samples import load_text, rows

LOG = "user,item,time,review\na,x,1, one \n,x,2,lost\na,x,3,again\nb,x,-,late\nb,y,5,\nc,y,6,six\n"


def test_each_review_stays_with_its_row_across_pieces(tmp_path, monkeypatch):
    monkeypatch.setattr(reviews, "ROWS_IN_A_PIECE", 2)
    expected = [("a", "x", "one"), ("b", "y", ""), ("c", "y", "six")]
    assert rows(load_text(tmp_path, LOG), "user", "item", "review") == expected


def test_the_column_of_reviews_may_play_another_part(tmp_path):
    dataset = load_text(tmp_path, LOG, columns={"review": "review", "persona": "review"})
    assert dataset.users["c"].persona == "six"


def long_reviews():
    pairs = [(user, (7 * user + step) % 60) for user in range(20) for step in range(6)]
    frame = pd.DataFrame(pairs, columns=["user", "item"])
    return frame.assign(review=[f"{at:05}" * 2000 for at in range(len(frame))])


def test_the_callers_frame_keeps_its_reviews():
    from_frames(frame := long_reviews())
    assert frame.equals(long_reviews())


def test_the_workers_file_holds_them_once_and_outlives_its_name(tmp_path):
    dataset = from_frames(frame := long_reviews())
    built = populate(dataset, resolve({})).built
    mapped = Mapped.write(tmp_path / "shared", dataset, built)
    assert 1.2e6 < mapped.file.stat().st_size < 1.3e6  # 120 reviews of 10,000 bytes
    theirs = mapped.read()[0]
    mapped.file.unlink()
    for each in (dataset, theirs):
        assert each.interactions["review"].tolist() == frame["review"].tolist()
    assert run(dataset, users=2).summary.cases == 2
