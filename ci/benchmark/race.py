"""Takes samples from several contestants in turn, so that drift in the machine hits all alike."""

import itertools
import os
import statistics
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from .interval import ratio
from .process import Seconds

# Prepares, runs once, and returns the seconds of the part that counts.
Trial = Callable[[], float]
_WANTED_SPREAD = 1.03


@dataclass(frozen=True)
class Timing:
    name: str
    samples: list[float]

    @property
    def median(self) -> float:
        return statistics.median(self.samples)

    @property
    def cpu(self) -> float | None:
        known = [sample.cpu for sample in self.samples if isinstance(sample, Seconds)]
        return statistics.median(known) if known else None


def race(entries: Mapping[str, Trial], least: int, patience: float) -> dict[str, Timing]:
    """After `least` rounds, goes on until each ratio to the first entry is known to 3%, or `patience` seconds are over."""
    timings = {name: Timing(name, []) for name in entries}
    order, start = list(entries), time.monotonic()
    first, *others = (timing.samples for timing in timings.values())
    for turn in itertools.count(1):
        for name in order:
            # Else one contestant's files are written back on the next one's time.
            os.sync()
            seconds = entries[name]()
            timings[name].samples.append(seconds)
            if turn == 1 or seconds > 2:
                print(f"  {name}, run {turn}: {seconds:.3f} s", file=sys.stderr)
        order.append(order.pop(0))
        # An entry that runs alone is compared with a constant.
        rivals = others or [[1.0] * turn]
        is_known = all((ratio(first, other).spread or 2) <= _WANTED_SPREAD for other in rivals)
        if turn >= least and (is_known or time.monotonic() - start > patience):
            break
    return timings
