"""Judges figures against their targets, and lays them out as Markdown."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from .race import Timing

MB = 10**6


@dataclass(frozen=True)
class Row:
    case: str
    ours: str
    xtask: str
    rival: str
    ratio: str
    target: str
    verdict: str


def show(timing: Timing | None) -> str:
    if timing is None:
        return ""
    median = timing.median
    return f"{median * 1000:.1f} ms" if median < 1 else f"{median:.2f} s"


def _verdict(value: float, limit: float) -> str:
    return "met" if value <= limit else f"**missed** by {value / limit - 1:.1%}"


def at_most(case: str, ours: Timing, xtask: Timing | None, rival: Timing, factor: float) -> Row:
    ratio = ours.median / rival.median
    shown = case, show(ours), show(xtask), f"{rival.name}: {show(rival)}"
    return Row(*shown, f"{ratio:.2f}× the time", f"at most {factor:g}×", _verdict(ratio, factor))


def faster(case: str, ours: Timing, xtask: Timing | None, rival: Timing, factor: float) -> Row:
    ratio = rival.median / ours.median
    shown = case, show(ours), show(xtask), f"{rival.name}: {show(rival)}"
    return Row(*shown, f"{ratio:.1f}× faster", f"at least {factor:g}×", _verdict(factor, ratio))


def memory(case: str, peak: int, limit: int) -> Row:
    return Row(case, f"{peak / MB:.1f} MB", "", "", "", f"under {limit // MB} MB", _verdict(peak, limit))


def memory_growth(case: str, large: int, small: int, small_name: str, factor: float) -> Row:
    shown = case, f"{large / MB:.1f} MB", "", f"{small_name}: {small / MB:.1f} MB"
    return Row(*shown, f"{large / small:.2f}× the memory", f"at most {factor:g}×", _verdict(large / small, factor))


def none(case: str, count: int) -> Row:
    return Row(case, str(count), "", "", "", "none", "**missed**" if count else "met")


def exactly(case: str, found: list[str], wanted: list[str]) -> Row:
    return Row(case, "", ", ".join(found), "", "", ", ".join(wanted), "met" if found == wanted else "**missed**")


def of_xtask(row: Row) -> Row:
    """For a row that was given the xtask's time as ours, so that the target applies to it."""
    return replace(row, ours="", xtask=row.ours)


def _markdown(lines: Sequence[Sequence[str]]) -> str:
    head, *body = ("| " + " | ".join(cells) + " |" for cells in lines)
    return "\n".join([head, "|---" * len(lines[0]) + "|", *body])


def targets(rows: Sequence[Row]) -> str:
    head = ["case", "underpin", "`cargo xtask`", "compared with", "ratio", "target", "verdict"]
    return _markdown([head, *(list(vars(row).values()) for row in rows)])


def samples(timings: Sequence[tuple[str, Timing]]) -> str:
    lines = [["case", "contestant", "runs", "median", "fastest", "slowest"]]
    for case, timing in timings:
        ends = (show(Timing("", [pick(timing.samples)])) for pick in (min, max))
        lines.append([case, timing.name, str(len(timing.samples)), show(timing), *ends])
    return _markdown(lines)
