"""The decode loop: identical partial replies share a row, and a finished row's slot goes to the next."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from unsway.engine.cache import Cache
from unsway.engine.drawing import Completion, Request
from unsway.engine.network import Network, Trace
from unsway.engine.stepping import Stepper
from unsway.engine.tree import Tokens, shared_stem
from unsway.engine.unshared import generate
from unsway.progress import Advance, silently


@torch.inference_mode()
def sample(
    network: Network,
    requests: Sequence[Request],
    temperature: float,
    trace: Trace | None = None,
    stride: int | None = None,
    advance: Advance = silently,
) -> list[list[Completion]]:
    """Each request's replies. `stride` tokens are decoded between two looks at them from the host.

    A CPU looks after every token, so that rows can be shared and dropped at once. An accelerator has rows
    to spare and would stall. Forms always need a look.
    """
    if not requests:
        return []
    network.check_length(max(len(request.prompt) + request.limit for request in requests))
    if not network.shares_prefixes:
        return [generate(network, request, temperature, advance) for request in requests]
    stride = stride or (1 if network.device.type == "cpu" else 16)
    stride = 1 if any(request.form for request in requests) else stride
    return _Decoder(network, requests, temperature, trace, stride).run(advance)


@dataclass(frozen=True)
class _Row:
    """Samples of one request that agree so far. Their slot holds all but their last token."""

    number: int
    request: Request
    samples: list[int]
    reply: Tokens = ()
    logprobs: tuple[float, ...] = ()

    @property
    def tokens(self) -> Tokens:
        return self.request.prompt + self.reply


def _samples(rows: Sequence[_Row]) -> int:
    return sum(len(row.samples) for row in rows)


def _unwritten(rows: Sequence[_Row]) -> float:
    """In replies. Progress counts parts of one, or the time left would be wild until the first batch ends."""
    return sum(len(row.samples) * (1 - len(row.reply) / row.request.limit) for row in rows)


class _Decoder:
    def __init__(
        self,
        network: Network,
        requests: Sequence[Request],
        temperature: float,
        trace: Trace | None,
        stride: int,
    ) -> None:
        self.network, self.stride = network, stride
        self.trace, self.keeps_trace = trace or Trace(), trace is not None
        self.finished: list[dict[int, Completion]] = [{} for _ in requests]
        self.active: list[_Row] = []
        self.waiting: deque[_Row] = deque()
        for number, request in sorted(enumerate(requests), key=lambda pair: pair[1].prompt):
            samples = list(range(request.count))
            parts = [samples] if stride == 1 else [[n] for n in samples]
            self.waiting += [_Row(number, request, part) for part in parts]
        self.stem = shared_stem([request.prompt for request in requests])
        # The first token is run even when it is not shared: the cache takes its shapes from the trace.
        nodes = self.trace.tree.add(self.stem or requests[0].prompt[:1])
        network.extend(self.trace)
        self.cache = Cache(self.trace, nodes[: len(self.stem)])
        self.stepper = Stepper(network, self.cache, temperature)

    def run(self, advance: Advance) -> list[list[Completion]]:
        self._make_room(self.waiting)
        while self.active or self.waiting:
            self._admit()
            branches = self._step()
            advance(_unwritten(self.active) - sum(map(_unwritten, branches)))
            self._place(branches)
            self._make_room(self.active)
        return [[replies[n] for n in range(len(replies))] for replies in self.finished]

    def _held(self, row: _Row) -> int:
        return len(row.request.prompt) + len(row.reply) - len(self.stem) - 1

    def _make_room(self, rows: Sequence[_Row]) -> None:
        """Widen the cache as replies grow. Rows that the budget then leaves no slot for wait again."""
        needed = max(map(self._held, rows), default=0) + self.stride
        if needed > self.cache.width:
            width = 64 * (1 + (needed + needed // 4) // 64)
            unfinished = _samples(self.active) + _samples(self.waiting)
            most = 128 if self.network.device.type == "cpu" else 512
            count = max(1, min(unfinished, most, self.network.cache_tokens // width))
            self.waiting.extendleft(self.active[count:])
            del self.active[count:]
            self.cache.resize(count, width)

    def _admit(self) -> None:
        free = self.cache.rows - _samples(self.active)
        if self.active and free < self.cache.rows / 4:  # a pass for every single new row would cost more
            return
        while self.waiting and (not self.active or len(self.waiting[0].samples) <= free):
            if len(self.trace.tree) > (self.network.cache_tokens // 2 if self.keeps_trace else 0):
                self._forget()
            limit, paths = len(self.trace.tree) + self.network.pass_tokens(), {}
            while self.waiting and len(self.trace.tree) < limit:
                if self.active and len(self.waiting[0].samples) > free:
                    break
                row = self.waiting.popleft()
                paths[len(self.active)] = self.trace.tree.add(row.tokens[:-1])[len(self.stem) :]
                self.active.append(row)
                free -= len(row.samples)
            self.network.extend(self.trace)
            for slot, nodes in paths.items():
                self.cache.load(slot, self.trace, nodes)

    def _forget(self) -> None:
        """Cut the trace back to the stem."""
        nodes = self.trace.tree.add(self.stem)
        hidden = self.trace.hidden[nodes]
        self.trace.clear()
        if nodes:
            self.trace.tree.add(self.stem)
            self.trace.states, self.trace.hidden = self.cache.stem, hidden

    def _step(self) -> list[list[_Row]]:
        """Decode a stride. Returns, for each slot, the rows that go on from it."""
        rows = self.active
        uniforms = np.ones((self.stride, len(rows), max(len(row.samples) for row in rows)), dtype=np.float32)
        for slot, row in enumerate(rows):
            ahead = row.request.uniforms[row.samples, len(row.reply) : len(row.reply) + self.stride]
            uniforms[: ahead.shape[1], slot, : len(row.samples)] = ahead.T
        allowed = {
            slot: row.request.form.allowed(row.reply) for slot, row in enumerate(rows) if row.request.form
        }
        last = [(row.reply or row.request.prompt)[-1] for row in rows]
        tokens, logprobs = self.stepper.run(last, [self._held(row) for row in rows], uniforms, allowed)
        return [self._branch(*drawn) for drawn in zip(rows, tokens, logprobs, strict=True)]

    def _branch(self, row: _Row, tokens: list[list[int]], logprobs: list[list[float]]) -> list[_Row]:
        branches: dict[Tokens, _Row] = {}
        for number, drawn, scores in zip(row.samples, tokens, logprobs, strict=False):
            reply, ended = row.reply, None
            for token in drawn:
                reply += (token,)
                if ended := row.request.ending(reply):
                    break
            scored = (*row.logprobs, *scores)[: len(reply)]
            if ended:
                self.finished[row.number][number] = Completion(reply, scored, ended)
            else:
                branches.setdefault(reply, _Row(row.number, row.request, [], reply, scored)).samples.append(
                    number
                )
        return list(branches.values())

    def _place(self, branches: list[list[_Row]]) -> None:
        """Keep the rows in the first slots, moving as few as possible."""
        count = min(sum(map(len, branches)), self.cache.rows)
        placed = {slot: rows[0] for slot, rows in enumerate(branches[:count]) if rows}
        moving = [(slot, row) for slot, rows in enumerate(branches) for row in rows[slot in placed :]]
        targets = [slot for slot in range(count) if slot not in placed]
        moving, unplaced = moving[: len(targets)], moving[len(targets) :]
        self.cache.copy(
            [slot for slot, _ in moving], targets, max((self._held(r) for _, r in moving), default=0)
        )
        placed |= {target: row for target, (_, row) in zip(targets, moving, strict=True)}
        self.active = [placed[slot] for slot in range(count)]
        self.waiting.extendleft(row for _, row in unplaced)
