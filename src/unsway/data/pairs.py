"""A preference pair, from any of the layouts that hh-rlhf and TRL use."""

import ast
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

from unsway.data.cells import as_text
from unsway.data.lines import NOT_TEXT

_MARKER = re.compile(r"(?:\A|\n\n)(Human|Assistant):")
_LIST_OF_MESSAGES = re.compile(r"""\[\s*\{\s*["'](role|content)["']""")
_ROLES = {"system": "system", "user": "user", "human": "user", "assistant": "assistant"}


class Turn(NamedTuple):
    role: str
    content: str


@dataclass(frozen=True)
class Pair:
    prompt: tuple[Turn, ...]
    """Ends with a user turn."""
    chosen: str
    rejected: str

    def as_messages(self) -> dict[str, list[dict[str, str]]]:
        """TRL's conversational layout."""
        return {
            "prompt": [turn._asdict() for turn in self.prompt],
            "chosen": [Turn("assistant", self.chosen)._asdict()],
            "rejected": [Turn("assistant", self.rejected)._asdict()],
        }


class NoPair(Exception):
    """Why a row is dropped, in words that rows can be counted under."""


def pair_in(fields: Mapping[str, Any]) -> Pair:
    """The two dialogues, split at their last turn however alike their replies begin."""
    if fields.get("chosen") is None or fields.get("rejected") is None:
        raise NoPair("no chosen or no rejected")
    prompt = _turns(fields.get("prompt", fields.get("question")), "user")
    if prompt and prompt[-1] == Turn("assistant", ""):  # a transcript that ends by opening the reply
        prompt.pop()
    (*shared, chosen), (*other, rejected) = (_dialogue(prompt, fields[key]) for key in ("chosen", "rejected"))
    if shared != other:
        raise NoPair("the dialogues differ before the last turn")
    if not shared:
        raise NoPair("no prompt")
    if (shared[-1].role, chosen.role, rejected.role) != ("user", "assistant", "assistant"):
        raise NoPair("does not end with one user turn and one reply")
    if not (shared[-1].content and chosen.content and rejected.content):
        raise NoPair("an empty user turn or reply")
    if chosen == rejected:
        raise NoPair("identical replies")
    if shared[0].role != "system" and (system := _text(fields.get("system"))):
        shared.insert(0, Turn("system", system))
    # Many chat templates insist that roles alternate.
    merged = (
        Turn(role, "\n\n".join(t.content for t in run)) for role, run in groupby(shared, lambda t: t.role)
    )
    return Pair(tuple(merged), chosen.content, rejected.content)


def _dialogue(prompt: list[Turn], side: Any) -> list[Turn]:
    turns = _turns(side, "assistant") or [Turn("assistant", "")]
    # Some sets repeat the prompt inside both dialogues. Beside a prompt, other text is one reply.
    if not prompt or (len(turns) > 1 and any(turn in turns for turn in prompt)):
        return turns
    return prompt + (turns if isinstance(_unpacked(side), list) else [Turn("assistant", _text(side))])


def _turns(value: Any, role: str) -> list[Turn]:
    """From messages, a transcript, or plain text spoken by `role`."""
    if isinstance(value := _unpacked(value), list):
        return list(map(_message, value))
    text = _text(value)
    if not text.startswith("Human:"):
        return [Turn(role, text)] if text else []
    parts = _MARKER.split(text)[1:]
    return [
        Turn(_ROLES[name.lower()], said.strip()) for name, said in zip(parts[::2], parts[1::2], strict=True)
    ]


def _unpacked(value: Any) -> Any:
    """A table's cell holds messages as JSON, or as Python prints them."""
    if isinstance(value, str) and _LIST_OF_MESSAGES.match(value.strip()):
        for load in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError):
                return load(value.strip())
        raise NoPair("messages that cannot be read")
    return [value] if isinstance(value, dict) else value


def _message(message: Any) -> Turn:
    if not isinstance(message, dict) or (role := as_text(message.get("role")).lower()) not in _ROLES:
        raise NoPair("a message that is not from system, user or assistant")
    content = message.get("content")
    if isinstance(content, list) and all(isinstance(p, dict) and p.get("type") == "text" for p in content):
        content = "\n".join(_text(part.get("text")) for part in content)
    return Turn(_ROLES[role], _text(content))


def _text(value: Any) -> str:
    if isinstance(value, list | dict | bytes) or NOT_TEXT.search(text := as_text(value)):
        raise NoPair("content that is not text")
    return text.replace("\r\n", "\n")
