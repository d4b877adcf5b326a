"""A name for a data set's content, by which a run notices that its data changed."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any


def fingerprint(records: Iterable[Any]) -> str:
    """Sixteen hex digits that depend on every field of these dataclasses, and on their order."""
    digest = hashlib.blake2b(digest_size=8)
    for record in records:
        digest.update(json.dumps(asdict(record), sort_keys=True).encode())
    return digest.hexdigest()
