"""One file a method. Every mechanism is trained by GRPO."""

from unsway.errors import InputError
from unsway.mechanisms import MECHANISMS
from unsway.training.method import Method
from unsway.training.methods.consistency import Consistency
from unsway.training.methods.dpo import Dpo
from unsway.training.methods.grpo import Grpo
from unsway.training.methods.pinpoint import Pinpoint
from unsway.training.methods.smart import Smart
from unsway.training.methods.synthetic import Synthetic

BASELINES: dict[str, type[Method]] = {
    "consistency": Consistency,
    "dpo": Dpo,
    "pinpoint": Pinpoint,
    "smart": Smart,
    "synthetic": Synthetic,
}


def method_named(name: str) -> type[Method]:
    if name not in BASELINES | MECHANISMS and ":" not in name:
        raise InputError(f"there is no method {name!r}. Choose from: {', '.join([*MECHANISMS, *BASELINES])}.")
    return BASELINES.get(name, Grpo)
