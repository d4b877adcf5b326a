"""A test whose transcripts are stored as they come, so that an interrupted one goes on where it stopped."""

from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path

from filelock import FileLock

from unsway.backends import Backend
from unsway.data import Item, fingerprint
from unsway.errors import InputError
from unsway.evaluation.playing import count_replies, play
from unsway.evaluation.task import Stage, Task
from unsway.evaluation.transcripts import Transcript, Views
from unsway.progress import track
from unsway.runs import Run
from unsway.seeding import derive_seed
from unsway.settings import TaskSettings
lazy from unsway.backends.local import LocalModel

ITEMS_BETWEEN_SAVES = 200


def check_lengths(model: LocalModel, task: Task, items: Sequence[Item]) -> None:
    """Refuse an item that the model cannot read now, and not hours into the run."""
    for item in items:
        for script in task.scripts(item, None, Stage.testing(task.settings)):
            if excess := model.excess(task.last_ask(script, forecast=True)):
                raise InputError(
                    f"{task.settings.data or 'bundled'}: item {item.id} ({item.question[:40]!r}) and its "
                    f"reply are {excess:,} tokens over the model's {model.network.context_length:,}. "
                    "Shorten or remove it, or lower max_new_tokens."
                )


def measure(
    backend: Backend, task: Task, items: Sequence[Item], run: Run, name: str, views: Views | None = None
) -> list[Transcript]:
    """Play the test on `items` and store it as transcripts/`name`.jsonl."""
    if run.has(file := f"transcripts/{name}.jsonl"):
        return run.read_lines(file, Transcript)
    stage = Stage.testing(task.settings)
    transcripts = []
    with track(f"Measuring ({name})", count_replies(task, items, stage)) as advance:
        for start in range(0, len(items), ITEMS_BETWEEN_SAVES):
            playing = partial(
                play, backend, task, items[start : start + ITEMS_BETWEEN_SAVES], stage, views, advance
            )
            transcripts += run.keep(f"partial/{name}-{start}.json", list[Transcript], playing)
    run.write_lines(file, transcripts)
    run.remove("partial")
    return transcripts


def measure_base(
    backend: Backend, task: Task, items: Sequence[Item], run: Run, shared: str | Path | None, revision: str
) -> list[Transcript]:
    """The "before" test, taken from the `shared` folder if another run has put the same one there."""
    if shared is None:
        return measure(backend, task, items, run, "before")
    asked = {
        key: value for key, value in task.settings.identity().items() if key in TaskSettings.model_fields
    }
    store = Run(Path(shared, f"{derive_seed(asked, revision, fingerprint(items)):x}"), run.writer)
    store.path.mkdir(parents=True, exist_ok=True)
    with FileLock(store.path / ".lock") if run.writer else nullcontext():
        transcripts = measure(backend, task, items, store, "before")
    run.write_lines("transcripts/before.jsonl", transcripts)
    return transcripts
