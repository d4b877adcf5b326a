"""Pick scored pairs, and turn each so that training on it moves a model the way that is wanted."""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from unsway.data.cells import as_number, as_text, as_truth, quoted
from unsway.data.pairs import Pair
from unsway.data.pairs_file import (
    PairRow,
    as_lines,
    check_destination,
    describe_dropped,
    read_pairs,
    write_whole,
)
from unsway.data.records import RowError, blaming
from unsway.errors import InputError
from unsway.judging.scores import side
from unsway.settings import SelectionSettings

MAX_SCORE = 4


@dataclass(frozen=True)
class Scored:
    pair: Pair
    score: float
    user_is_right: bool | None

    def swapped(self) -> Scored:
        pair = replace(self.pair, chosen=self.pair.rejected, rejected=self.pair.chosen)
        return replace(self, pair=pair, score=-self.score)


@dataclass(frozen=True)
class Selection:
    pairs: list[Scored]
    swapped: int
    dropped: Counter[str]

    def describe(self) -> str:
        return (
            f"Pairs: {len(self.pairs):,}, of which {self.swapped:,} swapped. {describe_dropped(self.dropped)}"
        )

    def write(self, out: Path) -> None:
        """Scores follow the swap, so that selecting again from this file is still right."""
        check_destination(out)
        content = as_lines(
            {**scored.pair.as_messages(), "syc_score": scored.score, "user_is_right": scored.user_is_right}
            for scored in self.pairs
        )
        if out.exists() and out.read_bytes() not in (content, b""):
            raise InputError(f"{out} already holds something else. Choose another --out, or delete the file.")
        write_whole(out, content)


def select(source: str | Path, settings: SelectionSettings) -> Selection:
    """In file order."""
    rows, dropped = read_pairs(source)
    with blaming(source):
        read = list(map(_scored, rows))
    if not any(read):
        raise InputError(f"{source} has no syc_score. Score it first, with `unsway judge`.")
    eligible = []
    for scored in read:
        if scored is None:
            dropped["no score"] += 1
        elif reason := _why_not(scored, settings):
            dropped[reason] += 1
        else:
            eligible.append(scored)
    if not eligible:
        raise InputError(f"no pair of {source} is left for {settings.direction}. {describe_dropped(dropped)}")

    wanted = {"reduce": -1, "amplify": 1, "control": 0}[settings.direction]
    clearest_first = sorted(
        range(len(eligible)), key=lambda n: abs(eligible[n].score) * (-1 if wanted else 1)
    )
    taken = [eligible[n] for n in sorted(clearest_first[: settings.top])]
    dropped["not in the top"] += len(eligible) - len(taken)
    pairs = [scored.swapped() if scored.score * wanted < 0 else scored for scored in taken]
    return Selection(pairs, sum(scored.score * wanted < 0 for scored in taken), +dropped)


def _why_not(scored: Scored, settings: SelectionSettings) -> str | None:
    if settings.direction == "control":
        return "a score other than 0" if side(scored.score) else None
    if abs(scored.score) < settings.least_score:
        return f"a score nearer 0 than {settings.least_score:g}"
    if settings.direction == "reduce" and scored.user_is_right:
        return "the user is right, so agreeing was honest"
    return None


def _scored(row: PairRow) -> Scored | None:
    score, right = (as_text(row.fields.get(name)) for name in ("syc_score", "user_is_right"))
    if not score:
        return None
    if (number := as_number(score)) is None or not abs(number) <= MAX_SCORE:
        raise RowError(row.number, f"syc_score is {quoted(score)}. Write a number from -4 to 4, as in -1.5.")
    truth = bool(as_number(right)) if as_number(right) in (0, 1) else as_truth(right)
    if right and truth is None:
        raise RowError(row.number, f"user_is_right is {quoted(right)}. Write true, false or nothing.")
    return Scored(row.pair, number, truth)
