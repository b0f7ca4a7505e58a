"""Every table of a folder is used, or is named."""

import re
import shlex

import pytest

from harp.experiments import load_dataset
from harp.experiments.api.settings import resolve
from harp.experiments.cli.options import overrides
from harp.protocols import InputError
from tests.experiments.datasets.samples import choices, last_choices, load, said, targets, write

LOG = choices(users=12, items=20, each=6)
TIMED = LOG.set_axis(["user_id", "item_id", "timestamp"], axis=1)
EVENTS = {"events.csv": TIMED.to_csv(index=False)}


def table(header, row, numbers=range(1, 21)):
    return "\n".join([header, *(row.format(n=n, code=900 + n % 2) for n in numbers)])


def test_properties_in_shards_and_a_tree_of_categories(tmp_path):
    header = "timestamp,itemid,property,value"
    files = {
        "category_tree.csv": "categoryid,parentid\n900,800\n901,800\n800,700\n700,",
        "item_properties_part1.csv": table(header, "9,{n},categoryid,555"),
        "item_properties_part2.csv": table(header, "1,{n},categoryid,{code}"),
    }
    dataset = load(write(tmp_path, EVENTS | files))
    assert targets(dataset) == last_choices(LOG)
    assert dataset.items["3"].categories == ("category 901", "category 800", "category 700")
    assert not dataset.about.notes


def test_tables_that_say_different_things_of_the_items_are_joined(tmp_path):
    files = {
        "products_1.csv": table("item_id,name,aisle_id", "{n},Thing {n},{code}", range(1, 9)),
        "products_2.csv": table("item_id,name,aisle_id", "{n},Thing {n},{code}", range(9, 21)),
        "aisles.csv": "aisle_id,name\n900,Tea\n901,Jam",
        "tagging.csv": table("item_id,genre", "{n},Jazz\n{n},Folk"),
        "makers.csv": table("item_id,hersteller", "{n},Acme"),
    }
    item = load(write(tmp_path, EVENTS | files)).items["11"]
    assert (item.title, item.categories) == ("Thing 11", ("Jazz", "Folk"))
    assert item.attributes == {"hersteller": ("Acme",), "aisle": ("Jam",)}


def test_an_item_table_is_known_by_its_ids_and_its_titles_by_their_look(tmp_path):
    files = {"artikel.csv": table("item_id,Bezeichnung,Farbe", "{n},Tasse {n},rot")}
    item = load(write(tmp_path, EVENTS | files)).items["3"]
    assert (item.title, item.attributes) == ("Tasse 3", {"farbe": ("rot",)})


@pytest.mark.parametrize("in_lines", [[], ["user_id"]])
def test_orders_give_their_lines_users_and_times(tmp_path, in_lines):
    log = TIMED.assign(order_id=7919 * (LOG["user"] * 10 + LOG["step"]) % 1009)
    orders = log[["order_id", "user_id", "timestamp"]].to_csv(index=False)
    lines = log[["order_id", "item_id", *in_lines]].sort_values("item_id").to_csv(index=False)
    dataset = load(write(tmp_path, {"orders.csv": orders, "order_items.csv": lines}))
    assert (targets(dataset), dataset.about.notes) == (last_choices(LOG), ())
    with pytest.raises(InputError, match=r"orders\.csv, line 74: order_id '\d+' has a second row"):
        load(write(tmp_path, {"orders.csv": orders + orders.split()[1]}))


def test_two_tables_of_titles_need_a_choice(tmp_path):
    files = {f"items_{age}.csv": table("item_id,title", "{n},Thing") for age in ("old", "new")}
    with pytest.raises(InputError, match="several tables of items"):
        load(write(tmp_path, EVENTS | files))


@pytest.mark.parametrize(
    ("name", "content", "hint"),
    [
        ("more.csv", "user_id,item_id\n1,2", "data.files.test='more.csv'"),
        ("friends.csv", table("a,b", "{n},{n}", range(1, 9)), "data.files.links='friends.csv'"),
        ("sortiment.csv", table("nr,name", "{n},Tasse"), "data.columns.item_id='nr'"),
        ("remarks.csv", table("item_id,opinion", "{n},Good\n{n},Bad"), "remarks.csv fits the log"),
        ("weather.csv", "day,rain\nMonday,no", "Not used: weather.csv."),
        ("older/events.csv", "user_id,item_id\n1,2", "older/events.csv has the log's columns"),
        ("clicks.log", "user_id,item_id\n1,2", "Not used: clicks.log."),
    ],
)
def test_a_file_that_is_not_used_is_named(tmp_path, name, content, hint):
    dataset = load(write(tmp_path, EVENTS | {name: content}))
    assert hint in said(dataset)
    assert not dataset.items


def test_what_harp_leaves_in_a_folder_does_not_make_it_other_data(tmp_path):
    before = load(write(tmp_path, EVENTS)).digest
    left = {"harp.db": b"SQLite format 3\0", "own.py": "import harp", "report/hits.csv": "a,b\n1,2"}
    assert load(write(tmp_path, left)).digest == before


@pytest.mark.parametrize("name", ["shop.part{}.inter", "fold_{}.csv"])
def test_numbered_parts_of_a_split_get_a_question_whose_answers_work(tmp_path, name):
    steps = ([0, 2, 4, 5], [3], [1])
    parts = (TIMED[LOG["step"].isin(each)].to_csv(index=False, sep="\t") for each in steps)
    write(tmp_path, {name.format(at): text for at, text in enumerate(parts, 1)})
    with pytest.raises(InputError, match="parts of a split") as asked:
        load(tmp_path)
    answers = re.findall(r": (--set .*?')\.(?: |$)", str(asked.value))
    as_split, joined = (
        load_dataset(tmp_path, resolve(overrides(shlex.split(each)[1::2])).data) for each in answers
    )
    assert targets(as_split) == last_choices(LOG[LOG["step"] == 1])
    assert targets(joined) == last_choices(LOG)


def test_shards_are_joined_and_said_to_be(tmp_path):
    files = {f"day{n}.csv": TIMED[LOG["step"] // 3 == n].to_csv(index=False) for n in (0, 1)}
    dataset = load(write(tmp_path, files))
    assert targets(dataset) == last_choices(LOG)
    assert dataset.about.notes == ("2 files named like day0.csv were joined as one log.",)
