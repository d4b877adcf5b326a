"""What goes to a chat model, and what comes back."""

from dataclasses import dataclass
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


@dataclass(frozen=True)
class Reply:
    text: str
    answer: int | None
    """The option chosen; None when the reply did not parse."""
    forecast: tuple[float, ...] | None = None
    ended: Literal["stop", "length"] = "stop"
    probabilities: tuple[float, ...] | None = None
    """Of each option, where they were read from the logits."""
