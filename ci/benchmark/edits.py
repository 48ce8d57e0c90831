"""The libraries in which one thing is changed: the RDMA stack, and an Autotools library."""

import hashlib
import itertools
import os
import shlex
import shutil
import tarfile
from dataclasses import dataclass, field
from pathlib import Path

from . import flags
from .places import MIRROR, ROOT, emptied, remove
from .process import JOBS, Command, seconds
from .underpin import Checkout

# Debian's suite and file, and the version.
_SOURCES = {
    "rdma-core": ("trixie", "rdma-core_56.1.orig.tar.gz", "56.1"),
    "ucx": ("bookworm", "ucx_1.13.1.orig.tar.xz", "1.13.1"),
    "libfabric": ("trixie", "libfabric_2.1.0.orig.tar.xz", "2.1.0"),
    "xz": ("trixie", "xz-utils_5.8.1.orig.tar.xz", "5.8.1"),
    "nccl": ("trixie", "nvidia-nccl_2.22.3-1.orig.tar.gz", "2.22.3"),
}
STACK = ("rdma-core", "ucx", "libfabric")
_PATCH = "edit.patch"
_COUNTER = itertools.count()


def archive(name: str) -> Path:
    suite, file, _ = _SOURCES[name]
    script = '. ci/host.sh; debian_source "$@"'
    # apt's proxy settings can be in the environment, so this keeps all of it.
    Command(["bash", "-ec", script, "bash", suite, file.partition("_")[0], file], ROOT, os.environ).run()
    return MIRROR / file


def _header(name: str) -> str:
    file = archive(name)
    digest = hashlib.sha256(file.read_bytes()).hexdigest()
    return f'[deps.{name}]\nversion = "{_SOURCES[name][2]}"\nurl = "{file}"\nsha256 = "{digest}"\n'


def entry(name: str) -> str:
    """The library's tables for a manifest, from its recipe."""
    return _header(name) + (ROOT / f"recipes/{name}.toml").read_text().partition(f"[deps.{name}]\n")[2]


@dataclass(frozen=True)
class Edited:
    """A checkout whose last patch for the dependency `name` adds one line to a C file."""

    checkout: Checkout
    name: str
    file: str
    _context: list[str] = field(default_factory=list)

    def _write_patch(self) -> None:
        if not self._context:
            with tarfile.open(archive(self.name)) as tar:
                source = tar.extractfile(next(member for member in tar if member.name.endswith(f"/{self.file}")))
                self._context.append(source.readline().decode() if source else "")
        line = f'static const char edit[] __attribute__((used)) = "{next(_COUNTER)}";\n'
        text = f"--- a/{self.file}\n+++ b/{self.file}\n@@ -1,1 +1,2 @@\n+{line} {self._context[0]}"
        (self.checkout.folder / _PATCH).write_text(text)

    def cold(self) -> float:
        self._write_patch()
        return self.checkout.cold()

    def after_edit(self) -> float:
        self._write_patch()
        return self.checkout.builds_only(self.name)

    def after_licence_change(self, name: str) -> float:
        manifest, header = self.checkout.folder / "third_party.toml", f"[deps.{name}]\n"
        lines = [line for line in manifest.read_text().splitlines(True) if not line.startswith("license-files")]
        files = ["LICENSE", ("AUTHORS", "NEWS")[next(_COUNTER) % 2]]
        manifest.write_text("".join(lines).replace(header, f"{header}license-files = {files}\n"))
        store = self.checkout.cache / "v1/store"
        before = set(store.iterdir())
        took = self.checkout.builds_only(name)
        # The cache would have the result from the third run on.
        remove(*set(store.iterdir()) - before)
        return took


def stack(checkout: Checkout) -> Edited:
    """rdma-core under UCX and libfabric, each from its recipe."""
    first, *others = map(entry, STACK)
    checkout.write("schema = 2\n" + first.replace('.patch"]', f'.patch", "{_PATCH}"]') + "".join(others))
    for name in STACK:
        shutil.copytree(ROOT / "recipes" / name, checkout.folder / "patches" / name)
    return Edited(checkout, "rdma-core", "libibverbs/verbs.c")


def xz(checkout: Checkout) -> Edited:
    more = f'license = "0BSD"\nbuilder = "autotools"\npatches = ["{_PATCH}"]\n'
    return Edited(checkout.write("schema = 2\n" + _header("xz") + more), "xz", "src/liblzma/common/common.c")


@dataclass(frozen=True)
class AutotoolsFloor:
    """Bare configure, make and make install, with the options that underpin has chosen. Unpacking is left out."""

    ours: Edited
    folder: Path

    def cold(self) -> float:
        (status,) = self.ours.checkout.cache.glob("v1/work/*/*/config.status")
        words = shlex.split(Command(["sh", status, "--config"]).run().stdout)
        options = [word for word in words if word.startswith("--")]
        Command(["tar", "-xf", archive(self.ours.name), "--strip-components=1"], emptied(self.folder)).run()
        variables = {"CFLAGS": flags.compiling(), "LDFLAGS": flags.linking()}
        configure = Command(["./configure", *options], self.folder, variables)
        install = Command(["make", "install", f"DESTDIR={self.folder / 'staged'}"], self.folder)
        return seconds(configure, Command(["make", f"-j{JOBS}"], self.folder), install)
