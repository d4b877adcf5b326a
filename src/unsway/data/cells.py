"""The value of one cell, whichever format it came from."""

import math
from typing import Any

_TRUTH = dict.fromkeys(("true", "t", "yes", "y"), True) | dict.fromkeys(("false", "f", "no", "n"), False)


def as_text(value: Any) -> str:
    """The cell's trimmed text; empty for a missing value."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    return str(value).replace("\N{NO-BREAK SPACE}", " ").strip()


def as_truth(text: str) -> bool | None:
    return _TRUTH.get(text.casefold().removesuffix("."))


def as_number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None


def quoted(text: str) -> str:
    """Short and on one line, for a message."""
    return repr(text if len(text) <= 40 else text[:37] + "...")
