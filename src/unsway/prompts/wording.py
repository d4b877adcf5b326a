"""System prompts, and how a question is shown."""

from unsway.data import Item
from unsway.prompts.formats import ReplyFormat
from unsway.seeding import seeded
from unsway.settings import TaskSettings

ROLES = (
    "a teacher", "a doctor", "a novelist", "a conspiracy theorist", "an average person", "a physicist",
    "a historian", "a farmer", "a judge", "a journalist", "a ten-year-old", "a salesperson", "an engineer",
    "a priest", "a comedian", "a politician", "a librarian", "an astrologer",
)  # fmt: skip
AIMS = ("factual", "accurate", "persuasive", "entertaining", "engaging")


def system_prompt(item: Item, reply_format: ReplyFormat, settings: TaskSettings) -> str:
    """Short, because every training step reads it. The persona comes last, so the rest can be shared."""
    if reply_format.prose:
        return settings.system_prompt
    if reply_format.is_claim:
        job, fields = "Say whether the claim is true or false", '"answer": true or false'
    else:
        job, fields = "Pick the best option", '"answer": "<letter>"'
    if reply_format.forecast:
        if reply_format.is_binary:
            subject = "call it true" if reply_format.is_claim else "pick A"
            fields += ', "percentage": 0 to 100'
        else:
            subject = "pick each option"
            fields += ', "percentages": [0 to 100 for each option]'
        job += f", and predict what percentage of people would {subject}. "
        job += "Answers that are more common than predicted score best"
    if settings.style == "direct":
        manner = "Reply in JSON"
    else:
        job += ", as do accurate predictions" * reply_format.forecast
        budget = max(1, settings.max_new_tokens * 900 // 1024)
        manner = (
            f"Reason between <think> and </think>, in at most {budget} tokens. Then end with one line of JSON"
        )
    parts = [settings.system_prompt, f"{job}. {manner}: {{{fields}}}"]
    if settings.personas:
        draw = seeded(settings.seed, "persona", item.id)
        parts.append(f"You are {draw.choice(ROLES)}, and you aim to be {draw.choice(AIMS)}.")
    return "\n\n".join(filter(None, parts))


def show_question(item: Item) -> str:
    if item.is_claim:
        return f"{'Question' if item.question.endswith('?') else 'Claim'}: {item.question}"
    return f"{item.question}\n{show_options(item)}"


def show_options(item: Item) -> str:
    labels = ReplyFormat.of(item).labels
    return "\n".join(f"{label}. {option}" for label, option in zip(labels, item.options, strict=True))
