"""What a training run cost."""

from unsway.report.numbers import amount, duration
from unsway.report.record import Record

TITLES = {
    "seconds": "time",
    "tokens": "tokens",
    "flops": "FLOPs",
    "flops_6nt": "6NT FLOPs",
    "labels": "labels used",
}


def cost_of(record: Record) -> dict[str, float]:
    cost = dict(record.training.cost) if record.training else {}
    if "parameters" in cost:  # the paper's accounting: six operations for each parameter and token
        cost["flops_6nt"] = 6 * cost["parameters"] * cost["tokens"]
    return {key: cost[key] for key in TITLES if key in cost}


def shown_cost(record: Record) -> dict[str, str]:
    return {TITLES[k]: (duration if k == "seconds" else amount)(v) for k, v in cost_of(record).items()}
