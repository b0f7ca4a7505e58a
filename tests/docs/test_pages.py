"""Every command and example of the tutorial, the guide and the how-to pages."""

import re
from pathlib import Path

import nbformat
import pandas as pd
import pytest
from nbclient import NotebookClient

from harp.experiments import compare
from tests.docs.pages import DOCS, follow
from tests.support import ROOT

PAPER, NOTEBOOK = DOCS / "how-to/repeat-the-paper.md", DOCS / "how-to/does-a-stage-matter.md"
PAGES = sorted({*DOCS.glob("guide/*.md"), *DOCS.glob("how-to/*.md")} - {PAPER, NOTEBOOK})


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


def test_the_paper_is_repeated_on_a_stand_in_server(server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    histories = [[(3 * user + step) % 16 for step in range(4)] for user in range(6)]
    users = pd.DataFrame(
        {
            "reviewerID": f"reader{user}",
            "asin": items,
            **dict.fromkeys(("title", "description", "reviewText"), ("Fine",) * 4),
            "instruction": "Something tense",
            "persona": "A nurse",
            "ranked_lists": [(items[-1] + step) % 16 for step in range(10)],
        }
        for user, items in enumerate(histories)
    )
    Path("books").mkdir()
    users.to_pickle("books/booksAll_recagent.pkl")
    books = [(n, f"B{n}", f"Book {n}", "A tense mystery") for n in range(16)]
    mapping = pd.DataFrame(books, columns=["index", "asin", "title", "description"])
    mapping.to_csv("books/combined_books_asin_mapping.csv", index=False)
    follow(PAPER)
    report = Path("ladder/report.html").read_text("utf-8")
    assert server.requests and "Beside the paper" in report and "The ladder" in report


def test_the_notebook_has_its_page_s_code_and_shows_tables_and_plots(tmp_path):
    notebook = nbformat.read(NOTEBOOK.with_suffix(".ipynb"), as_version=4)
    first, *cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert first.source == "%run ../../examples/sample_orders.py"
    on_the_page = re.findall(r"```python\n(.*?)\n```", NOTEBOOK.read_text("utf-8"), re.DOTALL)
    assert [cell.source for cell in cells] == on_the_page
    Path("examples").symlink_to(ROOT / "examples")
    (folder := tmp_path / "docs" / "how-to").mkdir(parents=True)
    NotebookClient(notebook, resources={"metadata": {"path": folder}}).execute()
    shown = [cell.outputs[-1].data["text/html"] for cell in cells]
    assert all("<table>" in each and "<img" in each for each in shown)
