"""InstructRec, on files written to its documented layout. The real ones are not at hand."""

import pickle
from pathlib import Path

import pytest

from harp.experiments.datasets.dataset import User
from harp.protocols import InputError
from tests.experiments.datasets.pickles.write import frame
from tests.experiments.datasets.samples import load, rows, write

PICKLES = {path.stem: path.read_bytes() for path in Path(__file__).parent.glob("pickles/*.pkl")}
PICKLES["installed pandas"] = pickle.dumps(frame())
MAPPING = "index,asin,title,description\n" + "".join(
    f"{index},B00{index},{title},\"['About {title}']\"\n" for index, title in enumerate("ABCDE")
)
PROCESSED = {
    "instructrec-books.inter": "user_id\titem_id\trating\ttimestamp\n"
    "0\t1\t5\t2\n0\t2\t5\t0\n0\t0\t5\t1\n",
    "instructrec-books.meta": "item_id\tasin\ttitle\tdescription\n1\tB001\tB\tAbout B\n",
    "instructrec-books.text": 'user_id\titem_id\treview_text\n0\t1\t"so\tgripping"\n',
    "instructrec-books.instruction": "user_id\tinstruction\tpersona\n0\tSomething tense\tA nurse\n",
}
ANN = User(instruction="Something tense", persona="A nurse", candidates=("3", "1", "4"))


def release(folder, pickled, name="books", mapping=MAPPING):
    files = {f"{name}All_recagent.pkl": pickled, f"combined_{name}_asin_mapping.csv": mapping}
    return write(folder, files)


@pytest.mark.parametrize("writer", sorted(PICKLES))
def test_the_release_as_any_pandas_wrote_it(tmp_path, writer):
    dataset = load(release(tmp_path, PICKLES[writer], "reads"))
    assert rows(dataset) == [
        ("ann", "2", 0, None, "dull"),
        ("ann", "0", 1, None, "fine"),
        ("ann", "1", 2, None, "gripping"),
        ("bob", "3", 3, None, "long"),
        ("bob", "2", 4, None, ""),
        ("bob", "0", 5, None, "sweet"),
    ]
    assert dataset.users["ann"] == ANN
    assert (dataset.items["4"].title, dataset.items["4"].description) == ("E", "About E")
    about = dataset.about
    assert (about.benchmark, about.domain, about.timed) == ("goodreads", "books", False)


def test_users_can_go_by_row_as_in_published_lists(tmp_path):
    dataset = load(release(tmp_path, pickle.dumps(frame())), columns={"user": "row"})
    assert dataset.users["0"] == ANN


def test_a_pickle_with_a_suffix_is_read_and_points_to_numbering_by_row(tmp_path):
    files = {"booksAll_recagent_1ads.pkl": pickle.dumps(frame())}
    dataset = load(write(tmp_path, files | {"combined_books_asin_mapping.csv": MAPPING}))
    assert "data.columns.user=row" in str(dataset.unknown_user("1", dataset.users))


def test_the_processed_layout_takes_candidates_from_a_pickle_beside_it(tmp_path):
    dataset = load(write(tmp_path, PROCESSED))
    assert rows(dataset, "item", "rating", "review")[0] == ("1", None, "so\tgripping")
    assert dataset.users == {"0": ANN.model_copy(update={"candidates": ()})}
    assert load(release(tmp_path, pickle.dumps(frame()))).users == {"0": ANN}


def test_yelps_description_is_read_as_fields(tmp_path):
    description = (
        "categories: Thai, Food | stars: 4.5 | review_count: 31 | city: Tampa | "
        "attributes: {'GoodForKids': 'True', 'Ambience': \"\"{'casual': True}\"\"}"
    )
    mapping = f'index,asin,title,description\n0,x,Lotus,"{description}"'
    lotus = load(release(tmp_path, pickle.dumps(frame()), "yelp", mapping)).items["0"]
    assert (lotus.title, lotus.categories, lotus.rating_count) == ("Lotus", ("Thai", "Food"), 31)
    assert lotus.attributes == {"ambience": ("casual",), "city": ("Tampa",), "good_for": ("kids",)}


def test_a_case_whose_target_is_a_repeat_loses_its_instruction(tmp_path):
    repeating = frame().assign(asin=[[1, 0, 1], [3, 2, 0]])
    dataset = load(release(tmp_path, pickle.dumps(repeating)))
    assert dataset.users["ann"] == User(persona="A nurse")
    assert dataset.users["bob"].candidates == ("4", "0", "1")
    assert "1 user" in dataset.about.notes[0]


def test_preparation_does_not_leave_a_case_for_an_item_it_removed(tmp_path):
    dataset = load(release(tmp_path, pickle.dumps(frame())), k_core=2)
    assert dataset.users["ann"] == User(persona="A nurse")
    assert "removed the test item of 1 user" in dataset.about.notes[0]
    assert "1 shipped candidate list" in dataset.about.notes[1]


class Touches:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_any_other_type_is_refused_by_name_and_never_run(tmp_path):
    pickled = pickle.dumps(frame().assign(persona=Touches(tmp_path / "touched")))
    with pytest.raises(InputError, match=r"names _?io\.open, which is not allowed"):
        load(release(tmp_path, pickled))
    assert not (tmp_path / "touched").exists()


@pytest.mark.parametrize(
    ("pickled", "message"),
    [
        (pickle.dumps(frame())[:200], "was refused"),
        (pickle.dumps([1, 2]), "not a DataFrame"),
        (pickle.dumps(frame().drop(columns="asin")), "no column `asin`"),
        (pickle.dumps(frame().assign(reviewText=[["one"], []])), "row 1.*parallel"),
    ],
    ids=["cut short", "a list", "no histories", "uneven lists"],
)
def test_a_wrong_pickle_gets_its_cause(tmp_path, pickled, message):
    with pytest.raises(InputError, match=message):
        load(release(tmp_path, pickled))
