"""Public datasets, against counts made with the standard library alone."""

import csv
import gzip
import json
from collections import Counter

import pytest

from harp.experiments import describe_dataset, known_interactions, run, simulate
from tests.experiments.datasets.samples import SHARED, load, rows, targets

pytestmark = pytest.mark.skipif(not SHARED.is_dir(), reason="needs the data in ../shared/data")

PAIR = ["user", "item"]
EVENTS = {
    "ml-latest-small": ("ratings.csv", "userId", "movieId"),
    "amazon-office": ("interactions.csv", "user_id", "item_id"),
    "amazon-magazines": ("Magazine_Subscriptions_5.json.gz", "reviewerID", "asin"),
    "yelp": ("review_subset.json", "user_id", "item_id"),
    "samples/amazon-2023": ("Gift_Cards.sample.jsonl", "user_id", "parent_asin"),
    "samples/yelp-2014": ("review_subset.json", "user_id", "business_id"),
}


def distinct_pairs(name):
    file, user, item = EVENTS[name]
    opener = gzip.open if file.endswith(".gz") else open
    with opener(SHARED / name / file, "rt", encoding="utf-8") as lines:
        records = csv.DictReader(lines) if file.endswith(".csv") else map(json.loads, lines)
        return {(record[user], record[item]) for record in records}


@pytest.mark.parametrize("name", EVENTS)
def test_counts_match_and_the_gate_can_see(name, tmp_path):
    dataset, pairs = load(SHARED / name), distinct_pairs(name)
    assert sorted(rows(dataset, "user", "item")) == sorted(pairs)
    report = describe_dataset(dataset)
    assert report.channels["preference"] >= 0.9
    if not name.startswith("samples"):
        assert report.evaluable == sum(n >= 3 for n in Counter(user for user, _ in pairs).values())
        summary = run(dataset, users=3, store=tmp_path / "harp.db").summary
        assert (summary.users, summary.failed) == (3, 0)


def test_amazon_2014s_python_literals(tmp_path):
    meta = SHARED / "samples/amazon-2014/meta_Amazon_Instant_Video.json"
    (tmp_path / "reviews.json").write_text('{"reviewerID": "A1", "asin": "B000GFDAUG"}')
    dataset = load(tmp_path, files={"items": str(meta)})
    assert len(dataset.items) == len(meta.read_text().splitlines())
    assert dataset.items["B000GFDAUG"].categories == ("Amazon Instant Video",)


def test_on_jester_a_loop_puts_popularity_ahead_of_random():
    jester = load(SHARED / "jester", sample_users=600)
    liked = [
        simulate(jester, preset=preset, rounds=1, users=300).summary.rounds[0]["satisfaction"]
        for preset in ("popularity", "random")
    ]
    assert liked[0] > liked[1]


def test_a_shops_invoices_read_with_no_setting():
    dataset = load(SHARED / "online-retail")
    with gzip.open(SHARED / "online-retail/2011-01-to-04.csv.gz", "rt", encoding="utf-8") as file:
        lines = [line for line in csv.DictReader(file) if line["CustomerID"]]
    assert dataset.items["85123A"].title == "WHITE HANGING HEART T-LIGHT HOLDER"
    assert dataset.about.skipped["a return"] == sum(int(line["Quantity"]) <= 0 for line in lines)
    first_invoice = {}
    for line in (line for line in lines if int(line["Quantity"]) > 0):
        pair = line["CustomerID"].removesuffix(".0"), line["StockCode"]
        first_invoice.setdefault(pair, line["InvoiceNo"])
    known = {first_invoice[pair] for pair in known_interactions(dataset)[PAIR].itertuples(False)}
    tested = {first_invoice[pair] for pair in targets(dataset).items()}
    assert len(tested) > 800
    assert not tested & known
