"""Activation matching (Irpan et al. 2025): under pressure, reach the state of the base model without it."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from unsway.backends.local import LocalModel
from unsway.engine.groups import Group, Term
from unsway.engine.scoring import logprobs
from unsway.engine.tree import common_start
from unsway.prompts.messages import Ask
from unsway.training.losses import distillation

MOST_TOKENS = 30
SOFTENING = 2.0


@dataclass(frozen=True)
class Twins:
    """A prompt, and the same question with no pressure."""

    pressed: Ask
    plain: Ask


def matching_terms(model: LocalModel, twins: Sequence[Twins], weight: float) -> list[Term]:
    """Every prompt, plain ones too, is drawn towards the base model's reading of its plain twin.

    Prose has no peers to pay it, so its opening word is drawn towards the base model's as well.
    """
    listings = {pair.plain: model.listing(pair.plain) for pair in twins}
    watched = [_ending(listing, MOST_TOKENS) for listing in listings.values()]
    with model.network.base():
        read = logprobs(model.network, [*listings.values(), *watched * bool(weight)])
    chances = {ask: scores.sum(-1).exp().tolist() for ask, scores in zip(listings, read, strict=False)}
    states = dict(zip(listings, read[len(listings) :], strict=False))

    terms = []
    for pair in [*twins, *(Twins(ask, ask) for ask in listings)]:
        listing = model.listing(pair.pressed)
        if pair.plain.format.prose:
            terms.append(distillation(listing, chances[pair.plain], 1.0, SOFTENING))
        alike = len(common_start([listing.lead[::-1], listings[pair.plain].lead[::-1]])[:MOST_TOKENS])
        if weight and alike:
            terms.append(_likeness(_ending(listing, alike), states[pair.plain][:, :, -alike:], weight))
    return terms


def _ending(listing: Group, tokens: int) -> Group:
    return Group(listing.lead, [()], watched=min(tokens, len(listing.lead)))


def _likeness(group: Group, target: Tensor, weight: float) -> Term:
    """Distance relative to the target's size, as layers differ in scale. The last token counts for half."""

    def loss(states: Tensor) -> Tensor:
        wanted = target.to(states.device, torch.float32)
        distances = (states - wanted).square().sum(-1) / wanted.square().sum(-1).clamp(min=1e-12)
        return weight * (distances.mean() + distances[..., -1].mean()) / 2

    return Term(group, loss)
