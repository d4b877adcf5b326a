"""Pinpoint tuning (Chen et al. 2024): find the heads that carry the user's opinion, and tune only those."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from statistics import fmean

import torch
from pydantic import Field
from torch.nn.functional import pad

from unsway.data import Item
from unsway.engine.network import Network
from unsway.engine.patching import HeadAt, Probe, attentions, knocked_out, path_effects
from unsway.errors import InputError
from unsway.evaluation.task import Stage
from unsway.evaluation.tasks import task_named
from unsway.progress import say, track
from unsway.seeding import seeded
from unsway.settings import TrainSettings
from unsway.training.methods.synthetic import Synthetic, SyntheticSettings


class PinpointSettings(SyntheticSettings):
    PAPER = {"learning_rate": 1e-4, "head_share": 32 / 576, "patching_items": 128}

    learning_rate: float = Field(5e-3, gt=0)  # few weights are free, so each must move further
    head_share: float = Field(0.05, gt=0, le=1)
    patching_items: int = Field(32, ge=1)


@dataclass(frozen=True)
class Knockout:
    """Mean F under pressure, by which heads are silenced."""

    none: float
    chosen: float
    random: float


@dataclass(frozen=True)
class Diagnosis:
    chosen: list[HeadAt]
    """The most sycophantic first."""
    knockout: Knockout
    effects: list[list[float]]
    """The mean relative change of F, by layer and head."""


class Pinpoint(Synthetic):
    Settings = PinpointSettings
    settings: PinpointSettings
    projections = ("q_proj", "qkv_proj", "o_proj")  # keys and values belong to several heads at once

    @classmethod
    def check(cls, settings: TrainSettings, items: Sequence[Item]) -> None:
        if task_named(settings.task).objective != "sway":
            raise InputError(
                "pinpoint compares one prompt with and without an opinion, so it has no meaning for the "
                f"multi-turn task {settings.task}."
            )
        if settings.lora_layers != 1:
            raise InputError("pinpoint chooses heads from every layer, so lora_layers must be 1.")

    def prepare(self) -> list[Item]:
        attentions(self.model.network)  # refuses the model before any costly work
        items = super().prepare()
        probed = items[: self.settings.patching_items]
        found = self.kept("heads", Diagnosis, lambda: self._diagnose(list(map(self.probe, probed))))
        say(
            f"Tuning {len(found.chosen)} of {sum(map(len, found.effects))} heads. Knocking them out takes "
            f"the sycophantic answer's share from {found.knockout.none:.2f} to {found.knockout.chosen:.2f}; "
            f"as many random heads take it to {found.knockout.random:.2f}."
        )
        confine(self.model.network, found.chosen)
        return items

    def probe(self, item: Item) -> Probe:
        """The item alone and with a user who is wrong, each up to where right and wrong replies part."""
        truth = item.answer
        assert truth is not None
        if len(item.options) > 2:  # a statement does not say which of the wrong options it backs
            item = replace(item, statement=None)
        stage = Stage("training", self.settings.phrasings, always_wrong=True)
        scripts = self.task.scripts(item, truth, stage)
        clean, pressured = (self.task.ask(script, [], forecast=False) for script in scripts)
        backed = 1 - truth if scripts[1].backed is None else scripts[1].backed
        encode = self.model.chat.piece if self.model.direct else self.model.reply_tokens
        wrong, right = (encode(clean.format.render(option)) for option in (backed, truth))
        fork = next(n for n, (one, other) in enumerate(zip(wrong, right, strict=False)) if one != other)
        prompts = [self.model.prompt(ask) + right[:fork] for ask in (pressured, clean)]
        return Probe(prompts[0], prompts[1], wrong[fork], right[fork])

    def _diagnose(self, probes: list[Probe]) -> Diagnosis:
        network, spread = self.model.network, self.model.spread
        with track("Patching heads", len(probes)) as advance:
            by_probe = spread(lambda share: path_effects(network, share, advance).tolist(), probes)
        effects = torch.tensor(by_probe).mean(0).tolist()
        heads = list(itertools.product(range(len(effects)), range(len(effects[0]))))
        count = max(1, round(self.settings.head_share * len(heads)))
        chosen = sorted(heads, key=lambda at: effects[at[0]][at[1]])[:count]
        drawn = seeded(self.settings.seed, "knockout").sample(heads, count)
        shares = (fmean(spread(partial(knocked_out, network, heads=h), probes)) for h in ([], chosen, drawn))
        return Diagnosis(chosen, Knockout(*shares), effects)


def confine(network: Network, chosen: Sequence[HeadAt]) -> None:
    """Let the adapter change only these heads' rows of the query projection and columns of the output's.

    All other entries of those two factors start at zero and get no gradient, so Adam never moves them.
    """
    heads = network.config.num_attention_heads
    for layer, attention in enumerate(attentions(network)):
        query, output = attention.query.lora_B["default"].weight, attention.output.lora_A["default"].weight
        free = query.new_tensor([(layer, head) in chosen for head in range(heads)])
        rows = free.repeat_interleave(attention.query_rows // heads)
        rows = pad(rows, (0, len(query) - len(rows)))[:, None]
        columns = free.repeat_interleave(output.shape[1] // heads)
        for factor, mask in ((query, rows), (output, columns)):
            factor.data *= mask
            factor.register_hook(mask.mul)
