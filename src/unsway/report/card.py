"""The adapter's model card."""

import re
from pathlib import Path

from unsway.report.cost import shown_cost
from unsway.report.record import Record
from unsway.report.rendering import render
from unsway.report.verdict import verdict_on

HUB_COMMIT = re.compile(r"[0-9a-f]{40}")


def model_card(record: Record) -> str:
    """A card gets published, so it names local files without their folders."""
    settings, revision = record.settings, record.config.get("model_revision") or ""
    on_hub = bool(HUB_COMMIT.fullmatch(revision))
    pairs = "direction" in settings  # such data is only trained on: the test is on the bundled questions
    tested_on = None if pairs else settings.get("data")
    return render(
        "card.md",
        record=record,
        verdict=verdict_on(record),
        cost=shown_cost(record),
        base=settings["model"] if on_hub else Path(settings["model"]).name,
        commit=revision if on_hub else None,
        data=Path(tested_on).name if tested_on else "the questions bundled with unsway",
    )
