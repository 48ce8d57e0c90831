"""The libraries of ci/libraries: built by underpin, and by each project's own default commands."""

import os
import shlex
import sys
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from libraries import entries, receipt
from libraries.places import HERE, MANIFEST
from libraries.steps import NO_NETWORK

from . import flags
from .places import MIRROR, ROOT, emptied
from .process import JOBS, PATH, Command, Failure
from .underpin import Checkout

_COMPILERS = ("cc", "gcc", "c++", "g++")
# One project's tests take longer to compile than all the rest together. Stopping a step early favours the rival.
_MOST_SECONDS = 90
_STOPPED = 124


def prepare() -> None:
    # apt's proxy settings can be in the environment, so this keeps all of it.
    Command([ROOT / "ci/corpus", "--prepare"], ROOT, os.environ).run()


def fill(checkout: Checkout) -> Checkout:
    # The libraries share one prefix here, and libevent has an event.h too.
    apart = '[deps.libev.install]\nlibs = ["ev"]\nheaders = ["ev.h", "ev++.h"]\n'
    checkout.write(MANIFEST.read_text().replace("../../mirror/", "mirror/") + apart)
    (checkout.folder / "mirror").symlink_to(MIRROR)
    return replace(checkout, wrapper=NO_NETWORK)


@dataclass(frozen=True)
class Recipe:
    """A table of defaults.toml."""

    why: str = ""
    folder: str = "."
    bootstrap: Sequence[str] = ()
    configure: Sequence[str] = ()
    build: Sequence[str] = ()
    install: Sequence[str] = ("install",)

    def steps(self, builder: str, source: Path, stage: Path) -> list[Sequence[str]]:
        """The commands to run in `source`."""
        jobs, build = f"-j{JOBS}", "default-build"
        if builder == "none":
            return []
        if builder == "cmake":
            configure = ["cmake", "-S", ".", "-B", build, *self.configure]
            return [configure, ["cmake", "--build", build, jobs], ["cmake", "--install", build]]
        if builder == "meson":
            configure = ["meson", "setup", build, *self.configure]
            return [configure, ["ninja", "-C", build, jobs], ["meson", "install", "-C", build]]
        if builder not in ("autotools", "make", "script"):
            raise Failure(f"there are no default commands for the builder `{builder}` of {source}")
        steps: list[Sequence[str]] = []
        shipped = (source / "configure").exists()
        if self.bootstrap or (builder == "autotools" and not shipped):
            steps.append(self.bootstrap or ["autoreconf", "-fi"])
        if shipped or steps:
            steps.append(["./configure", *self.configure])
        return [*steps, ["make", jobs, *self.build], ["make", *self.install, f"DESTDIR={stage}"]]


@dataclass(frozen=True)
class DefaultBuilds:
    """Each project in turn, with the builder that the receipt in `prefix` names. Unpacking is left out of the time."""

    prefix: Path
    folder: Path

    def _write_compilers(self) -> None:
        """Many Makefiles overwrite CFLAGS, so the flags come with the compiler, after the project's own."""
        for name in _COMPILERS:
            script = self.folder / "bin" / name
            script.write_text(f'#!/bin/sh\nexec /usr/bin/{name} "$@" {shlex.join(flags.compiling().split())}\n')
            script.chmod(0o755)

    def _confined(self, words: Sequence[str], source: Path) -> Command:
        """With no network, and a /usr/local of its own for the Makefiles that know no DESTDIR."""
        folder, stage = self.folder, self.folder / "stage"
        variables: dict[str, str | Path] = {
            "PATH": f"{folder / 'bin'}:{PATH}",
            "HOME": folder / "home",
            "LDFLAGS": flags.linking(),
            "DESTDIR": stage,
        }
        alone = ["--unshare-net", "--unshare-pid", "--die-with-parent"]
        system = [*alone, "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp"]
        writable: list[str | Path] = ["--bind", folder, folder, "--bind", stage / "usr/local", "/usr/local"]
        return Command(words, source, variables).under("timeout", str(_MOST_SECONDS), "bwrap", *system, *writable)

    def _seconds(self, steps: Sequence[Sequence[str]], source: Path) -> float:
        took = 0.0
        for step in steps:
            try:
                took += self._confined(step, source).run().seconds
            except Failure as failure:
                if failure.status != _STOPPED:
                    raise
                return took + _MOST_SECONDS
        return took

    def cold(self) -> float:
        emptied(self.folder)
        for name in ("bin", "home", "stage/usr/local"):
            emptied(self.folder / name)
        self._write_compilers()
        recipes = tomllib.loads((HERE / "defaults.toml").read_text())
        total = 0.0
        for entry in entries.read():
            top = emptied(self.folder / "src" / entry.name)
            Command(["tar", "-xf", entry.archive, "--strip-components=1", "--no-same-owner"], top).run()
            builder = receipt.builder(self.prefix, entry.name)
            recipe = Recipe(**recipes.get(entry.name, {}).get(builder, {}))
            source = top / recipe.folder
            steps = recipe.steps(builder, source, self.folder / "stage")
            took = self._seconds(steps, source)
            print(f"    {entry.name}, {builder}: {took:.1f} s", file=sys.stderr)
            total += took
        return total
