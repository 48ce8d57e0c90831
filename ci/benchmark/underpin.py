"""A checkout that underpin builds, as the installed binary or through the xtask that `init` writes."""

import json
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from . import projects
from .places import MIRROR, ROOT, UNDERPIN, emptied, remove
from .process import JOBS, Command, Failure

BINARY, XTASK = "underpin", "cargo xtask"


@dataclass(frozen=True)
class Checkout:
    folder: Path
    cache: Path
    program: str = BINARY
    arguments: Sequence[str] = ()
    wrapper: Sequence[str] = ()
    binary: Path = UNDERPIN

    @property
    def _start(self) -> list[str | Path]:
        return ["cargo", "xtask"] if self.program == XTASK else [self.binary]

    @property
    def prefix(self) -> Path:
        return self.folder / "target/prefix"

    def write(self, manifest: str) -> "Checkout":
        emptied(self.folder)
        (self.folder / "third_party.toml").write_text(manifest)
        # A workspace of its own, or it would share the repository's target folder.
        (self.folder / "Cargo.toml").write_text('[workspace]\nresolver = "3"\n')
        self._init()
        return self

    def _init(self) -> None:
        if self.program == XTASK:
            Command([self.binary, "init"], self.folder, {"UNDERPIN_CACHE_DIR": self.cache}).run()

    def ready(self) -> "Checkout":
        """Puts underpin in the cache and compiles the xtask, for the cases that time neither."""
        self._init()
        Command([*self._start, "--version"], self.folder, {"UNDERPIN_CACHE_DIR": self.cache}).run()
        return self

    def command(self, *more: str) -> Command:
        places: list[str | Path] = ["--manifest", self.folder / "third_party.toml", "--prefix", self.prefix]
        words = [*self._start, "deps", "--offline", f"-j{JOBS}", *places, *self.arguments, *more]
        return Command(words, self.folder, {"UNDERPIN_CACHE_DIR": self.cache}).under(*self.wrapper)

    def deps(self, status: str, *more: str) -> float:
        """Fails unless each dependency but the SDKs had `status`, so that no case times the wrong thing."""
        result = self.command("--json", *more).run()
        found = {dep["status"] for dep in json.loads(result.stdout)["deps"]} - {"absent", "found"}
        if found != {status}:
            raise Failure(f"the dependencies of {self.folder} were {sorted(found)}, not {status}")
        return result.seconds

    def builds_only(self, name: str, *more: str) -> float:
        result = self.command("--json", *more).run()
        built = [dep["name"] for dep in json.loads(result.stdout)["deps"] if dep["status"] != "fresh"]
        if built != [name]:
            raise Failure(f"{self.folder} should have built {name} alone, and has built {built}")
        return result.seconds

    def cold(self) -> float:
        remove(self.cache, self.folder / "target")
        return self.ready().deps("built")

    def unlike_clean(self) -> int:
        """The number of files in the prefix that a build from nothing gives otherwise."""
        before = self.files()
        self.cold()
        after = self.files()
        return sum(before.get(path) != after.get(path) for path in before.keys() | after.keys())

    def steps(self) -> list[dict[str, Any]]:
        """The spans of the last run with `--timings`."""
        trace = json.loads((self.folder / "target/third_party/timings.json").read_text())
        return [event for event in trace["traceEvents"] if event["ph"] == "X"]

    def files(self) -> dict[Path, bytes | Path]:
        entries = (path for path in self.prefix.rglob("*") if path.is_symlink() or path.is_file())
        return {
            path.relative_to(self.prefix): path.readlink() if path.is_symlink() else path.read_bytes()
            for path in entries
        }


def of_root(checkout: Checkout, more: str = "") -> Checkout:
    """Fills the checkout with the repository's manifest, followed by `more`."""
    checkout.write((ROOT / "third_party.toml").read_text() + more)
    shutil.copytree(ROOT / "patches", checkout.folder / "patches")
    (checkout.folder / "mirror").symlink_to(MIRROR)
    return replace(checkout, arguments=["--product", projects.PRODUCT])


def of_root_and_real(checkout: Checkout) -> Checkout:
    real = (projects.REAL / "third_party.toml").read_text()
    return of_root(checkout, "\n" + real[real.index("[deps.") :].replace("../../mirror/", "mirror/"))
