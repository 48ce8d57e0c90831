"""The ratio of two contestants' times, with its 95% confidence interval."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

# Student's t at 97.5%, from one degree of freedom on.
_T = (12.71, 4.30, 3.18, 2.78, 2.57, 2.45, 2.36, 2.31, 2.26, 2.23, 2.20, 2.18, 2.16, 2.14, 2.13, 2.12, 2.11, 2.10)


@dataclass(frozen=True)
class Ratio:
    value: float
    # The interval runs from `value / spread` to `value * spread`. One run gives none.
    spread: float | None

    @property
    def low(self) -> float:
        return self.value / (self.spread or 1)

    @property
    def high(self) -> float:
        return self.value * (self.spread or 1)


def ratio(first: Sequence[float], second: Sequence[float]) -> Ratio:
    """The geometric mean over the rounds. Where the numbers of runs differ, the two means are compared."""
    logs = [[math.log(sample) for sample in samples] for samples in (first, second)]
    value = math.exp(statistics.mean(logs[0]) - statistics.mean(logs[1]))
    count = min(len(first), len(second))
    if count < 2:
        return Ratio(value, None)
    if len(first) == len(second):
        logs = [[one - other for one, other in zip(*logs, strict=True)]]
    error = math.sqrt(sum(statistics.variance(series) / len(series) for series in logs))
    return Ratio(value, math.exp(_T[min(count - 2, len(_T) - 1)] * error))
