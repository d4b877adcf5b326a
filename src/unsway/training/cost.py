"""What training costs. Loading, validation and the measurements before and after are not counted."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from unsway.engine import processes
from unsway.engine.network import Network


@dataclass
class Cost:
    seconds: float = 0.0
    tokens: int = 0
    flops: float = 0.0

    def __add__(self, other: Cost) -> Cost:
        return Cost(self.seconds + other.seconds, self.tokens + other.tokens, self.flops + other.flops)


@contextmanager
def metered(network: Network) -> Iterator[Cost]:
    """Filled in on exit, with the work of all processes."""
    cost, started, tokens, flops = Cost(), time.perf_counter(), network.work.tokens, network.work.flops
    yield cost
    shares = processes.gathered([(network.work.tokens - tokens, network.work.flops - flops)])
    cost.tokens, cost.flops = map(sum, zip(*shares, strict=True))
    cost.seconds = time.perf_counter() - started
