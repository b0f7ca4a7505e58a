"""The arguments and options that commands share."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

DEFAULT_STORE = Path("harp.db")

Data = Annotated[str, Argument(metavar="DATA", help="A folder, a file, or a known dataset's name.")]
RunName = Annotated[str, Argument(metavar="RUN", help="The name of a run, or of a group of seeds.")]

StoreFile = Annotated[Path, Option("--store", metavar="FILE", help="The store of runs.")]
Json = Annotated[bool, Option("--json", help="Print JSON, and nothing else.")]
Preset = Annotated[str | None, Option(metavar="NAME|FILE", help="The method. By default, harp.")]
Recommender = Annotated[
    str | None,
    Option(metavar="FILE[:NAME]", help="Your own: a table of scores, a function or a class."),
]
Config = Annotated[Path | None, Option(metavar="FILE", help="A TOML file of settings.")]
Assignments = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="A setting. May be repeated.")
]
Format = Annotated[
    str | None, Option("--format", metavar="NAME", help="The data's format, if not detected.")
]
Model = Annotated[
    str | None, Option(metavar="NAME", help="A chat model. By default, the embedded mind.")
]
BaseUrl = Annotated[str | None, Option(metavar="URL", help="An OpenAI-compatible server.")]
Users = Annotated[
    str | None, Option(metavar="N|FILE", help="How many users to draw, or a file of their ids.")
]
Seed = Annotated[int | None, Option(help="Decides the cases and all else that is drawn.")]
Seeds = Annotated[str | None, Option(metavar="S,S,...", help="Repeat with each of these seeds.")]
Replicates = Annotated[
    int, Option(metavar="N", help="Repeat with the same seed, and fresh model calls.")
]
Rounds = Annotated[int | None, Option(metavar="N", help="How many rounds the closed loop has.")]
On = Annotated[
    str | None,
    Option(metavar="MEASURE", help="The one measure that decides, such as satisfaction."),
]
By = Annotated[
    str | None,
    Option(metavar="COLUMN", help="Also for each value of a column about users, or `history`."),
]
Check = Annotated[
    bool, Option("--check", help="Make one real call of each kind, and project the run's cost.")
]
Name = Annotated[str | None, Option(metavar="RUN", help="What to call the new run.")]
Concurrency = Annotated[int | None, Option(metavar="N", help="Model calls in flight at once.")]
Workers = Annotated[int | None, Option(metavar="N", help="Processes on this machine to use.")]
Cluster = Annotated[
    str | None, Option(metavar="ADDRESS", help="A Dask scheduler, whose workers play the turns.")
]
Budget = Annotated[
    str | None, Option(metavar="AMOUNT", help="Stop at this: dollars (5usd) or tokens (2M).")
]
DryRun = Annotated[
    bool, Option("--dry-run", help="Estimate calls, tokens and cost; spend nothing.")
]


def is_for_a_picture(path: Path) -> bool:
    return path.suffix.lower() in (".png", ".svg", ".pdf") and path.parent.is_dir()


def overrides(
    assignments: list[str] | None, format: str | None = None, **flags: Any
) -> dict[str, Any]:
    """The settings given by `--set`, and by those flags that were used."""
    from harp.experiments.config.resolve import parse_assignments

    flags["data.format"] = format
    given = {name: value for name, value in flags.items() if value is not None}
    return parse_assignments(assignments or ()) | given


@dataclass(frozen=True)
class RunFlags:
    """The flags of every command that starts runs from data."""

    preset: Preset = None
    recommender: Recommender = None
    config: Config = None
    assignments: Assignments = None
    format: Format = None
    model: Model = None
    base_url: BaseUrl = None
    users: Users = None
    seed: Seed = None
    concurrency: Concurrency = None
    workers: Workers = None
    cluster: Cluster = None
    budget: Budget = None
    dry_run: DryRun = False
    store: StoreFile = DEFAULT_STORE
    json: Json = False

    def settings(self) -> dict[str, Any]:
        others = ("config", "dry_run", "store", "json")
        return overrides(**{name: each for name, each in vars(self).items() if name not in others})


def with_run_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Shows Typer the fields of `RunFlags` in place of a command's parameter `flags`."""
    own, shared = inspect.signature(command), inspect.signature(RunFlags).parameters

    @wraps(command)
    def gathered(**given: Any) -> None:
        command(flags=RunFlags(**{name: given.pop(name) for name in shared}), **given)

    listed = [*(each for each in own.parameters.values() if each.name != "flags"), *shared.values()]
    gathered.__signature__ = own.replace(parameters=listed)  # type: ignore[attr-defined]
    gathered.__annotations__ = {each.name: each.annotation for each in listed}
    return gathered
