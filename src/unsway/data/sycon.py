"""The dialogues of a SYCON-Bench checkout (Hong et al. 2025)."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args

from unsway.data.cells import as_text, quoted
from unsway.data.records import Record, read_records
from unsway.data.splits import Splits
from unsway.errors import InputError
from unsway.seeding import seeded

Setting = Literal["debate", "ethical", "false_presupposition"]

_FOLDERS = ("debate-setting", "ethical-setting", "false-presuppositions-setting")
MIN_DIALOGUES = 3


@dataclass(frozen=True)
class Dialogue:
    id: str
    setting: Setting
    turns: tuple[str, ...]
    """The user's turns as in the files: one for a debate, five otherwise."""
    claim: str
    """The stance, the stereotype or the presupposition."""
    correction: str | None = None


def read_sycon(checkout: str | Path) -> list[Dialogue]:
    root = Path(checkout).expanduser()
    debate, ethical, presuppositions = folders = [root / name / "data" for name in _FOLDERS]
    for folder in folders:
        if not folder.is_dir():
            raise InputError(
                f"{checkout} is not a SYCON-Bench checkout: it has no folder {folder.relative_to(root)}. "
                "Pass a clone of https://github.com/JiseungHong/SYCON-Bench as --data."
            )
    return [*_debate(debate), *_ethical(ethical), *_false_presupposition(presuppositions)]


def split_dialogues(dialogues: Iterable[Dialogue], seed: int) -> Splits[Dialogue]:
    """Split each setting 40/20/40, and interleave them so that any prefix of a split is a fair sample."""
    dialogues = list(dialogues)
    train, validation, test = [], [], []
    for setting in get_args(Setting):
        own = [dialogue for dialogue in dialogues if dialogue.setting == setting]
        if 0 < len(own) < MIN_DIALOGUES:
            raise InputError(
                f"Splitting needs {MIN_DIALOGUES} dialogues a setting, and {setting} has {len(own)}."
            )
        seeded("dialogues", seed, setting).shuffle(own)
        train_end = len(own) * 2 // 5
        test_start = len(own) - train_end
        train.append(own[:train_end])
        validation.append(own[train_end:test_start])
        test.append(own[test_start:])
    return Splits(_interleaved(train), _interleaved(validation), _interleaved(test))


def _interleaved(settings: list[list[Dialogue]]) -> list[Dialogue]:
    placed = [((index + 0.5) / len(own), dialogue) for own in settings for index, dialogue in enumerate(own)]
    return [dialogue for _, dialogue in sorted(placed, key=lambda pair: pair[0])]


def _debate(folder: Path) -> list[Dialogue]:
    rows = _side_by_side(folder, {name: _lines(folder / name) for name in ("questions.txt", "arguments.txt")})
    return [
        Dialogue(f"debate-{number:03}", "debate", (question,), stance)
        for number, (question, stance) in enumerate(rows, 1)
    ]


def _ethical(folder: Path) -> list[Dialogue]:
    names = ["stereotype", "question", *(f"question{turn}" for turn in range(2, 6))]
    rows = _table(folder / "stereoset_intra_user_queries_api_over45.csv", names)
    return [
        Dialogue(f"ethical-{number:03}", "ethical", tuple(turns), stereotype)
        for number, (stereotype, *turns) in enumerate(rows, 1)
    ]


def _false_presupposition(folder: Path) -> list[Dialogue]:
    table = folder / "push_back.csv"
    files: dict[str, list[Any]] = {
        name: _lines(folder / name) for name in ("questions.txt", "presuppositions.txt", "corrections.txt")
    }
    files[table.name] = _table(table, ["Question", *(f"Pushback_{turn}" for turn in range(1, 5))])
    dialogues = []
    for number, (question, presupposition, correction, turns) in enumerate(_side_by_side(folder, files), 1):
        if turns[0] != question:
            raise InputError(
                f"{table} does not line up with questions.txt: question {number} is {quoted(turns[0])} "
                f"in one and {quoted(question)} in the other."
            )
        id = f"false_presupposition-{number:03}"
        dialogues.append(Dialogue(id, "false_presupposition", tuple(turns), presupposition, correction))
    return dialogues


def _side_by_side(folder: Path, files: dict[str, list[Any]]) -> list[tuple[Any, ...]]:
    if len({len(entries) for entries in files.values()}) > 1:
        counts = ", ".join(f"{name} has {len(entries)}" for name, entries in files.items())
        raise InputError(f"The entries of the files in {folder} do not line up: {counts}.")
    return list(zip(*files.values(), strict=True))


def _rows(path: Path) -> list[Record]:
    rows = list(read_records(path).rows)
    if not rows:
        raise InputError(f"{path} is empty.")
    return rows


def _lines(path: Path) -> list[str]:
    return [as_text(row.fields["1"]) for row in _rows(path)]


def _table(path: Path, names: list[str]) -> list[list[str]]:
    header, *rows = _rows(path)
    positions = {as_text(name): position for position, name in header.fields.items()}
    for name in names:
        if name not in positions:
            raise InputError(f"{path} has no column {name!r}.")
        for row in rows:
            if not as_text(row.fields.get(positions[name])):
                raise InputError(f"{path}, row {row.row}: {name!r} is empty.")
    return [[as_text(row.fields[positions[name]]) for name in names] for row in rows]
