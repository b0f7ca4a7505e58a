import shutil
import threading
from contextlib import contextmanager

import pytest

from harp.experiments.viewer.server import listen
from tests.support.extras import lacking

QUIET = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync"),
]


@pytest.fixture(scope="module")
def browser():
    """For one module only: while Playwright is open, its thread has an event loop running."""
    found = next(
        filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
    )
    if not found:
        lacking("needs chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=found, args=QUIET)


@pytest.fixture
def visit(browser):
    """`with visit(store) as page:` fails on any console error, dialog or outside request."""

    @contextmanager
    def visiting(store, allowed=None, **options):
        server, problems = listen(store), []
        home = f"http://127.0.0.1:{server.port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        page = browser.new_page(base_url=home, **options)
        page.on("console", lambda said: problems.append(said.text))
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on("dialog", lambda dialog: problems.append(dialog.message) or dialog.dismiss())
        page.on("request", lambda r: r.url.startswith((home, "file:")) or problems.append(r.url))
        try:
            page.goto("/")
            yield page
        finally:
            page.close()
            server.shutdown()
        assert [each for each in problems if not (allowed and allowed in each)] == []

    return visiting
