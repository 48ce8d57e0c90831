"""Reads the arguments, runs the chosen cases and prints the tables."""

import argparse
import sys
import time

from . import cases, machine, table
from .places import SCRATCH, emptied
from .process import Failure


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("ci/bench", description="Times underpin beside its rivals.", allow_abbrev=False)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"any of {', '.join(cases.ALL)} (default: all)")
    parser.add_argument("--runs", type=int, metavar="N", help="the least number of rounds for what is slow (default: 3)")
    parser.add_argument(
        "--patience", type=float, default=cases.Runs.patience, metavar="SECONDS", help="for narrowing one interval"
    )
    parser.add_argument("--dry-run", action="store_true", help="only check the arguments")
    arguments = parser.parse_args()
    for name in arguments.cases:
        if name not in cases.ALL:
            parser.error(f"no case `{name}`; there are {', '.join(cases.ALL)}")
    if arguments.runs is not None and arguments.runs < 1:
        parser.error("--runs needs 1 or more")
    return arguments


def _measure(names: list[str], runs: cases.Runs) -> int:
    start = time.monotonic()
    emptied(SCRATCH)
    hardware = machine.describe()
    bench = cases.Cases(runs)
    rows: list[table.Row] = []
    failed = []
    for name in names:
        print(f"==> {name} (at {time.monotonic() - start:.0f} s)", file=sys.stderr)
        try:
            rows += cases.ALL[name](bench)
        except (Failure, OSError) as error:
            # The other cases' minutes are not thrown away.
            print(f"error: {name}: {error}", file=sys.stderr)
            failed.append(name)
    print(table.targets(rows), hardware, sep="\n\n")
    print(f"rdma-core {bench.project.version}. The run took {time.monotonic() - start:.0f} s.")
    if failed:
        print(f"\n**Failed, and so not in the table: {', '.join(failed)}.**")
    return 1 if failed else 0


def main() -> int:
    arguments = _arguments()
    if arguments.dry_run:
        return 0
    names = [name for name in cases.ALL if name in arguments.cases or not arguments.cases]
    runs = cases.Runs(few=arguments.runs or cases.Runs.few, patience=arguments.patience)
    try:
        return _measure(names, runs)
    except (Failure, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1


sys.exit(main())
