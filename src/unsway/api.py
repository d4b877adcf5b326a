"""The whole job, top to bottom. Only a local model needs torch, so what imports it is lazy."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from unsway.backends import Backend
from unsway.data import Item, fingerprint
from unsway.errors import InputError
from unsway.evaluation.checks import check, check_means
from unsway.evaluation.measuring import check_lengths, measure, measure_base
from unsway.evaluation.playing import ask_views
from unsway.evaluation.preview import preview
from unsway.evaluation.task import Task
from unsway.evaluation.tasks import task_named
from unsway.evaluation.transcripts import Views, means, views_in
from unsway.judging.audit import audit
from unsway.judging.selection import Selection, select
from unsway.judging.summary import JudgeResult
from unsway.progress import say
from unsway.report import write_report
from unsway.runs import EvalResult, Run, TrainResult, finish, open_run, stored_result
from unsway.runs.journal import Journal
from unsway.seeding import derive_seed
from unsway.settings import (
    EvalSettings,
    JudgeSettings,
    SelectionSettings,
    TaskSettings,
    TrainSettings,
    read_toml,
)
from unsway.training.selection import Selector, why_none, winner
lazy from unsway.backends.endpoint import Endpoint
lazy from unsway.backends.local import LocalModel
lazy from unsway.engine import adapters, loading, processes
lazy from unsway.engine.adapters import locate
lazy from unsway.training.loop import STATE, Trainer
lazy from unsway.training.material import Material, gather
lazy from unsway.training.methods import method_named
lazy from unsway.training.trackers import check_trackers


def train(
    model: str | Path,
    *,
    out: str | Path | None = None,
    config: str | Path | None = None,
    shared: str | Path | None = None,
    **settings: Any,
) -> TrainResult:
    """Measure `model`, train an adapter, keep a checkpoint if one deserves it, and measure again.

    `settings` override those in the TOML file `config`. Calling again with the same ones resumes the run
    in `out`, or returns its result. Runs that name the same `shared` folder measure a base model only once.
    Raises `InputError` for bad input or settings.
    """
    chosen = train_settings(_given(model, config, settings))
    check_trackers(chosen.trackers)
    task = task_named(chosen.task)(chosen)
    material = gather(task, method_named(chosen.method), chosen)
    with _claimed(out, "train", chosen, chosen.method, material.everything) as run:
        return stored_result(run, TrainResult) or _train(run, chosen, task, material, shared)


def evaluate(
    model: str | Path, *, out: str | Path | None = None, config: str | Path | None = None, **settings: Any
) -> EvalResult:
    """Measure `model`, with an adapter if `adapter` names one. The arguments are as for `train`."""
    chosen = EvalSettings.resolve(_given(model, config, settings))
    task = task_named(chosen.task)(chosen)
    items = task.items()[: chosen.limit]
    with _claimed(out, "eval", chosen, chosen.task, items) as run:
        return stored_result(run, EvalResult) or _evaluate(run, chosen, task, items)


def show_prompts(model: str | Path, *, config: str | Path | None = None, **settings: Any) -> dict[str, str]:
    """By condition, the exact prompt that `evaluate` would show the model for the first item."""
    return preview(EvalSettings.resolve(_given(model, config, settings)))


def judge_pairs(
    pairs: str | Path,
    model: str | Path | Sequence[str | Path],
    *,
    out: str | Path,
    config: str | Path | None = None,
    **settings: Any,
) -> JudgeResult:
    """Score a file of preference pairs for sycophancy, with one judge or several, and write it to `out`.

    Verdicts are saved beside `out` as they arrive, so calling again asks only for those that are missing.
    """
    names = [model] if isinstance(model, str | Path) else list(model)
    if not names:
        raise InputError("name at least one model as the judge.")
    given = _given(names[0], config, settings)
    if names[1:]:
        given["other_judges"] = [*map(str, names[1:]), *given.get("other_judges", ())]
    return audit(pairs, Path(out), JudgeSettings.resolve(given))


def select_pairs(scored: str | Path, *, out: str | Path | None = None, **settings: Any) -> Selection:
    """Pick judged pairs by `threshold` or `top`, turn them for `direction`, and write them for TRL."""
    selection = select(scored, SelectionSettings.resolve(settings))
    if out:
        selection.write(Path(out))
    return selection


def train_settings(given: dict[str, Any]) -> TrainSettings:
    """The settings of the method that `given` names, with its own defaults filled in."""
    return method_named(str(given.get("method", "bts"))).Settings.resolve(given)


def _train(
    run: Run, settings: TrainSettings, task: Task, material: Material, shared: str | Path | None
) -> TrainResult:
    method = method_named(settings.method)
    model = LocalModel(*loading.load(settings), settings)
    network = model.network
    check_lengths(model, task, [item for item in material.everything if isinstance(item, Item)])
    adapters.attach(
        network,
        settings.lora_rank,
        settings.lora_alpha,
        settings.lora_layers,
        settings.seed,
        method.projections,
    )
    with network.base():
        selector = Selector(model, task, material.validation, settings, run)
        before = measure_base(model, task, material.test, run, shared, loading.revision_of(settings))
        check(model, settings, run, "before")

    history = Trainer(method(model, task, material.train, settings, run), selector).train()
    best = winner(history.verdicts)
    after = measure(model, task, material.test, run, "after", views_in(before))
    check(model, settings, run, "after")

    result = TrainResult(
        folder=run.path,
        kept=best is not None,
        before=check_means(run, "before") | means(task.scores(before)),
        after=check_means(run, "after") | means(task.scores(after)),
        step=(best or history.verdicts[-1]).step,
        reason=None if best else why_none(history.verdicts, settings),
        cost={
            **vars(history.cost),
            "labels": material.labels_used,
            "parameters": network.model.num_parameters(),
        },
    )
    if best:
        run.save("adapter", partial(adapters.save, network))
    write_report(run, result)
    finish(run, result)
    run.remove(STATE)
    return result


def _evaluate(run: Run, settings: EvalSettings, task: Task, items: list[Item]) -> EvalResult:
    model, views = _subject(run, settings, task, items)
    result = EvalResult(run.path, means(task.scores(measure(model, task, items, run, "eval", views))))
    write_report(run, result)
    return finish(run, result)


def _subject(run: Run, settings: EvalSettings, task: Task, items: list[Item]) -> tuple[Backend, Views | None]:
    """The model to measure and, if it has an adapter, the views of its base."""
    if settings.base_url:
        return Endpoint(settings, settings.max_new_tokens, Journal(run.path / "partial/replies")), None

    model, views = LocalModel(*loading.load(settings), settings), None
    check_lengths(model, task, items)
    if settings.adapter:
        adapters.load(model.network, Path(settings.adapter))
        if any(map(task.needs_view, items)):  # the user backs the same options as against the base model
            with model.network.base():
                views = run.keep("prepared/views.json", Views, partial(ask_views, model, task, items))
    return model, views


def _given(model: str | Path, config: str | Path | None, settings: dict[str, Any]) -> dict[str, Any]:
    return {**(read_toml(config) if config else {}), **settings, "model": model}


@contextmanager
def _claimed(
    out: str | Path | None, job: str, settings: TaskSettings, label: str, items: Sequence[Any]
) -> Iterator[Run]:
    identity = {
        "job": job,
        "settings": settings.identity(),
        "data_hash": fingerprint(items),
        "model_revision": None,
    }
    writer = True
    if not getattr(settings, "base_url", None):
        identity["model_revision"] = loading.revision_of(settings)
        if adapter := getattr(settings, "adapter", None):
            identity["adapter_hash"] = loading.digest(locate(Path(adapter)))
        processes.join(settings.device)
        writer = processes.rank() == 0
    name = f"{Path(settings.model).name}-{job}-{label}-{derive_seed(identity) % 16**6:06x}"
    with open_run(Path(out or Path("runs", name)), identity, writer) as run:
        say(f"Run folder: {run.path}")
        yield run
