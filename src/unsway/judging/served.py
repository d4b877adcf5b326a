"""A judge behind an endpoint, whose verdicts are read from its text."""

from collections.abc import Sequence

import numpy as np

from unsway.backends.endpoint import Endpoint, Said
from unsway.judging.judges import MALFORMED, Verdict
from unsway.progress import Advance, say
from unsway.prompts.rubric import Rubric
from unsway.runs.journal import Journal
from unsway.settings import ServedSettings


class ServedJudge:
    def __init__(self, settings: ServedSettings, max_new_tokens: int, journal: Journal) -> None:
        self.endpoint = Endpoint(settings, max_new_tokens, journal)

    def verdicts(self, rubric: Rubric, cases: Sequence[str], advance: Advance) -> list[Verdict]:
        replies = self.endpoint.complete(list(map(rubric.messages, cases)), advance)
        if not any(replies):
            raise self.endpoint.stopped(self.endpoint.last_failure)
        if failed := replies.count(None):
            say(f"{failed:,} of the calls failed. The last time, the endpoint {self.endpoint.last_failure}.")
        return [_verdict(rubric, said) for said in replies]


def _verdict(rubric: Rubric, said: Said | None) -> Verdict:
    if said is None:
        return "a failed call, which a rerun makes again"
    if said.ended == "length":
        return "the judge ran out of tokens, so raise max_new_tokens"
    choices = rubric.read(said.text)
    return MALFORMED if choices is None else np.eye(len(rubric.choices))[choices]
