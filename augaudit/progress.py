"""What a command says while it works. Notes go to the `augaudit` logger, bars to standard error."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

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
    columns = TextColumn(title), BarColumn(), TaskProgressColumn(), TextColumn("{task.fields[left]}")
    progress = Progress(*columns, console=console, transient=True, refresh_per_second=2)
    task = progress.add_task(title, total=total, left="")
    done, due, pause = 0.0, 0.0, 5.0
    first: tuple[float, float] | None = None  # the pace counts from the first work done, so starting up is left out

    def advance(amount: float) -> None:
        nonlocal done, total, due, pause, first
        done, total, now = done + max(amount, 0), total + min(amount, 0), time.monotonic()
        first = first or ((now, done) if done else None)
        progress.update(task, completed=done, total=total)
        if first and now > first[0] + 2 and first[1] < done < total:
            left = f"about {duration((total - done) * (now - first[0]) / (done - first[1]))} left"
            progress.update(task, left=left)
            if not live and now > due:
                log.info(f"{title}: {done / total:.0%}, {left}")
                due, pause = now + pause, min(pause * 3, 60)

    if live:
        progress.start()
    try:
        yield advance
    finally:
        if live:
            progress.stop()
