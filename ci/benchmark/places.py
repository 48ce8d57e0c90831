"""Where the benchmark finds its programs and sources, and where it writes."""

import shutil
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
RECIPES = ROOT / "ci/benchmark/recipes"
MIRROR = ROOT / "mirror"
DIST = ROOT / "target/bench/dist"
UNDERPIN = ROOT / "target/bench/underpin"
RATTLER_BUILD = ROOT / "target/tools/rattler-build/bin/rattler-build"
CONAN = ROOT / "target/tools/conan/bin/conan"
SCRATCH = ROOT / "target/bench/scratch"
# Input that is slow to make and whose making is not timed.
KEPT = ROOT / "target/bench/kept"


def remove(*folders: Path) -> None:
    for folder in folders:
        if folder.exists():
            shutil.rmtree(folder)


def emptied(folder: Path) -> Path:
    remove(folder)
    folder.mkdir(parents=True)
    return folder
