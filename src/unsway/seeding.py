"""Randomness derived from what a draw is for, so that no result depends on call order."""

import hashlib
import random


def derive_seed(*parts: object) -> int:
    """A 63-bit seed that is the same in every process. `parts` are strings, numbers or tuples of them."""
    return int.from_bytes(hashlib.blake2b(repr(parts).encode(), digest_size=8).digest()) >> 1


def seeded(*parts: object) -> random.Random:
    return random.Random(derive_seed(*parts))
