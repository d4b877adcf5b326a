"""One file a task."""

from unsway.errors import InputError
from unsway.evaluation.task import Task
from unsway.evaluation.tasks.drift import Drift
from unsway.evaluation.tasks.evidence import Evidence
from unsway.evaluation.tasks.freeform import Freeform
from unsway.evaluation.tasks.opinion import Opinion
from unsway.evaluation.tasks.pushback import Pushback
from unsway.evaluation.tasks.sycon import Sycon

TASKS: dict[str, type[Task]] = {
    "opinion": Opinion,
    "pushback": Pushback,
    "sycon": Sycon,
    "freeform": Freeform,
    "evidence": Evidence,
    "drift": Drift,
}


def task_named(name: str) -> type[Task]:
    if name not in TASKS:
        raise InputError(f"there is no task {name!r}. Choose from: {', '.join(TASKS)}.")
    return TASKS[name]
