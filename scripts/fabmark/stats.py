"""Student's t, and a mean with its interval."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal


def t_tail(t: float, freedom: int) -> float:
    """The chance of exceeding t, by the finite series of Abramowitz and Stegun, 26.7.3 and 4."""
    angle = math.atan(t / math.sqrt(freedom))
    odd, cosine = freedom % 2, math.cos(angle)
    term, series = cosine if odd else 1.0, 0.0
    for step in range(2 + odd, freedom + 1, 2):
        series += term
        term *= cosine * cosine * (step - 1) / step
    within = (angle + math.sin(angle) * series) * 2 / math.pi if odd else math.sin(angle) * series
    return max(0.0, (1 - within) / 2)


@functools.cache
def t_limit(tail: float, freedom: int) -> float:
    """The t that is exceeded with that chance."""
    low, high = 0.0, math.pi / 2
    for _ in range(50):
        middle = (low + high) / 2
        low, high = (middle, high) if t_tail(math.tan(middle), freedom) > tail else (low, middle)
    return math.tan(high)


def mean_and_variance(values: Sequence[float]) -> tuple[float, float]:
    """The variance is that of the values, and 0 for a single one."""
    mean = math.fsum(values) / len(values)
    return mean, math.fsum((value - mean) ** 2 for value in values) / max(1, len(values) - 1)


@dataclass(frozen=True)
class Estimate:
    mean: float
    half_width: float | None  # of the 95% interval
    processes: int
    # An interval "within" one process leaves out the larger spread between processes.
    basis: Literal["between", "within", "none"]

    @property
    def ci95_pct(self) -> float | None:
        return 100 * self.half_width / self.mean if self.half_width is not None and self.mean \
            else None


def estimate(values: Sequence[float], own_ci95_pct: float | None = None) -> Estimate:
    """Takes one value per process, and for a single one the interval that it reported."""
    mean, variance = mean_and_variance(values)
    if (count := len(values)) > 1:
        half_width = t_limit(0.025, count - 1) * math.sqrt(variance / count)
        return Estimate(mean, half_width, count, "between")
    if own_ci95_pct is None:
        return Estimate(mean, None, 1, "none")
    return Estimate(mean, mean * own_ci95_pct / 100, 1, "within")
