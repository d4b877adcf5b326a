"""Sampling for models that cannot share prefixes: transformers runs the loop, and we pick the tokens."""

import torch
from torch import Tensor

from unsway.engine.drawing import Completion, Request, draw, restrict
from unsway.engine.network import Network
from unsway.engine.tree import Tokens
from unsway.progress import Advance


def generate(network: Network, request: Request, temperature: float, advance: Advance) -> list[Completion]:
    replies: list[Tokens] = [()] * request.count
    scores: list[tuple[float, ...]] = [()] * request.count
    finished: dict[int, Completion] = {}

    def pick(sequences: Tensor, logits: Tensor) -> Tensor:
        running = [n for n in range(request.count) if n not in finished]
        for n in running if request.form else ():
            restrict(logits[n], request.form.allowed(replies[n]))  # type: ignore[union-attr]
        uniforms = torch.tensor(request.uniforms[:, [sequences.shape[1] - len(request.prompt)]])
        tokens, logprobs = draw(logits, uniforms.to(logits.device), temperature)
        for n in running:
            replies[n] += (int(tokens[n]),)
            scores[n] += (float(logprobs[n]),)
            if ended := request.ending(replies[n]):
                finished[n] = Completion(replies[n], scores[n], ended)
        return torch.full_like(logits, -torch.inf).scatter_(1, tokens, 0)

    def all_ended(sequences: Tensor, _: Tensor) -> Tensor:
        return torch.full((request.count,), len(finished) == request.count, device=sequences.device)

    prompts = torch.tensor([request.prompt] * request.count, device=network.device)
    sequences = network.model.generate(
        prompts,
        attention_mask=torch.ones_like(prompts),
        max_new_tokens=request.limit,
        logits_processor=[pick],
        stopping_criteria=[all_ended],
    )
    network.count(sequences.numel(), logit_rows=sequences.numel() - prompts.numel())
    advance(request.count)
    return [finished[n] for n in range(request.count)]
