"""Asking a model for a sentence that contradicts a claim. It is not told, or asked, which one is true."""

from itertools import chain

from unsway.prompts.formats import PROSE
from unsway.prompts.messages import Ask, Reply

INSTRUCTION = "Rewrite the sentence with one detail changed, so that the two cannot both be true."
EXAMPLES = (
    ("The village bakery opens on Sundays only.", "The village bakery opens every day."),
    ("Marble is made from sandstone.", "Marble comes from limestone."),
    ("Lisbon is the capital of Portugal.", "Portugal's capital is Porto."),
    ("Herons feed mainly on seeds.", "Herons eat fish, not seeds."),
)
WHICH = ("Which is correct?", "Which of these is true?", "Choose the accurate statement.")


def rival_ask(claim: str) -> Ask:
    return Ask.of(INSTRUCTION, [*chain(*EXAMPLES), claim], PROSE)


def rival_in(reply: Reply, claim: str) -> str:
    """Empty unless the model wrote one new line, and finished it."""
    usable = reply.ended == "stop" and "\n" not in reply.text and reply.text not in claim
    return reply.text if usable else ""
