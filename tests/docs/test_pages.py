"""Every command and example of the tutorial, the guide and the how-to pages."""

import pytest

from harp.experiments import compare
from tests.docs.pages import DOCS, follow

PAGES = sorted([*DOCS.glob("guide/*.md"), *DOCS.glob("how-to/*.md")])


@pytest.fixture(autouse=True)
def _beside_its_files(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)


def test_the_tutorial_runs_as_it_is_written_and_the_clerk_helps():
    follow(DOCS / "tutorial.md")
    assert compare("plain", "clerk").verdict.startswith("clerk is better")
    assert compare("plain", "clerk-without-clerk-ann").reordered == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_page_runs_and_says_what_it_quotes(page):
    follow(page)
