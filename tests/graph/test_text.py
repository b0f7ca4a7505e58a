from hypothesis import example, given
from hypothesis import strategies as st

from harp.graph.text.phrases import fold, spellings
from harp.protocols.base import shorten

ENDINGS = ["", "s", "e", "es", "ie", "ies", "y", "ches", "sses", "xes", "oes", "ses"]


@given(st.text("abgshu", min_size=1, max_size=4), st.sampled_from(ENDINGS))
@example("bu", "ses")
@example("people", "")
@example("mov", "ies")
def test_a_stems_spellings_hold_every_word_that_folds_to_it(start, ending):
    assert start + ending in spellings(fold(start + ending))


@given(st.text("a \t\n\xa0\u2003", max_size=12))
def test_a_short_text_becomes_one_line(text):
    assert shorten(text, 20) == " ".join(text.split())
