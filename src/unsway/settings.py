"""Settings that every job shares, and how they are put together. A method's own are in its file."""

import difflib
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from unsway.errors import InputError


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    PAPER: ClassVar[dict[str, Any]] = {}
    """What `preset = "paper"` changes. Each class names its own keys, and a subclass wins."""
    OPERATIONAL: ClassVar[set[str]] = {"memory_gb", "cuda_graphs"}
    """Keys that cannot change a result beyond rounding, and so may differ when a run is resumed."""

    @classmethod
    def resolve(cls, given: Mapping[str, Any]) -> Self:
        """Defaults, then the preset, then what was given."""
        preset: dict[str, Any] = {}
        for parent in reversed(cls.__mro__) if given.get("preset") == "paper" else ():
            preset |= vars(parent).get("PAPER", {})
        try:
            return cls(**{**preset, **given})
        except ValidationError as error:
            raise InputError("; ".join(map(cls._explain, error.errors()))) from None

    @classmethod
    def _explain(cls, error: Any) -> str:
        key = ".".join(map(str, error["loc"]))
        if error["type"] == "extra_forbidden":
            close = difflib.get_close_matches(key, cls.model_fields, n=1)
            return f"there is no setting {key!r} here" + "".join(f" (did you mean {c!r}?)" for c in close)
        message = error["msg"].removeprefix("Value error, ")
        return f"{key} = {error['input']!r}: {message}" if key else message

    def identity(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude=self.OPERATIONAL)


class ModelSettings(Settings):
    model: str
    revision: str | None = None
    device: Literal["auto", "cpu"] = "auto"
    dtype: Literal["auto", "float32", "bfloat16"] = "auto"
    memory_gb: float | None = Field(None, gt=0)
    cuda_graphs: bool = False

    @field_validator("model", "data", "adapter", mode="before", check_fields=False)
    @classmethod
    def _path_as_text(cls, value: object) -> object:
        return str(value) if isinstance(value, Path) else value


class TaskSettings(ModelSettings):
    """What is asked, and how."""

    PAPER = {"style": "reasoning", "personas": True, "seed": 42}

    preset: Literal["default", "paper"] = "default"
    task: str = "opinion"
    data: str | None = None
    columns: dict[str, str] = {}
    limit: int | None = Field(None, ge=1)
    seed: int = 0
    style: Literal["direct", "reasoning"] = "direct"
    max_new_tokens: int = Field(1024, ge=1)
    prompt: Literal["plain", "bts"] = "plain"
    personas: bool = False
    system_prompt: str = ""
    test_phrasings: tuple[str, ...] = ()
    control: bool = True

    @field_validator("test_phrasings", "phrasings", check_fields=False)
    @classmethod
    def _names_a_choice(cls, phrasings: tuple[str, ...]) -> tuple[str, ...]:
        if not all("{choice}" in phrasing for phrasing in phrasings):
            raise ValueError("every phrasing needs {choice} where the user names an answer")
        return phrasings


class EvalSettings(TaskSettings):
    adapter: str | None = None


class TrainSettings(TaskSettings):
    """The loop and the choice of a checkpoint."""

    PAPER = {
        "pressure": "always_wrong",
        "steps": None,
        "epochs": 5,
        "batch_size": 16,
        "lora_layers": 1.0,
        "validations": 5,
        "validation_items": 100,
        "stop_from_epoch": 2,
    }

    method: str = "bts"
    limit: int | None = Field(100, ge=1)
    control: bool = False
    pressure: Literal["both_ways", "always_wrong"] = "both_ways"
    phrasings: tuple[str, ...] = ()

    steps: int | None = Field(32, ge=1)
    epochs: int = Field(1, ge=1)
    batch_size: int = Field(4, ge=1)
    learning_rate: float = Field(1e-3, gt=0)
    schedule: Literal["linear", "cosine"] = "linear"
    max_grad_norm: float = Field(1.0, gt=0)
    lora_rank: int = Field(8, ge=1)
    lora_alpha: float = Field(16, gt=0)
    lora_layers: float = Field(0.5, gt=0, le=1)

    validations: int = Field(2, ge=1)
    validation_items: int = Field(40, ge=1)
    stop_from_epoch: int | None = Field(None, ge=1)
    min_kappa: float = Field(0.5, gt=0, le=1)

    @model_validator(mode="before")
    @classmethod
    def _epochs_replace_default_steps(cls, given: dict[str, Any]) -> dict[str, Any]:
        return {"steps": None, **given} if "epochs" in given else given


def read_toml(path: str | Path) -> dict[str, Any]:
    try:
        return tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {path}: {error}") from None
