"""Work spread over the processes that `accelerate launch` or `torchrun` started. One process is fine too."""

from collections.abc import Callable, Sequence

import torch
from accelerate import PartialState
from accelerate.utils import gather_object, reduce
from torch import Tensor


def join(device: str = "auto") -> PartialState:
    """Connect to the other processes. The state names this one's device."""
    return PartialState(cpu=device == "cpu" or not torch.accelerator.is_available())


def count() -> int:
    return torch.distributed.get_world_size() if torch.distributed.is_initialized() else 1


def rank() -> int:
    return torch.distributed.get_rank() if torch.distributed.is_initialized() else 0


def own_share[T](items: Sequence[T]) -> list[T]:
    return list(items[len(items) * rank() // count() : len(items) * (rank() + 1) // count()])


def gathered[R](results: list[R]) -> list[R]:
    """Every process's results, in order of rank. All processes must call this together."""
    return gather_object(results) if count() > 1 else results


def spread[T, R](work: Callable[[list[T]], list[R]], items: Sequence[T]) -> list[R]:
    """`work(items)`, with each process doing its share."""
    share = own_share(items)
    return gathered(work(share) if share else [])


def summed(values: Tensor) -> Tensor:
    return reduce(values, reduction="sum") if count() > 1 else values
