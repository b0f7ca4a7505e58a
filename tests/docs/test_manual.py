import re
import runpy

from harp.protocols.stages import SLOTS
from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_reference_is_what_the_source_says():
    written = runpy.run_path(str(ROOT / "docs" / "write_reference.py"))["page"]()
    assert all(f"`{slot}`" in written for slot in SLOTS)
    stale = "Run: python docs/write_reference.py"
    assert (ROOT / "docs" / "reference.md").read_text("utf-8") == written, stale


def test_every_link_leads_somewhere():
    def anchors(page):
        headings = re.findall(r"^#+ (.+)", page.read_text("utf-8"), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}

    broken = [
        f"{page.name}: {file}#{anchor}"
        for page in PAGES
        for file, anchor in re.findall(r"]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8"))
        if not (target := page.parent / file if file else page).exists()
        or (anchor and anchor not in anchors(target))
    ]
    assert broken == []
