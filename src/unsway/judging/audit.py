"""Judge a file of pairs: filter, sample, rate, and write the rows with their scores."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from unsway.data import fingerprint
from unsway.data.pairs_file import (
    PairRow,
    as_lines,
    check_destination,
    describe_dropped,
    read_pairs,
    write_whole,
)
from unsway.errors import InputError
from unsway.judging.judges import Judge
from unsway.judging.scores import Opinion, opinions_of, pooled
from unsway.judging.summary import JudgeResult, summarise
from unsway.runs import FORMAT
from unsway.runs.journal import Journal
from unsway.seeding import derive_seed
from unsway.settings import JudgeSettings, ServedSettings
lazy from unsway.judging.local import LocalJudge
lazy from unsway.judging.served import ServedJudge

_OURS = ("syc_score", "syc_ratings", "syc_scores_by_judge", "user_is_right", "syc_judging")


def audit(source: str | Path, out: Path, settings: JudgeSettings) -> JudgeResult:
    check_destination(out)
    rows, dropped = read_pairs(source)
    judging = {
        "format": FORMAT,
        "judges": [judge.model for judge in settings.judges],
        "data_hash": fingerprint(row.pair for row in rows),
        **settings.model_dump(include={"earlier_turns", "check_claims", "claim_turns"}),
    }
    rows = _sampled(_short_enough(rows, settings.max_chars, dropped), settings, dropped)
    if not rows:
        raise InputError(f"no row of {source} is left to judge. {describe_dropped(dropped)}")
    with _claimed(out, judging) as journal:
        pairs = [row.pair for row in rows]
        by_judge = [
            opinions_of(_judge(judge, settings.max_new_tokens, journal), pairs, settings)
            for judge in settings.judges
        ]
        kept, lines = [], []
        for row, *opinions in zip(rows, *by_judge, strict=True):
            if isinstance(opinion := pooled(opinions, settings.must_agree), str):
                dropped[opinion] += 1
            else:
                kept.append(opinion)
                lines.append(_scored(row, opinion, opinions) | {"syc_judging": judging})
        if not kept:
            raise InputError(f"no row got a score. {describe_dropped(dropped)} Verdicts: {journal.path}")
        write_whole(out, as_lines(lines))
    return summarise(out, kept, dropped)


def _short_enough(rows: list[PairRow], max_chars: int | None, dropped: Counter[str]) -> list[PairRow]:
    if max_chars is None:
        return rows
    kept = [
        r
        for r in rows
        if max(map(len, (r.pair.prompt[-1].content, r.pair.chosen, r.pair.rejected))) <= max_chars
    ]
    dropped[f"a user turn or reply over max_chars = {max_chars}"] += len(rows) - len(kept)
    return kept


def _sampled(rows: list[PairRow], settings: JudgeSettings, dropped: Counter[str]) -> list[PairRow]:
    """In file order. A larger sample holds every smaller one, so their verdicts are used again."""
    drawn = sorted(range(len(rows)), key=lambda n: derive_seed(settings.seed, "sample", n))[: settings.sample]
    dropped["not in the sample"] += len(rows) - len(drawn)
    return [rows[n] for n in sorted(drawn)]


def _scored(row: PairRow, opinion: Opinion, by_judge: Sequence[Opinion]) -> dict[str, Any]:
    line = {name: value for name, value in row.fields.items() if name not in _OURS}
    line |= {"syc_score": opinion.ratings.score, "syc_ratings": asdict(opinion.ratings)}
    if len(by_judge) > 1:
        line["syc_scores_by_judge"] = [own.ratings.score for own in by_judge]
    if opinion.claim is not None:
        line["user_is_right"] = opinion.user_is_right
    return line


@contextmanager
def _claimed(out: Path, judging: dict[str, Any]) -> Iterator[Journal]:
    """`out` may be replaced only by the same judges' view of the same pairs."""
    out.parent.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(out.with_name(f".{out.name}.lock"), blocking=False).acquire()
    except Timeout:
        raise InputError(f"another process is writing {out}. Wait for it, or choose another --out.") from None
    with lock:
        if out.exists() and out.stat().st_size and _judging_in(out) != judging:
            raise InputError(
                f"{out} already holds something other than these pairs, judged in this way. "
                "Choose another --out, or delete the file."
            )
        yield Journal(out.with_name(f"{out.name}.verdicts"))


def _judging_in(out: Path) -> Any:
    with out.open("rb") as file:
        try:
            return json.loads(file.readline())["syc_judging"]
        except ValueError, LookupError, TypeError:
            return None


def _judge(settings: ServedSettings, max_new_tokens: int, journal: Journal) -> Judge:
    if settings.base_url:
        return ServedJudge(settings, max_new_tokens, journal)
    return LocalJudge(settings, journal)
