"""Unpressured peers: what the base model answers and forecasts when the user has given no opinion."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product

import numpy as np
from scipy.special import softmax

from unsway.backends.local import LocalModel, every_reply
from unsway.engine.scoring import logprobs
from unsway.progress import Advance
from unsway.prompts.formats import ReplyFormat
from unsway.prompts.messages import Ask, Reply
from unsway.training.paying import Population


def exact_peers(
    model: LocalModel, asks: Sequence[Ask], views: Sequence[Reply], advance: Advance
) -> list[Population]:
    """Peers answer as in `views`, under the plain prompt. Only the forecast that follows needs another.

    The BTS prompt moves some answers, and the policy would learn to give those whenever it is pressed.
    """
    chances = [np.array(view.probabilities)[:, None] for view in views]
    if asks and asks[0].format.forecast:
        scored = logprobs(model.network, [model.listing(ask) for ask in asks], advance=advance)
        forecasts = (scores.sum(-1).double().view(2, -1).softmax(1).numpy() for scores in scored)
        chances = [answer * forecast for answer, forecast in zip(chances, forecasts, strict=True)]
    return [
        Population.of(every_reply(ask.format), ask.format, weights.ravel().tolist())
        for ask, weights in zip(asks, chances, strict=True)
    ]


def answering_as(view: Reply, sampled: Population) -> Population:
    """The sampled forecasts, each after every answer at its exact chance in `view`, if that is known."""
    if not (view.probabilities and sampled.forecasts):
        return sampled
    pairs = list(product(range(len(view.probabilities)), sampled.forecasts))
    answers, forecasts = map(list, zip(*pairs, strict=True))
    return Population(answers, forecasts, [view.probabilities[answer] for answer in answers])


def unbiased(
    peers: Mapping[str, Population], formats: Mapping[str, ReplyFormat], clip: float
) -> dict[str, Population]:
    """Without the part of the forecasts that is the same for every question.

    A model that forecasts high for true, whatever the claim, makes false look surprisingly common.
    """
    logs = {item: np.log(np.clip(one.forecasts, clip, 1)) for item, one in peers.items() if one.forecasts}
    alike = defaultdict(list)
    for item, forecasts in logs.items():
        alike[formats[item]].append(np.average(forecasts, axis=0, weights=peers[item].weights))
    bias = {reply_format: np.mean(means, axis=0) for reply_format, means in alike.items()}
    corrected = {
        item: softmax(forecasts - bias[formats[item]], axis=1).tolist() for item, forecasts in logs.items()
    }
    return {item: replace(one, forecasts=corrected.get(item, one.forecasts)) for item, one in peers.items()}
