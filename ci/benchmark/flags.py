"""The flags and CMake defines under which a rival compiles as underpin does."""

import functools
import json
import re
import shlex
from pathlib import Path

from . import synthetic
from .places import SCRATCH
from .process import Failure
from .projects import Project
from .underpin import Checkout

# Each names a folder of its own build, or is CMake's bookkeeping.
_OWN = ("-I", "-ffile-prefix-map=", "-M")
# Only a crate's own C code gets these.
_CLOCK = re.compile("-D__(DATE|TIME)|builtin-macro-redefined")


@functools.cache
def _underpins() -> dict[str, str]:
    """Read from a real prefix, so they follow underpin's defaults and this compiler."""
    checkout = synthetic.fill(Checkout(SCRATCH / "flags/checkout", SCRATCH / "flags/cache"), 1)
    checkout.cold()
    (link_file,) = (checkout.prefix / ".underpin/link").iterdir()
    lines = [line.partition(" ") for line in link_file.read_text().splitlines() if not _CLOCK.search(line)]
    compile_, link = (" ".join(flag for kind, _, flag in lines if kind == wanted) for wanted in ("cflag", "ldflag"))
    if not compile_ or not link:
        raise Failure(f"{link_file} names no flags")
    return {
        "CMAKE_BUILD_TYPE": "Release",
        "BUILD_SHARED_LIBS": "ON",
        "CMAKE_POSITION_INDEPENDENT_CODE": "ON",
        "CMAKE_INSTALL_PREFIX": "/_underpin",
        "CMAKE_INSTALL_LIBDIR": "lib",
        "CMAKE_EXPORT_COMPILE_COMMANDS": "ON",
        "CMAKE_C_FLAGS": compile_,
        "CMAKE_CXX_FLAGS": compile_,
        "CMAKE_C_FLAGS_RELEASE": "",
        "CMAKE_CXX_FLAGS_RELEASE": "",
        "CMAKE_SHARED_LINKER_FLAGS": link,
        "CMAKE_MODULE_LINKER_FLAGS": link,
        "CMAKE_EXE_LINKER_FLAGS": f"{link} -pie",
    }


def compiling() -> str:
    return _underpins()["CMAKE_C_FLAGS"]


def linking() -> str:
    return _underpins()["CMAKE_SHARED_LINKER_FLAGS"]


def defines(project: Project) -> dict[str, str]:
    return _underpins() | project.defines


def initial_cache(project: Project, file: Path) -> Path:
    """Writes the defines as a script for `cmake -C`."""
    file.write_text("".join(f'set({name} "{value}" CACHE STRING "")\n' for name, value in defines(project).items()))
    return file


def used(folder: Path, source: str) -> list[str]:
    """The flags with which the build somewhere below `folder` compiled `source`."""
    for database in folder.rglob("compile_commands.json"):
        for entry in json.loads(database.read_text()):
            if entry["file"].endswith(source):
                words = shlex.split(entry["command"])
                return [word for word in words if word.startswith("-") and not word.startswith(_OWN)]
    raise Failure(f"no build below {folder} compiled {source}")
