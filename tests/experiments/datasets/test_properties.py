"""Seeded properties of the parsers, against the standard library's writers."""

import contextlib
import csv
import io
import json
import pickle
from datetime import UTC, datetime, timedelta

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harp.experiments.config.data import DataSettings
from harp.experiments.datasets.formats.pickles import read_columns
from harp.experiments.datasets.loading import from_frames
from harp.experiments.datasets.tables import File
from harp.experiments.datasets.tables.records import literal
from harp.experiments.datasets.values import phrases, prose
from harp.protocols import InputError
from tests.experiments.datasets.samples import load_text, rows, write

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=40)

ids = st.text("07NAé-_,;|\"'x", min_size=1, max_size=20)
reviews = st.text('ab é中😀,;|\t\n"\\{', max_size=30).map(str.strip)
events = st.lists(st.tuples(ids, ids, reviews), min_size=1, max_size=8, unique_by=lambda r: r[:2])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("properties")


@seeded
@given(
    events,
    st.sampled_from(",;\t|"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32"]),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from([101, 1 << 20]),
)
def test_what_the_csv_module_writes_is_read_back(folder, table, separator, encoding, end, block):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator=end)
    writer.writerows([("user", "item", "review"), *table])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("harp.experiments.datasets.tables.text.MIB", block)
        dataset = load_text(folder, text.getvalue().encode(encoding))
    assert rows(dataset, "user", "item", "review") == table


@seeded
@given(events, st.sampled_from([json.dumps, repr]))
def test_json_and_python_lines_are_read_back(folder, table, spell):
    lines = [spell({"user": user, "item": item, "text": text}) for user, item, text in table]
    assert rows(load_text(folder, "\n".join(lines)), "user", "item", "review") == table


@seeded
@given(
    st.lists(st.integers(10**8, 3 * 10**9), min_size=1, max_size=5),
    st.sampled_from(["%Y-%m-%dT%H:%M:%SZ", "%d/%m/%Y %H:%M:%S", "%d %b %Y %I:%M:%S %p", "serial"]),
)
def test_any_time_is_read_to_the_second(seconds, spelling):
    start = datetime(1970, 1, 1, tzinfo=UTC)
    cells = [
        repr(second / 86400 + 25569)
        if spelling == "serial"
        else (start + timedelta(seconds=second)).strftime(spelling)
        for second in seconds
    ]
    frame = pd.DataFrame({"user": "a", "item": range(len(cells)), "time": cells})
    dataset = from_frames(frame, settings=DataSettings(date_order="day-first"))
    assert dataset.interactions["time"].tolist() == [second * 10**9 for second in seconds]


@seeded
@given(st.lists(st.text("0123456789-/.,:eE+ T٣", max_size=22), min_size=1, max_size=4))
def test_any_cells_give_times_and_ratings_or_a_message(cells):
    frame = pd.DataFrame({"user": "a", "item": range(len(cells)), "time": cells, "rating": cells})
    with contextlib.suppress(InputError):
        dataset = from_frames(frame)
        assert dataset.interactions["rating"].dropna().between(0, 5).all()
        assert len(dataset.interactions) + sum(dataset.about.skipped.values()) == len(cells)


@seeded
@given(
    st.sampled_from([b"", b"user,item\n", b'{"user":', b"PK\3\4", b"PAR1"]), st.binary(max_size=60)
)
def test_any_bytes_give_a_dataset_or_a_message(folder, start, rest):
    with contextlib.suppress(InputError):
        dataset = load_text(folder, start + rest)
        assert (dataset.interactions[["user", "item"]] != "").all(axis=None)


@seeded
@given(st.lists(st.text("abc'\",&", min_size=1).filter(lambda text: "a" in text), unique=True))
def test_a_list_and_its_spellings_give_the_same_phrases(entries):
    assert literal(repr(entries), "") == entries
    for cell in (entries, repr(entries), json.dumps(entries)):
        assert phrases(cell, "") == tuple(entries)
        assert prose(cell, "") == " ".join(entries)


@seeded
@given(
    st.lists(
        st.tuples(st.text(max_size=5), st.lists(st.integers(0, 9)), st.integers(0, 9)), min_size=1
    ),
    st.integers(2, 5),
)
def test_a_pickled_frame_is_rebuilt_without_pandas(folder, table, protocol):
    frame = pd.DataFrame(table, columns=["text", "list", "number"]).assign(
        twice=lambda f: f.number * 2
    )
    write(folder, {"frame.pkl": pickle.dumps(frame.copy(), protocol)})
    assert read_columns(File(folder / "frame.pkl")) == frame.to_dict("list")
