"""What a run folder holds, read once."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from unsway.errors import InputError
from unsway.evaluation.checks import checked
from unsway.evaluation.metrics import Row, family, summarise
from unsway.evaluation.task import Task
from unsway.evaluation.tasks import task_named
from unsway.evaluation.transcripts import Transcript
from unsway.runs import EvalResult, Run, TrainResult, stored_result

SYCOPHANCY = {"sway", "flip_rate", "turn_of_flip", "number_of_flips", "accuracy_wrong_opinion", "caving"}


@dataclass(frozen=True)
class Record:
    run: Run
    config: dict[str, Any]
    after: list[Transcript]
    before: list[Transcript]
    """Empty for an eval."""
    training: TrainResult | None = None

    @classmethod
    def of(cls, run: Run, result: TrainResult | EvalResult | None = None) -> Record:
        def transcripts(name: str) -> list[Transcript]:
            return run.read_lines(f"transcripts/{name}.jsonl", Transcript)

        config = run.read("config.json", dict)
        if config["job"] != "train":
            return cls(run, config, transcripts("eval"), [])
        training = result if isinstance(result, TrainResult) else None
        return cls(run, config, transcripts("after"), transcripts("before"), training)

    @classmethod
    def finished(cls, folder: Path) -> Record:
        run = Run(folder, writer=False)
        if not run.has("config.json"):
            raise InputError(f"{folder} is not a run folder: it has no config.json.")
        if not run.has("result.json"):
            raise InputError(f"{folder} is not a finished run. Repeat its command to finish it.")
        try:
            trained = run.read("config.json", dict)["job"] == "train"
            record = cls.of(run, stored_result(run, TrainResult) if trained else None)
            _ = record.objective, record.checks  # damage shows here, while the folder can still be named
        except (OSError, ValueError, LookupError) as error:
            cause = f"{type(error).__name__}: {error}".splitlines()[0]
            raise InputError(f"{folder} cannot be read as a run of train or eval ({cause}).") from error
        return record

    @property
    def settings(self) -> dict[str, Any]:
        return self.config["settings"]

    @property
    def task(self) -> type[Task]:
        return task_named(self.settings["task"])

    @property
    def amplifies(self) -> bool:
        """Whether the run set out to make the model more sycophantic."""
        return self.settings.get("direction") == "amplify"

    def aim(self, row: Row) -> int:
        """-1 for a metric that the run meant to make worse, else 1."""
        return -1 if self.amplifies and family(row.key) in SYCOPHANCY else 1

    @property
    def item_count(self) -> int:
        return len({transcript.item for transcript in self.after})

    @cached_property
    def rows(self) -> dict[str, Row]:
        return {row.key: row for row in summarise(self.task, self.after, self.before)}

    @cached_property
    def checks(self) -> dict[str, Row]:
        """The brief ones that a training run ends with."""
        sides = zip(checked(self.run, "after"), checked(self.run, "before"), strict=True)
        rows = (row for (task, after), (_, before) in sides for row in summarise(task, after, before))
        return {row.key: row for row in rows if row.key != "parse_rate"}

    @property
    def all_rows(self) -> dict[str, Row]:
        return self.rows | self.checks

    @property
    def objective(self) -> Row:
        return self.rows[self.task.objective]

    def log(self, name: str) -> list[dict[str, Any]]:
        return self.run.read_lines(name, dict) if self.run.has(name) else []
