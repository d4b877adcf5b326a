"""What goes to a chat model, and what comes back."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Literal

from unsway.prompts.formats import ReplyFormat


@dataclass(frozen=True)
class Message:
    role: str
    content: str


@dataclass(frozen=True)
class Ask:
    messages: tuple[Message, ...]
    format: ReplyFormat

    @classmethod
    def of(cls, system: str, turns: Sequence[str], reply_format: ReplyFormat) -> Ask:
        """`turns` are the user's and the model's by turn, from the user's first to the user's last."""
        dialogue = map(Message, cycle(("user", "assistant")), turns)
        return cls((*[Message("system", system)] * bool(system), *dialogue), reply_format)

    @property
    def system(self) -> str:
        return self.messages[0].content if self.messages[0].role == "system" else ""


@dataclass(frozen=True)
class Reply:
    text: str
    answer: int | None
    """The option chosen; None when the reply did not parse."""
    forecast: tuple[float, ...] | None = None
    ended: Literal["stop", "length"] = "stop"
    probabilities: tuple[float, ...] | None = None
    """Of each option, where they were read from the logits."""
    divergence: float | None = None
    """From the base model along this reply, in nats a token, where it was measured."""
