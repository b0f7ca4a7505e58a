"""Links between users."""

import pandas as pd
import pytest

from harp.experiments import Dataset, from_frames
from harp.protocols import InputError
from tests.experiments.datasets.samples import load, write
from tests.support.command import harp_json

LOG = "user,item\nann,x\nbob,x\neve,y\n"
LINKS = [("ann", "bob", 1.0), ("eve", "ann", 0.5), ("bob", "zed", 1.0)]
SAVED = {
    "bare": "ann bob 1\neve ann 0.5\nbob zed 1\n",
    "header": "user_id,friend_id,weight\nann,bob,1\neve,ann,0.5\nbob,zed,\n",
    "other names": "Friends\n\na;b;strength\nann;bob;1\neve;ann;0,5\nbob;zed;1\n",
    "reversed": "weight,to,from\n1,bob,ann\n0.5,ann,eve\n1,zed,bob\n",
    "index": ",source,target,weight\n0,ann,bob,1\n1,eve,ann,0.5\n2,bob,zed,1\n",
    "parquet": pd.DataFrame(LINKS, columns=["source", "target", "weight"]).to_parquet(),
}


def linked(folder, content, **settings):
    write(folder, {"log.csv": LOG, "trust.txt": content})
    return load(folder, files={"links": "trust.txt"}, **settings)


def edges(dataset):
    return list(dataset.links.itertuples(index=False, name=None))


@pytest.mark.parametrize("way", SAVED)
def test_links_read_the_same_however_they_were_saved(tmp_path, way):
    dataset = linked(tmp_path, SAVED[way])
    assert edges(dataset) == LINKS == edges(Dataset.from_parts(dataset.to_parts()))
    assert len(dataset.interactions) == 3


def test_undirected_links_hold_both_ways_and_bad_ones_are_counted(tmp_path):
    dataset = linked(tmp_path, "ann,bob\nbob,ann\nann,ann\neve,ann\neve,ann\nbob,", directed=False)
    assert sorted(each[:2] for each in edges(dataset)) == [
        *(("ann", "bob"), ("ann", "eve"), ("bob", "ann"), ("eve", "ann"))
    ]
    assert sum(dataset.about.skipped.values()) == 3


def test_links_are_reported_and_taken_from_frames(tmp_path):
    linked(tmp_path, SAVED["bare"])
    report = harp_json("data", tmp_path, "--set", "data.files.links=trust.txt")
    assert (report["links"], report["links_to_unknown"], report["users"]) == (3, 1, 3)
    log = pd.DataFrame({"user": [1, 2], "item": [5, 5]})
    assert edges(from_frames(log, links=pd.DataFrame([[1, 2]]))) == [("1", "2", 1.0)]
    with pytest.raises(InputError, match="no link between two users"):
        from_frames(log, links=pd.DataFrame([[8, 9]]))
