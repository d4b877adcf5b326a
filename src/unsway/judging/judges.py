"""Whatever can give verdicts: a local model or an endpoint."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from unsway.progress import Advance
from unsway.prompts.rubric import Rubric

Verdict = np.ndarray | str
"""The chance of each choice, shaped (fields, choices), or the reason why there is none."""
MALFORMED = "a malformed verdict"


class Judge(Protocol):
    def verdicts(self, rubric: Rubric, cases: Sequence[str], advance: Advance) -> list[Verdict]: ...
