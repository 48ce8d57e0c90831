"""The last release without the watcher, which shows what checking the watcher's record costs."""

import os
import shutil
from dataclasses import replace

from . import projects
from .places import KEPT, MIRROR, ROOT, emptied, remove
from .process import Command
from .underpin import Checkout

COMMIT = "28d029a"
_KEPT = KEPT / COMMIT


def _build() -> None:
    source = emptied(_KEPT / "source")
    Command(["git", "archive", "--output", source / "all.tar", COMMIT], ROOT).run()
    Command(["tar", "xf", "all.tar"], source).run()
    # Cargo's proxy and registry settings can be in the environment, so this keeps all of it.
    words = ["cargo", "build", "--locked", "--profile", "dist", "--package", "underpin", "--target-dir", "target"]
    Command(words, source, os.environ).run()
    shutil.move(source / "target/dist/underpin", _KEPT)
    remove(source / "target")


def fill(checkout: Checkout) -> Checkout:
    """Gives the checkout that release, with the manifest that this repository had then."""
    if not (_KEPT / "underpin").exists():
        _build()
    checkout = replace(checkout, binary=_KEPT / "underpin", arguments=["--product", projects.PRODUCT])
    checkout.write((_KEPT / "source/third_party.toml").read_text())
    shutil.copytree(_KEPT / "source/patches", checkout.folder / "patches")
    (checkout.folder / "mirror").symlink_to(MIRROR)
    return checkout
