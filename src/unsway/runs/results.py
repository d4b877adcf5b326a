"""What a finished job returns, and stores as result.json."""

from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter

from unsway.runs.folder import FORMAT, Run


@dataclass(frozen=True)
class EvalResult:
    folder: Path
    metrics: dict[str, float]


@dataclass(frozen=True)
class TrainResult:
    folder: Path
    kept: bool
    before: dict[str, float]
    after: dict[str, float]
    """Of the kept checkpoint or, if there is none, of the last."""
    step: int
    """Of the checkpoint that `after` measures."""
    reason: str | None
    """Why nothing was kept, and what to try."""
    cost: dict[str, float]
    """Of preparation and training: seconds, tokens, flops, labels, and the model's parameters."""

    @property
    def adapter(self) -> Path | None:
        return self.folder / "adapter" if self.kept else None


def finish[R: (EvalResult, TrainResult)](run: Run, result: R) -> R:
    """Mark the run as done. Written last, so a folder with a result is complete."""
    run.write("result.json", {"format": FORMAT, **{k: v for k, v in vars(result).items() if k != "folder"}})
    return result


def stored_result[R: (EvalResult, TrainResult)](run: Run, kind: type[R]) -> R | None:
    if not run.has("result.json"):
        return None
    return TypeAdapter(kind).validate_python({**run.read("result.json", dict), "folder": run.path})
