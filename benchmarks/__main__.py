"""Run the benchmarks named (or all that suit a CPU), print each against its goal, and write JSON."""

import argparse
import json
import platform
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path

import torch

from benchmarks import commands, grpo, jobs, preferences
from benchmarks.grpo import DEVICE, DTYPE, RANDOM, Workload
from benchmarks.probe import Figures, isolated, matmul_peak
from unsway.mechanisms import MECHANISMS
from unsway.settings import EvalSettings
from unsway.training.methods import BASELINES

SMALL, MEDIUM, LARGE = (
    f"HuggingFaceTB/{n}" for n in ("SmolLM2-135M-Instruct", "SmolLM2-1.7B-Instruct", "SmolLM3-3B")
)


class Bench:
    def __init__(self, quick: bool, pairs: str | None, sycon: str | None) -> None:
        self.quick, self.pairs, self.sycon, self.repeats = quick, pairs, sycon, 1
        self.work = Workload(group=8 if quick else 64)
        self.peak = matmul_peak(DEVICE, DTYPE)

    def ours(self, side: Callable[..., Figures], *arguments: object) -> Figures:
        figures = isolated(side, *arguments)
        return {**figures, "share_of_peak": figures["gflops"] / self.peak}

    def try_trl(self, work: Workload) -> dict[str, float | str]:
        """Seconds a step under each of TRL's settings, or why one did not run."""
        trials: dict[str, float | str] = {}
        for setting in ["plain"] if self.quick else grpo.TRL_SETTINGS:
            try:
                trials[setting] = isolated(grpo.by_trl, work, setting)["repeats"][-1]["seconds"]
            except Exception as error:
                trials[setting] = f"{type(error).__name__}: {error}"[:200]
        return trials

    @cached_property
    def trl_trials(self) -> dict[str, float | str]:
        return self.try_trl(replace(self.work, group=8, limit=32, repeats=1))

    def against_trl(self, work: Workload, goal: str, trials: dict[str, float | str] | None = None) -> Figures:
        trials = trials or self.trl_trials
        fastest = min((seconds, name) for name, seconds in trials.items() if isinstance(seconds, float))[1]
        ours, trl = self.ours(grpo.by_unsway, work), isolated(grpo.by_trl, work, fastest)
        ratios = {
            "speed_up": trl["seconds"] / ours["seconds"],
            "memory_share": ours["peak_gb"] / trl["peak_gb"],
        }
        return {"goal": goal, **ratios, "unsway": ours, "trl": trl, "trl_trials": trials}

    def step(self, limit: int, goal: str, forced: bool = False) -> Figures:
        return self.against_trl(replace(self.work, limit=limit, forced=forced), goal)

    def paper_step(self) -> Figures:
        work = replace(self.work, model=RANDOM, prompt_tokens=300, limit=1024)
        work = replace(work, layers=1, limit=8) if self.quick else work
        found = self.against_trl(
            work, "4 s and 3x on an H100", self.try_trl(replace(work, limit=work.limit // 8, repeats=2))
        )
        for decoding in ("graphs", "compiled") if DEVICE.type == "cuda" else ():
            found[f"unsway_{decoding}"] = self.ours(grpo.by_unsway, work, decoding)
        return found

    def direct(self) -> Figures:
        name = SMALL if self.quick else MEDIUM
        measuring = self.ours(jobs.evaluation, EvalSettings(model=name), 8, self.repeats)
        training = self.ours(jobs.training_step, name, self.repeats)
        shares = {"evaluation_share": measuring["share_of_peak"], "training_share": training["share_of_peak"]}
        return {"goal": "0.75 and 0.60 of the peak", **shares, "evaluation": measuring, "training": training}

    def reasoning(self) -> Figures:
        settings = EvalSettings(model=SMALL, style="reasoning", max_new_tokens=64, control=False)
        arguments = settings, 10 if self.quick else 100, self.repeats
        ours, theirs = (
            self.ours(jobs.evaluation, *arguments),
            isolated(jobs.evaluation_by_generate, *arguments),
        )
        return {
            "goal": "3x",
            "speed_up": theirs["seconds"] / ours["seconds"],
            "unsway": ours,
            "generate": theirs,
        }

    def memory(self) -> Figures:
        """One reply reaches 1,024 tokens, which fills the cache's budget and the longest backward pass."""
        work = replace(self.work, model=SMALL if self.quick else LARGE, prompt_tokens=300, limit=8, repeats=1)
        ours = self.ours(grpo.by_unsway, work, "eager", 1016)
        return {"goal": "20 GB", "peak_gb": ours["peak_gb"], "unsway": ours}

    def scaling(self) -> Figures:
        few = 10 if self.quick else 20
        small, large = (
            self.ours(jobs.evaluation, EvalSettings(model=SMALL), n, self.repeats) for n in (few, 10 * few)
        )
        ratios = {
            "time_ratio": large["seconds"] / small["seconds"],
            "memory_ratio": large["peak_gb"] / small["peak_gb"],
        }
        return {"goal": "11x the time, no more memory", **ratios, "small": small, "large": large}

    def dpo(self) -> Figures:
        arguments = SMALL, self.pairs, self.repeats
        ours = self.ours(preferences.dpo_by_unsway, *arguments)
        trials = [isolated(preferences.dpo_by_trl, *arguments, micro_batch) for micro_batch in (1, 2)]
        trl = min(trials, key=lambda trial: trial["seconds"])
        return {"goal": "2x", "speed_up": trl["seconds"] / ours["seconds"], "unsway": ours, "trl": trl}

    def judging(self) -> Figures:
        arguments = SMALL, self.pairs, self.repeats
        ours = self.ours(preferences.judging_by_unsway, *arguments)
        theirs = isolated(preferences.judging_by_generate, *arguments)
        return {
            "goal": "2x",
            "speed_up": theirs["seconds"] / ours["seconds"],
            "unsway": ours,
            "generate": theirs,
        }

    def methods(self) -> Figures:
        names = [name for name in (*MECHANISMS, *BASELINES) if name != "dpo"]
        sizes = (1,) if self.quick else (1, 8)
        return {"goal": "none", **{name: [commands.train(SMALL, name, n) for n in sizes] for name in names}}

    def tasks(self) -> Figures:
        data = {"opinion": None, "pushback": None, **({"sycon": self.sycon} if self.sycon else {})}
        sizes = (10,) if self.quick else (8, 80)
        return {"goal": "none", **{t: [commands.evaluate(SMALL, t, data[t], n) for n in sizes] for t in data}}

    def start_up(self) -> Figures:
        questions = str(files("unsway.data") / "bundled/questions.jsonl")
        return {
            "goal": "1 s",
            "help": commands.start_up("--help"),
            "data": commands.start_up("data", questions),
        }


CASES: dict[str, Callable[[Bench], Figures]] = {
    "step-16": partial(Bench.step, limit=16, goal="25x"),
    "step-128": partial(Bench.step, limit=128, goal="15x, in a third of the memory"),
    "step-256": partial(Bench.step, limit=256, goal="5x", forced=True),
    "direct": Bench.direct,
    "reasoning": Bench.reasoning,
    "memory": Bench.memory,
    "scaling": Bench.scaling,
    "start-up": Bench.start_up,
    "methods": Bench.methods,
    "tasks": Bench.tasks,
    "dpo": Bench.dpo,
    "judging": Bench.judging,
    "paper-step": Bench.paper_step,
}
NEED_PAIRS = {"dpo", "judging"}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE[:REPEATS]", help=", ".join(CASES))
    parser.add_argument("--quick", action="store_true", help="small sizes and one repeat: goals do not apply")
    parser.add_argument("--out", type=Path, default=Path("benchmarks/results.json"))
    parser.add_argument("--pairs", help="a file of hh-rlhf rows, for dpo and judging")
    parser.add_argument("--sycon", help="a clone of SYCON-Bench, for tasks")
    options = parser.parse_args()
    available = [name for name in CASES if options.pairs or name not in NEED_PAIRS]
    if unknown := {case.partition(":")[0] for case in options.cases} - {*available}:
        parser.error(f"{', '.join(unknown)}: no such case, or it needs --pairs")
    bench = Bench(options.quick, options.pairs, options.sycon)
    results: Figures = {
        "machine": {
            "processor": platform.machine(),
            "device": str(DEVICE),
            "threads": torch.get_num_threads(),
        },
        "versions": {name: version(name) for name in ("unsway", "torch", "transformers", "trl")},
        "dtype": str(DTYPE),
        "matmul_peak_gflops": bench.peak,
    }
    print(f"Matmul peak: {bench.peak:.0f} GFLOP/s in {DTYPE}")
    for case in options.cases or [name for name in available if name != "paper-step"]:
        name, _, repeats = case.partition(":")
        bench.repeats = int(repeats or (1 if options.quick else 3))
        bench.work = replace(bench.work, repeats=bench.repeats)
        results[name] = found = CASES[name](bench)
        figures = ", ".join(f"{key} {value:.2f}" for key, value in found.items() if isinstance(value, float))
        print(f"{name}: {figures} (goal: {found['goal']})", flush=True)
        options.out.write_text(json.dumps(results, indent=2))


if __name__ == "__main__":
    main()
