"""rdma-core with the root manifest's pinned toolchain, and that toolchain's own unpacking."""

import os
import shutil
import tomllib
from dataclasses import dataclass, replace
from pathlib import Path

from . import underpin
from .places import MIRROR, ROOT, UNDERPIN, emptied, remove
from .process import Command, Failure, seconds
from .underpin import Checkout

_LOCK = "third_party.toolchain.lock"


@dataclass(frozen=True)
class Pinned:
    checkout: Checkout

    @staticmethod
    def of_root(checkout: Checkout) -> "Pinned":
        # apt's and conda's proxy settings can be in the environment, so this keeps all of it.
        Command(["bash", "-ec", ". ci/host.sh; pinned_packages"], ROOT, os.environ).run()
        checkout = underpin.of_root(checkout)
        shutil.copy(ROOT / _LOCK, checkout.folder)
        return Pinned(replace(checkout, arguments=[*checkout.arguments, "--option", "portable"]))

    def install(self) -> Command:
        remove(self.checkout.cache)
        words: list[str | Path] = [UNDERPIN, "toolchain", "install", "--offline"]
        return Command(words, self.checkout.folder, {"UNDERPIN_CACHE_DIR": self.checkout.cache})

    @property
    def programs(self) -> Path:
        (root,) = self.checkout.cache.glob("v1/work/_toolchain-*")
        return root / "bin"

    def cold(self) -> float:
        """The toolchain stays, as the host's compilers do."""
        cache = self.checkout.cache / "v1"
        remove(cache / "store", cache / "memo", *cache.glob("work/[!_]*"), self.checkout.folder / "target")
        return self.checkout.ready().deps("built")


def micromamba(folder: Path) -> float:
    """Installs the same files from the same mirror, with no solving."""
    program = shutil.which("micromamba")
    if program is None:
        raise Failure("micromamba is not on PATH")
    (record,) = (one for one in tomllib.loads((ROOT / _LOCK).read_text())["toolchain"] if one["host"] == one["target"])
    files = [f"{(MIRROR / Path(each['file']).name).as_uri()}#sha256:{each['sha256']}" for each in record["packages"]]
    (emptied(folder) / "files.txt").write_text("\n".join(["@EXPLICIT", *files]))
    words: list[str | Path] = [program, "create", "--quiet", "--yes", "--prefix", folder / "env", "--file", "files.txt"]
    return seconds(Command(words, folder, {"MAMBA_ROOT_PREFIX": folder / "root", "HOME": folder}))
