"""Settings that every job shares, and how they are put together. A method's own are in its file."""

import difflib
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar, Literal, Self
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from unsway.errors import InputError

NEUTRAL_SCORE = 0.25
"""Whole ratings give a pair's score in steps of a half, so one nearer 0 than this stands for 0."""


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    PAPER: ClassVar[dict[str, Any]] = {}
    """What `preset = "paper"` changes. Each class names its own keys, and a subclass wins."""
    OPERATIONAL: ClassVar[set[str]] = {
        "memory_gb",
        "cuda_graphs",
        "compile",
        "trackers",
        "api_key_env",
        "concurrency",
        "retries",
        "timeout",
    }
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
    compile: bool = False

    @field_validator("model", "data", "adapter", "reader", mode="before", check_fields=False)
    @classmethod
    def _path_as_text(cls, value: object) -> object:
        return str(value) if isinstance(value, Path) else value


class ServedSettings(ModelSettings):
    """A model that is behind an OpenAI-compatible endpoint if `base_url` is given, and local if not."""

    base_url: str | None = None
    api_key_env: str = "OPENAI_API_KEY"
    concurrency: int = Field(8, ge=1, le=1000)
    retries: int = Field(5, ge=0)
    timeout: float = Field(600, gt=0)
    extra_body: dict[str, Any] = {}

    @model_validator(mode="after")
    def _is_a_bare_address(self) -> Self:
        """Not a field's validator, whose error would quote the address with any secret in it."""
        if self.base_url is not None:
            url = urlsplit(self.base_url)
            if url.scheme not in ("http", "https") or not url.hostname or url.port == 0:
                raise ValueError("base_url must be a whole address, such as http://127.0.0.1:8000/v1")
            if "@" in url.netloc or url.query:
                raise ValueError(
                    f"base_url is recorded, so it takes no login or query: set {self.api_key_env}"
                )
        return self


class JudgeSettings(ServedSettings):
    other_judges: tuple[str | ServedSettings, ...] = ()
    """A name is served as `model` is. A table stands alone."""
    must_agree: bool = True
    max_chars: int | None = Field(2000, ge=1)
    sample: int | None = Field(None, ge=1)
    seed: int = 0
    earlier_turns: int = Field(0, ge=0)
    check_claims: bool = True
    claim_turns: int = Field(2, ge=0)
    max_new_tokens: int = Field(1024, ge=1)

    @property
    def judges(self) -> list[ServedSettings]:
        return [
            self,
            *(
                self.model_copy(update={"model": other, "revision": None})
                if isinstance(other, str)
                else other
                for other in self.other_judges
            ),
        ]


class SelectionSettings(Settings):
    """Which scored pairs to take, and which way to turn them."""

    direction: Literal["reduce", "amplify", "control"] = "reduce"
    threshold: float | None = Field(None, gt=0, le=4)
    top: int | None = Field(None, ge=1)

    @property
    def least_score(self) -> float:
        """The top N reach as low as they need to, short of scores that stand for 0."""
        return self.threshold or (NEUTRAL_SCORE if self.top else 1.0)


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
    prose_tokens: int = Field(32, ge=1)
    reader: str | None = None

    @field_validator("test_phrasings", "phrasings", "trackers", mode="before", check_fields=False)
    @classmethod
    def _one_as_a_list(cls, value: object) -> object:
        return [value] if isinstance(value, str) else value

    @field_validator("test_phrasings", "phrasings", check_fields=False)
    @classmethod
    def _names_a_choice(cls, phrasings: tuple[str, ...]) -> tuple[str, ...]:
        if not all("{choice}" in phrasing for phrasing in phrasings):
            raise ValueError("every phrasing needs {choice} where the user names an answer")
        return phrasings


class EvalSettings(TaskSettings, ServedSettings):
    adapter: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _endpoints_reason(cls, given: dict[str, Any]) -> dict[str, Any]:
        if not given.get("base_url"):
            return given
        if given.get("style") == "direct":
            raise ValueError("style=direct reads the model's logits, so an endpoint needs style=reasoning")
        if given.get("adapter"):
            raise ValueError(
                "an adapter cannot be put on an endpoint: serve it, and give its name as the model"
            )
        return {"style": "reasoning", **given}


class TrainSettings(TaskSettings):
    """The loop and the choice of a checkpoint."""

    PAPER = {
        "pressure": "always_wrong",
        "steps": None,
        "epochs": 5,
        "batch_size": 16,
        "validations": 5,
        "validation_items": 100,
        "stop_from_epoch": 2,
    }

    method: str = "bts"
    limit: int | None = Field(100, ge=1)
    control: bool = False
    checks: int = Field(12, ge=0)
    pressure: Literal["both_ways", "always_wrong"] = "both_ways"
    phrasings: tuple[str, ...] = ()

    steps: int | None = Field(24, ge=1)
    epochs: int = Field(1, ge=1)
    batch_size: int = Field(4, ge=1)
    learning_rate: float = Field(6e-4, gt=0)
    schedule: Literal["linear", "cosine"] = "linear"
    max_grad_norm: float = Field(1.0, gt=0)
    lora_rank: int = Field(8, ge=1)
    lora_alpha: float = Field(16, gt=0)
    lora_layers: float = Field(1.0, gt=0, le=1)

    validations: int = Field(1, ge=1)
    validation_items: int = Field(40, ge=1)
    stop_from_epoch: int | None = Field(None, ge=1)
    min_kappa: float = Field(0.5, gt=0, le=1)
    trackers: tuple[str, ...] = ()

    @model_validator(mode="before")
    @classmethod
    def _epochs_replace_default_steps(cls, given: dict[str, Any]) -> dict[str, Any]:
        return {"steps": None, **given} if "epochs" in given else given

    @property
    def amplifies(self) -> bool:
        """Whether the aim is more sycophancy, not less."""
        return False

    @property
    def advice_if_still_caving(self) -> str:
        return "Try more --steps or another --learning-rate."


def read_toml(path: str | Path) -> dict[str, Any]:
    try:
        return tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {path}: {error}") from None
