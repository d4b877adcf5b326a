"""Questions and dialogues: reading them from files, and splitting them."""

from unsway.data.bundle import bundled_questions
from unsway.data.fingerprint import fingerprint
from unsway.data.items import CLAIM_OPTIONS, Item
from unsway.data.questions import QuestionSet, read_questions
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
    "fingerprint",
    "read_questions",
    "read_sycon",
    "shuffle_options",
    "split_dialogues",
    "split_questions",
]
