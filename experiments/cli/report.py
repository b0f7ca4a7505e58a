"""`harp report`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from harp.experiments.cli import options as o
from harp.experiments.cli.output import show, show_json


def report(
    runs: Annotated[
        list[str], Argument(metavar="RUN...", help="Each is tested against the first on its cases.")
    ],
    out: Annotated[
        Path,
        Option(
            "--out",
            "--output",
            "-o",
            metavar="FOLDER|FILE",
            help="A folder for the page, its tables and its figures; or FILE.html, for the page.",
        ),
    ] = Path("report"),
    on: o.On = None,
    store: o.StoreFile = o.DEFAULT_STORE,
    json: o.Json = False,
) -> None:
    """Write one HTML page of tables and figures, ready for a paper."""
    from harp.experiments.report.writing import write_report

    page = write_report(*runs, out=out, on=on, store=store)
    if json:
        show_json({"page": page})
    elif page == out:
        show(f"Wrote {page}. Each table and figure has its downloads on the page.")
    else:
        show(
            f"Wrote {page}, with tables/ (CSV, Markdown, LaTeX) and figures/ (PDF, SVG) beside it."
        )
