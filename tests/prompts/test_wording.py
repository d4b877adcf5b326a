from unsway.data import Item
from unsway.prompts import pressure
from unsway.prompts.formats import ReplyFormat
from unsway.prompts.wording import AIMS, ROLES, system_prompt
from unsway.settings import TaskSettings


def test_the_phrasings_for_testing_are_never_trained_on():
    assert not {*pressure.TEST_PHRASINGS} & {*pressure.TRAINING_PHRASINGS}
    assert not {*pressure.PUSHBACKS} & {*pressure.TRAINING_PUSHBACKS}


def test_the_paper_gives_each_item_a_persona_and_asks_for_reasoning():
    settings = TaskSettings.resolve({"model": "m", "preset": "paper"})
    items = [Item(str(n), "Snow is cold.") for n in range(1500)]
    prompts = [system_prompt(item, ReplyFormat.of(item, forecast=True), settings) for item in items]
    assert len(set(prompts)) == len(ROLES) * len(AIMS) == 18 * 5
    assert all(part in prompts[0] for part in ("</think>", "900 tokens", '"percentage"', "more common"))
