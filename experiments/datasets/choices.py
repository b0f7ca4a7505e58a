"""Which rows of a log are choices, and to which part of a split each belongs."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from harp.experiments.datasets.columns import key
from harp.experiments.datasets.reading import Reading
from harp.experiments.datasets.tables import Table
from harp.experiments.datasets.tables.table import Mask
from harp.experiments.datasets.values import BLANKS, numbers, signed_numbers, texts
from harp.protocols import InputError
from harp.protocols.errors import unknown

SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("valid", "validation", "val", "dev"), "valid"),
    **dict.fromkeys(("test", "testing"), "test"),
}
TRUTH = {
    **dict.fromkeys(("1", "1.0", "1,0", "1.00", "+1", "true", "t", "yes", "y"), True),
    **dict.fromkeys(("0", "0.0", "0,0", "0.00", "-1", "-1.0", "false", "f", "no", "n"), False),
}
_NOT_CHOSEN = re.compile(
    r"impress|shown|^show$|display|expos|served|skip|dislik|ignor|dismiss|^no(t|n|click|ne|$)"
    r"|unclick|negative|remove|hide"
)
_OF_LIKING = re.compile(r"(is|was)?(liked?|relevant)")
_RETURNED = re.compile(r"return|refund|cancel|credit(note|memo)")


def returns(table: Table, parts: dict[str, str], reading: Reading) -> Mask:
    """Rows that undo a purchase. The purchase stays, since nobody knew then that it would be."""
    found = np.zeros(len(table.frame), bool)
    if name := parts.get("quantity"):
        found |= signed_numbers(table.frame[name]) <= 0
    if (name := parts.get("event")) and not reading.settings.positive:
        found |= _matching(_values(table, name), _RETURNED)
    return found


def liking_column(names: Sequence[str]) -> str | None:
    """In a table of truth. In a log, a choice that was not liked is still a choice."""
    return next((name for name in names if _OF_LIKING.fullmatch(key(name))), None)


def unlabelled(table: Table, parts: dict[str, str]) -> Mask:
    blank: Mask = _values(table, parts["label"]).isin([*BLANKS, "na"]).to_numpy()
    return blank


def chosen(table: Table, parts: dict[str, str], reading: Reading) -> Mask:
    """False for a row that was only shown."""
    label, event, positive = parts.get("label"), parts.get("event"), reading.settings.positive
    found = np.ones(len(table.frame), bool)
    if positive:
        if not (name := event or label):
            raise InputError("data.positive needs a column. Name it with data.columns.event=NAME.")
        values, wanted = _values(table, name), [_plain(each) for each in positive]
        if absent := [each for each in wanted if not (values == each).any()]:
            raise unknown(f"value of {name!r} in data.positive:", absent[0], values.unique()[:50])
        found &= values.isin(wanted).to_numpy()
    elif event:
        values = _values(table, event)
        found &= ~_matching(values, _NOT_CHOSEN)
        if len(kinds := values[found].value_counts()) > 1:
            listed = ", ".join(f"{kind} ({count:,})" for kind, count in kinds[:10].items())
            reading.warn(
                f"Each of these kinds of {event!r} counts as a choice: {listed}. To count fewer: "
                f"--set data.positive={kinds.index[-1]!r}."
            )
    if label and (event or not positive):
        found &= truths(table, label)
    return found


def truths(table: Table, name: str) -> Mask:
    """A column of yes and no, or of counts. A blank is a no."""
    values = _values(table, name)
    counts = numbers(values)
    unclear = np.isnan(counts) & ~values.isin([*TRUTH, ""]).to_numpy()
    if unclear.any():
        at = int(unclear.argmax())
        raise InputError(
            f"{table.place(at)}: {values.iloc[at][:60]!r} in {name!r} is neither a yes nor a no. "
            "List the values that are choices with --set data.positive=A,B."
        )
    yes: Mask = values.isin([word for word, truth in TRUTH.items() if truth]).to_numpy()
    return yes | (counts > 0)


def splits(table: Table, name: str, reading: Reading) -> "pd.Series[str]":
    """`train`, `valid` or `test` for each row."""
    values, meanings = _values(table, name), SPLITS
    present = set(values.unique())
    if present <= TRUTH.keys():
        yes, no = ("train", "test") if "train" in key(name) else ("test", "train")
        meanings = {word: yes if truth else no for word, truth in TRUTH.items()}
    elif present == {"0", "1", "2"}:
        meanings = {"0": "train", "1": "valid", "2": "test"}
    if meanings is not SPLITS:
        taken = ", ".join(f"{each} as {meanings[each]}" for each in sorted(present))
        reading.warn(f"The split {name!r} was read with {taken}.")
    found = values.map(meanings).astype("str")
    if (unclear := found.isna().to_numpy()).any():
        at = int(unclear.argmax())
        raise InputError(
            f"{table.place(at)}: {values.iloc[at][:60]!r} in {name!r} is not train, valid or test. "
            "Correct it, or ignore the column with --set data.columns.split=none."
        )
    return found


def _values(table: Table, name: str) -> "pd.Series[str]":
    return texts(table.frame[name]).str.lower().str.removesuffix(".0")


def _plain(value: str) -> str:
    return value.strip().lower().removesuffix(".0")


def _matching(values: "pd.Series[str]", pattern: re.Pattern[str]) -> Mask:
    return values.isin([each for each in values.unique() if pattern.search(key(each))]).to_numpy()
