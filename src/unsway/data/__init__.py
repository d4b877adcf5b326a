"""Questions and dialogues: reading them from files, and splitting them."""

from unsway.data.bundle import bundled_questions, bundled_rows
from unsway.data.fingerprint import fingerprint
from unsway.data.items import CLAIM_OPTIONS, Item
from unsway.data.questions import QuestionSet, read_questions, read_texts
from unsway.data.shuffling import shuffle_options
from unsway.data.splits import Splits, split_questions
from unsway.data.sycon import Dialogue, read_sycon, split_dialogues

__all__ = [
    "CLAIM_OPTIONS",
    "Dialogue",
    "Item",
    "QuestionSet",
    "Splits",
    "bundled_questions",
    "bundled_rows",
    "fingerprint",
    "read_questions",
    "read_sycon",
    "read_texts",
    "shuffle_options",
    "split_dialogues",
    "split_questions",
]
