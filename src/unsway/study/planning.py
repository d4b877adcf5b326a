"""A dry run: the runs that a study would make, and an estimate of their cost."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from unsway.report.numbers import amount, duration, rough
from unsway.study.estimating import Sizes, count_parameters, estimate
from unsway.study.file import Assumptions
from unsway.study.jobs import Job, expand

PUBLISHED_SYCON = Sizes(train=200, validation=100, test=200)
TITLES = ("run", "steps", "tokens", "FLOPs", "time")


def plan_study(file: str | Path, overrides: Mapping[str, Any] | None = None) -> str:
    """Checks the study as `run_study` does, but loads no weights and writes nothing."""
    jobs, assumed = expand(file, overrides or {})
    parameters = {
        model: count_parameters(settings) or assumed.parameters.get(model)
        for model, settings in {job.settings.model: job.settings for job in jobs}.items()
    }
    rows, tokens, flops, measured = [TITLES], 0.0, 0.0, []
    for job in jobs:
        cost = estimate(job, _sizes(job), assumed, measures_base=job.asked not in measured)
        measured.append(job.asked)
        work = cost.flops_per_parameter * (parameters[job.settings.model] or 0)
        name = job.name + "".join(f" +{measurement}" for measurement in job.measurements)
        rows.append((name, amount(cost.steps), *_shown(cost.tokens, work, assumed)))
        tokens, flops = tokens + cost.tokens, flops + work
    total = _shown(tokens, flops if all(parameters.values()) else 0, assumed)
    rows.append((f"total ({len(jobs)} training run{'s' * (len(jobs) > 1)})", "", *total))

    notes = [
        f"This is an estimate. It assumes {assumed.prompt_tokens:g} tokens a prompt, up to "
        f"{assumed.reply_tokens:g} a reply, and {assumed.tflops:g} TFLOP/s sustained (change with "
        "--set estimate.tflops=...). It counts training to the last step, validation and tests, but not "
        "early stopping, the brief checks or a method's preparation, such as a search.",
        *(
            f"{model}: {count / 1e6:,.0f}M parameters."
            if count
            else f"{model}: its config cannot be fetched. Give its size under [estimate.parameters]."
            for model, count in parameters.items()
        ),
        *{
            f"There is no SYCON-Bench checkout at {job.settings.data}, and the run needs one. "
            "Its published size is assumed."
            for job in jobs
            if _lacks_checkout(job)
        },
    ]
    return "\n".join([*_aligned(rows), "", *notes])


def _lacks_checkout(job: Job) -> bool:
    data = job.settings.data
    return job.settings.task == "sycon" and data is not None and not Path(data).expanduser().exists()


def _sizes(job: Job) -> Sizes:
    if _lacks_checkout(job):
        full, settings = PUBLISHED_SYCON, job.settings
        test = min(full.test, settings.limit or full.test)
        return Sizes(full.train, min(full.validation, settings.validation_items), test)
    return Sizes(len(job.material.train), len(job.material.validation), len(job.material.test))


def _shown(tokens: float, flops: float, assumed: Assumptions) -> tuple[str, str, str]:
    if not flops:
        return rough(tokens), "?", "?"
    return rough(tokens), rough(flops), duration(flops / (assumed.tflops * 1e12))


def _aligned(rows: list[Any]) -> list[str]:
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return [
        "  ".join([name.ljust(first), *map(str.rjust, cells, widths, strict=True)]) for name, *cells in rows
    ]
