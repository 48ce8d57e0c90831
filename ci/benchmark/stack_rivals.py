"""The RDMA stack under ExternalProject and Conan, with the patches and options of underpin's recipes."""

import shlex
import shutil
import tomllib
from dataclasses import dataclass
from pathlib import Path

from . import edits, flags
from .places import CONAN, RECIPES, ROOT, emptied
from .process import JOBS, Command, seconds


def _script(name: str) -> str:
    """Patches and builds the source in its folder. It installs in `$1`, and finds rdma-core in `$2`."""
    dep = tomllib.loads((ROOT / f"recipes/{name}.toml").read_text())["deps"][name]
    lines = [
        f"patch -p1 -i {shlex.quote(str(ROOT / patch.replace('patches', 'recipes', 1)))}" for patch in dep["patches"]
    ]
    lines.append(f'export CFLAGS="{flags.compiling()} {" ".join(dep.get("cflags", []))} -I$2/include"')
    lines.append(
        f'export CXXFLAGS="$CFLAGS" CPPFLAGS="-I$2/include" LDFLAGS="{flags.linking()} -L$2/lib -Wl,-rpath,$2/lib"'
    )
    # The recipes put settings below /etc, which these rivals would write to.
    if "cmake" in dep:
        defines = [f"-D{key}={value}" for key, value in dep["cmake"]["defines"].items() if "_INSTALL_" not in key]
        lines.append(
            f'cmake -B out -G Ninja -DCMAKE_INSTALL_PREFIX="$1" -DCMAKE_INSTALL_LIBDIR=lib {" ".join(defines)}'
        )
        lines += [f"DESTDIR=$PWD/staged ninja -C out -j{JOBS} install", 'mkdir -p "$1"', 'cp -a "staged$1/." "$1"']
    else:
        words = [word.replace("{deps.rdma-core.root}", "$2") for word in dep["autotools"]["args"] if "/etc" not in word]
        lines.append("autoreconf -fi" if dep["autotools"].get("autoreconf") else "[ -f configure ] || autoreconf -fi")
        lines += [f'./configure --prefix="$1" --disable-static {" ".join(words)}', f"make -j{JOBS}", "make install"]
    return "\n".join(lines) + "\n"


def _lay_out(folder: Path) -> Path:
    for name in edits.STACK:
        # Both rivals tell the kind of an archive by its name.
        unpack = "xz" if edits.archive(name).suffix == ".xz" else "gzip"
        line = f'{unpack} -dc "$0" >source.tar'
        Command(["sh", "-c", line, edits.archive(name)], emptied(folder / name)).run()
        (folder / name / "build.sh").write_text(_script(name))
    return folder


@dataclass(frozen=True)
class ExternalProject:
    folder: Path

    def cold(self) -> float:
        given = _lay_out(emptied(self.folder) / "given")
        words: list[str | Path] = ["cmake", "-S", RECIPES / "stack", "-B", "build", "-G", "Unix Makefiles"]
        return seconds(Command([*words, f"-DGIVEN={given}"], self.folder)) + self.build()

    def build(self) -> float:
        return seconds(Command(["cmake", "--build", "build", f"-j{JOBS}"], self.folder))


@dataclass(frozen=True)
class Conan:
    folder: Path

    def _conan(self, *words: str | Path) -> Command:
        return Command([CONAN, *words], self.folder, {"CONAN_HOME": self.folder / "home"})

    def cold(self) -> float:
        """An edit to rdma-core gives all three a new package, so this is also the work after one."""
        given = _lay_out(emptied(self.folder) / "given")
        (emptied(self.folder / "home") / "remotes.json").write_text('{"remotes": []}')
        self._conan("profile", "detect").run()
        for name in edits.STACK:
            shutil.copy(RECIPES / "stack/conanfile.py", given / name)
        return seconds(
            *(
                self._conan("create", given / name, f"--name={name}", "--version=1.0", "--no-remote")
                for name in edits.STACK
            )
        )
