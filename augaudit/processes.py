"""Worker processes that need no `if __name__ == "__main__"` in the user's script, and that end with their parent."""

import os
import signal
import threading
import time
from collections.abc import Callable
from typing import Any

import loky


def cores() -> int:
    """The cores that this process may use, within a container's or a scheduler's limits."""
    return int(loky.cpu_count())


def pool(workers: int, setup: Callable[..., None] | None = None, *arguments: Any) -> loky.ProcessPoolExecutor:
    return loky.ProcessPoolExecutor(workers, initializer=_start, initargs=(os.getpid(), setup, arguments))


def _start(parent: int, setup: Callable[..., None] | None, arguments: tuple[Any, ...]) -> None:
    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()
    if setup:
        setup(*arguments)
