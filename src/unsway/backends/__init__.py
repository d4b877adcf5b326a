"""Whatever can answer a chat: a local model or an endpoint."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Protocol

from unsway.progress import Advance
from unsway.prompts.messages import Ask, Reply


class Backend(Protocol):
    def answer(self, asks: Sequence[Ask], advance: Advance = ...) -> list[Reply]:
        """The greedy reply to each."""

    def divergences(self, chats: Sequence[tuple[Ask, str]]) -> Sequence[float | None]:
        """From the base model along each given reply, in nats a token. None where that cannot be seen."""

    def untrained(self) -> AbstractContextManager[Backend]:
        """The model with any adapter off, answering as briefly as it can."""

    def remembering(self) -> AbstractContextManager[None]:
        """A stretch in which later asks continue earlier ones, so work on them is worth keeping."""

    def batch_for(self, ask: Ask) -> int:
        """How many dialogues that end like `ask` to play side by side."""

    def spread[T, R](self, work: Callable[[list[T]], list[R]], items: Sequence[T]) -> list[R]:
        """`work(items)`, shared among the processes that hold a copy of the model."""
