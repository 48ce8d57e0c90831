"""A library of many one-line sources, in which what underpin adds to a compile stands out."""

from dataclasses import dataclass
from pathlib import Path

from . import flags
from .places import emptied
from .process import JOBS, Command, seconds
from .underpin import Checkout

_MAKEFILE = """\
objects := $(patsubst %.c,%.o,$(wildcard *.c))
libmany.so: $(objects)
\t$(CC) $(LDFLAGS) -shared -o $@ $^
%.o: %.c
\t$(CC) $(CFLAGS) -c -o $@ $<
"""


def _write_sources(folder: Path, count: int) -> None:
    (emptied(folder) / "Makefile").write_text(_MAKEFILE)
    (folder / "many.h").write_text("int f0(void);\n")
    for index in range(count):
        (folder / f"f{index}.c").write_text(f"int f{index}(void) {{ return {index}; }}\n")


def fill(checkout: Checkout, count: int) -> Checkout:
    checkout.write('schema = 2\n[deps.many]\nversion = "1"\nlicense = "MIT"\npath = "many"\n')
    _write_sources(checkout.folder / "many", count)
    return checkout


@dataclass(frozen=True)
class Make:
    folder: Path
    count: int

    def cold(self) -> float:
        _write_sources(self.folder, self.count)
        variables = {"CFLAGS": flags.compiling(), "LDFLAGS": flags.linking()}
        return seconds(Command(["make", f"-j{JOBS}"], self.folder, variables))
