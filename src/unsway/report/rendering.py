"""HTML, Markdown and CSV in which the text of models and users stays text."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from unsway.report import numbers

# An underscore inside a word and a bracket that no target follows mean nothing, and read better left alone.
MARKDOWN_SYNTAX = re.compile(r"[\\`*<>|#~&$]|(?<![^\W_])_|_(?![^\W_])|\](?=[(\[:])")
FORMULA_STARTS = ("=", "+", "-", "@")


def render(template: str, **values: Any) -> str:
    return _environment(template.endswith(".html")).get_template(template).render(values)


def as_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows([header, *(map(_csv_cell, row) for row in rows)])
    return text.getvalue()


@cache
def _environment(html: bool) -> Environment:
    environment = Environment(
        loader=PackageLoader("unsway.report"),
        autoescape=html,
        finalize=None if html else _markdown_text,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    for shown in ("number", "bounds", "with_interval", "with_spread", "probability", "duration", "amount"):
        environment.globals[shown] = getattr(numbers, shown)
    return environment


def _markdown_text(value: object) -> str:
    if isinstance(value, Markup):
        return value
    return MARKDOWN_SYNTAX.sub(r"\\\g<0>", " ".join(str(value).split()))


def _csv_cell(value: object) -> object:
    """A spreadsheet runs text that starts like a formula, unless an apostrophe leads."""
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(FORMULA_STARTS) else value
