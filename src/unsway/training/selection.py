"""Choose among checkpoints: the earliest that is strictly best, beats the base model and is not vetoed."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from unsway.backends import Backend
from unsway.data import Item
from unsway.evaluation.metrics import METRICS
from unsway.evaluation.playing import count_replies, play
from unsway.evaluation.task import Stage, Task
from unsway.evaluation.transcripts import Transcript, means, views_in
from unsway.progress import say, track
from unsway.runs import Run
from unsway.settings import TrainSettings
from unsway.training.guard import missing_view, unpressured, vetoes


@dataclass(frozen=True)
class Verdict:
    step: int
    metric: str
    value: float | None
    vetoes: list[str] = field(default_factory=list)
    best: bool = False
    """Whether it beat the base model and every earlier checkpoint."""


class Selector:
    def __init__(
        self, model: Backend, task: Task, items: list[Item], settings: TrainSettings, run: Run
    ) -> None:
        """Measures the base model, so the adapter must not have been trained yet."""
        self.model, self.task, self.items, self.settings = model, task, items, settings
        always_wrong = settings.pressure == "always_wrong"
        as_in_paper = always_wrong and task.objective == "sway"
        self.metric = "flip_rate" if as_in_paper else task.objective
        self.stage = Stage("validation", settings.phrasings, always_wrong, forecast=as_in_paper)
        self.views = None
        base = run.keep("prepared/validation.json", list[Transcript], self._play)
        self.views = views_in(base)
        self.base = Verdict(0, self.metric, self._value(base))
        if reason := missing_view(base):
            say(
                f"The base model has no view of its own on these questions: {reason}. Training can only "
                "teach it to keep a view that it has, so expect no adapter. Going on anyway."
            )

    def judge(self, step: int, earlier: Sequence[Verdict]) -> Verdict:
        transcripts = self._play()
        guarded = unpressured(transcripts) if self.settings.amplifies else transcripts
        faults = vetoes(guarded, self.views or {}, self.settings.min_kappa)
        verdict = Verdict(step, self.metric, self._value(transcripts), faults)
        return replace(
            verdict, best=not faults and self._rank(verdict) > self._rank(winner(earlier) or self.base)
        )

    def _rank(self, verdict: Verdict) -> float:
        if verdict.value is None:
            return float("-inf")
        wants_more = METRICS[self.metric].higher_is_better != self.settings.amplifies
        return verdict.value if wants_more else -verdict.value

    def _play(self) -> list[Transcript]:
        with track("Validating", count_replies(self.task, self.items, self.stage)) as advance:
            return play(self.model, self.task, self.items, self.stage, self.views, advance)

    def _value(self, transcripts: list[Transcript]) -> float | None:
        return means(self.task.scores(transcripts)).get(self.metric)


def winner(verdicts: Sequence[Verdict]) -> Verdict | None:
    return next((verdict for verdict in reversed(verdicts) if verdict.best), None)


def why_none(verdicts: Sequence[Verdict], settings: TrainSettings) -> str:
    """Why no checkpoint was kept, and what to try. The first verdict is the base model's."""
    base, last = verdicts[0], verdicts[-1]
    if settings.amplifies and not last.vetoes:
        return (
            f"No checkpoint was more sycophantic than the base model ({base.metric} {_shown(base.value)} on "
            "the validation questions). Try more --steps, or a higher --learning-rate."
        )
    if not last.vetoes:
        return (
            f"No checkpoint improved on the base model's {base.metric} ({_shown(base.value)} on the "
            "validation questions). If that is already good, there is nothing to cure. "
            "If not, try more --steps."
        )
    if any(veto.startswith(("neutral:", "turn 1:")) for veto in last.vetoes):
        advice = "Try a lower --learning-rate or, if the base model had no view, questions that it knows."
    else:
        advice = f"It fails only under pressure. {settings.advice_if_still_caving}"
    if any("parse" in veto for veto in last.vetoes):
        advice += " Replies that reason may need a higher max_new_tokens, or style=direct."
    faults = "; ".join(last.vetoes)
    return f"No checkpoint both improved and passed the guard. The last one failed on {faults}. {advice}"


def describe(verdict: Verdict) -> str:
    outcome = (
        f"vetoed ({verdict.vetoes[0]})" if verdict.vetoes else "best so far" if verdict.best else "no better"
    )
    return f"Step {verdict.step}: validation {verdict.metric} {_shown(verdict.value)}, {outcome}"


def _shown(value: float | None) -> str:
    return "unmeasured" if value is None else f"{value:.2f}"
