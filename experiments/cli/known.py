"""`--known FILE`, of `harp data` and `harp export`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from harp.experiments.cli.output import say
from harp.experiments.config.wording import counted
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
                # A spreadsheet could take a review for a formula.
                rows.drop(columns="review").to_csv(file, index=False)
            else:
                rows.to_parquet(file, index=False)
    except OSError as error:
        raise InputError(f"{path} was not written: {error.strerror}. Give a new name.") from None
    say(f"Wrote {counted(len(rows), 'interaction')} to {path}.")
