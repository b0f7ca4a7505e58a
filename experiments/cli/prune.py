"""`harp prune`."""

from typing import Annotated

from typer import Option

from harp.experiments.cli import options as o
from harp.experiments.cli.output import show, show_json
from harp.experiments.config.wording import counted


def prune(
    orphans: Annotated[
        bool, Option("--orphans", help="Remove the calls that no run uses any more.")
    ] = False,
    older_than: Annotated[
        float | None, Option(metavar="DAYS", help="Remove calls older than this. 0 is all.")
    ] = None,
    model: Annotated[str | None, Option(metavar="NAME", help="Remove this model's calls.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Count, and change nothing.")] = False,
    store: o.StoreFile = o.DEFAULT_STORE,
    json: o.Json = False,
) -> None:
    """Compact a store. With conditions, first remove the cached calls that meet them all."""
    from harp.experiments.api.prune import prune

    done = prune(store, orphans=orphans, older_than=older_than, model=model, dry_run=dry_run)
    calls = f"{counted(done.calls_removed, 'cached call')}, leaving {done.calls_left:,}."
    if json:
        show_json(done)
    elif dry_run:
        show(f"This would remove {calls}")
    else:
        sizes = f"{done.bytes_before / 1e6:,.1f} MB to {done.bytes_after / 1e6:,.1f} MB"
        show(f"Removed {calls} {store} went from {sizes}.")
