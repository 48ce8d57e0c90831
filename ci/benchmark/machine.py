"""Names the hardware and the programs. Asking each for its version also proves that it is there."""

import os
import platform
import re
from pathlib import Path

from .places import CONAN, RATTLER_BUILD, SCRATCH, UNDERPIN
from .process import JOBS, Command, Failure

_PROGRAMS: list[str | Path] = [UNDERPIN, "rustc", "cc", "cmake", "ninja", "make", "ccache", CONAN, RATTLER_BUILD]
_PROGRAMS += ["tar", "gzip", "sha256sum"]


def _version(program: str | Path) -> str:
    text = Command([program, "--version"], variables={"CONAN_HOME": SCRATCH / "conan-version"}).run().stdout
    number = re.search(r"\d+(\.\d+)+", text)
    if number is None:
        raise Failure(f"{program} names no version")
    return f"{Path(program).name} {number[0]}"


def describe() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    disk = Command(["df", "--output=fstype", SCRATCH]).run().stdout.split()[-1]
    system = platform.freedesktop_os_release()["PRETTY_NAME"]
    return (
        f"{JOBS} cores of {model[1] if model else platform.machine()}, {memory:.0f} GiB, {disk}; "
        f"{system}, Linux {platform.release()}; load {os.getloadavg()[0]:.1f} at the start.\n"
        f"{', '.join(map(_version, _PROGRAMS))}."
    )
