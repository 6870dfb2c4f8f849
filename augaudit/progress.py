"""What a command says while it works. Notes go to the `augaudit` logger, bars to standard error."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
log = logging.getLogger("augaudit")


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        console.print(record.getMessage().encode(errors="replace").decode())


log.addHandler(_Notes())
log.setLevel(log.level or logging.INFO)
log.propagate = False


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


@contextmanager
def bar(title: str, total: float) -> Iterator[Callable[[float], None]]:
    """Yields a function that takes the work just done, or as a negative number the work found done already.

    A log file gets lines with the time left in place of a bar.
    """
    live = console.is_terminal and log.isEnabledFor(logging.INFO)
    columns = TextColumn(title), BarColumn(), TaskProgressColumn(), TimeRemainingColumn(), TextColumn("left")
    progress = Progress(*columns, console=console, transient=True, refresh_per_second=2)
    task = progress.add_task(title, total=total)
    pause = 3.0
    due = time.monotonic() + pause

    def advance(amount: float) -> None:
        nonlocal due, pause
        state = progress.tasks[0]
        progress.update(task, advance=max(amount, 0), total=(state.total or 0) + min(amount, 0))
        if not live and time.monotonic() > due and state.time_remaining:
            log.info(f"{title}: {state.percentage:.0f}%, about {duration(state.time_remaining)} left")
            pause = min(pause * 3, 60)
            due = time.monotonic() + pause

    if live:
        progress.start()
    try:
        yield advance
    finally:
        if live:
            progress.stop()
