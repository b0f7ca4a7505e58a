import gzip
import io
import zipfile

import pytest

from harp.experiments.datasets import limits
from harp.protocols import InputError
from tests.experiments.datasets.samples import load, load_text, write

ROWS = b"user,item\n" + b"ann,tea\n" * 500_000


@pytest.fixture
def small_allowance(monkeypatch):
    monkeypatch.setattr(limits, "ALWAYS_ALLOWED", limits.MIB)


def test_a_line_without_end_is_refused(tmp_path):
    packed = gzip.compress(b"user,item\na," + b"x" * (limits.LONGEST_LINE + 1), 1)
    with pytest.raises(InputError, match="line 2 is longer than 16 MiB"):
        load_text(tmp_path, packed)


@pytest.mark.parametrize("depth", [101, 100_000])
def test_deep_nesting_is_refused(tmp_path, depth):
    deep = "[" * depth + "]" * depth
    with pytest.raises(InputError, match="line 2 is nested more than 100"):
        load_text(tmp_path, f'{{"user": 1, "item": 1}}\n{{"user": 1, "item": 2, "x": {deep}}}')
    write(tmp_path, {"in/log.csv": "user,item\na,b", "in/items.csv": f"item,genres\nb,{deep}"})
    with pytest.raises(InputError, match=r"items\.csv, line 2 is nested"):
        load(tmp_path / "in")


def test_brackets_in_text_are_not_nesting(tmp_path):
    review = "(" * 500
    dataset = load_text(tmp_path, f'{{"user": 1, "item": 1, "text": "{review}"}}')
    assert dataset.interactions["review"].tolist() == [review]


@pytest.mark.parametrize("name", ["log.csv.gz", "log.zip", "log.xlsx"])
def test_extreme_compression_is_refused(tmp_path, small_allowance, name):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("log.csv", ROWS)
    content = gzip.compress(ROWS) if name.endswith(".gz") else packed.getvalue()
    with pytest.raises(InputError, match="more than 200 times its size"):
        load_text(tmp_path, content, name)


def test_compressed_json_is_measured_before_it_is_parsed(tmp_path, small_allowance):
    too_deep_to_parse = b'{"x": ' + b"[" * 200 + b"\n"
    row = b'{"user": 1, "item": 2}\n'
    with pytest.raises(InputError, match="more than 200 times its size"):
        load_text(tmp_path, gzip.compress(row * 3000 + too_deep_to_parse + row * 200_000))


def test_a_file_past_the_largest_size_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "LARGEST_FILE", len(ROWS) - 1)
    with pytest.raises(InputError, match="GiB, which is the limit"):
        load_text(tmp_path, gzip.compress(ROWS))


def test_a_csv_is_judged_by_its_rows_as_well_as_its_bytes(tmp_path, monkeypatch, small_allowance):
    """Half a million short rows take about 70 MiB, though they are 4 MB."""
    monkeypatch.setattr(limits, "memory_limit", lambda: 45 * limits.MIB)
    with pytest.raises(InputError, match="would take at least"):
        load_text(tmp_path, ROWS)
    as_large = b"user,item,review\n" + (b"ann,tea," + b"x" * 400 + b"\n") * 10_000
    assert len(load_text(tmp_path, as_large).interactions) == 1
