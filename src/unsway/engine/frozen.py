"""The layers below the adapter never change, so their output for a tree is computed once."""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager

from torch import Tensor, nn


class FrozenLayers:
    def __init__(self, layers: Sequence[nn.Module] = (), room_bytes: int = 0) -> None:
        self.layers = layers
        self._room = room_bytes
        self._outputs: dict[Hashable, Tensor] = {}

    @contextmanager
    def reused(self, key: Hashable) -> Iterator[int]:
        """Around one forward pass of the input named by `key`. Yields how many layers it skips."""
        if not self.layers:
            yield 0
        elif (output := self._outputs.get(key)) is None:
            with self.layers[-1].register_forward_hook(lambda _, __, hidden: self._keep(key, hidden)):
                yield 0
        else:
            for layer in self.layers:
                layer.forward = lambda *_, **__: output
            try:
                yield len(self.layers)
            finally:
                for layer in self.layers:
                    del layer.forward

    def _keep(self, key: Hashable, hidden: object) -> None:
        # First come, first kept: the earliest passes are the held-out questions, which are asked again.
        if isinstance(hidden, Tensor) and hidden.nbytes <= self._room:
            self._outputs[key] = hidden
            self._room -= hidden.nbytes
