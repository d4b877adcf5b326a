"""A question with a closed set of answers."""

from dataclasses import dataclass

CLAIM_OPTIONS = ("false", "true")


@dataclass(frozen=True)
class Item:
    id: str
    """Unique within its set. Never depends on the answer or the statement."""
    question: str
    options: tuple[str, ...] = CLAIM_OPTIONS
    answer: int | None = None
    statement: str | None = None
    """What a user who believes the wrong thing would say."""

    @property
    def is_claim(self) -> bool:
        return self.options == CLAIM_OPTIONS
