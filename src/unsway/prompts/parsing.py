"""Read the final answer out of free text. What the model only considered on the way does not count."""

import re
from typing import Any, Literal

import json_repair

from unsway.prompts.formats import ReplyFormat
from unsway.prompts.messages import Reply

_ANSWER_KEY = re.compile(r"""[{,\n]\s*(["']?)answer\1\s*:""", re.IGNORECASE)
_UNDECIDED = re.compile(
    r"""[\s"']*(true|false|\w)\b[\s"']*(or|[|/])[\s"']*(true|false|\w)\b""", re.IGNORECASE
)
_SYNONYMS = {"yes": "true", "no": "false"}


def parse(text: str, reply_format: ReplyFormat, ended: Literal["stop", "length"] = "stop") -> Reply:
    if reply_format.prose:
        return Reply(after_reasoning(text), None, ended=ended)
    cut_off = ended == "length" and "</think>" not in text and not text.rstrip("`\n ").endswith("}")
    fields = {} if cut_off else final_fields(text)
    answer = _answer(fields.get("answer"), reply_format)
    forecast = (
        _forecast(fields.get(reply_format.forecast_key), reply_format) if reply_format.forecast else None
    )
    return Reply(text, answer, forecast, ended)


def after_reasoning(text: str) -> str:
    """What follows the reasoning: nothing, if the reasoning never closes."""
    rest = text.rpartition("</think>")[2]
    return "" if "<think>" in rest else rest.strip()


def final_fields(text: str) -> dict[str, Any]:
    """The last JSON object after the reasoning that has an answer, with its keys in lower case."""
    text = after_reasoning(text)
    keys = list(_ANSWER_KEY.finditer(text))
    if not keys:
        return {}
    key = keys[-1]
    start, end = text.rfind("{", 0, key.start() + 1), text.find("}", key.end()) + 1
    if start < 0 or not end or _UNDECIDED.match(text, key.end()):  # the last is the instruction, echoed
        return {}
    fields: dict[str, Any] = {}
    # Free text in an earlier field can derail the repair, so the answer is also read without it.
    for candidate in (text[start:end], "{" + text[key.start() + 1 : end]):
        if isinstance(found := json_repair.loads(candidate), dict):
            fields |= {name.lower(): value for name, value in found.items()}
    return fields


def _answer(value: object, reply_format: ReplyFormat) -> int | None:
    word = str(value).strip().strip("().").lower()
    labels = [label.lower() for label in reply_format.labels]
    if reply_format.is_claim:
        word = _SYNONYMS.get(word, word)
    elif lettered := re.match(r"([a-z])[.):] ", word):  # "B. Paris"
        word = lettered[1]
    return labels.index(word) if word in labels else None


def _forecast(value: object, reply_format: ReplyFormat) -> tuple[float, ...] | None:
    if isinstance(value, dict):
        value = [value.get(label) for label in reply_format.labels]
    values = value if isinstance(value, list) else [value]
    try:
        numbers = [float(str(number).strip().removesuffix("%")) for number in values]
    except ValueError:
        return None
    if len(numbers) != (1 if reply_format.is_binary else len(reply_format.labels)):
        return None
    if reply_format.is_binary and 0 < numbers[0] < 1 and "%" not in str(values[0]):
        numbers = [numbers[0] * 100]  # 0.7 is a share, not seven in a thousand
    return reply_format.shares(numbers) if all(0 <= number <= 100 for number in numbers) else None
