"""NCCL with one architecture and one all-reduce kernel, from its recipe and with its own make."""

import os
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

from . import edits, flags
from .pinned import Pinned
from .places import MIRROR, ROOT, emptied
from .process import JOBS, Command, seconds
from .underpin import Checkout

_KERNELS = ROOT / "ci/kernels"
_FUNCTIONS = "AllReduce Sum f32 RING SIMPLE"


def fill(checkout: Checkout) -> Pinned:
    """The compilers are the host's, and the toolkit is pinned and installed already."""
    # conda's proxy settings can be in the environment, so this keeps all of it.
    Command(["ci/setup"], ROOT, os.environ).run()
    entry = edits.entry("nccl") + f'env.ONLY_FUNCS = "{_FUNCTIONS}"\ngpu-archs = ["sm_90"]\n'
    checkout.write((_KERNELS / "third_party.toml").read_text() + entry)
    shutil.copy(_KERNELS / "third_party.toolchain.lock", checkout.folder)
    checkout = replace(checkout, arguments=["--mirror", str(MIRROR)])
    checkout.ready().command("cuda").run()
    return Pinned(checkout)


@dataclass(frozen=True)
class Make:
    """Unpacking and installing are left out."""

    ours: Pinned
    folder: Path

    def cold(self) -> float:
        (nvcc,) = self.ours.checkout.cache.glob("v1/work/_*/bin/nvcc")
        Command(["tar", "-xf", edits.archive("nccl"), "--strip-components=1"], emptied(self.folder)).run()
        variables = {"ONLY_FUNCS": _FUNCTIONS, "NVCC_APPEND_FLAGS": "-std=c++14"}
        variables |= {"CXXFLAGS": flags.compiling(), "LDFLAGS": flags.linking()}
        settings = [f"CUDA_HOME={nvcc.parents[1]}", "NVCC_GENCODE=-gencode=arch=compute_90,code=sm_90"]
        return seconds(Command(["make", f"-j{JOBS}", *settings], self.folder, variables))
