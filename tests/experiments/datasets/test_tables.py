"""A table reads the same however it was saved."""

import bz2
import csv
import gzip
import io
import json
import lzma
import zipfile
from datetime import datetime

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

from harp.experiments.datasets.loading import from_frames
from harp.experiments.datasets.reading import Reading
from harp.experiments.datasets.tables import File
from harp.experiments.datasets.tables.text import lines
from harp.protocols import InputError
from tests.experiments.datasets.samples import SECOND, load, load_text, rows, write

HEADER = ["user_id", "item_id", "timestamp", "rating", "review"]
CELLS = [
    ["007", "a", "1706702400", "4.5", "Café, très bon"],
    ["7", "b", "1706702401", "3", 'It said "no"'],
    ["NA", "1234567890123456789", "1706702402", "1", "Two\nlines"],
]
EXPECTED = [
    ("007", "a", 1706702400 * SECOND, 4.5, "Café, très bon"),
    ("7", "b", 1706702401 * SECOND, 3.0, 'It said "no"'),
    ("NA", "1234567890123456789", 1706702402 * SECOND, 1.0, "Two\nlines"),
]


def delimited(table=(HEADER, *CELLS), separator=",", **options):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator="\n", **options).writerows(table)
    return text.getvalue()


CLEAN = delimited()
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in CELLS]
SAVED = {
    "clean": CLEAN,
    "tabs": delimited(separator="\t"),
    "pipes": delimited(separator="|"),
    "decimal commas": delimited(separator=";").replace("4.5", "4,5"),
    "separator line": "sep=;\n" + delimited(separator=";"),
    "all quoted": delimited(quoting=csv.QUOTE_ALL),
    "space after commas": delimited(quoting=csv.QUOTE_ALL).replace('","', '", "'),
    "bom": CLEAN.encode("utf-8-sig"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN.rstrip(),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 unmarked": CLEAN.encode("utf-16-be"),
    "latin-1": CLEAN.encode("latin-1"),
    "header case": delimited([[" User ID", "ITEM_ID", "Time (s)", "Rating", "Review"], *CELLS]),
    "title": "Ratings export\nUser:,Pat\n\n" + CLEAN,
    "blank rows": delimited([HEADER, [], CELLS[0], [""] * 5, *CELLS[1:], []]),
    "dashes": delimited([HEADER, ["-"] * 5, *CELLS]),
    "trailing separators": delimited([HEADER, *([*row, ""] for row in CELLS)]),
    "repeated header": delimited([HEADER, CELLS[0], HEADER, *CELLS[1:]]),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zstd": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
    "json lines": "\n".join(map(json.dumps, RECORDS)),
    "trailing commas": "\n".join(json.dumps(row)[:-1] + ', "new": true,},' for row in RECORDS),
    "json array": json.dumps(RECORDS, indent=2),
    "json wrapped": json.dumps({"data": RECORDS}),
    "python literals": "\n".join(map(repr, RECORDS)),
    "parquet": pd.DataFrame(RECORDS).to_parquet(),
}


@pytest.mark.parametrize("way", SAVED)
def test_every_way_of_saving_gives_the_clean_result(tmp_path, way):
    dataset = load_text(tmp_path, SAVED[way])
    assert rows(dataset) == EXPECTED
    assert sum(dataset.about.skipped.values()) == (way == "dashes")


def test_a_workbook_has_its_tables_in_sheets(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    log, shop = book.create_sheet("Log"), book.create_sheet("Shop")
    for row in (["Exported today"], [], HEADER):
        log.append(row)
    for second, (user, item, _, rating, review) in enumerate(CELLS):
        log.append([user, item, datetime(2024, 1, 31, 12, 0, second), float(rating), review])
    for row in (["Item ID", "Name", "Category"], ["a", "Kettle", "Kitchen"]):
        shop.append(row)
    book.save(tmp_path / "shop.xlsx")
    dataset = load(tmp_path / "shop.xlsx")
    assert rows(dataset) == EXPECTED
    assert dataset.items["a"].categories == ("Kitchen",)


def test_a_zip_is_read_in_place(tmp_path):
    with zipfile.ZipFile(tmp_path / "export.zip", "w") as archive:
        archive.writestr("export/log.csv", CLEAN)
        archive.writestr("__MACOSX/export/._log.csv", "\0\5")
    assert rows(load(tmp_path / "export.zip")) == EXPECTED


def test_dataframes_are_read_like_files():
    frame = pd.DataFrame(RECORDS).astype({"rating": float})
    frame["timestamp"] = pd.to_datetime(frame["timestamp"].astype(int), unit="s", utc=True)
    items = pd.DataFrame({"title": ["Kettle"], "tags": [["tea"]]}, pd.Index(["a"], name="item_id"))
    users = pd.DataFrame({"user_id": [7], "instruction": ["Something warm"]})
    dataset = from_frames(frame, items, users)
    assert rows(dataset) == EXPECTED
    assert (dataset.items["a"].title, dataset.items["a"].categories) == ("Kettle", ("tea",))
    assert dataset.users["7"].instruction == "Something warm"


def test_long_numeric_ids_keep_their_digits_beside_a_gap(tmp_path):
    frame = pd.DataFrame({"user": pd.array([1234567890123456789, None]), "item": [1, 2]})
    records = '{"user": 1234567890123456789, "item": 1}\n{"user": null, "item": 2}'
    for content in (frame.to_parquet(), records):
        dataset = load_text(tmp_path, content)
        assert rows(dataset, "user", "item") == [("1234567890123456789", "1")]
        assert dataset.about.skipped == {"no user or no item": 1}


def test_whole_numbers_that_pandas_wrote_with_a_point_are_ids(tmp_path):
    assert rows(load_text(tmp_path, "user,item\n1.0,1.0\n2.0,1.5"), "user", "item") == [
        ("1", "1.0"),
        ("2", "1.5"),
    ]


def test_other_names_and_positions_can_be_mapped(tmp_path):
    named = load_text(tmp_path, "who,what\nann,tea", columns={"user": "Who", "item": "what"})
    bare = load_text(tmp_path, "tea ann\njam bob", columns={"user": 2, "item": 1})
    assert rows(named, "user", "item") == [("ann", "tea")]
    assert rows(bare, "user", "item") == [("ann", "tea"), ("bob", "jam")]


def test_a_log_with_no_header_can_have_an_item_table(tmp_path):
    write(tmp_path, {"log.csv": "ann,1\nbob,2", "items.csv": "item_id,title\n1,Tea"})
    dataset = load(tmp_path, columns={"user": 1, "item": 2})
    assert (rows(dataset, "user"), dataset.items["1"].title) == ([("ann",), ("bob",)], "Tea")


def test_items_can_go_by_their_titles(tmp_path):
    dataset = load_text(tmp_path, "user,movie\nann,Heat (1995)", columns={"title": "movie"})
    assert dataset.items["Heat (1995)"].attributes == {"year": ("1995",)}


def test_another_encoding_is_noted_and_can_be_named(tmp_path):
    saved = "user,item\nЯна,чай".encode("cp1251")
    assert "data.encoding" in load_text(tmp_path, saved).about.notes[0]
    assert rows(load_text(tmp_path, saved, encoding="cp1251"), "user") == [("Яна",)]


@pytest.mark.parametrize("review", ["Café \x81", "Crème brûlée"])
def test_latin_1_is_read_wherever_its_first_accent_is(tmp_path, review):
    plain = "".join(f"ann,{item},fine\n" for item in range(80_000))
    dataset = load_text(tmp_path, f"user,item,review\n{plain}bob,1,{review}".encode("latin-1"))
    assert dataset.interactions["review"].iloc[-1] == review


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_large_file_is_cut_between_letters(tmp_path, encoding):
    written = [f"{number},thé 中 😀" for number in range(120_000)]
    write(tmp_path, {"big": "\n".join(written).encode(encoding)})
    assert list(lines(File(tmp_path / "big"), Reading())) == written


def test_a_file_has_one_encoding_throughout(tmp_path):
    plain = "".join(f"ann,{item},fine\n" for item in range(160_000))
    joined = f"user,item,review\nann,é,\n{plain}".encode() + "bob,1,Crème".encode("cp1252")
    with pytest.raises(InputError, match=r"line 160003 cannot be read as utf_8.*data.encoding"):
        load_text(tmp_path, joined)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize("title", ["£5", "Egg\xa0Timer ™", "½ pint – “best”", "ÉCOLE", "°"])
def test_a_few_odd_letters_do_not_mislead(tmp_path, encoding, title):
    for end in ("", "\n"):
        dataset = load_text(tmp_path, f"user,item,review\n1,2,{title}{end}".encode(encoding))
        assert rows(dataset, "review") == [(title,)]


def test_a_stray_quote_in_a_tab_separated_file_is_text(tmp_path):
    dataset = load_text(tmp_path, 'user\titem\treview\nann\ta\t"so so\nbob\tb\tfine\n')
    assert rows(dataset, "review") == [('"so so',), ("fine",)]


@pytest.mark.parametrize(
    ("content", "settings", "message"),
    [
        ("", {}, "is empty"),
        ("user,item\n", {}, "no row with both"),
        ("who,item\na,b", {}, "'who', 'item'.*data.columns.user"),
        ("user,item,when\na,b,1", {"columns": {"time": "whne"}}, "Did you mean 'when'"),
        ('user,item,review\na,b,"open\nc,d,e\n', {}, "line 2: a quote opens"),
        ("user,item\na,b\n1.23457E+18,b", {}, "line 3.*lost digits"),
        ("user;item\na;b\na;9,78044E+12", {}, "line 3.*lost digits"),
        ("user;item\na;b\na;1E+12", {}, "line 3.*lost digits"),
        ("user,item\na,b", {"encoding": "klingon"}, "data.encoding"),
        (gzip.compress(CLEAN.encode())[:-20], {}, "cannot be read"),
        (b"\xd0\xcf\x11\xe0rest", {}, "Save it as .xlsx"),
        ('[\n{"user": "a",, }\n]', {}, "line 2 is not valid JSON"),
    ],
)
def test_bad_input_gets_its_cause(tmp_path, content, settings, message):
    with pytest.raises(InputError, match=message):
        load_text(tmp_path, content, **settings)


def test_two_tables_of_interactions_need_a_choice(tmp_path):
    write(tmp_path, {"may.csv": "user,item\na,1", "june.csv": "user,item\nb,2"})
    with pytest.raises(InputError, match=r"june.csv, may.csv.*data.files.interactions"):
        load(tmp_path)
    assert rows(load(tmp_path, files={"interactions": "may.csv"}), "user") == [("a",)]


def test_a_missing_path_suggests_its_neighbour(tmp_path):
    (tmp_path / "exports" / "shop").mkdir(parents=True)
    with pytest.raises(InputError, match=r"Did you mean '.*exports.shop'"):
        load(tmp_path / "exprts" / "shop")
    with pytest.raises(InputError, match="Did you mean 'demo'"):
        load("dmeo")
