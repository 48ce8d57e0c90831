"""Runs and times programs, all with the same environment."""

import os
import resource
import shlex
import shutil
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .places import ROOT

JOBS = len(os.sched_getaffinity(0))

# underpin clears its builds' environment, so the rivals get no ambient flags or launchers either.
_PASSED = ("HOME", "CARGO_HOME", "RUSTUP_HOME", "RUSTUP_TOOLCHAIN")
# Debian's own programs: a version manager's shim for python3 adds seconds to every configure step.
PATH = f"{Path(shutil.which('cargo') or '/usr/bin/cargo').parent}:/usr/bin:/bin"


class Failure(Exception):
    """The run cannot give an honest figure."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class Seconds(float):
    """A wall-clock time that also knows the CPU time of its processes."""

    cpu: float

    def __new__(cls, wall: float, cpu: float) -> "Seconds":
        self = super().__new__(cls, wall)
        self.cpu = cpu
        return self

    def __add__(self, other: float) -> "Seconds":
        return Seconds(float(self) + float(other), self.cpu + getattr(other, "cpu", 0))

    __radd__ = __add__


def _children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


@dataclass(frozen=True)
class Result:
    seconds: float
    stdout: str


@dataclass(frozen=True)
class Command:
    words: Sequence[str | Path]
    cwd: Path = ROOT
    variables: Mapping[str, str | Path] = field(default_factory=dict)

    def environment(self) -> dict[str, str]:
        passed = {name: os.environ[name] for name in _PASSED if name in os.environ}
        own = {name: str(value) for name, value in self.variables.items()}
        fixed = {"PATH": PATH, "LC_ALL": "C.UTF-8", "GIT_CEILING_DIRECTORIES": str(ROOT / "target")}
        return passed | fixed | own

    def under(self, *wrapper: str | Path) -> "Command":
        return Command([*wrapper, *self.words], self.cwd, self.variables)

    def failure(self, status: int, output: str) -> Failure:
        tail = "\n".join(output.splitlines()[-30:])
        return Failure(f"`{shlex.join(map(str, self.words))}` exited with {status}\n{tail}", status)

    def run(self) -> Result:
        # Files, because reading pipes would take a core from the build.
        with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
            environment = self.environment()
            cpu, start = _children_cpu(), time.perf_counter()
            status = subprocess.call(
                self.words, cwd=self.cwd, env=environment, stdin=subprocess.DEVNULL, stdout=out, stderr=err
            )
            seconds = Seconds(time.perf_counter() - start, _children_cpu() - cpu)
            out.seek(0)
            err.seek(0)
            if status != 0:
                raise self.failure(status, out.read() + err.read())
            return Result(seconds, out.read())


def seconds(*commands: Command) -> float:
    return sum(command.run().seconds for command in commands)
