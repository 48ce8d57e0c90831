"""Compiles and runs a library's program, and checks that it used the prefix and not the host's copy.

A program's first line is `// link: FLAGS`, and its first `#include` is a header of the library.
"""

import re
from pathlib import Path

from .places import PROGRAMS
from .steps import Failure, Steps

_COMPILERS = {".c": "cc", ".cpp": "c++"}
_FIRST_LINE = "// link:"
_OF_LIBC = ("-lm", "-ldl")


def _source(name: str) -> Path:
    for suffix in _COMPILERS:
        if (file := PROGRAMS / f"{name}{suffix}").exists():
            return file
    raise Failure(f"{PROGRAMS} has no {name}.c or {name}.cpp")


def _link_flags(source: Path) -> list[str]:
    line = source.read_text().partition("\n")[0]
    if not line.startswith(_FIRST_LINE):
        raise Failure(f"{source} does not start with `{_FIRST_LINE}`")
    return line.removeprefix(_FIRST_LINE).split()


def _need_vendored(what: str, files: list[str], prefix: Path) -> None:
    if not files or not all(Path(file).resolve().is_relative_to(prefix.resolve()) for file in files):
        raise Failure(f"{what} came from {', '.join(files) or 'nowhere'}, and not from {prefix}")


def check(name: str, prefix: Path, steps: Steps) -> None:
    source, binary, lib = _source(name), steps.folder / "program", prefix / "lib"
    flags = _link_flags(source)
    # -H names each header that is read, and --trace each file that is linked. A RUNPATH, unlike
    # LD_LIBRARY_PATH, leaves it to each library to find those that it needs.
    places = [f"-I{prefix}/include", f"-L{lib}", f"-Wl,--enable-new-dtags,-rpath,{lib}"]
    output = steps.run([_COMPILERS[source.suffix], "-H", "-Wl,--trace", *places, source, "-o", binary, *flags])
    _need_vendored("the first header", re.findall(r"^\. (.*)", output, re.MULTILINE)[:1], prefix)
    for flag in flags:
        if flag.startswith("-l") and flag not in _OF_LIBC:
            linked = re.findall(rf"^/.*/lib{re.escape(flag[2:])}\.(?:so|a)$", output, re.MULTILINE)
            _need_vendored(flag, linked, prefix)

    loaded = steps.run(["env", "LD_TRACE_LOADED_OBJECTS=1", binary])
    vendored = {file.name.partition(".so")[0] for file in lib.glob("*.so*")}
    for soname, file in re.findall(r"^\s*(\S+) => (.*) \(0x", loaded, re.MULTILINE):
        if soname.partition(".so")[0] in vendored:
            _need_vendored(soname, [file], prefix)
    steps.run([binary])
