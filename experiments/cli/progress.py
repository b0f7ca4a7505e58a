"""A run's notices, on stderr, and on a terminal its progress bars."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from rich.console import Console, Group
from rich.live import Live
from rich.progress import BarColumn, MofNCompleteColumn, TaskID, TextColumn, TimeRemainingColumn
from rich.progress import Progress as Bars
from rich.spinner import Spinner

from harp.experiments.cli.output import console, say, text
from harp.experiments.runner.progress import Progress, Watcher


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


@contextmanager
def watching() -> Iterator[Watcher | None]:
    screen, logger, notices = console(stderr=True), logging.getLogger("harp"), _Notices()
    # Notices at the lower level are about keys to press.
    logger.setLevel(logging.DEBUG if screen.is_terminal else logging.INFO)
    logger.addHandler(notices)
    try:
        with _bars(screen) if screen.is_terminal else nullcontext() as watch:
            yield watch
    finally:
        logger.removeHandler(notices)


@contextmanager
def _bars(screen: Console) -> Iterator[Watcher]:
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
            if now.usage:
                heading.append(f"  {now.usage}", "not bold")
            if now.later_turns and (speed := bars.tasks[-1].speed) and now.name != "build items":
                left = (now.turns - now.done + now.later_turns) / speed
                heading.append(f"  about {left // 60:.0f} min {left % 60:.0f} s left", "not bold")
            live.update(Group(heading, bars))

        yield watch
