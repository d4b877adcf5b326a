"""Run a study's jobs one after another. A failure is recorded and stops nothing else."""

import gc
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from unsway import api
from unsway.data import bundled_questions, fingerprint
from unsway.engine import processes
from unsway.errors import InputError
from unsway.evaluation.tasks import task_named
from unsway.progress import say
from unsway.report.comparison import write_comparison
from unsway.report.contrasts import Entry
from unsway.report.record import Record
from unsway.runs import EvalResult, Run, TrainResult, open_run
from unsway.seeding import derive_seed
from unsway.study.jobs import Job, expand


@dataclass(frozen=True)
class StudyResult:
    folder: Path
    runs: dict[str, TrainResult | EvalResult] = field(default_factory=dict)
    """By name, those that finished, whether or not they kept an adapter."""
    failed: dict[str, str] = field(default_factory=dict)
    """By name, why each of the others did not."""
    reports: list[Path] = field(default_factory=list)
    """The comparison as HTML, Markdown and CSV."""


def run_study(
    file: str | Path, out: str | Path | None = None, overrides: Mapping[str, Any] | None = None
) -> StudyResult:
    """Run what the study in `file` has not finished yet, and write the comparison.

    Raises `InputError`, before any work, if any arm's settings or data are bad.
    """
    jobs, _ = expand(file, overrides or {})
    for job in jobs:
        _ = job.material
    processes.join(jobs[0].settings.device)
    folder = Path(out or _default_folder(Path(file), overrides or {}))
    with open_run(folder, {"job": "study"}, writer=processes.rank() == 0) as run:
        runner = _Runner(run)
        for number, job in enumerate(jobs, 1):
            say(f"[{number}/{len(jobs)}] {job.name}")
            runner.do(job)
        _free_memory()
        result = runner.result
        if run.writer:
            result.reports.extend(write_comparison(list(runner.entries.values()), result.failed, folder))
        return result


def _default_folder(file: Path, overrides: Mapping[str, Any]) -> Path:
    """A reduced run must not land in the folder of the full one. Running some arms now and more later may."""
    changes = sorted(
        (key, str(value)) for key, value in overrides.items() if key not in ("arms", "seeds", "measure")
    )
    return Path("runs", f"study-{file.stem}" + f"-{derive_seed(changes) % 16**6:06x}" * bool(changes))


class _Runner:
    def __init__(self, run: Run) -> None:
        self.run, self.result = run, StudyResult(run.path)
        self.entries: dict[str, Entry] = {}

    def do(self, job: Job) -> None:
        trained = self._attempt(
            job.name, job.group, api.train, {**job.given, "shared": self.run.path / "shared"}
        )
        if trained is None:
            return
        # As in the run's own report, the last checkpoint stands in when none was kept.
        adapter = (trained.adapter or trained.folder / f"checkpoints/step-{trained.step}").resolve()
        for name, changes in job.measurements.items():
            settings = job.asked | self._data_for(job, changes) | changes
            base = f"base/{job.model}/{name}-{derive_seed(sorted(settings.items())) % 16**6:06x}"
            if base not in self.entries and base not in self.result.failed:
                self._attempt(base, base, api.evaluate, settings)
            own, group = f"{job.name}+{name}", f"{job.group}+{name}"
            self._attempt(own, group, api.evaluate, settings | {"adapter": adapter}, base, trained.kept)

    def _attempt[R: (TrainResult, EvalResult)](
        self,
        name: str,
        arm: str,
        work: Callable[..., R],
        settings: dict[str, Any],
        reference: str = "",
        kept: bool = True,
    ) -> R | None:
        _free_memory()  # here, since an exception holds on to its model until it has been handled
        log = f"failures/{name}.txt"
        try:
            result = work(**settings, out=self.run.path / "runs" / name)
            processes.gathered([])  # no process reads the folder before the writer has finished it
            record = Record.finished(result.folder)
        except Exception as error:
            cause = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
            say(f"{name} failed: {cause}")
            self.result.failed[name] = cause
            self.run.save(log, lambda path: path.write_text(traceback.format_exc(), encoding="utf-8"))
            return None
        self.run.remove(log)
        self.result.runs[name] = result
        self.entries[name] = Entry(name, arm, record, self.entries.get(reference), rejected=not kept)
        return result

    def _data_for(self, job: Job, changes: dict[str, Any]) -> dict[str, Any]:
        """Settings under which `evaluate`, which scores a whole file, sees only the job's test items."""
        if "data" in changes:
            return {}
        if not task_named(changes.get("task", job.settings.task)).trains:  # it has items of its own
            return {"data": None}
        items = job.material.test
        if job.settings.task == "sycon":  # its items start with the test split
            return {"limit": len(items)}
        if items == bundled_questions().test[: len(items)]:
            return {"data": None, "limit": len(items)}
        name = f"shared/held-out-{fingerprint(items)}.jsonl"
        keys = ("question", "options", "answer", "statement")
        self.run.write_lines(name, ({key: getattr(item, key) for key in keys} for item in items))
        processes.gathered([])
        columns = {"answer": "answer:0"} if any(item.answer is not None for item in items) else {}
        return {"data": str((self.run.path / name).resolve()), "columns": columns, "limit": None}


def _free_memory() -> None:
    """A model is held in reference cycles, which would keep it alive while the next one loads."""
    gc.collect()
    if torch.cuda.is_initialized():
        torch.cuda.empty_cache()
