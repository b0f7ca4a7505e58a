"""Progress bars, on stderr and only on a terminal."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Group
from rich.live import Live
from rich.progress import BarColumn, MofNCompleteColumn, TaskID, TextColumn, TimeRemainingColumn
from rich.progress import Progress as Bars
from rich.spinner import Spinner

from harp.experiments.cli.output import console, text
from harp.experiments.results.printable import dollars
from harp.experiments.runner.progress import Progress, Watcher


@contextmanager
def watching() -> Iterator[Watcher | None]:
    screen = console(stderr=True)
    if not screen.is_terminal:
        yield None
        return
    bars = Bars(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(elapsed_when_finished=True),
        console=screen,
    )
    tasks: dict[tuple[str, int], TaskID] = {}
    starting = Spinner("dots", "Reading the data and building the graph")
    with Live(starting, console=screen, transient=True, redirect_stdout=False) as live:

        def watch(now: Progress) -> None:
            for earlier in [key for key in tasks if key[0] != now.run]:
                bars.remove_task(tasks.pop(earlier))
            if (now.run, now.phase) not in tasks:
                added = bars.add_task(now.name, total=now.turns or None, completed=now.done)
                tasks[now.run, now.phase] = added
            bars.update(tasks[now.run, now.phase], completed=now.done, total=now.turns or None)
            heading = text(now.run, "bold")
            if usage := now.usage:
                heading.append(
                    f"  {usage.calls:,} calls, {usage.cached:,} cached, {usage.tokens:,} tokens, "
                    f"{dollars(usage.cost)}",
                    "not bold",
                )
            if now.later_turns and (speed := bars.tasks[-1].speed) and now.name != "build items":
                left = (now.turns - now.done + now.later_turns) / speed
                heading.append(f"  about {left // 60:.0f} min {left % 60:.0f} s left", "not bold")
            live.update(Group(heading, bars))

        yield watch
