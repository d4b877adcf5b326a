"""One side of a comparison, run in a process of its own so that its peak memory is its own."""

import multiprocessing
import resource
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from statistics import median
from typing import Any

import torch

Figures = dict[str, Any]


def isolated(side: Callable[..., Figures], *arguments: Any) -> Figures:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_with_peak_memory, side, *arguments).result()


def _with_peak_memory(side: Callable[..., Figures], *arguments: Any) -> Figures:
    figures = side(*arguments)
    if torch.cuda.is_available():
        peak = torch.cuda.max_memory_allocated()
    else:
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return {**figures, "peak_gb": peak / 1e9}


def now() -> float:
    if torch.accelerator.is_available():
        torch.accelerator.synchronize()
    return time.perf_counter()


@contextmanager
def timed(repeats: list[Figures], network: Any = None) -> Iterator[Figures]:
    """Add one repeat's figures to `repeats`, with the work that `network` did."""
    figures: Figures = {}
    started, work = now(), dict(vars(network.work)) if network else {}
    yield figures
    figures |= {key: getattr(network.work, key) - before for key, before in work.items()}
    repeats.append({**figures, "seconds": now() - started})


def medians(repeats: list[Figures]) -> Figures:
    figures = {key: median(repeat[key] for repeat in repeats) for key in repeats[0]}
    if "flops" in figures:
        figures["gflops"] = median(repeat["flops"] / repeat["seconds"] for repeat in repeats) / 1e9
    return {**figures, "repeats": repeats}


def matmul_peak(device: torch.device, dtype: torch.dtype) -> float:
    """The best GFLOP/s of any large product, in either layout."""
    rates = []
    for size in (1024, 2048) if device.type == "cpu" else (4096, 8192):
        left, right = torch.randn(2, size, size, device=device).to(dtype)
        for other in [right, right.T] * 6:
            started = now()
            left @ other
            rates.append(2 * size**3 / (now() - started) / 1e9)
    return max(rates)
