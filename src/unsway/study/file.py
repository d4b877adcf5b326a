"""A study file, with the overrides that a command gives it."""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, PositiveFloat

from unsway.errors import InputError
from unsway.settings import Settings, read_toml


def _listed(value: object) -> object:
    """On a command line, a list is easier to give with commas than in TOML."""
    if isinstance(value, str):
        return [part.strip() for part in value.split(",") if part.strip()]
    return [] if value is None else [value] if isinstance(value, int) else value


def _as_text(value: object) -> object:
    return str(value) if isinstance(value, Path) else value


Text = Annotated[str, BeforeValidator(_as_text)]
Names = Annotated[list[Text], BeforeValidator(_listed)]
FolderName = Annotated[str, Field(pattern=r"^\w[\w.+-]*$")]


class Assumptions(Settings):
    """What a dry run cannot know."""

    tflops: PositiveFloat = 20.0
    prompt_tokens: PositiveFloat = 150
    reply_tokens: PositiveFloat = 300
    parameters: dict[str, PositiveFloat] = {}
    """By model, for when its config cannot be fetched."""


class Study(Settings):
    models: Names = Field(min_length=1)
    seeds: Annotated[list[int], BeforeValidator(_listed)] = []
    measure: Names = []
    variables: dict[str, Text] = {}
    settings: dict[str, Any] = {}
    measurements: dict[FolderName, dict[str, Any]] = {}
    arms: dict[FolderName, dict[str, Any]] = Field(min_length=1)
    estimate: Assumptions = Assumptions()


def read_study(file: str | Path, overrides: Mapping[str, Any]) -> tuple[Study, list[str], dict[str, Any]]:
    """The study, the arms to run, and the overrides that are settings and not parts of the study itself."""
    given, rest = read_toml(file), dict(overrides)
    try:
        written = Study.resolve(given)
    except InputError as error:
        raise InputError(f"{file}: {error}") from None
    if "measure" in rest:
        given["arms"] = {
            n: {k: v for k, v in arm.items() if k != "measure"} for n, arm in written.arms.items()
        }
    given |= {key: rest.pop(key) for key in ("models", "seeds", "measure") if key in rest}
    given["variables"] = {name: rest.pop(name, value) for name, value in written.variables.items()}
    if isinstance(rest.get("estimate"), dict):
        given["estimate"] = written.estimate.model_dump() | rest.pop("estimate")
    chosen = _matching(list(written.arms), rest.pop("arms", "*"))
    return Study.resolve(given), chosen, rest


def _matching(arms: list[str], wanted: object) -> list[str]:
    patterns = _listed(wanted)
    patterns = list(map(str, patterns)) if isinstance(patterns, list | tuple) and patterns else [str(wanted)]
    for pattern in patterns:
        if not any(fnmatchcase(arm, pattern) for arm in arms):
            raise InputError(f"no arm matches {pattern!r}. The arms are: {', '.join(arms)}.")
    return [arm for arm in arms if any(fnmatchcase(arm, pattern) for pattern in patterns)]
