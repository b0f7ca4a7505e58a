"""`harp view`."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from harp.experiments.cli import options as o
from harp.experiments.cli.output import say, show
from harp.protocols import InputError

PORT = 4277


def view(
    run: Annotated[str | None, Argument(metavar="[RUN]", help="The run to start at.")] = None,
    users: Annotated[
        list[str] | None, Argument(metavar="[USER]...", help="The user to start at, or to export.")
    ] = None,
    port: Annotated[int, Option(metavar="N", min=0, max=65535, help="0 takes a free one.")] = PORT,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Where to listen. There is no password.")
    ] = "127.0.0.1",
    allow_host: Annotated[
        list[str] | None, Option(metavar="NAME", help="Another host name to answer to.")
    ] = None,
    open: Annotated[bool, Option("--open", help="Open the page in your browser.")] = False,
    export: Annotated[
        Path | None, Option(metavar="FILE", help="Write these users as one static page, and end.")
    ] = None,
    store: o.StoreFile = o.DEFAULT_STORE,
) -> None:
    """See runs, users, items and their messages in the browser."""
    if export:
        from harp.experiments.viewer.export import export_page

        if not (run and users):
            raise InputError(f"Name a run and its users: harp view RUN USER... --export {export}")
        show(f"Wrote {export_page(run, users, export, store=store)}.")
        return

    import webbrowser

    from harp.experiments.viewer.server import LOOPBACK, listen

    start = _first_page(store, run, users or [])
    server = listen(store, host, port, allow_host or ())
    name = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    address = f"http://{f'[{name}]' if ':' in name else name}:{server.port}{start}"
    if host not in LOOPBACK:
        say(f"Warning: whoever can reach {host} can read every run and prompt.", "yellow")
    show(f"Viewing {store} at {address}", "Press Ctrl-C to end.")
    if open:
        webbrowser.open(address)
    with suppress(KeyboardInterrupt):
        server.serve_forever()


def _first_page(store: Path, run: str | None, users: list[str]) -> str:
    """Refuses a wrong store or name here, before anything listens."""
    from harp.experiments.results.groups import one_run, open_run
    from harp.experiments.viewer.rendering import url
    from harp.store import Store

    if len(users) > 1:
        raise InputError("Name one user to start at, or add --export FILE for several.")
    with Store.if_any(store):  # it refuses a file that is no store
        pass
    if run:
        run = one_run(run, store).name if users else open_run(run, store).name
    return url("user", run=run, id=users[0]) if users else url("run" if run else "", run=run)
