import pytest

from harp.protocols import InputError
from tests.experiments.datasets.samples import SECOND, load_text, rows

NOON = 1706702400 * SECOND  # 2024-01-31 12:00 UTC
HOUR = 3600 * SECOND


def times(folder, *cells, **settings):
    lines = [f"ann;{item};{cell}" for item, cell in enumerate(cells)]
    dataset = load_text(folder, "\n".join(["user;item;time", *lines]), **settings)
    return [time for (time,) in rows(dataset, "time")]


@pytest.mark.parametrize(
    "pair",
    [
        ("1706702400", "1706702401"),
        ("1706702400.0", "1706702401.0"),
        ("1,706,702,400", "1.706.702.401"),
        ("1.7067024E9", "1.706702401e+09"),
        ("1706702400000", "1706702401000"),
        ("1706702400", "1706702401000"),
        ("1706702400000000", "1706702401000000000"),
        ("2024-01-31T12:00:00Z", "2024-01-31T17:30:01+05:30"),
        ("2024-01-31 12:00", "2024/01/31 12:00:01"),
        ("31/01/2024 12:00", "31.01.2024 12:00:01"),
        ("1/31/24 12:00 PM", "1/31/2024 12:00:01 PM"),
        ("31 Jan 2024 12:00", "January 31, 2024 12:00:01"),
        ("45322.5", "45322,500011574"),
        ("20240131120000", "20240131120001"),
    ],
)
def test_noon_and_one_second_later(tmp_path, pair):
    assert times(tmp_path, *pair) == [NOON, NOON + SECOND]


def test_nanoseconds_survive_a_gap_in_the_column(tmp_path):
    assert times(tmp_path, NOON + 1, "-", NOON + 2) == [NOON + 1, NOON + 2]


def test_day_or_month_first_is_asked_not_guessed(tmp_path):
    with pytest.raises(InputError, match=r"line 3: '01/02/2024'.*data.date_order=day-first"):
        times(tmp_path, "01/01/2024", "01/02/2024")
    assert times(tmp_path, "01/02/2024", date_order="day-first") == [NOON + 12 * HOUR]
    assert times(tmp_path, "02/01/2024", date_order="month-first") == [NOON + 12 * HOUR]
    assert times(tmp_path, "01/02/2024", "31/01/2024") == [NOON + 12 * HOUR, NOON - 12 * HOUR]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (("13/01/2024", "14/01/2024", "01/15/2024"), "line 4.*another order"),
        (("1.70670E+12", "1.70671E+12"), "rounded by a spreadsheet"),
        (("Monday", "now", "12:30"), "line 2: 'Monday' is not a time.*data.columns.time"),
    ],
)
def test_times_that_cannot_order_a_history_are_refused(tmp_path, cells, message):
    with pytest.raises(InputError, match=message):
        times(tmp_path, *cells)


def test_the_unit_can_be_stated(tmp_path):
    assert times(tmp_path, 45322, time_unit="ms") == [45322 * 10**6]


def test_a_date_and_a_time_of_day_are_joined(tmp_path):
    dataset = load_text(tmp_path, "user,item,Date,Time\nann,a,2024-01-31,12:00:01")
    assert rows(dataset, "time") == [(NOON + SECOND,)]
