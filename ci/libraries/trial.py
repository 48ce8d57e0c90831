"""Takes one library through every check."""

import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from . import program, receipt
from .entries import Entry
from .places import MANIFEST, SCRATCH
from .steps import Failure, Steps


@dataclass
class Outcome:
    """A check that was not run is `None`."""

    entry: Entry
    builder: str = ""
    seconds: float = 0
    built: bool = False
    audit: bool | None = None
    program: bool | None = None
    repro: bool | None = None

    @property
    def passed(self) -> bool:
        return False not in (self.built, self.audit, self.program, self.repro)


def run(entry: Entry, binary: Path, with_repro: bool) -> Outcome:
    steps = Steps(SCRATCH / "libraries" / entry.name)
    steps.folder.mkdir(parents=True)
    prefix = steps.folder / "prefix"
    variables = {"UNDERPIN_CACHE_DIR": str(SCRATCH / "cache"), "CARGO_TARGET_DIR": str(steps.folder / "target")}

    def underpin(*words: str | Path) -> None:
        steps.run([binary, *words, "--offline", "--manifest", MANIFEST], variables)

    def passes(check: str, action: Callable[[], None]) -> bool:
        try:
            action()
        except (Failure, OSError) as error:
            print(f"error: {entry.name}: {check}: {error}\nhint: all its output is in {steps.log}", file=sys.stderr)
            return False
        return True

    outcome = Outcome(entry)
    start = time.monotonic()
    outcome.built = passes("build", lambda: underpin("deps", entry.name, "--prefix", prefix))
    outcome.seconds = time.monotonic() - start
    if outcome.built:
        outcome.builder = receipt.builder(prefix, entry.name)
        outcome.audit = passes("audit", lambda: underpin("audit", "--prefix", prefix))
        outcome.program = passes("program", lambda: program.check(entry.name, prefix, steps))
        if with_repro:
            outcome.repro = passes("repro", lambda: underpin("repro", entry.name))
    return outcome
