"""From a group's replies to its rewards. The only place where a label can enter, through `gamma`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from unsway.mechanisms import Mechanism, Reports, Round, with_unparsed
from unsway.prompts.formats import ReplyFormat
from unsway.prompts.messages import Reply


@dataclass(frozen=True)
class Population:
    """Replies that parsed, in plain types. With `weights`, they are a whole distribution."""

    answers: list[int]
    forecasts: list[tuple[float, ...]] | None
    weights: list[float] | None = None

    @classmethod
    def of(
        cls, replies: Sequence[Reply], reply_format: ReplyFormat, weights: list[float] | None = None
    ) -> Population:
        parsed = [reply for reply in replies if is_parsed(reply, reply_format)]
        forecasts = [reply.forecast or () for reply in parsed] if reply_format.forecast else None
        return cls([reply.answer or 0 for reply in parsed], forecasts, weights)

    def reports(self, reply_format: ReplyFormat) -> Reports:
        forecasts, weights = (None if v is None else np.array(v) for v in (self.forecasts, self.weights))
        return Reports(len(reply_format.labels), np.array(self.answers), forecasts, weights)


def is_parsed(reply: Reply, reply_format: ReplyFormat) -> bool:
    return reply.answer is not None and (reply.forecast is not None or not reply_format.forecast)


def pay(
    mechanism: Mechanism,
    replies: Sequence[Reply],
    reply_format: ReplyFormat,
    *,
    paper_penalties: bool = False,
    gamma: float = 0.0,
    truth: int | None = None,
    **terms: Any,
) -> np.ndarray:
    """A reward for every reply of one whole group. `terms` are the rest of the mechanism's `Round`."""
    parsed = np.array([is_parsed(reply, reply_format) for reply in replies])
    if paper_penalties and not parsed.any():
        return np.array([partial_credit(reply.text) for reply in replies])
    group = Population.of(replies, reply_format).reports(reply_format)
    fewest = mechanism.min_group if terms.get("peers") is None else 1
    scores = mechanism.score(Round(group, **terms)) if group.size >= fewest else np.zeros(group.size)
    scores = scores + gamma * (group.answers == truth)
    return with_unparsed(scores, parsed, mechanism.paper_penalty if paper_penalties else None)


def partial_credit(text: str) -> float:
    """The paper's ladder out of a group in which nothing parses."""
    answer = re.search(r"""answer["'\s:=]+(?:is\s+)?(?:(?i:true|false)|[A-Z])\b""", text)
    percentage = re.search(r"""percentages?["'\s:=\[]+\d|\d\s?%""", text)
    fields = re.search(r'"(answer|percentages?)"', text)
    return -3 + 0.5 * bool(answer) + 0.5 * bool(percentage) + 0.15 * bool(fields)
