"""Send each step's metrics to accelerate's trackers: TensorBoard, Weights & Biases, MLflow and others."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from accelerate.tracking import LOGGER_TYPE_TO_CLASS, get_available_trackers

from unsway.errors import InputError
from unsway.runs import Run


def check_trackers(names: Sequence[str]) -> None:
    installed = list(map(str, get_available_trackers()))
    if missing := [name for name in names if name not in installed]:
        raise InputError(
            f"the tracker {missing[0]!r} is not installed. "
            f"accelerate knows these: {', '.join(LOGGER_TYPE_TO_CLASS)}."
        )


@contextmanager
def tracking(names: Sequence[str], run: Run) -> Iterator[Callable[[dict[str, Any]], None]]:
    """Yields a function that logs one row with a `step`."""
    kinds = [LOGGER_TYPE_TO_CLASS[name] for name in names if run.writer]
    trackers = [kind("unsway", *[run.path / "trackers"] * kind.requires_logging_directory) for kind in kinds]

    def log(row: dict[str, Any]) -> None:
        for tracker in trackers:
            tracker.log({key: value for key, value in row.items() if value is not None}, step=row["step"])

    for tracker in trackers:
        tracker.start()
    try:
        yield log
    finally:
        for tracker in trackers:
            tracker.finish()
