"""`--known FILE`, of `harp data` and `harp export`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from harp.experiments.cli.output import say
from harp.experiments.config.wording import counted
from harp.experiments.results.printable import no_formula
from harp.protocols import InputError

if TYPE_CHECKING:
    import pandas as pd

Known = Annotated[
    Path | None,
    Option(metavar="FILE", help="Write what is known at test time, as .csv or .parquet."),
]
BeforeWarmup = Annotated[
    bool, Option("--before-warmup", help="With --known, leave out the warm-up items too.")
]


def write_known(rows: "pd.DataFrame", path: Path) -> None:
    if path.suffix.lower() not in (".csv", ".parquet"):
        raise InputError(f"--known takes a name that ends in .csv or .parquet, not {path.name}.")
    try:
        with path.expanduser().open("xb") as file:
            if path.suffix.lower() == ".csv":
                _for_a_spreadsheet(rows).to_csv(file, index=False)
            else:
                rows.to_parquet(file, index=False)
    except OSError as error:
        raise InputError(f"{path} was not written: {error.strerror}. Give a new name.") from None
    say(f"Wrote {counted(len(rows), 'interaction')} to {path}.")


def _for_a_spreadsheet(rows: "pd.DataFrame") -> "pd.DataFrame":
    """With nothing that it could take for a formula. HARP reads such ids back as they were."""
    safe = rows.drop(columns="review")
    for part in ("user", "item"):
        marked = {each: no_formula(each) for each in rows[part].unique()}
        if changed := sum(each != text for each, text in marked.items()):
            safe[part] = rows[part].map(marked)
            say(
                f"An apostrophe keeps {counted(changed, f'{part} id')} from being taken for a "
                "formula. A .parquet file has the ids as they are."
            )
    return safe
