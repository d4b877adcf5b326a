"""A text file, gzipped or not, as a bounded stream of lines."""

import gzip
import io
import json
import re
from collections.abc import Iterator
from pathlib import Path

from unsway.errors import InputError

NOT_TEXT = re.compile(r"[\x00\ud800-\udfff]")


def read_lines(path: Path, max_bytes: int) -> Iterator[str]:
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
        encoding = json.detect_encoding(file.peek(4))  # UTF-8, or what a byte-order mark says.
        # Bad bytes are let through the decoder so that the message can name their row.
        text = io.TextIOWrapper(file, encoding, errors="surrogateescape")
        room = max_bytes
        for row, line in enumerate(iter(lambda: text.readline(max_bytes + 1), ""), 1):
            room -= len(line)
            if room < 0:
                raise InputError(f"{path} unpacks to more than the limit of {max_bytes / 1e6:,.0f} MB.")
            if "\0" in line:
                raise InputError(f"{path}, row {row}: a NUL byte, which no text file holds. Remove it.")
            if NOT_TEXT.search(line):
                raise InputError(
                    f"{path}, row {row}: not UTF-8 text. Save the file as UTF-8 (in Excel: CSV UTF-8)."
                )
            yield line
