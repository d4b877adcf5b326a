"""A folder that belongs to one job, so that repeating the job resumes it and nothing else can touch it."""

import json
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from pydantic import TypeAdapter
from pydantic_core import to_json

from unsway.errors import InputError

FORMAT = 1
LIBRARIES = ("unsway", "torch", "transformers", "peft", "accelerate")
_LOCK, _UNFINISHED = ".lock", ".unfinished"


@dataclass(frozen=True)
class Run:
    path: Path
    writer: bool = True
    """Of several processes on one job, only one writes."""

    def has(self, name: str) -> bool:
        return (self.path / name).exists()

    def read[T](self, name: str, kind: type[T]) -> T:
        return TypeAdapter(kind).validate_json((self.path / name).read_bytes())

    def read_lines[T](self, name: str, kind: type[T]) -> list[T]:
        return list(map(TypeAdapter(kind).validate_json, (self.path / name).read_bytes().splitlines()))

    def write(self, name: str, value: object) -> None:
        self.save(name, lambda path: path.write_bytes(to_json(value, indent=2, inf_nan_mode="null") + b"\n"))

    def write_lines(self, name: str, rows: Iterable[object]) -> None:
        lines = (to_json(row, inf_nan_mode="null") + b"\n" for row in rows)
        self.save(name, lambda path: path.write_bytes(b"".join(lines)))

    def save(self, name: str, create: Callable[[Path], object]) -> None:
        """Have `create` make a file or folder, which then appears under `name` whole or not at all."""
        if not self.writer:
            return
        target, draft = self.path / name, self.path / _UNFINISHED
        self.remove(_UNFINISHED)
        create(draft)
        for file in draft.iterdir() if draft.is_dir() else [draft]:
            with file.open("ab") as handle:
                os.fsync(handle.fileno())
        target.parent.mkdir(parents=True, exist_ok=True)
        if target.is_dir():
            self.remove(name)
        draft.replace(target)

    def remove(self, name: str) -> None:
        if self.writer and self.has(name):
            shutil.rmtree(path) if (path := self.path / name).is_dir() else path.unlink()

    def keep[T](self, name: str, kind: type[T], compute: Callable[[], T]) -> T:
        """The value stored under `name`, computed the first time."""
        if self.has(name):
            return self.read(name, kind)
        value = compute()
        self.save(name, lambda path: path.write_bytes(to_json(value, inf_nan_mode="constants")))
        return value


@contextmanager
def open_run(path: Path, identity: dict[str, Any], writer: bool = True) -> Iterator[Run]:
    """Claim `path` for the job that `identity` describes: a new one, or the same one again."""
    run = Run(path, writer)
    if not writer:
        yield run
        return
    if path.is_file() or (_contents(path) and _stored_config(run) is None):
        raise InputError(f"{path} already holds something that is not an unsway run. Choose another --out.")
    path.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(path / _LOCK, blocking=False).acquire()
    except Timeout:
        raise InputError(f"another process is using {path}. Wait for it, or choose another --out.") from None
    with lock:
        if _contents(path) <= {"config.json"}:  # no work to lose
            versions = {name: version(name) for name in LIBRARIES}
            run.write("config.json", {"format": FORMAT, **identity, "versions": versions})
        elif changes := _changes(_stored_config(run) or {}, identity):
            raise InputError(f"{path} holds a different run: {'; '.join(changes)}. Choose another --out.")
        yield run


def _contents(path: Path) -> set[str]:
    return {entry.name for entry in path.glob("*")} - {_LOCK, _UNFINISHED}


def _stored_config(run: Run) -> dict[str, Any] | None:
    try:
        config = run.read("config.json", dict)
    except OSError, ValueError:
        return None
    return config if "unsway" in config.get("versions", ()) else None


def _changes(stored: dict[str, Any], wanted: dict[str, Any]) -> list[str]:
    changes = []
    for key, value in wanted.items():
        if key == "settings":
            changes += _changes(stored.get(key, {}), value)
        elif stored.get(key, value) != value:  # a key that an earlier release did not know is no change
            changes.append(f"{key} was {json.dumps(stored[key])} and is now {json.dumps(value)}")
    return changes
