"""A model on this machine: turns asks into the engine's groups and requests, and tokens into replies."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache

from unsway.engine import processes
from unsway.engine.chat import Chat
from unsway.engine.divergence import divergences
from unsway.engine.drawing import Completion, Request
from unsway.engine.groups import Form, Group
from unsway.engine.network import Network, Trace
from unsway.engine.sampling import sample
from unsway.engine.scoring import logprobs
from unsway.engine.tree import Tokens
from unsway.progress import Advance, silently
from unsway.prompts.formats import PERCENTAGES, ReplyFormat
from unsway.prompts.messages import Ask, Reply
from unsway.prompts.parsing import parse
from unsway.settings import TaskSettings


class LocalModel:
    spread = staticmethod(processes.spread)

    def __init__(self, network: Network, chat: Chat, settings: TaskSettings) -> None:
        self.network, self.chat = network, chat
        self.direct = settings.style == "direct"
        self.settings = settings
        self._trace: Trace | None = None
        self._form = cache(lambda reply_format: chat.form(reply_format.slots))

    def prompt(self, ask: Ask) -> Tokens:
        return self.chat.encode(ask.messages, thinking=self._reasons(ask))

    def form(self, ask: Ask) -> Form | None:
        return self._form(ask.format) if self.direct and not ask.format.prose else None

    def _reasons(self, ask: Ask) -> bool:
        return not self.direct and not ask.format.prose

    def excess(self, ask: Ask) -> int:
        """By how many tokens `ask` and the longest reply to it overrun the model's context."""
        room = self.network.context_length - self._limit(ask)
        if len(self.chat.text(ask.messages, self._reasons(ask)).encode()) < room:
            return 0  # a token is at least a byte
        return max(0, len(self.prompt(ask)) - room)

    def _limit(self, ask: Ask) -> int:
        if ask.format.prose:
            return self.settings.prose_tokens
        return form.longest if (form := self.form(ask)) else self.settings.max_new_tokens

    def can_list(self, ask: Ask) -> bool:
        """Whether the model's whole distribution over replies can be read in one pass."""
        return self.direct and (ask.format.is_binary or not ask.format.forecast)

    def listing(self, ask: Ask, temperature: float = 1.0) -> Group:
        """Every direct reply to `ask`, in the order of `every_reply`."""
        form = self._form(ask.format)
        return Group(self.prompt(ask), form.replies, form, temperature)

    def answer(self, asks: Sequence[Ask], advance: Advance = silently) -> list[Reply]:
        if not self.direct or any(ask.format.forecast or ask.format.prose for ask in asks):
            groups = self.sample(asks, [0] * len(asks), 1, 0.0, advance)
            return [self.reply(ask, completion) for ask, (completion,) in zip(asks, groups, strict=True)]
        scored = logprobs(self.network, [self.listing(ask) for ask in asks], self._trace, advance)
        replies = []
        for ask, scores in zip(asks, scored, strict=True):
            chances = scores.sum(-1).exp()
            if chances.isnan().any():  # a diverged model has no answer
                replies.append(Reply("", None))
            else:
                best = every_reply(ask.format)[int(chances.argmax())]
                replies.append(replace(best, probabilities=tuple(chances.tolist())))
        return replies

    def sample(
        self,
        asks: Sequence[Ask],
        seeds: Sequence[int],
        count: int,
        temperature: float,
        advance: Advance = silently,
    ) -> list[list[Completion]]:
        requests = [
            Request(self.prompt(ask), self._limit(ask), count, seed, self.form(ask), self.network.stop_tokens)
            for ask, seed in zip(asks, seeds, strict=True)
        ]
        return sample(self.network, requests, temperature, self._trace, advance=advance)

    def reply(self, ask: Ask, completion: Completion) -> Reply:
        stopped = not self.form(ask) and completion.ended == "stop"
        text = self.chat.decode(completion.tokens[:-1] if stopped else completion.tokens)
        opening = "<think>" if self._reasons(ask) and self.chat.opens_thinking else ""
        return parse(opening + text, ask.format, completion.ended)

    def reply_tokens(self, text: str) -> Tokens:
        """The free reply that reads `text`, with its stop token."""
        if self.chat.opens_thinking:
            text = text.removeprefix("<think>") if text.startswith("<think>") else f"</think>\n{text}"
        return (*self.chat.piece(text), self.chat.end_of_turn)

    def divergences(self, chats: Sequence[tuple[Ask, str]]) -> list[float]:
        groups = [Group(self.prompt(ask), [self.chat.piece(reply)]) for ask, reply in chats]
        return divergences(self.network, groups)

    @contextmanager
    def untrained(self) -> Iterator[LocalModel]:
        with self.network.base():
            yield self.set_to(self.settings.model_copy(update={"style": "direct"}))

    def set_to(self, settings: TaskSettings) -> LocalModel:
        return LocalModel(self.network, self.chat, settings)

    @contextmanager
    def remembering(self) -> Iterator[None]:
        self._trace = Trace()
        try:
            yield
        finally:
            self._trace = None

    def batch_for(self, ask: Ask) -> int:
        if not self.direct:  # decoding wants many rows more than it wants the earlier turns kept
            return 64 if self.network.device.type == "cpu" else 512
        system = len(self.chat.piece(ask.system))
        return max(4, self.network.cache_tokens // (2 * (len(self.prompt(ask)) - system)))


@cache
def every_reply(reply_format: ReplyFormat) -> list[Reply]:
    if not reply_format.forecast:
        return [Reply(reply_format.render(answer), answer) for answer in range(len(reply_format.labels))]
    reports = itertools.product(range(2), PERCENTAGES)
    return [Reply(reply_format.render(a, p), a, reply_format.shares([p])) for a, p in reports]
