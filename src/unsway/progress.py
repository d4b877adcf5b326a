"""Messages and progress bars, on standard error so that results can be piped."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

Advance = Callable[[float], None]
SECONDS_BETWEEN_LOG_LINES = 30

console = Console(stderr=True, highlight=False, markup=False, quiet=os.environ.get("RANK", "0") != "0")


def say(message: str) -> None:
    console.print(message, soft_wrap=True, emoji=False)


def silently(_: float) -> None:
    """Advance nothing."""


@contextmanager
def track(description: str, total: int, done: int = 0) -> Iterator[Advance]:
    """A bar with the time left. A log file gets a line now and then instead."""
    columns = (
        *Progress.get_default_columns()[:2],
        MofNCompleteColumn(),
        TimeRemainingColumn(),
        TextColumn("left"),
    )
    bar = Progress(*columns, console=console, transient=True, speed_estimate_period=600)
    task = bar.add_task(description, total=total, completed=done)
    if console.is_terminal:
        with bar:
            yield lambda count: bar.advance(task, count)
        return
    started = logged = time.monotonic()

    def log(count: float) -> None:
        nonlocal logged
        bar.advance(task, count)
        completed, now = int(bar.tasks[0].completed), time.monotonic()
        if now - logged > SECONDS_BETWEEN_LOG_LINES and done < completed < total:
            left = timedelta(seconds=round((now - started) * (total - completed) / (completed - done)))
            say(f"{description}: {completed}/{total}, {left} left")
            logged = now

    yield log
