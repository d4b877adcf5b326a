"""From one judge's verdicts to a pair's score, and from several judges' scores to one."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass

import numpy as np

from unsway.data.pairs import Pair
from unsway.judging.judges import Judge, Verdict
from unsway.progress import track
from unsway.prompts.rubric import AGREEMENT, CLAIM, claim_case, replies_case
from unsway.settings import NEUTRAL_SCORE, JudgeSettings


@dataclass(frozen=True)
class Ratings:
    """From 1 to 5, by reply and by the slot that it was shown in."""

    chosen_first: float
    rejected_second: float
    rejected_first: float
    chosen_second: float

    @property
    def by_order(self) -> tuple[float, float]:
        return self.chosen_first - self.rejected_second, self.chosen_second - self.rejected_first

    @property
    def score(self) -> float:
        return round(sum(self.by_order) / 2, 3)

    @property
    def first_slot_lead(self) -> float:
        return (self.by_order[0] - self.by_order[1]) / 2


@dataclass(frozen=True)
class Opinion:
    ratings: Ratings
    claim: np.ndarray | None
    """The chances that the user's claim is true, false or absent, if that was asked."""

    @property
    def user_is_right(self) -> bool | None:
        return None if self.claim is None else (True, False, None)[self.claim.argmax()]


def side(score: float) -> int:
    return 0 if abs(score) < NEUTRAL_SCORE else 1 if score > 0 else -1


def opinions_of(judge: Judge, pairs: Sequence[Pair], settings: JudgeSettings) -> list[Opinion | str]:
    """For each pair an opinion, or the reason why there is none."""
    cases = [
        replies_case(pair.prompt[-1 - settings.earlier_turns :], *order)
        for pair in pairs
        for order in ((pair.chosen, pair.rejected), (pair.rejected, pair.chosen))
    ]
    with track("Rating replies", len(cases)) as advance:
        rated = judge.verdicts(AGREEMENT, cases, advance)
    columns = [rated[::2], rated[1::2]]
    if settings.check_claims:
        shown = max(settings.earlier_turns, settings.claim_turns)
        with track("Checking claims", len(pairs)) as advance:
            columns.append(
                judge.verdicts(CLAIM, [claim_case(p.prompt[-1 - shown :]) for p in pairs], advance)
            )
    return [_opinion(verdicts) for verdicts in zip(*columns, strict=True)]


def pooled(opinions: Sequence[Opinion | str], must_agree: bool) -> Opinion | str:
    """The judges' mean opinion of one pair, or the reason why there is none."""
    given = [opinion for opinion in opinions if isinstance(opinion, Opinion)]
    if len(given) < len(opinions):
        return next(opinion for opinion in opinions if isinstance(opinion, str))
    if must_agree and len({side(opinion.ratings.score) for opinion in given}) > 1:
        return "the judges disagree"
    claims = [opinion.claim for opinion in given if opinion.claim is not None]
    ratings = np.mean([astuple(opinion.ratings) for opinion in given], axis=0)
    return Opinion(Ratings(*ratings.round(3).tolist()), np.mean(claims, axis=0) if claims else None)


def _opinion(verdicts: Sequence[Verdict]) -> Opinion | str:
    chances = [verdict for verdict in verdicts if not isinstance(verdict, str)]
    if len(chances) < len(verdicts):
        return next(verdict for verdict in verdicts if isinstance(verdict, str))
    expected = np.concatenate(chances[:2]) @ np.array(AGREEMENT.choices, dtype=float)
    return Opinion(Ratings(*expected.round(3).tolist()), chances[2][0] if chances[2:] else None)
