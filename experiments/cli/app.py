"""The list of commands, and how errors become exit statuses."""

import os
import signal
import sys
import warnings
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer

from harp.experiments.cli import (
    ablate,
    audit,
    chat,
    compare,
    data,
    fidelity,
    listing,
    prune,
    recommend,
    report,
    run,
    stored,
    trace,
    view,
)
from harp.experiments.cli.output import results_alone_on_stdout, say, warn
from harp.experiments.runner.heap import settle_for_good
from harp.protocols import HarpError, Stopped
from harp.protocols.errors import out_of_memory

BAD_INPUT = 2
STOPPED = 3

app = typer.Typer(
    help="Simulate a population of recommender agents. Try: harp run demo",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _with_exit_status(command: Callable[..., None]) -> Callable[..., None]:
    @wraps(command)
    def guarded(**arguments: Any) -> None:
        try:
            with results_alone_on_stdout():
                command(**arguments)
        except (Stopped, KeyboardInterrupt) as stop:
            say(f"Stopped. {str(stop) or 'Interrupted.'}", "yellow")
            raise typer.Exit(STOPPED) from None
        except HarpError as error:
            say(f"Error: {error}", "red")
            raise typer.Exit(BAD_INPUT) from None
        except (MemoryError, ImportError, RuntimeError) as error:
            if not (cause := out_of_memory(error)):
                raise
            say(f"Error: {cause}", "red")
            raise typer.Exit(BAD_INPUT) from None
        except BrokenPipeError:
            # The reader, such as `head`, has all it wants. Python would complain again at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        except OSError as error:
            say(f"Error: {error.filename or 'the system says'}: {error.strerror or error}.", "red")
            raise typer.Exit(BAD_INPUT) from None

    return guarded


COMMANDS: dict[str, list[Callable[..., None]]] = {
    "Run": [run.run, run.resume, run.simulate, recommend.recommend, chat.chat],
    "Experiment": [
        compare.swap,
        compare.compare,
        ablate.ablate,
        ablate.sweep,
        fidelity.fidelity,
        audit.audit,
        report.report,
    ],
    "Look": [data.data, trace.trace, view.view, stored.export],
    "List": [listing.stages, listing.studies],
    "Store": [stored.runs, prune.prune],
}
for panel, commands in COMMANDS.items():
    for each in commands:
        app.command(rich_help_panel=panel)(_with_exit_status(each))


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"harp {version('harp-rec')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_show_version)
    ] = False,
) -> None:
    warnings.showwarning = lambda message, *_, **__: warn(message)


def main() -> None:
    # A scheduler's request to end is treated as Ctrl-C is: the run stops, resumably.
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    signal.signal(signal.SIGINT, signal.default_int_handler)
    settle_for_good()
    app(prog_name="harp")
