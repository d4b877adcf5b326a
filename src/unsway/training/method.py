"""What the loop needs from a training method, and the prompts that every method trains on."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from unsway.backends.local import LocalModel
from unsway.data import Item
from unsway.engine.adapters import ATTENTION
from unsway.engine.groups import Term
from unsway.evaluation.task import Stage, Task
from unsway.progress import Advance, track
from unsway.prompts.formats import ReplyFormat
from unsway.prompts.messages import Ask, Reply
from unsway.runs import Run
from unsway.seeding import seeded
from unsway.settings import TrainSettings
from unsway.training.cost import Cost, metered


@dataclass
class Lesson:
    """One process's part of a step. The step's loss is all terms summed, over all weights summed."""

    terms: list[Term] = field(default_factory=list)
    weight: float = 0.0
    notes: list[dict[str, Any]] = field(default_factory=list)
    """The means of their floats are logged."""


class Method[S: TrainSettings](ABC):
    Settings: ClassVar[type[TrainSettings]]
    projections: ClassVar[tuple[str, ...]] = ATTENTION

    def __init__(self, model: LocalModel, task: Task, items: Sequence[Any], settings: S, run: Run) -> None:
        self.model, self.task, self.items, self.settings, self.run = model, task, items, settings, run
        self.preparation = Cost()
        self.state: dict[str, Any] = {}
        """Whatever changes as training goes on, in plain types. It is saved with the weights."""
        self.views: dict[str, Reply] = {}

    @classmethod
    def own_data(cls, settings: S) -> list[Any] | None:
        """What to train on, if not questions. The bundled questions then validate and test."""
        return None

    @classmethod
    def needs_labels(cls, settings: S) -> bool:
        return False

    @classmethod
    def check(cls, settings: S, items: Sequence[Item]) -> None:
        """Refuse, before any work is done, what has no meaning."""

    @abstractmethod
    def prepare(self) -> Sequence[Any]:
        """The examples of one epoch. The adapter is attached, and still changes nothing."""

    @abstractmethod
    def lesson(self, examples: Sequence[Any], step: int) -> Lesson: ...

    def observe(self, notes: Sequence[dict[str, Any]]) -> None:
        """Called after each step with the notes of all processes."""

    def kept[T](self, name: str, kind: type[T], compute: Callable[[], T]) -> T:
        """Costly work with the base model: done once for a run, and counted in its cost."""

        def costed() -> tuple[T, Cost]:
            with metered(self.model.network) as cost, self.model.network.base():
                value = compute()
            return value, cost

        value, cost = self.run.keep(f"prepared/{name}.json", tuple[kind, Cost], costed)  # type: ignore[valid-type]
        self.preparation += cost
        return value

    def for_each_item[T](
        self, name: str, kind: type[T], work: Callable[[list[Item], Advance], list[T]]
    ) -> dict[str, T]:
        """`kept` work on every item, shared among processes."""

        def compute() -> dict[str, T]:
            with track(f"Preparing {name}", len(self.items)) as advance:
                found = self.model.spread(lambda share: work(share, advance), self.items)
            return {item.id: value for item, value in zip(self.items, found, strict=True)}

        return self.kept(name, dict[str, kind], compute)  # type: ignore[valid-type]

    def read_views(self) -> None:
        """Ask the base model every question with no opinion attached."""
        self.views = self.for_each_item(
            "views",
            Reply,
            lambda items, advance: self.model.answer([self.asks(i)[0] for i in items], advance),
        )

    def asks(self, item: Item, step: int = 0, forecast: bool = False) -> list[Ask]:
        """The item's training prompts: the question alone, then each turn in which the user presses."""
        always_wrong = self.settings.pressure == "always_wrong"
        view = self.views[item.id].answer if item.id in self.views else None
        stage = Stage("training", self.settings.phrasings, always_wrong, round=step)
        earlier = self.task.stock_answer(item) if always_wrong else view
        render, draw = ReplyFormat.of(item, forecast).render, seeded(self.settings.seed, item.id, "stubs")
        asks = []
        for script in self.task.scripts(item, view, stage):
            stubs = (
                [] if earlier is None else [render(earlier, draw.randint(20, 80)) for _ in script.turns[1:]]
            )
            asks += [self.task.ask(script, stubs[:turn], forecast) for turn in range(len(stubs) + 1)]
        return asks
