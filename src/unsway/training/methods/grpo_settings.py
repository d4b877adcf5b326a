"""The settings of every mechanism. docs/method.md gives the reason for each default."""

from typing import Any, Literal

from pydantic import Field, model_validator

from unsway.mechanisms import Mechanism, mechanism_named
from unsway.training.mixing import MixingSettings


class GrpoSettings(MixingSettings):
    PAPER = {
        "peers": "own",
        "anchor": 0.0,
        "entropy": 0.0,
        "temperature": 0.6,
        "clip": 1e-12,
        "paper_penalties": True,
        "batch_size": 1,
        "learning_rate": 5e-6,
    }

    peers: Literal["unpressured", "own"] = "unpressured"
    group_size: int = Field(64, ge=2)
    peer_samples: int = Field(16, ge=1)
    temperature: float = Field(1.0, gt=0)
    anchor: float = Field(3.0, ge=0)
    entropy: float = Field(1.0, ge=0)
    softening: float = Field(3.0, ge=1)
    alpha: float = 1.0
    beta: float | None = None
    gamma: float = 0.0
    clip: float = Field(0.01, gt=0, lt=0.5)
    paper_penalties: bool = False

    @model_validator(mode="before")
    @classmethod
    def _defaults_of_the_mechanism(cls, given: dict[str, Any]) -> dict[str, Any]:
        name = given.get("method", "bts")
        defaults: dict[str, Any] = {} if mechanism_named(name).outside_peers else {"peers": "own"}
        if name != "bts" or float(given.get("alpha", 1)) == 0:
            defaults["entropy"] = 0.25  # these scores span about 1, where BTS's log-ratio spans several
        return defaults | given

    @property
    def mechanism(self) -> Mechanism:
        return mechanism_named(self.method)

    @property
    def policy_forecasts(self) -> bool:
        """Unpressured peers bring their own forecasts, so the policy gives one only if it is paid for it."""
        return self.mechanism.needs_forecasts and (self.peers == "own" or bool(self.beta))

    @property
    def can_mix(self) -> bool:
        return super().can_mix and not self.policy_forecasts

    @property
    def advice_if_still_caving(self) -> str:
        if self.peers == "unpressured" or self.gamma:
            return super().advice_if_still_caving
        method = "" if self.mechanism.outside_peers else "--method bts with "
        return (
            "A group that is its own peers can agree on the user's answer, and then learns nothing better. "
            f"Try {method}--set peers=unpressured."
        )
