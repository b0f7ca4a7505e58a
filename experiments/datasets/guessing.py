"""Columns with unusual names, recognised by their words and their values together."""

import re
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from harp.experiments.datasets.cautions import OF_AN_UNDOING, mention_cautions
from harp.experiments.datasets.choices import SPLITS, TRUTH
from harp.experiments.datasets.columns import find, key
from harp.experiments.datasets.ordering import clues
from harp.experiments.datasets.reading import Reading
from harp.experiments.datasets.rivals import is_a_guess, mention_rivals, names_items
from harp.experiments.datasets.sampling import Column, Sample, Verdict
from harp.experiments.datasets.tables import Table
from harp.experiments.datasets.times import DAY
from harp.experiments.datasets.values import numbers

_OF_A_TIME = r"time|date|stamp|epoch|\b(ts|dt|at|on|when|day)\b"
_OF_A_STEP = r"\b(order|position|pos|step|seq|sequence|week|t)$"
_OF_A_RATING = r"rating|\b(stars?|scores?|rate|rated|grade|marks?|vote)\b"
_OF_MANY_RATINGS = r"avg|average|mean|count|\bnum|total|imdb|pred"
_OF_A_CLICK = r"((is|was|has) )?(label|click|clicks|clicked|clk|chosen)"
_OF_A_LABEL = (
    r"label|click|like|purchas|bought|buy|conver|cho[osi]|accept|watch|view|relevan|engag|respon"
    r"|return|refund|cancel|interact|positive|reward|outcome|^(y|target|is read)$"
)
_OF_AN_UNDOING = r"return|refund|cancel|dislike|\b(un|not? )(click|like|watch|view)"
"""A label whose yes is no choice."""
_OF_AN_EVENT = r"((user|event) )?(event|action|behaviou?r|interaction|activity)( (type|name|kind))?"
_OF_A_CREDIT = r"credit[ _-]?(note|memo)"
_CHOICE_WORDS = {"view", "click", "purchase", "buy", "impression", "return", "refund", "pv"}
_CHOICE_WORDS |= {"cart", "order"}


def _time(column: Column) -> Verdict:
    hinted = column.named(_OF_A_TIME)
    if column.named(clues.OF_ANOTHER_TIME) or column.cells.str.len().mean() > 40:
        return None
    if column.named(OF_AN_UNDOING) and not column.is_mostly_filled:
        return None
    if column.is_dated and (hinted or not column.cells.str.fullmatch(r"\d+\.?\d*").all()):
        return not (column.describes("user") or column.describes("item"))
    if column.is_dated and not column.named(r"\bid$"):
        return False
    return False if (hinted or column.named(_OF_A_STEP)) and column.reads_as_times else None


def _rating(column: Column) -> Verdict:
    if not column.named(_OF_A_RATING) or column.named(_OF_MANY_RATINGS):
        return None
    return column.is_numeric and column.named("rating|star") and not column.describes("item")


def _label(column: Column) -> Verdict:
    if not column.named(_OF_A_LABEL) or column.cells.nunique() < 2:
        return None
    if column.mostly(TRUTH) or np.isin(numbers(column.cells), (-1, 0, 1)).all():
        return bool(re.fullmatch(_OF_A_CLICK, column.spaced))
    return False if column.named("label|click") and column.cells.nunique() <= 10 else None


def _event(column: Column) -> Verdict:
    kinds = {kind.removesuffix("s") for kind in column.cells.unique()[:50].tolist()}
    if not 1 < len(kinds) <= 30:
        return kinds <= {"view", "click", "purchase", "buy"} or None
    if any(re.fullmatch(_OF_A_CREDIT, kind) for kind in kinds):
        return True
    if re.fullmatch(_OF_AN_EVENT, column.spaced) or len(kinds & _CHOICE_WORDS) > 1:
        return True
    return False if column.named(r"event|action|behavio|status") or kinds & _CHOICE_WORDS else None


def _quantity(column: Column) -> Verdict:
    return (column.named(r"\b(quantity|qty|units|pcs|pieces)\b") and column.is_numeric) or None


def _split(column: Column) -> Verdict:
    if column.mostly(SPLITS) and column.cells.map(SPLITS).nunique() > 1:
        return True
    if column.named(r"split|\b(fold|partition|subset|set|holdout|train|test|x label)$"):
        return column.spaced == "split" and column.mostly(SPLITS)
    return None


def _impression(column: Column) -> Verdict:
    return bool(re.fullmatch(r"(impression|imp|slate|request|display) ?id", column.spaced)) or None


def _position(column: Column) -> Verdict:
    is_named = re.fullmatch(
        r"((slate|list|display) )?(position|pos|rank|slot|place)", column.spaced
    )
    is_of_slates = "impression" in column.sample.parts or "label" in column.sample.parts
    return bool(is_named and is_of_slates and column.is_numeric) or None


Test = Callable[[Column], Verdict]
_TESTS: tuple[tuple[str, Test], ...] = (
    *(("split", _split), ("label", _label), ("event", _event), ("quantity", _quantity)),
    *(("rating", _rating), ("time", _time), ("impression", _impression), ("position", _position)),
)
_ORDER_TESTS: tuple[tuple[str, Test], ...] = (
    *(("session", clues.session), ("order", clues.order)),
    *(("sequence", clues.counter), ("sequence", clues.offset)),
    ("order", clues.numbered_order),
)
_SAID = {"time": "the time", "rating": "the rating", "order": "the order, or basket"}
_SAID["position"] = "an item's place on its slate"
_SAID["sequence"] = "the sequence of a user's rows"


def guess_parts(table: Table, known: Mapping[str, str], reading: Reading) -> dict[str, str]:
    """`known`, with the parts that one column clearly plays. Other likely ones are named."""
    parts = dict(known)
    if set(table.names) <= set(parts.values()):
        if not reading.published and is_a_guess(parts["item"], reading):
            reading.note(f"{parts['item']!r} was taken as the item (data.columns.item).")
        return parts
    sample, doubts = Sample(table, parts, reading), dict[str, str]()
    for part, test in _TESTS:
        _guess(part, test, sample, doubts)
    if not reading.published and not reading.settings.columns.time:
        _replace_a_fixed_time(sample, doubts)
    _refine_time(sample, doubts)
    if not reading.published or reading.settings.hold_out == "basket":
        for part, test in _ORDER_TESTS:
            _guess(part, test, sample, doubts)
    for column in sample.free():
        if column.name in doubts:
            _mention(column, doubts[column.name], reading)
    if not reading.published:
        mention_rivals(sample)
        mention_cautions(sample)
    return parts


def _guess(part: str, test: Test, sample: Sample, doubts: dict[str, str]) -> None:
    settings, parts = sample.reading.settings, sample.parts
    setting = "order" if part == "session" else part
    if part in parts or getattr(settings.columns, setting):
        return
    verdicts = [(column, test(column)) for column in sample.free()]
    best = _best(part, [column for column, verdict in verdicts if verdict])
    # Someone who has said what orders the log is told of another way, and not overruled.
    if part == "sequence" and (settings.columns.time or settings.row_order != "auto"):
        best = None
    if best:
        parts[part] = best.name
    if best and part in _SAID:
        sample.reading.note(f"{best.name!r} was taken as {_SAID[part]} (data.columns.{part}).")
    if not best or part == "label":
        for column, verdict in verdicts:
            if verdict or (verdict is False and not best):
                doubts.setdefault(column.name, setting)


def _best(part: str, sure: list[Column]) -> Column | None:
    if len(sure) == 1 or (sure and part == "label"):
        return sure[0]
    if sure and part in ("order", "session"):
        # An order before its parcels, and a customer's third order before order 81,530.
        return min(sure, key=lambda column: column.cells.nunique())
    readable = [column.times for column in sure if column.times is not None]
    if part == "time" and len(readable) == len(sure) > 1:
        agreeing = np.ptp(np.array(readable, float), axis=0) < 2 * DAY
        if agreeing.mean() > 0.95:  # the finer one then takes over, if it is needed
            return min(sure, key=lambda column: column.cells.nunique())
    return None


def _replace_a_fixed_time(sample: Sample, doubts: dict[str, str]) -> None:
    """A `created_at` may tell when the user signed up, the item was listed or the file was made."""
    stated, reading = sample.playing("time"), sample.reading
    if not stated or not (scope := clues.fixed_within(stated)):
        return
    free = [column for column in sample.free() if column.is_mostly_filled]
    if any(clues.finer_time(column) or clues.time_of_day(column) for column in free):
        return
    others = {c.name: c for c in free if _time(c) and not clues.fixed_within(c)}
    usual = find("time", list(others), reading.settings.columns)
    fixed = f"{stated.name!r} is the same in {scope}"
    if best := others[usual] if usual else _best("time", list(others.values())):
        sample.parts["time"] = best.name
        reading.warn(
            f"{fixed}, so {best.name!r} was taken as the time. To change that: "
            f"--set data.columns.time={stated.name!r}."
        )
        return
    doubts |= dict.fromkeys(others, "time")
    if scope == clues.AN_ITEMS_ROWS and stated.is_dated:
        reading.warn(
            f"{fixed}, so it may be the item's own date, and not when it was chosen. To name "
            "another column, or none: --set data.columns.time=NAME."
        )


def _refine_time(sample: Sample, doubts: dict[str, str]) -> None:
    parts, reading = sample.parts, sample.reading
    if not (coarse := sample.playing("time")):
        return
    finer = [column for column in sample.free() if clues.finer_time(column)]
    clocks = [column for column in sample.free() if clues.time_of_day(column)]
    clocks = [column for column in clocks if column.spaced == "time"] or clocks
    if len(finer) == 1 and not reading.settings.columns.time and not reading.published:
        parts["time"], parts["date"] = finer[0].name, coarse.name
        reading.note(
            f"{finer[0].name!r} was taken as the time, since it is finer than {coarse.name!r} "
            "(data.columns.time)."
        )
    elif len(clocks) == 1:
        parts["time of day"] = clocks[0].name
    else:
        doubts |= {column.name: "time" for column in finer}
        doubts |= {column.name: "sequence" for column in clocks}
    if not coarse.is_dated and not reading.settings.columns.time:
        doubts |= {column.name: "time" for column in sample.free() if _time(column)}


def _mention(column: Column, part: str, reading: Reading) -> None:
    like = f"looks like {'an' if part[0] in 'eio' else 'a'} {part}"
    if part == "sequence":
        like = "could order a user's rows where no time does"
    remedy = f"--set data.columns.{part}={column.name!r}"
    if part == "label" and column.named(_OF_AN_UNDOING):
        noes = [each for each in sorted(column.cells.unique()) if TRUTH.get(each) is False]
        remedy += f" --set data.positive={noes[0]}" if noes else ""
    reading.warn(f"{column.name!r} is not used, and {like}. To use it: {remedy}.")


def other_id(names: Sequence[str], user: str) -> str | None:
    """The only column besides the user's that is called an id, such as `placeID`, or `items`."""
    not_items = r"user|session|order|event|row|transaction|review|impression|invoice|visit|rating"
    found = [
        name
        for name in names
        if name != user and re.fullmatch(rf"(?!{not_items}).+ids?", key(name))
    ]
    found = found or [name for name in names if name != user and names_items(name)]
    return found[0] if len(found) == 1 else None
