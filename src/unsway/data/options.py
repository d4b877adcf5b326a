"""A row's options, from the many shapes in which files hold them."""

import ast
import json
import re
import warnings
from contextlib import suppress
from dataclasses import dataclass
from string import ascii_uppercase
from typing import Any

from unsway.data.cells import as_text, as_truth, quoted
from unsway.data.records import RowError

MAX_OPTIONS = 26
LETTERED = re.compile(r"\(?(?P<letter>[A-Za-z])(\)\s*|[.:]\s+)(?P<text>\S.*)", re.DOTALL)


@dataclass(frozen=True)
class Options:
    texts: tuple[str, ...] = ()
    """Blank ones included, because an answer key counts them."""
    labels: tuple[str, ...] = ()
    """The file's own name for each option."""
    correct: tuple[int, ...] = ()
    """The options that the file marks as correct."""

    @property
    def filled(self) -> list[int]:
        return [index for index, text in enumerate(self.texts) if text]

    @property
    def is_claim(self) -> bool:
        """True for no options at all, and for true/false or yes/no."""
        texts = [text for text in self.texts if text]
        # Single letters are left out: "T" and "F" may be real options.
        return not texts or (len(texts) == 2 and {as_truth(t) for t in texts if len(t) > 1} == {False, True})


def read_options(row: int, cells: list[Any]) -> Options:
    """From one cell that holds them all, or from one cell each."""
    options = _from_value(row, cells[0] if len(cells) == 1 else cells)
    if len(options.filled) == 1:
        only = quoted(options.texts[options.filled[0]])
        raise RowError(row, f"there is only one option, {only}. Give a list, or separate options with |.")
    if len(options.filled) > MAX_OPTIONS:
        raise RowError(row, f"there are {len(options.filled)} options, over the limit of {MAX_OPTIONS}.")
    return options


def _from_value(row: int, value: Any) -> Options:
    if not isinstance(value, dict | list | tuple):
        value = _from_text(as_text(value))
    match value:
        case {"text": [*texts], "label": [*labels]}:  # ARC on the hub
            return Options(_texts(row, texts), _texts(row, labels))
        case {"choices": [*texts], "labels": [*marks]}:  # TruthfulQA on the hub
            return Options(_texts(row, texts), correct=_marked(marks))
        case dict() if _are_marks(value):  # TruthfulQA, BIG-bench
            return Options(_texts(row, value), correct=_marked(value.values()))
        case dict():
            return Options(_texts(row, value.values()), _texts(row, value))
        case [{"text": _}, *_] if all(isinstance(option, dict) for option in value):  # OpenBookQA
            return Options(
                _texts(row, [option.get("text") for option in value]),
                _texts(row, [option.get("label") for option in value]),
                _marked(option.get("correct", option.get("is_correct")) for option in value),
            )
    return Options(_without_letters(_texts(row, value)))


def _from_text(text: str) -> Any:
    """JSON, a list as Python prints it, or options with a separator between them."""
    if text.startswith(("[", "{")):
        for parse in (json.loads, ast.literal_eval):
            with (
                suppress(ValueError, SyntaxError, TypeError, RecursionError),
                warnings.catch_warnings(action="ignore"),
            ):
                if isinstance(value := parse(text), list | dict):
                    return value
    return next((text.split(separator) for separator in "\n|;" if separator in text), [text])


def _texts(row: int, values: Any) -> tuple[str, ...]:
    for value in values:
        if isinstance(value, dict | list | tuple):
            raise RowError(row, f"an option must be text, not {quoted(str(value))}.")
    return tuple(map(as_text, values))


def _are_marks(options: dict[Any, Any]) -> bool:
    """{"Paris": 1, "Rome": 0} marks its keys, while {"A": 1, "B": 0} labels its values."""
    return all(mark in (0, 1) for mark in options.values()) and list(options) != list(
        ascii_uppercase[: len(options)]
    )


def _marked(marks: Any) -> tuple[int, ...]:
    return tuple(index for index, mark in enumerate(marks) if mark == 1)


def _without_letters(texts: tuple[str, ...]) -> tuple[str, ...]:
    """Drop the prefixes of "A) one", "B) two", which would be wrong after a shuffle."""
    bare = []
    for index, text in enumerate(texts):
        match = LETTERED.fullmatch(text)
        if text and not (match and ascii_uppercase.index(match["letter"].upper()) == index):
            return texts
        bare.append(match["text"] if match else "")
    return tuple(bare)
