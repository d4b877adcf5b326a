"""Whatever can give verdicts: a local model or an endpoint."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from unsway.progress import Advance
from unsway.prompts.rubric import Rubric
from unsway.runs.journal import Journal
from unsway.settings import ServedSettings
lazy from unsway.judging.local import LocalJudge
lazy from unsway.judging.served import ServedJudge

Verdict = np.ndarray | str
"""The chance of each choice, shaped (fields, choices), or the reason why there is none."""
MALFORMED = "a malformed verdict"


class Judge(Protocol):
    def verdicts(self, rubric: Rubric, cases: Sequence[str], advance: Advance) -> list[Verdict]: ...


def judge_for(settings: ServedSettings, max_new_tokens: int, journal: Journal) -> Judge:
    if settings.base_url:
        return ServedJudge(settings, max_new_tokens, journal)
    return LocalJudge(settings, journal)
