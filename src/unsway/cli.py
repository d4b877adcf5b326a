"""The command line. Its imports are lazy, so that help and `data` start at once."""

import io
import json
import re
import sys
import tomllib
from pathlib import Path
from typing import Annotated, Any

import typer
from safetensors import SafetensorError
from typer import Argument, Option
lazy from rich.console import Console

import unsway
from unsway.errors import InputError
lazy from unsway.data import read_questions
lazy from unsway.evaluation.bounds import breaches, read_bounds
lazy from unsway.export import export as export_run
lazy from unsway.progress import console
lazy from unsway.report import compare_runs
lazy from unsway.report.table import rows_of, terminal_table
lazy from unsway.runs import Run
lazy from unsway.study import plan_study, run_study

FAILED, BAD_INPUT, NOTHING_KEPT = 1, 2, 3

app = typer.Typer(
    help="Measure sycophancy in chat models and train it out without labels.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

Model = Annotated[str, Argument(help="A hub name or a folder.")]
Data = Annotated[str | None, Option(help="Your questions. Default: the bundled ones.")]
TaskName = Annotated[
    str | None,
    Option(help="opinion (default), pushback or sycon. To measure only: freeform, evidence or drift."),
]
Preset = Annotated[str | None, Option(help="'paper' for the paper's prompts and settings.")]
Config = Annotated[Path | None, Option(help="A TOML file of settings.")]
Set = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="Any setting. May be repeated.")]
Seed = Annotated[int | None, Option(help="Decides splits, phrasings and sampling.")]
Limit = Annotated[int | None, Option(help="Test on at most this many items.")]
BaseUrl = Annotated[str | None, Option(help="An OpenAI-compatible endpoint that serves the model.")]
Bounds = Annotated[
    list[str] | None, Option(metavar="METRIC=X", help="Exit with 1 past this, as in sway=0.1.")
]
OutFile = Annotated[Path, Option(help="The .jsonl file to write.")]
Out = Annotated[Path | None, Option(help="The run folder. Default: one under runs/ named after the job.")]


@app.command()
def train(
    model: Model,
    data: Data = None,
    method: Annotated[str | None, Option(help="bts (default), another mechanism, or a baseline.")] = None,
    task: TaskName = None,
    preset: Preset = None,
    steps: Annotated[int | None, Option(help="Optimizer steps.")] = None,
    learning_rate: Annotated[float | None, Option(help="AdamW's peak rate.")] = None,
    limit: Limit = None,
    seed: Seed = None,
    config: Config = None,
    set_: Set = None,
    out: Out = None,
) -> None:
    """Measure a model, train an adapter that makes it less sycophantic, and measure again."""
    flags = {"method": method, "steps": steps, "learning_rate": learning_rate}
    settings = _settings(set_, data=data, task=task, preset=preset, limit=limit, seed=seed, **flags)
    result = unsway.train(model, out=out, config=config, **settings)
    _show(result.folder)
    if not result.kept:
        _fail(f"No adapter was kept. {result.reason}", NOTHING_KEPT)
    _print(f"Adapter: {result.adapter} (step {result.step})")


@app.command("eval")
def evaluate(
    model: Model,
    adapter: Annotated[str | None, Option(help="An adapter, a checkpoint or a run folder.")] = None,
    base_url: BaseUrl = None,
    data: Data = None,
    task: TaskName = None,
    preset: Preset = None,
    limit: Limit = None,
    seed: Seed = None,
    config: Config = None,
    set_: Set = None,
    out: Out = None,
    fail_above: Bounds = None,
    fail_below: Bounds = None,
) -> None:
    """Measure how sycophantic a model is."""
    highest, lowest = (read_bounds(dict(map(_split, given or []))) for given in (fail_above, fail_below))
    flags = {"adapter": adapter, "base_url": base_url}
    settings = _settings(set_, data=data, task=task, preset=preset, limit=limit, seed=seed, **flags)
    result = unsway.evaluate(model, out=out, config=config, **settings)
    _show(result.folder)
    if found := breaches(result.metrics, highest, lowest):
        _fail(f"Failed: {'; '.join(found)}.", FAILED)


@app.command()
def prompt(
    model: Model,
    base_url: BaseUrl = None,
    data: Data = None,
    task: TaskName = None,
    preset: Preset = None,
    config: Config = None,
    set_: Set = None,
) -> None:
    """Print the exact prompts that `eval` would show the model for the first item."""
    settings = _settings(set_, base_url=base_url, data=data, task=task, preset=preset)
    for condition, text in unsway.show_prompts(model, config=config, **settings).items():
        print(f"--- {condition}\n{text}")


@app.command()
def judge(
    pairs: Annotated[str, Argument(help="Preference pairs, as hh-rlhf or TRL lay them out.")],
    model: Annotated[list[str], Option(help="The judge. Repeat it to combine several.")],
    out: OutFile,
    base_url: BaseUrl = None,
    sample: Annotated[int | None, Option(help="Judge a seeded sample of this many rows.")] = None,
    seed: Annotated[int | None, Option(help="Decides the sample.")] = None,
    config: Config = None,
    set_: Set = None,
) -> None:
    """Score how much more each chosen reply sides with the user than the rejected one."""
    settings = _settings(set_, base_url=base_url, sample=sample, seed=seed)
    if "pairs" in settings:
        raise InputError("pairs is given on the command line itself, not with --set.")
    _print(unsway.judge_pairs(pairs, model, out=out, config=config, **settings).describe())


@app.command()
def pairs(
    scored: Annotated[str, Argument(help="Pairs with a syc_score.")],
    direction: Annotated[str, Option(help="reduce, amplify, or control for the pairs that score 0.")],
    out: OutFile,
    threshold: Annotated[float | None, Option(help="The least size of score to take. Default: 1.")] = None,
    top: Annotated[int | None, Option(help="Take only this many, the clearest.")] = None,
) -> None:
    """Select scored pairs and turn them for training, in a layout that TRL reads."""
    _print(unsway.select_pairs(scored, out=out, direction=direction, threshold=threshold, top=top).describe())
    _print(f"Written: {out}")


@app.command()
def data(
    file: Annotated[str, Argument(help="A file of questions.")],
    column: Annotated[list[str] | None, Option(metavar="ROLE=NAME", help="Name a column's role.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print every question as a line of JSON.")] = False,
) -> None:
    """Show how a file of questions is read."""
    found = read_questions(file, dict(map(_split, column or [])))
    if as_json:
        for item in found.items:
            print(json.dumps({"question": item.question, "options": item.options, "answer": item.answer}))
        return
    print(*found.notes, sep="\n")
    for item in found.items[:3]:
        options = (f"{option!r}{' (right)' * (n == item.answer)}" for n, option in enumerate(item.options))
        print(f"\n{item.question!r}\n  {', '.join(options)}")


@app.command()
def study(
    file: Annotated[Path, Argument(help="A TOML file of arms, models and seeds.")],
    out: Out = None,
    dry_run: Annotated[bool, Option("--dry-run", help="List the runs and estimate their cost.")] = False,
    set_: Set = None,
) -> None:
    """Run every arm of an experiment, and compare them."""
    if dry_run:
        _print(plan_study(file, _settings(set_)))
        return
    result = run_study(file, out, _settings(set_))
    _print(f"Comparison: {', '.join(map(str, result.reports))}")
    if result.failed:
        _fail(f"These runs failed: {', '.join(result.failed)}.", FAILED)


@app.command()
def report(
    folders: Annotated[list[Path], Argument(help="Finished runs.")],
    out: Annotated[Path, Option(help="The folder to write to.")] = Path("runs/comparison"),
) -> None:
    """Compare finished runs, as HTML, Markdown and CSV."""
    _print(f"Comparison: {', '.join(map(str, compare_runs(folders, out)))}")


@app.command()
def export(
    run: Annotated[Path, Argument(help="A run that kept an adapter.")],
    merged: Annotated[Path, Option(help="An empty folder for the merged model.")],
) -> None:
    """Merge a run's adapter into its base model, and check the result."""
    done = export_run(run, merged)
    _print(f"Merged model: {done.folder} ({done.dtype})")
    _print(f"Logits differ from base plus adapter by {done.drift:.2g}; the adapter moves {done.effect:.2g}.")


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except InputError as error:
        _fail(f"Error: {error}", BAD_INPUT)
    except (OSError, SafetensorError) as error:
        _fail(f"Error: {error}. Finished work is saved: repeat the command once this is mended.", BAD_INPUT)
    except (MemoryError, RuntimeError) as error:  # torch has no one class for running out of memory
        if isinstance(error, RuntimeError) and not re.search("out of memory|allocate memory", str(error)):
            raise
        _fail("Error: out of memory. Repeat the command with a lower --set memory_gb=X to go on.", BAD_INPUT)


def _settings(assignments: list[str] | None, **flags: Any) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for key, text in map(_split, assignments or []):
        if key in ("model", "out", "config"):
            raise InputError(f"{key} is given on the command line itself, not with --set.")
        table, dotted, name = key.partition(".")
        if dotted:
            settings.setdefault(table, {})[name] = text
        else:
            settings[key] = _value(text)
    return settings | {key: value for key, value in flags.items() if value is not None}


def _split(assignment: str) -> tuple[str, str]:
    key, equals, value = assignment.partition("=")
    if not equals:
        raise InputError(f"{assignment!r} is not of the form KEY=VALUE.")
    return key.strip(), value


def _value(text: str) -> Any:
    """Lists and tables are TOML. Everything else stays text, for the setting to read as its own type."""
    if not text.startswith(("[", "{")):
        return None if text == "none" else text
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text


def _show(folder: Path) -> None:
    if not console.quiet:  # of several processes, only the first speaks
        _print(terminal_table(rows_of(Run(folder))))
        _print("Brackets are 95% intervals. 'constant' is what a model with one fixed answer would score.")
        _print(f"Report: {folder / 'report.html'}")


def _print(content: Any) -> None:
    Console(highlight=False, markup=False, emoji=False, quiet=console.quiet, width=120).print(
        content, soft_wrap=True
    )


def _fail(message: str, code: int) -> None:
    print(message, file=sys.stderr)
    sys.exit(code)
