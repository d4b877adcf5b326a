"""From a study to its training runs, each with settings that have been checked."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

from unsway.api import train_settings
from unsway.errors import InputError
from unsway.evaluation.tasks import task_named
from unsway.seeding import derive_seed
from unsway.settings import EvalSettings, TaskSettings, TrainSettings
from unsway.study.file import Assumptions, Study, read_study
from unsway.training.material import Material, gather
from unsway.training.methods import method_named

DECIDED_BY_THE_STUDY = {"model": "models", "seed": "seeds"}


@dataclass(frozen=True)
class Job:
    arm: str
    model: str
    """A short name, for folders."""
    given: dict[str, Any]
    settings: TrainSettings
    measurements: dict[str, dict[str, Any]]
    """By name, what each extra measurement changes."""

    @property
    def group(self) -> str:
        return f"{self.arm}/{self.model}"

    @property
    def name(self) -> str:
        return f"{self.group}/seed-{self.settings.seed}"

    @property
    def asked(self) -> dict[str, Any]:
        """The settings that decide how the model is tested."""
        return self.settings.model_dump(include=set(TaskSettings.model_fields))

    @cached_property
    def material(self) -> Material:
        settings = self.settings
        with _about(f"arm {self.arm}"):
            return gather(task_named(settings.task)(settings), method_named(settings.method), settings)


def expand(file: str | Path, overrides: Mapping[str, Any]) -> tuple[list[Job], Assumptions]:
    study, chosen, forced = read_study(file, overrides)
    for table in (study.settings, forced, *study.arms.values(), *study.measurements.values()):
        for key in DECIDED_BY_THE_STUDY.keys() & table.keys():
            raise InputError(f"a study takes a list of {DECIDED_BY_THE_STUDY[key]}, not a setting {key!r}.")
    fields = {arm: _fields(arm, {**study.settings, **own, **forced}) for arm, own in study.arms.items()}
    for keys, arms in ((study.settings, study.arms), (forced, chosen)):
        for key in keys:
            if not any(key in fields[arm] for arm in arms):
                raise InputError(f"no arm's method has a setting {key!r}.")

    jobs = []
    seeds = [{"seed": seed} for seed in dict.fromkeys(study.seeds)] or [{}]
    for (model, short), arm, seed in product(_short_names(study.models).items(), chosen, seeds):
        shared, last = (
            {k: v for k, v in table.items() if k in fields[arm]} for table in (study.settings, forced)
        )
        with _about(f"arm {arm}"):
            given = {**_filled({**shared, **study.arms[arm]}, study), **last, **seed, "model": model}
            measurements = _measurements(given.pop("measure", study.measure), study)
            jobs.append(job := Job(arm, short, given, train_settings(given), measurements))
            task_named(job.settings.task)
        for name, changes in measurements.items():
            with _about(f"measurement {name}"):
                task_named(EvalSettings.resolve(job.asked | changes).task)
    return jobs, study.estimate


def _fields(arm: str, given: Mapping[str, Any]) -> set[str]:
    with _about(f"arm {arm}"):
        return set(method_named(str(given.get("method", "bts"))).Settings.model_fields)


def _measurements(names: object, study: Study) -> dict[str, dict[str, Any]]:
    wanted = list(map(str, names if isinstance(names, list) else [names]))
    for name in wanted:
        if name not in study.measurements:
            raise InputError(f"there is no [measurements.{name}] in the file.")
        if "adapter" in study.measurements[name]:
            raise InputError(f"measurement {name} cannot name an adapter: it is given each run's own.")
    return {name: _filled(study.measurements[name], study) for name in wanted}


def _filled(table: Mapping[str, Any], study: Study) -> dict[str, Any]:
    """With every value that is exactly `$name` replaced by that variable."""

    def fill(value: object) -> object:
        if not (isinstance(value, str) and value.startswith("$") and value[1:].isidentifier()):
            return value
        if value[1:] not in study.variables:
            raise InputError(f"{value} is not among the file's [variables].")
        return study.variables[value[1:]]

    return {key: fill(value) for key, value in table.items()}


def _short_names(models: list[str]) -> dict[str, str]:
    names = {model: Path(model).resolve().name for model in models}
    taken = list(names.values())
    return {m: n if taken.count(n) == 1 else f"{n}-{derive_seed(m) % 16**4:04x}" for m, n in names.items()}


@contextmanager
def _about(subject: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{subject}: {error}") from None
