"""What a machine pays that has never seen the workspace."""

import json
import os
import tomllib
from dataclasses import dataclass, replace
from pathlib import Path

from . import projects, underpin
from .places import DIST, ROOT, UNDERPIN, emptied, remove
from .process import Command, seconds
from .underpin import XTASK, Checkout

# The last commit whose `init` wrote an xtask that compiles underpin into itself, and what that wrote.
LINKED = "0fa953f"
_LINKED_PROFILE = """
[profile.dev.package]
sha2 = { opt-level = 3 }
zlib-rs = { opt-level = 2 }
crc32fast = { opt-level = 2 }
libbz2-rs-sys = { opt-level = 2 }
ruzstd = { opt-level = 2 }
"""


def _git(folder: Path, *words: str | Path) -> Command:
    return Command(["git", "-c", "user.name=bench", "-c", "user.email=bench@example.org", *words], folder)


def _init(checkout: Checkout, *flags: str | Path) -> None:
    Command([UNDERPIN, "init", "--repin", *flags], checkout.folder, {"UNDERPIN_CACHE_DIR": checkout.cache}).run()


@dataclass(frozen=True)
class Prebuilt:
    """A repository that pins the release in a folder, so that no network is timed."""

    origin: Path
    clone: Checkout

    @staticmethod
    def make(folder: Path) -> "Prebuilt":
        origin = underpin.of_root(Checkout(folder / "origin", folder / "cache", XTASK))
        _init(origin, "--release", DIST)
        for words in (["init"], ["add", "."], ["commit", "-m", "all"]):
            _git(origin.folder, *words).run()
        return Prebuilt(origin.folder, replace(origin, folder=folder / "clone"))

    def cold(self) -> float:
        remove(self.clone.folder, self.clone.cache)
        return seconds(_git(ROOT, "clone", self.origin, self.clone.folder)) + self.clone.deps("built")


@dataclass(frozen=True)
class Compiling:
    """A workspace whose first command compiles underpin. Cargo has the crates already."""

    checkout: Checkout

    @staticmethod
    def _workspace(folder: Path, commit: str) -> Checkout:
        checkout = Checkout(folder / "checkout", folder / "cache", XTASK).write("schema = 2\n")
        _init(checkout, "--git", ROOT.as_uri(), "--rev", _git(ROOT, "rev-parse", commit).run().stdout.strip())
        return checkout

    @staticmethod
    def pinned(folder: Path) -> "Compiling":
        return Compiling(Compiling._workspace(folder, "HEAD"))

    @staticmethod
    def linked(folder: Path) -> "Compiling":
        checkout = Compiling._workspace(folder, LINKED)
        root = checkout.folder
        pin = tomllib.loads((root / "xtask/underpin.toml").read_text())
        dependency = f'[dependencies]\nunderpin = {{ git = {json.dumps(pin["git"])}, rev = "{pin["rev"]}" }}\n'
        for file, more in ((root / "xtask/Cargo.toml", dependency), (root / "Cargo.toml", _LINKED_PROFILE)):
            file.write_text(file.read_text() + more)
        (root / "xtask/src/main.rs").write_text("fn main() -> std::process::ExitCode { underpin::main() }\n")
        (root / "Cargo.lock").write_text(_git(ROOT, "show", f"{LINKED}:Cargo.lock").run().stdout)
        # Cargo's proxy and registry settings can be in the environment, so this keeps all of it.
        Command(["cargo", "fetch"], root, os.environ).run()
        return Compiling(checkout)

    def cold(self) -> float:
        folder, cache = self.checkout.folder, self.checkout.cache
        remove(folder / "target", cache)
        return seconds(Command(["cargo", "xtask", "--version"], folder, {"UNDERPIN_CACHE_DIR": cache}))


def added_crates(folder: Path) -> list[str]:
    """The crates in Cargo.lock after `init` and `add --sys`, but for the user's own -sys crate."""
    checkout = Checkout(emptied(folder) / "checkout", folder / "cache", XTASK).write("schema = 2\n")
    _init(checkout, "--release", DIST, "--path", ROOT)
    for words in (["add", projects.rdma_core().archive, "--sys"], ["--version"]):
        Command(["cargo", "xtask", *words], checkout.folder, {"UNDERPIN_CACHE_DIR": checkout.cache}).run()
    locked = tomllib.loads((checkout.folder / "Cargo.lock").read_text())["package"]
    return [package["name"] for package in locked if package["name"] != "rdma-core-sys"]
