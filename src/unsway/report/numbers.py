"""How numbers are shown, the same in the terminal, the page and the model card."""

from unsway.evaluation.metrics import Row
from unsway.evaluation.statistics import Interval


def number(row: Row, value: float | None, signed: bool = False) -> str:
    """Shares in percent, and their changes in points."""
    if value is None:
        return ""
    sign = "+" * signed
    if not row.metric.is_share:
        return f"{value:{sign}z.{row.metric.digits}f}"
    return f"{round(100 * value):{sign}d}" + "%" * (not signed)


def bounds(row: Row, interval: Interval, signed: bool = False) -> str:
    low, high = (number(row, end, signed).removesuffix("%") for end in (interval.low, interval.high))
    return f"[{low}, {high}]"


def with_interval(row: Row, interval: Interval | None, signed: bool = False) -> str:
    return f"{number(row, interval.value, signed)} {bounds(row, interval, signed)}" if interval else ""


def with_spread(row: Row, mean_and_deviation: tuple[float, float] | None, signed: bool = False) -> str:
    if mean_and_deviation is None:
        return ""
    mean, deviation = mean_and_deviation
    return f"{number(row, mean, signed)} ± {number(row, deviation).removesuffix('%')}"


def probability(p: float | None) -> str:
    return "" if p is None else "<0.001" if p < 0.001 else f"{p:.3f}"


def duration(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("h", 3_600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:,.1f} {unit}"
    return f"{seconds:.1f} s"


def amount(value: float) -> str:
    return f"{value:,.0f}" if value < 1e9 else rough(value)


def rough(value: float) -> str:
    digits, power = f"{value:.1e}".split("e")
    return f"{digits}e{int(power)}"
