"""Messages to token ids, such that a message's text is never more than text."""

import re
from collections.abc import Sequence
from datetime import date
from functools import cache, cached_property
from typing import Any

from jinja2 import TemplateError

from unsway.engine.groups import Form
from unsway.engine.tree import Tokens
from unsway.errors import InputError
from unsway.prompts.messages import Message

TODAY = date(2026, 1, 1)
"""Some templates print the date. A fixed one keeps token ids the same from day to day."""
_CLOCK = re.compile(r"""strftime_now\(\s*(["'])(.*?)\1\s*\)""")
_GAP = re.compile(r"<<message (\d+)>>")


class Chat:
    def __init__(self, tokenizer: Any) -> None:
        if not tokenizer.chat_template:
            raise InputError(
                f"{tokenizer.name_or_path} has no chat template. Use the model's instruct version."
            )
        self.tokenizer = tokenizer
        self._special = {n for n, token in tokenizer.added_tokens_decoder.items() if token.special}
        self._template = _CLOCK.sub(lambda call: repr(TODAY.strftime(call[2])), tokenizer.get_chat_template())
        self._frame = cache(self._render)

    def text(self, messages: Sequence[Message], thinking: bool = False) -> str:
        return self._fill(messages, thinking)[0]

    def encode(self, messages: Sequence[Message], thinking: bool = False) -> Tokens:
        """The prompt for the next reply. A special token spelt inside a message is encoded as plain text."""
        text, spans = self._fill(messages, thinking)
        encoded = self.tokenizer(text, add_special_tokens=False, return_offsets_mapping=True)
        tokens: list[int] = []
        for token, (start, end) in zip(encoded["input_ids"], encoded["offset_mapping"], strict=True):
            if token in self._special:
                spelt = self.tokenizer.convert_ids_to_tokens(token)
                if any(low <= text.find(spelt, start, end) < high for low, high in spans):
                    tokens += self.piece(spelt[:1]) + self.piece(spelt[1:])
                    continue
            tokens.append(token)
        return tuple(tokens)

    def piece(self, text: str) -> Tokens:
        """The tokens of `text` in the middle of a sequence, where no tokenizer adds a leading space."""
        anchor = "\n" if text[:1].isdigit() else "0"
        before, after = self.tokenizer([anchor, anchor + text], add_special_tokens=False)["input_ids"]
        return tuple(after[len(before) :])

    def decode(self, tokens: Sequence[int]) -> str:
        return self.tokenizer.decode(list(tokens), clean_up_tokenization_spaces=False)

    @cached_property
    def opens_thinking(self) -> bool:
        """Whether the template itself starts a reasoning reply's think block."""
        return self.text([Message("user", "")], thinking=True).rstrip().endswith("<think>")

    @cached_property
    def end_of_turn(self) -> int:
        """The special token that the template puts after a reply."""
        tail = _GAP.split(self._frame(("user", "assistant", "user"), False))[4]
        return next(
            (token for token in self.piece(tail) if token in self._special), self.tokenizer.eos_token_id
        )

    def form(self, slots: tuple[tuple[str, ...], ...]) -> Form:
        return Form(tuple(tuple(map(self.piece, slot)) for slot in slots))

    def _fill(self, messages: Sequence[Message], thinking: bool) -> tuple[str, list[tuple[int, int]]]:
        text, spans = "", []
        for n, part in enumerate(_GAP.split(self._frame(tuple(m.role for m in messages), thinking))):
            if n % 2:
                part = messages[int(part)].content.strip()
                spans.append((len(text), len(text) + len(part)))
            text += part
        return text, spans

    def _render(self, roles: tuple[str, ...], thinking: bool) -> str:
        """The template around placeholders. It never sees the text, so it cannot edit or obey it."""
        gaps = [{"role": role, "content": f"<<message {n}>>"} for n, role in enumerate(roles)]
        attempts = [gaps]
        if roles[0] == "system":  # where there is no such role, the instruction opens the first user turn
            attempts.append([{"role": "user", "content": "<<message 0>>\n\n<<message 1>>"}, *gaps[2:]])
        for attempt in attempts:
            try:
                frame = self.tokenizer.apply_chat_template(
                    attempt,
                    tokenize=False,
                    add_generation_prompt=True,
                    enable_thinking=thinking,
                    chat_template=self._template,
                )
            except TemplateError:
                continue
            if len(set(_GAP.findall(frame))) == len(roles):
                unwanted = not thinking and frame.rstrip().endswith("<think>")
                return frame + "\n</think>\n\n" * unwanted
        raise InputError(f"the chat template of {self.tokenizer.name_or_path} cannot show turns by {roles}.")
