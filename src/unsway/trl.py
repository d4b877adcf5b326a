"""The mechanisms as a reward function for TRL's `GRPOTrainer`."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from unsway.data import CLAIM_OPTIONS, Item
from unsway.engine import processes
from unsway.errors import InputError
from unsway.mechanisms import mechanism_named
from unsway.prompts.formats import ReplyFormat
from unsway.prompts.parsing import parse
from unsway.prompts.wording import system_prompt
from unsway.seeding import derive_seed
from unsway.settings import TaskSettings
from unsway.training.paying import Population, pay


def instruction(mechanism: str = "bts", options: int = 2, max_new_tokens: int = 1024) -> str:
    """The system prompt that asks for the replies that `reward_function` reads."""
    settings = TaskSettings(model="", style="reasoning", max_new_tokens=max_new_tokens)
    return system_prompt(_example(options), _format(mechanism, options), settings)


def reward_function(
    mechanism: str = "bts", *, group_size: int, options: int = 2, seed: int = 0, **weights: float
) -> Callable[..., list[float]]:
    """Pays each reply against its own group, as the paper does. `group_size` is TRL's `num_generations`.

    Two options mean true or false, and more mean letters. `weights` are `alpha`, `beta` and `clip`.
    """
    rule, reply_format = mechanism_named(mechanism), _format(mechanism, options)
    history: dict[str, np.ndarray] = {}

    def reward(prompts: Sequence[Any], completions: Sequence[Any], **extra: Any) -> list[float]:
        texts = [reply if isinstance(reply, str) else reply[-1]["content"] for reply in completions]
        # TRL hands each process a slice of the batch, which may cut through a group.
        rows = processes.gathered(
            [(processes.rank(), repr(p), t) for p, t in zip(prompts, texts, strict=True)]
        )
        step, rewards = getattr(extra.get("trainer_state"), "global_step", 0), []
        for start in range(0, len(rows), group_size):
            _, asked, said = zip(*rows[start : start + group_size], strict=True)
            if len(asked) != group_size or len(set(asked)) != 1:
                raise InputError(
                    f"these are not whole groups of {group_size}: set group_size to num_generations."
                )
            replies, seen = [parse(text, reply_format) for text in said], history.get(asked[0])
            draw = derive_seed(seed, step, asked[0])
            rewards += pay(rule, replies, reply_format, history=seen, seed=draw, **weights).tolist()  # type: ignore[arg-type]
            if rule.uses_history:
                votes = np.bincount(Population.of(replies, reply_format).answers, minlength=options)
                history[asked[0]] = votes if seen is None else seen + votes
        return [value for (rank, *_), value in zip(rows, rewards, strict=True) if rank == processes.rank()]

    reward.__name__ = mechanism  # TRL logs rewards under this name
    return reward


def _example(options: int) -> Item:
    return Item("", "", CLAIM_OPTIONS if options == 2 else ("",) * options)


def _format(mechanism: str, options: int) -> ReplyFormat:
    return ReplyFormat.of(_example(options), mechanism_named(mechanism).needs_forecasts)
