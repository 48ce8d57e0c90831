"""Reads the manifest's entries, and counts the lines that each takes."""

import tomllib
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from .places import MANIFEST

# The header, `version`, `url` and `sha256`.
LEAST_LINES = 4


@dataclass(frozen=True)
class Entry:
    name: str
    version: str
    archive: Path
    extra_lines: int
    patched: bool
    needs: list[str]


def _lines(text: str) -> Counter[str]:
    """For each dependency, the lines of its tables that are neither blank nor a comment.

    A waiver of `install-path` is left out. It accepts a true finding in a library that has built.
    """
    counts: Counter[str] = Counter()
    name = ""
    for line in text.splitlines():
        # Only a header starts at the margin with a bracket: the rows of a long list are indented.
        if line.startswith("["):
            name = next(iter(tomllib.loads(line).get("deps", {})), "")
        if line.strip() and not line.lstrip().startswith(("#", "waive.install-path")):
            counts[name] += 1
    return counts


def read() -> list[Entry]:
    text = MANIFEST.read_text()
    lines = _lines(text)
    return [
        Entry(
            name=name,
            version=dep["version"],
            archive=MANIFEST.parent / dep["url"].replace("{version}", dep["version"]),
            extra_lines=lines[name] - LEAST_LINES,
            patched=any("patches" in table for table in [dep, *dep.get("overrides", [])]),
            needs=dep.get("needs", []),
        )
        for name, dep in tomllib.loads(text)["deps"].items()
    ]
