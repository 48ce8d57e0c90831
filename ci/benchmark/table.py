"""Judges figures against their targets, and lays them out as Markdown."""

from collections.abc import Sequence
from dataclasses import dataclass

from .interval import Ratio, ratio
from .race import Timing

MB = 10**6


@dataclass(frozen=True)
class Row:
    case: str
    ours: str
    rival: str
    runs: str
    ratio: str
    target: str
    verdict: str


def _time(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.1f} s"


def show(timing: Timing) -> str:
    return _time(timing.median) + ("" if timing.cpu is None else f" ({_time(timing.cpu)})")


def _verdict(value: float, limit: float) -> str:
    return "met" if value <= limit else "**missed**"


def _compared(case: str, ours: Timing, rival: Timing, found: Ratio, words: str, target: str, ends: set[str]) -> Row:
    digits = 2 if found.value < 10 else 0
    interval = f" ({found.low:.{digits}f}–{found.high:.{digits}f})" if found.spread else ""
    runs = " and ".join(dict.fromkeys(str(len(timing.samples)) for timing in (ours, rival)))
    verdict = ends.pop() if len(ends) == 1 else "undecided"
    shown = case, show(ours), f"{rival.name}: {show(rival)}", runs
    return Row(*shown, f"{found.value:.{digits}f}× {words}{interval}", target, verdict)


def at_most(case: str, ours: Timing, rival: Timing, factor: float) -> Row:
    found = ratio(ours.samples, rival.samples)
    ends = {_verdict(end, factor) for end in (found.low, found.high)}
    return _compared(case, ours, rival, found, "the time", f"at most {factor:g}×", ends)


def faster(case: str, ours: Timing, rival: Timing, factor: float) -> Row:
    found = ratio(rival.samples, ours.samples)
    ends = {_verdict(factor, end) for end in (found.low, found.high)}
    return _compared(case, ours, rival, found, "faster", f"at least {factor:g}×", ends)


def added(case: str, ours: Timing, rival: Timing, count: int, limit_ms: float) -> Row:
    """The CPU time that each of `count` steps takes longer."""
    more = ((ours.cpu or 0) - (rival.cpu or 0)) / count * 1000
    shown = case, show(ours), f"{rival.name}: {show(rival)}", str(len(ours.samples))
    return Row(*shown, f"{more:.1f} ms each", f"at most {limit_ms:g} ms", _verdict(more, limit_ms))


def memory(case: str, peak: int, limit: int) -> Row:
    return Row(case, f"{peak / MB:.1f} MB", "", "1", "", f"under {limit // MB} MB", _verdict(peak, limit))


def none(case: str, count: int) -> Row:
    return Row(case, str(count), "", "1", "", "none", "**missed**" if count else "met")


def exactly(case: str, found: list[str], wanted: list[str]) -> Row:
    return Row(case, ", ".join(found), "", "1", "", ", ".join(wanted), "met" if found == wanted else "**missed**")


def targets(rows: Sequence[Row]) -> str:
    head = ["Case", "Time (CPU)", "Compared with", "Runs", "Ratio (95% interval)", "Target", "Verdict"]
    first, *body = ("| " + " | ".join(cells) + " |" for cells in [head, *(vars(row).values() for row in rows)])
    return "\n".join([first, "|---" * len(head) + "|", *body])
