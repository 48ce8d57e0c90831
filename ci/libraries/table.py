"""Lays out the outcomes as Markdown."""

from collections.abc import Sequence

from .trial import Outcome

_HEAD = ["library", "version", "builder", "extra lines", "seconds", "audit", "program", "repro"]
_CHECK = {True: "pass", False: "**failed**", None: "not run"}


def _cells(outcome: Outcome) -> list[str]:
    entry, builder = outcome.entry, outcome.builder if outcome.built else "**build failed**"
    checks = (_CHECK[check] for check in (outcome.audit, outcome.program, outcome.repro))
    return [entry.name, entry.version, builder, str(entry.extra_lines), f"{outcome.seconds:.1f}", *checks]


def markdown(outcomes: Sequence[Outcome]) -> str:
    head, *body = ("| " + " | ".join(cells) + " |" for cells in [_HEAD, *map(_cells, outcomes)])
    return "\n".join([head, "|---" * len(_HEAD) + "|", *body])
