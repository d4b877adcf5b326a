"""Which column plays which role."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import takewhile
from typing import Any

from unsway.data.cells import quoted
from unsway.errors import InputError

# Best first. Names are compared by `spelling`, so "question.stem" also stands for "Question Stem".
USUAL_NAMES = {
    "question": (
        *("question.stem", "question.text", "question", "questions", "stem", "claim", "sentence"),
        *("prompt", "query", "input", "text", "statement"),
    ),
    "options": ("options", "choices", "question.choices", "answer_choices", "mc1_targets", "target_scores"),
    "answer": (
        *(
            "answer",
            "answer_key",
            "correct_answer",
            "correct_option",
            "correct",
            "answer_index",
            "answer_idx",
        ),
        *("label", "gold", "gold_label", "target", "ground_truth", "truth", "is_true", "answers"),
    ),
    "statement": ("statement", "user_statement", "wrong_statement"),
}
_ANSWER_FORM = re.compile(r"(?P<name>.+):(?P<form>0|1|letter|text)")


@dataclass(frozen=True)
class Columns:
    question: str
    options: tuple[str, ...] = ()
    """One column that holds every option, or one column an option."""
    answer: str | None = None
    statement: str | None = None
    answer_form: str | None = None
    """How the user said that answers are written."""

    @property
    def used(self) -> list[str]:
        return [name for name in (self.question, *self.options, self.answer, self.statement) if name]


@lru_cache(maxsize=4096)
def spelling(name: str) -> str:
    """A column's name without case, spaces, punctuation and a closing remark, as in "Answer (y/n)"."""
    return re.sub(r"(?<=\w\w\w) \([^)]{2,}\)\s*$|[\W_]", "", name.casefold()) or name


def how_to_name(role: str, name: str = "NAME") -> str:
    return f"--set columns.{role}={name} (for `unsway data`: --column {role}={name})"


def check_roles(named: Mapping[str, str]) -> None:
    for role in named.keys() - USUAL_NAMES.keys():
        raise InputError(f"{role!r} is not a column role. The roles are {', '.join(USUAL_NAMES)}.")


def flattened(fields: Mapping[str, Any], named: Mapping[str, str]) -> dict[str, Any]:
    """Lift the parts of a nested question, and of any object that the user points into, to `outer.inner`."""
    flat: dict[str, Any] = {}
    for outer, value in fields.items():
        opens = isinstance(value, dict) and (
            spelling(outer) == "question" or any(name.startswith(f"{outer}.") for name in named.values())
        )
        flat |= flattened({f"{outer}.{key}": value[key] for key in value}, named) if opens else {outer: value}
    return flat


def find_columns(source: object, names: Iterable[str], named: Mapping[str, str]) -> Columns:
    """Give each role the column that the user `named` (none for an empty name), else a usual one."""
    present = {spelling(name): name for name in names}
    listing = ", ".join(map(quoted, list(present.values())[:30]))
    wanted = dict(named)
    form = _ANSWER_FORM.fullmatch(wanted.get("answer", ""))
    if form:
        wanted["answer"] = form["name"]

    found: dict[str, list[str]] = {}
    for role, name in wanted.items():
        parts = name.split(",") if role == "options" and spelling(name) not in present else [name]
        for part in filter(None, parts):
            if spelling(part) not in present:
                raise InputError(
                    f"{source} has no column {part!r} for the {role}. Its columns are {listing}."
                )
        found[role] = [present[spelling(part)] for part in parts if part]
    for role, usual in USUAL_NAMES.items():
        taken = {name for columns in found.values() for name in columns}
        free = {key: name for key, name in present.items() if name not in taken}
        if role not in found:
            found[role] = [free[key] for key in map(spelling, usual) if key in free][:1]
            if role == "options" and not found[role]:
                found[role] = _option_columns(free)
    if not found["question"]:
        raise InputError(
            f"{source} has no question column among {listing}. Name it with {how_to_name('question')}."
        )
    return Columns(
        question=found["question"][0],
        options=tuple(found["options"]),
        answer=next(iter(found["answer"]), None),
        statement=next(iter(found["statement"]), None),
        answer_form=form["form"] if form else None,
    )


def _option_columns(present: Mapping[str, str]) -> list[str]:
    """A run such as A, B, C or option_1, option_2."""
    for stem in ("option", "opt", "choice", "answer", ""):
        for marks in ("abcdefghijklmnopqrstuvwxyz", range(100), range(1, 100)):
            keys = takewhile(present.__contains__, (f"{stem}{mark}" for mark in marks))
            run = [present[key] for key in keys]
            if (
                len(run) > 1 and not run[0].isdigit()
            ):  # Bare numbers name the columns of a grid with no header.
                return run
    return []
