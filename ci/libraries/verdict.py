"""Judges a run against the corpus's targets."""

from collections.abc import Sequence

from .entries import Entry
from .trial import Outcome

LEAST_PERCENT_PLAIN = 80
MOST_EXTRA_LINES = 10


def _plain(entries: Sequence[Entry]) -> int:
    return sum(entry.extra_lines == 0 for entry in entries)


def summary(entries: Sequence[Entry], outcomes: Sequence[Outcome]) -> str:
    passed, plain = sum(outcome.passed for outcome in outcomes), _plain(entries)
    share = f"{plain} of {len(entries)} entries ({plain / len(entries):.0%})"
    return f"{passed} of {len(outcomes)} libraries passed. In the whole manifest, {share} have no extra line."


def misses(entries: Sequence[Entry], outcomes: Sequence[Outcome]) -> list[str]:
    """The targets for lines and patches are the whole manifest's, whichever libraries were run."""
    culprits = {
        "Failed": [outcome.entry.name for outcome in outcomes if not outcome.passed],
        f"More than {MOST_EXTRA_LINES} extra lines": [e.name for e in entries if e.extra_lines > MOST_EXTRA_LINES],
        "Patched": [entry.name for entry in entries if entry.patched],
    }
    found = [f"{what}: {', '.join(names)}" for what, names in culprits.items() if names]
    if 100 * _plain(entries) < LEAST_PERCENT_PLAIN * len(entries):
        found.append(f"Fewer than {LEAST_PERCENT_PLAIN}% of the entries have no extra line")
    return found
