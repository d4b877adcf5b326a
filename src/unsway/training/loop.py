"""The training loop. Every draw derives from the seed and the step, so a resumed run is the same run."""

import io
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from statistics import fmean
from typing import Any

import torch
from pydantic import TypeAdapter

from unsway.engine import adapters, processes
from unsway.engine.network import Network
from unsway.engine.scoring import backward
from unsway.progress import say, track
from unsway.seeding import seeded
from unsway.settings import TrainSettings
from unsway.training.cost import Cost, metered
from unsway.training.method import Lesson, Method
from unsway.training.selection import Selector, Verdict, describe
from unsway.training.trackers import tracking

STATE = "checkpoints/resume.pt"
SECONDS_BETWEEN_SAVES = 20


@dataclass
class History:
    verdicts: list[Verdict]
    cost: Cost
    rows: list[dict[str, Any]] = field(default_factory=list)
    """One for each step taken."""
    finished: bool = False


class Trainer:
    def __init__(self, method: Method, selector: Selector) -> None:
        self.method, self.selector = method, selector
        self.network, self.run = method.model.network, method.run
        self.settings: TrainSettings = method.settings
        self.examples = method.prepare()
        self.steps_per_epoch = math.ceil(len(self.examples) / self.settings.batch_size)
        self.steps = self.settings.steps or self.settings.epochs * self.steps_per_epoch
        self.optimizer = adamw(self.network)
        self.history = History([selector.base], method.preparation)
        self.best_weights: dict[str, torch.Tensor] | None = None

    def train(self) -> History:
        """Leaves the model at the best checkpoint or, if there is none, at the last."""
        if self.run.has(STATE):
            self._resume()
        saved = time.monotonic()
        with (
            track("Training", self.steps, done=len(self.history.rows)) as advance,
            tracking(self.settings.trackers, self.run) as log,
        ):
            while not self.history.finished:
                step = len(self.history.rows) + 1
                log(row := self._step(step))
                diverged = not math.isfinite(row["grad_norm"])
                if diverged:
                    say(f"Step {step}: the gradient is not finite, so training stops.")
                self.history.finished = diverged or step == self.steps
                if milestone := self.history.finished or self._is_milestone(step):
                    verdict = self._validate(step)
                    log({"step": step, f"validation_{verdict.metric}": verdict.value})
                if milestone or time.monotonic() - saved > SECONDS_BETWEEN_SAVES:
                    self._save()
                    saved = time.monotonic()
                advance(1)
        if self.best_weights:
            adapters.set_weights(self.network, self.best_weights)
        return self.history

    def _step(self, step: int) -> dict[str, Any]:
        through = (step - 1) / self.steps
        decay = 1 - through if self.settings.schedule == "linear" else (1 + math.cos(math.pi * through)) / 2
        rate = self.settings.learning_rate * decay
        with metered(self.network) as cost:
            lesson = self.method.lesson(processes.own_share(self._batch(step)), step)
            loss, norm = update(self.network, self.optimizer, lesson, rate, self.settings.max_grad_norm)
            notes = processes.gathered(lesson.notes)
            self.method.observe(notes)
        self.history.cost += cost
        row = {
            "step": step,
            "loss": loss,
            "grad_norm": norm,
            "learning_rate": rate,
            **_means(notes),
            **vars(cost),
        }
        self.history.rows.append(row)
        return row

    def _batch(self, step: int) -> list[Any]:
        epoch, index = divmod(step - 1, self.steps_per_epoch)
        order = seeded(self.settings.seed, "epoch", epoch).sample(
            range(len(self.examples)), len(self.examples)
        )
        size = self.settings.batch_size
        return [self.examples[n] for n in order[index * size : (index + 1) * size]]

    def _is_milestone(self, step: int) -> bool:
        span, count = self.settings.steps or self.steps_per_epoch, self.settings.validations
        return step * count // span > (step - 1) * count // span

    def _validate(self, step: int) -> Verdict:
        verdict = self.selector.judge(step, self.history.verdicts)
        say(describe(verdict))
        self.history.verdicts.append(verdict)
        self.run.save(f"checkpoints/step-{step}", partial(adapters.save, self.network))
        if verdict.best:
            self.best_weights = adapters.weights(self.network)
        elif (epoch := self.settings.stop_from_epoch) and step >= epoch * self.steps_per_epoch:
            self.history.finished = True
        return verdict

    def _save(self) -> None:
        state = {
            "weights": adapters.weights(self.network),
            "best_weights": self.best_weights,
            "optimizer": self.optimizer.state_dict(),
            "method": self.method.state,
            "history": TypeAdapter(History).dump_python(self.history),
        }
        self.run.write_lines("metrics.jsonl", self.history.rows)
        self.run.write_lines("validation.jsonl", self.history.verdicts)
        self.run.save(STATE, lambda path: path.write_bytes(_serialised(state)))

    def _resume(self) -> None:
        state = torch.load(self.run.path / STATE, map_location="cpu")
        adapters.set_weights(self.network, state["weights"])
        self.optimizer.load_state_dict(state["optimizer"])
        self.best_weights, self.method.state = state["best_weights"], state["method"]
        self.history = TypeAdapter(History).validate_python(state["history"])
        say(f"Resuming after step {len(self.history.rows)}.")


def adamw(network: Network) -> torch.optim.Optimizer:
    return torch.optim.AdamW(adapters.parameters(network).values(), weight_decay=0.0, fused=True)


def update(
    network: Network, optimizer: torch.optim.Optimizer, lesson: Lesson, rate: float, max_norm: float
) -> tuple[float, float]:
    """One optimizer step on all processes' lessons. Returns the loss and the gradient's norm."""
    parameters = optimizer.param_groups[0]["params"]
    sizes = [parameter.numel() for parameter in parameters]
    # Gradients, loss and weight share a buffer, so that one exchange between processes carries them all.
    totals = torch.zeros(sum(sizes) + 2, device=network.device)
    gradient = totals[:-2]
    for parameter, part in zip(parameters, gradient.split(sizes), strict=True):
        parameter.grad = part.view_as(parameter)
    totals[-2:] = torch.tensor([backward(network, lesson.terms), lesson.weight])
    totals.copy_(processes.summed(totals))
    totals /= totals[-1].item() or 1.0
    norm = torch.nn.utils.clip_grad_norm_(parameters, max_norm).item()
    if math.isfinite(norm):
        optimizer.param_groups[0]["lr"] = rate
        optimizer.step()
    return totals[-2].item(), norm


def _means(notes: Sequence[dict[str, Any]]) -> dict[str, float]:
    keys = dict.fromkeys(key for note in notes for key, value in note.items() if isinstance(value, float))
    return {key: fmean(note[key] for note in notes if key in note) for key in keys}


def _serialised(state: dict[str, Any]) -> bytes:
    """Through memory, because torch's own writer reports a full disk as an internal error."""
    torch.save(state, buffer := io.BytesIO())
    return buffer.getvalue()
