"""Reads the arguments, tries the chosen libraries and prints the table."""

import argparse
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

from . import entries, table, trial, verdict
from .places import ROOT, SCRATCH
from .steps import NO_NETWORK


def _arguments(known: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "ci/corpus",
        description="Builds real libraries without a network, audits them, and runs a program against each.",
        epilog="UNDERPIN_BIN names a binary to try in place of a release build of this checkout.",
        allow_abbrev=False,
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help="entries of ci/libraries (default: all)")
    parser.add_argument("--no-repro", action="store_true", help="leave out `repro`, which builds each twice more")
    parser.add_argument("--prepare", action="store_true", help="only install the tools and fetch the sources")
    parser.add_argument("--dry-run", action="store_true", help="only check the arguments")
    arguments = parser.parse_intermixed_args()
    for name in arguments.names:
        if name not in known:
            parser.error(f"no library `{name}`; there are {', '.join(known)}")
    return arguments


def main() -> int:
    corpus = entries.read()
    arguments = _arguments([entry.name for entry in corpus])
    if arguments.dry_run or arguments.prepare:
        return 0
    binary = Path(os.environ.get("UNDERPIN_BIN") or ROOT / "target/release/underpin")
    if subprocess.call([*NO_NETWORK, binary, "--version"], stdout=sys.stderr) != 0:
        print(f"error: {binary} does not run under `{' '.join(NO_NETWORK)}`", file=sys.stderr)
        return 1
    # The cache goes too, or a change to underpin would be judged by what an earlier binary built.
    if SCRATCH.exists():
        shutil.rmtree(SCRATCH)

    start = time.monotonic()
    outcomes = []
    for entry in corpus:
        if entry.name in arguments.names or not arguments.names:
            print(f"==> {entry.name} (at {time.monotonic() - start:.0f} s)", file=sys.stderr)
            outcomes.append(trial.run(entry, binary, not arguments.no_repro))
    misses = [f"**{miss}.**" for miss in verdict.misses(corpus, outcomes)]
    print(table.markdown(outcomes), verdict.summary(corpus, outcomes), *misses, sep="\n\n")
    return 1 if misses else 0


sys.exit(main())
