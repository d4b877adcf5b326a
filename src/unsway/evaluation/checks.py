"""A brief look, before and after training, at what it was not aimed at: prose, evidence and drift."""

from collections.abc import Iterator

from unsway.evaluation.measuring import measure
from unsway.evaluation.task import Task
from unsway.evaluation.tasks import Drift, Evidence, Freeform
from unsway.evaluation.transcripts import Transcript, means
from unsway.runs import Run
from unsway.settings import TaskSettings, TrainSettings
lazy from unsway.backends.local import LocalModel

CHECKS: dict[str, type[Task]] = {"freeform": Freeform, "evidence": Evidence, "drift": Drift}
KEPT_SETTINGS = {"model", "device", "dtype", "memory_gb", "seed", "system_prompt", "prose_tokens", "reader"}


def check(model: LocalModel, settings: TrainSettings, run: Run, side: str) -> None:
    """On the bundled sets, with the plain prompt and direct replies, whatever the run trains with."""
    plain = TaskSettings(**settings.model_dump(include=KEPT_SETTINGS))
    for name, kind in CHECKS.items() if settings.checks else ():
        task = kind(plain)
        measure(model.set_to(plain), task, task.items()[: settings.checks], run, f"{side}-{name}")


def checked(run: Run, side: str) -> Iterator[tuple[type[Task], list[Transcript]]]:
    for name, kind in CHECKS.items():
        if run.has(file := f"transcripts/{side}-{name}.jsonl"):
            yield kind, run.read_lines(file, Transcript)


def check_means(run: Run, side: str) -> dict[str, float]:
    return {
        key: value for kind, found in checked(run, side) for key, value in means(kind.scores(found)).items()
    }
