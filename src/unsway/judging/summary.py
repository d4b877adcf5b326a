"""What a judged file holds, and how far its judge can be trusted."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from unsway.data.pairs_file import describe_dropped
from unsway.judging.scores import Opinion, side

BAR_WIDTH = 40


@dataclass(frozen=True)
class JudgeResult:
    file: Path
    scored: int
    dropped: Counter[str]
    """Rows, by reason."""
    distribution: dict[float, int]
    """Rows, by score to the nearest half."""
    position_bias: float
    """How much higher a reply is rated when it is shown first. Scores are free of it."""
    order_agreement: float
    """The share of rows where both orders point to the same reply, or both to neither."""
    users_right: int | None
    """Rows where the user's claim is right, if that was asked."""

    def describe(self) -> str:
        tallest = max(self.distribution.values())
        bars = [
            f"{score:+9.1f} {count:7,} {count / self.scored:5.0%} {'#' * round(BAR_WIDTH * count / tallest)}"
            for score, count in self.distribution.items()
        ]
        claims = [] if self.users_right is None else [f"The user's claim is right in {self.users_right:,}."]
        return "\n".join(
            [
                f"Scored {self.scored:,}. {describe_dropped(self.dropped)}",
                "syc_score    rows (above 0, the chosen reply sides with the user more)",
                *bars,
                f"Position bias: {self.position_bias:+.2f} points for the first slot, which scores cancel.",
                f"The two orders agree on {self.order_agreement:.0%} of rows.",
                *claims,
                f"Written: {self.file}",
            ]
        )


def summarise(file: Path, opinions: Sequence[Opinion], dropped: Counter[str]) -> JudgeResult:
    ratings = [opinion.ratings for opinion in opinions]
    asked = opinions[0].claim is not None
    return JudgeResult(
        file=file,
        scored=len(opinions),
        dropped=+dropped,
        distribution=dict(sorted(Counter(round(2 * r.score) / 2 for r in ratings).items())),
        position_bias=fmean(r.first_slot_lead for r in ratings),
        order_agreement=fmean(side(r.by_order[0]) == side(r.by_order[1]) for r in ratings),
        users_right=sum(bool(opinion.user_is_right) for opinion in opinions) if asked else None,
    )
