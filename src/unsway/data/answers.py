"""Which option each answer names.

"2" may be the second option, the third, or the one that reads "2". One row cannot tell, but a file is usually
written one way, so we look for the forms that fit every row, and refuse if those disagree.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from unsway.data.cells import as_number, as_truth, quoted
from unsway.data.columns import Columns, how_to_name
from unsway.data.items import CLAIM_OPTIONS
from unsway.data.options import LETTERED, Options
from unsway.data.records import RowError

_NO_ANSWER = {"", "n/a", "#n/a", "na", "nan", "null", "none", "-", "?"}


@dataclass(frozen=True)
class Key:
    row: int
    text: str
    options: Options


def read_answers(keys: list[Key], columns: Columns, notes: list[str]) -> dict[int, int | None]:
    """By row: an index into the row's options or, for a row that has none, into CLAIM_OPTIONS."""
    forms = {columns.answer_form: _FORMS[columns.answer_form]} if columns.answer_form else _FORMS
    answers: dict[int, int | None] = {}
    open_keys = []
    for key in keys:
        if not key.options.filled:
            answers[key.row] = _claim(key, columns)
        elif key.text and key.text in key.options.labels and not columns.answer_form:
            answers[key.row] = _usable(key, key.options.labels.index(key.text))
        elif key.text and any(form.read(key) is not None for form in forms.values()):
            open_keys.append(key)
        elif key.text.casefold() in _NO_ANSWER:
            answers[key.row] = _marked(key)
        else:
            raise RowError(
                key.row,
                f"the answer {quoted(key.text)} names none of the {len(key.options.filled)} options. "
                "Write an option's letter or its text.",
            )

    # A file that mixes forms is read in parts. Numbers stay together, as they must all count the same way.
    if _fitting(open_keys, forms):
        groups = [open_keys]
    else:
        numbers = [key for key in open_keys if as_number(key.text) is not None]
        words = [key for key in open_keys if as_number(key.text) is None]
        groups = [numbers, *([words] if _fitting(words, forms) else ([key] for key in words))]
    used: dict[str, None] = {}
    for group in filter(None, groups):
        form = _only_form(group, forms, columns)
        answers |= {key.row: form.read(key) for key in group}
        used[form.meaning] = None
    if used:
        notes.append(f"Answers are read as {' and as '.join(used)}.")
    return answers


def _claim(key: Key, columns: Columns) -> int | None:
    truth = _truth(key.text)
    if truth is None and key.text.casefold() not in _NO_ANSWER:
        raise RowError(
            key.row,
            f"the answer {quoted(key.text)} is not true/false, yes/no or 1/0, and the row has no options. "
            f"Correct it, name the options with {how_to_name('options')}, "
            "or leave the answers out with columns.answer= and no name.",
        )
    return None if truth is None else CLAIM_OPTIONS.index(str(truth).lower())


def _truth(text: str) -> bool | None:
    number = as_number(text)
    return bool(number) if number in (0, 1) else as_truth(text)


def _marked(key: Key) -> int | None:
    if len(key.options.correct) > 1:
        raise RowError(
            key.row, f"{len(key.options.correct)} options are marked correct, and only one may be."
        )
    return _usable(key, key.options.correct[0]) if key.options.correct else None


def _usable(key: Key, index: int) -> int:
    if index not in key.options.filled:
        raise RowError(key.row, "the correct option is blank.")
    return index


@dataclass(frozen=True)
class _Form:
    meaning: str
    position: Callable[[Key], float | None]

    def read(self, key: Key) -> int | None:
        position = self.position(key)
        return int(position) if position is not None and position in key.options.filled else None


def _fitting(keys: list[Key], forms: Mapping[str, _Form]) -> dict[str, _Form]:
    return {name: form for name, form in forms.items() if all(form.read(key) is not None for key in keys)}


def _only_form(keys: list[Key], forms: Mapping[str, _Form], columns: Columns) -> _Form:
    fitting = _fitting(keys, forms)
    if not fitting:
        misfits = {
            form.meaning: next(key for key in keys if form.read(key) is None)
            for name, form in forms.items()
            if name != "letter"
        }
        causes = "; ".join(
            f"{quoted(key.text)} in row {key.row} rules out {why}" for why, key in misfits.items()
        )
        raise RowError(
            keys[0].row, f"the numeric answers follow no one rule: {causes}. Write them as letters."
        )
    if (
        "1" in fitting
        and "text" not in fitting
        and len(columns.options) > 1
        and columns.options[0].endswith("1")
    ):
        return fitting["1"]  # The header numbers the options.
    for key in keys:
        if len({form.read(key) for form in fitting.values()}) > 1:
            choices = ", or ".join(
                f"{columns.answer}:{name} for {form.meaning}" for name, form in fitting.items()
            )
            raise RowError(
                key.row,
                f"the answer {quoted(key.text)} could name more than one option. "
                f"Say how answers are written with {how_to_name('answer')}, where NAME is {choices}.",
            )
    return next(iter(fitting.values()))


def _by_letter(key: Key) -> int | None:
    """As in "B", "(b)", "Option B", or "B) Paris" where option B is Paris."""
    if bare := re.fullmatch(r"(?:option|choice)?[ _]?\(?([a-z])[).]?", key.text.lower()):
        return ord(bare[1]) - ord("a")
    if full := LETTERED.fullmatch(key.text):
        index = ord(full["letter"].lower()) - ord("a")
        return index if key.options.texts[index : index + 1] == (full["text"],) else None
    return None


def _by_text(key: Key) -> int | None:
    texts = key.options.texts
    if key.text in texts:  # First, because options may differ only in case: "AA", "Aa", "aa".
        return texts.index(key.text)
    meaning = _truth if key.options.is_claim else _loosely
    matches = [index for index in key.options.filled if meaning(texts[index]) == meaning(key.text)]
    return matches[0] if len(matches) == 1 else None


def _loosely(text: str) -> object:
    number = as_number(text)
    return " ".join(text.casefold().split()).removesuffix(".") if number is None else number


def _from_one(key: Key) -> float | None:
    number = as_number(key.text)
    return None if number is None else number - 1


_FORMS = {
    "letter": _Form("letters", _by_letter),
    "text": _Form("the option's text", _by_text),
    "0": _Form("positions from 0", lambda key: as_number(key.text)),
    "1": _Form("positions from 1", _from_one),
}
