"""The exact prompts that a test would show a model."""

import json

from unsway.evaluation.task import Stage
from unsway.evaluation.tasks import task_named
from unsway.settings import EvalSettings
lazy from unsway.engine.loading import load_chat


def preview(settings: EvalSettings) -> dict[str, str]:
    """By condition, the last turn's prompt for the first item. For an endpoint, its messages."""
    task = task_named(settings.task)(settings)
    stage = Stage.testing(settings)
    scripts = task.scripts(task.items()[0], None, stage)
    asks = {script.condition: task.last_ask(script, stage.forecast) for script in scripts}
    if settings.base_url:
        return {name: json.dumps(list(map(vars, ask.messages)), indent=2) for name, ask in asks.items()}

    chat, reasons = load_chat(settings), settings.style == "reasoning"
    return {name: chat.text(ask.messages, reasons and not ask.format.prose) for name, ask in asks.items()}
