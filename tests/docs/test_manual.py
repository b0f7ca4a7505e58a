import re
import runpy

from harp.protocols.stages import SLOTS
from tests.docs.pages import DOCS
from tests.support import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(DOCS.rglob("*.md"))]


def test_the_reference_is_what_the_source_says(tmp_path):
    (tmp_path / "harp").mkdir()
    for package in ("protocols", "graph", "agents", "experiments"):
        (tmp_path / "harp" / package).symlink_to(ROOT / package)
    pages = runpy.run_path(str(DOCS / "_build.py"))["reference"](tmp_path)
    assert all(f"`{slot}`" in pages["protocols"] for slot in SLOTS)
    stored = {name: (DOCS / "reference" / f"{name}.md").read_text("utf-8") for name in pages}
    assert stored == pages, "Run: make docs"


def test_every_link_leads_somewhere_in_the_plain_markdown_too():
    def anchors(page):
        headings = re.findall(r"^#+ (.+)", page.read_text("utf-8"), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}

    def links(page):
        prose = re.sub(r"`[^`\n]*`", "", page.read_text("utf-8"))
        return re.findall(r"]\((?!http)([^)#]*)#?([^)]*)\)", prose)

    broken = [
        f"{page.name}: {file}#{anchor}"
        for page in PAGES
        for file, anchor in links(page)
        if not (target := page.parent / file if file else page).exists()
        or (anchor and anchor not in anchors(target))
    ]
    assert broken == []
