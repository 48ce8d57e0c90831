"""Runs one library's commands with no network, and keeps their output."""

import os
import shlex
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

NO_NETWORK = ("unshare", "--net", "--map-root-user")
# These would let the host's libraries, or builds from elsewhere, into the result.
_DROPPED = ("UNDERPIN_", "LD_", "LIBRARY_PATH", "CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH")


class Failure(Exception):
    """One check of one library did not pass."""


@dataclass(frozen=True)
class Steps:
    folder: Path

    @property
    def log(self) -> Path:
        return self.folder / "log"

    def run(self, words: Sequence[str | Path], variables: Mapping[str, str] | None = None) -> str:
        """Returns both output streams together."""
        kept = {name: value for name, value in os.environ.items() if not name.startswith(_DROPPED)}
        result = subprocess.run(
            [*NO_NETWORK, *words],
            cwd=self.folder,
            env=kept | dict(variables or {}),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            check=False,
        )
        shown = shlex.join(map(str, words))
        with self.log.open("a") as log:
            log.write(f"$ {shown}\n{result.stdout}\n")
        if result.returncode != 0:
            tail = result.stdout.splitlines()[-20:]
            raise Failure("\n".join([f"`{shown}` exited with {result.returncode}", *tail]))
        return result.stdout
