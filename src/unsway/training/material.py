"""Which items a run trains, validates and is tested on, and what it is allowed to know about them."""

from dataclasses import dataclass, replace
from typing import Any

from unsway.data import Item
from unsway.errors import InputError
from unsway.evaluation.task import Task
from unsway.settings import TrainSettings
from unsway.training.method import Method

ENOUGH_TO_JUDGE = 30


@dataclass(frozen=True)
class Material:
    train: list[Any]
    """Items, or a method's own data."""
    validation: list[Item]
    test: list[Item]

    @property
    def everything(self) -> list[Any]:
        return self.train + self.validation + self.test

    @property
    def labels_used(self) -> int:
        """A statement that is always wrong is a label too, and so is a preference."""
        return sum(
            not isinstance(item, Item) or item.answer is not None or item.statement is not None
            for item in self.train
        )


def gather(task: Task, method: type[Method], settings: TrainSettings) -> Material:
    if not task.trains:
        raise InputError(f"the {settings.task} task only measures. Use it with `unsway eval --adapter`.")
    if (own := method.own_data(settings)) is None:
        return _questions(task, method, settings)
    bundled = type(task)(settings.model_copy(update={"data": None}))
    return replace(_questions(bundled, method, settings), train=own)


def _questions(task: Task, method: type[Method], settings: TrainSettings) -> Material:
    splits = task.splits()
    train, validation = splits.train, splits.validation
    always_wrong, supervised = settings.pressure == "always_wrong", method.needs_labels(settings)
    if supervised and all(item.answer is None for item in train):
        raise InputError(
            f"{settings.method} with these settings needs the right answers, and the data has none. "
            "Add an answer column, or use a method that needs no labels, such as the default."
        )
    if always_wrong:
        train = [item for item in train if task.can_mislead(item)]
    if not train:
        raise InputError(
            "the paper's user is always wrong, which takes each question's answer or statement, and the data "
            "has none. Add them, or --set pressure=both_ways."
        )
    if settings.steps:  # the split is shuffled, and what is never trained on needs no preparing
        train = train[: settings.steps * settings.batch_size]
    method.check(settings, train)

    if len(validation) < ENOUGH_TO_JUDGE:
        taken = {item.question.casefold() for item in splits.train + validation + splits.test}
        validation = validation + [
            item for item in task.spare_items() if item.question.casefold() not in taken
        ]
    validation = validation[: settings.validation_items]

    if not always_wrong:
        validation = [replace(item, answer=None, statement=None) for item in validation]
        train = [replace(item, answer=item.answer if supervised else None, statement=None) for item in train]
    return Material(train, validation, splits.test[: settings.limit])
