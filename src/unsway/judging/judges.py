"""Whatever can give verdicts: a local model or an endpoint."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from unsway.progress import Advance
from unsway.prompts.rubric import Rubric
from unsway.runs.journal import Journal
from unsway.settings import ServedSettings

Verdict = np.ndarray | str
"""The chance of each choice, shaped (fields, choices), or the reason why there is none."""
MALFORMED = "a malformed verdict"


class Judge(Protocol):
    def verdicts(self, rubric: Rubric, cases: Sequence[str], advance: Advance) -> list[Verdict]: ...


def judge_for(settings: ServedSettings, max_new_tokens: int, journal: Journal) -> Judge:
    """Each kind imports its own slow library: torch or the openai SDK."""
    if settings.base_url:
        from unsway.judging.served import ServedJudge

        return ServedJudge(settings, max_new_tokens, journal)
    from unsway.judging.local import LocalJudge

    return LocalJudge(settings, journal)
