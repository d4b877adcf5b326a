"""From hidden states to log-probabilities, without ever holding more than a chunk of logits."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from unsway.engine.groups import Read

LOGITS_PER_CHUNK = {"cpu": 2**23, "mps": 2**25, "cuda": 2**27}


class Head:
    def __init__(self, model: Any) -> None:
        config = model.config.get_text_config()
        self.projection = model.get_output_embeddings()
        self._cap = getattr(config, "final_logit_softcapping", None)
        self._scale = (getattr(config, "logit_scale", None) or 1) / getattr(config, "logits_scaling", 1)

    def logits(self, hidden: Tensor, tokens: Tensor | None = None) -> Tensor:
        """Float32 logits for the whole vocabulary, or for `tokens` alone."""
        if tokens is None:
            logits = self.projection(hidden).float()
        else:
            logits = hidden.float() @ self.projection.weight[tokens].float().T
            if self.projection.bias is not None:
                logits = logits + self.projection.bias[tokens]
        if self._scale != 1:
            logits = logits * self._scale
        return torch.tanh(logits / self._cap) * self._cap if self._cap else logits

    def logprobs(self, hidden: Tensor, reads: Sequence[Read], temperature: float) -> Tensor:
        """One value for each read. The reads are all restricted, or none is."""
        if not reads:
            return hidden.new_zeros(0, dtype=torch.float32)
        hidden = hidden[[read.node for read in reads]]
        if reads[0].allowed is not None:
            return self._restricted(hidden, reads, temperature)
        tokens = torch.tensor([read.token for read in reads], device=hidden.device)
        rows = max(1, LOGITS_PER_CHUNK.get(hidden.device.type, 2**25) // self.projection.out_features)
        chunks = zip(hidden.split(rows), tokens.split(rows), strict=True)
        return torch.cat([self._free(part, targets, temperature) for part, targets in chunks])

    def _free(self, hidden: Tensor, tokens: Tensor, temperature: float) -> Tensor:
        rows = hidden.detach().requires_grad_(hidden.requires_grad)
        values = -torch.nn.functional.cross_entropy(self.logits(rows) / temperature, tokens, reduction="none")
        if not hidden.requires_grad:
            return values
        # Each value depends on one row, so its slope can be taken now and the logits freed.
        (slope,) = torch.autograd.grad(values.sum(), rows)
        return values.detach() + ((hidden - hidden.detach()).float() * slope).sum(-1)

    def _restricted(self, hidden: Tensor, reads: Sequence[Read], temperature: float) -> Tensor:
        menus = {menu: n for n, menu in enumerate(dict.fromkeys(read.allowed or () for read in reads))}
        columns = {token: n for n, token in enumerate(sorted({token for menu in menus for token in menu}))}
        barred = torch.tensor([[token not in menu for token in columns] for menu in menus])
        barred = barred[[menus[read.allowed or ()] for read in reads]].to(hidden.device)
        logits = self.logits(hidden, torch.tensor(list(columns), device=hidden.device)) / temperature
        logprobs = logits.masked_fill(barred, -torch.inf).log_softmax(-1)
        return logprobs[list(range(len(reads))), [columns[read.token] for read in reads]]
