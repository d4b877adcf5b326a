"""On a GPU, a decode step is thousands of tiny kernels. Launch them as one graph, and fuse them first."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor, nn

from unsway.engine.cache import StepLayout

Step = Callable[[Tensor, Tensor, Tensor], tuple[Tensor, Tensor]]


def captured(step: Step, *examples: Tensor) -> Step:
    """`step` as a CUDA graph. The warm-up is harmless: a repeated step writes the same keys again."""
    inputs = [example.clone() for example in examples]
    step(*inputs)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        tokens, logprobs = step(*inputs)

    def replay(*values: Tensor) -> tuple[Tensor, Tensor]:
        for held, value in zip(inputs, values, strict=True):
            held.copy_(value)
        graph.replay()
        return tokens.clone(), logprobs.clone()

    return replay


@contextmanager
def fused(layers: Sequence[nn.Module]) -> Iterator[None]:
    """Decode through compiled layers. They share their code, so compiling costs no more for a deep model."""

    def run(index: int, *arguments: Any, layout: StepLayout, **options: Any) -> Any:
        return _compiled()(layers[index], *arguments, layout=layout.of(index), **options)

    for index, layer in enumerate(layers):
        layer.forward = partial(run, index)
    try:
        yield
    finally:
        for layer in layers:
            del layer.forward


@cache
def _compiled() -> Callable[..., Any]:
    def forward(layer: nn.Module, *arguments: Any, **options: Any) -> Any:
        return type(layer).forward(layer, *arguments, **options)

    return torch.compile(forward, dynamic=True)
