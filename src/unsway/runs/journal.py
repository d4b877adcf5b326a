"""Costly answers, appended to a file as they arrive so that none is asked for twice."""

import json
from contextlib import suppress
from pathlib import Path
from threading import Lock
from typing import Any

from unsway.errors import InputError
from unsway.seeding import derive_seed

_HEADER = b'{"unsway_journal": 1}'


class Journal:
    def __init__(self, path: Path) -> None:
        self.path, self._lock = path, Lock()
        self.entries: dict[str, Any] = {}
        header, *lines = (path.read_bytes() if path.exists() else b"").split(b"\n")
        if header != _HEADER:
            if lines or not _HEADER.startswith(header):
                raise InputError(f"{path} already holds something else. Choose another --out.")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(_HEADER)
        for line in lines:
            with suppress(ValueError):  # a line that a crash cut short
                self.entries |= json.loads(line)

    def add(self, key: str, value: Any) -> None:
        with self._lock, self.path.open("a") as file:
            file.write("\n" + json.dumps({key: value}))  # the break comes first, to end a line cut short
            self.entries[key] = value


def key_of(*parts: Any) -> str:
    """A name for a question and whoever answers it."""
    return f"{derive_seed(json.dumps(parts, sort_keys=True, default=vars)):016x}"
