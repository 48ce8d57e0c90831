"""The other ways to build a project. Each method prepares one run and returns its seconds."""

import json
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from . import flags, projects
from .places import CONAN, RATTLER_BUILD, RECIPES, emptied
from .process import JOBS, PATH, Command, seconds
from .projects import Project


@dataclass(frozen=True)
class Floor:
    """Bare CMake and Ninja. Unpacking, patching and installing are left out of its time."""

    project: Project
    folder: Path
    variables: Mapping[str, str | Path] = field(default_factory=dict)

    def _ninja(self) -> Command:
        return Command(["ninja", f"-j{JOBS}", *self.project.targets], self.folder / "build", self.variables)

    def cold(self) -> float:
        self.project.unpack(emptied(self.folder) / "src")
        defines = flags.initial_cache(self.project, self.folder / "defines.cmake")
        words: list[str | Path] = ["cmake", "-S", "src", "-B", "build", "-G", "Ninja", "-C", defines]
        configure = Command(words, self.folder, self.variables)
        return seconds(configure, self._ninja())

    def after_edit(self) -> float:
        projects.edit_one_line(self.folder / "src" / projects.PATCHED_FILE)
        return seconds(self._ninja())


@dataclass(frozen=True)
class ExternalProject:
    project: Project
    folder: Path

    def cold(self) -> float:
        emptied(self.folder)
        settings = [
            f"-DARCHIVE={self.project.archive}",
            f"-DSHA256={self.project.sha256}",
            f"-DPATCHES={';'.join(map(str, self.project.patches))}",
            f"-DDEFINES={flags.initial_cache(self.project, self.folder / 'defines.cmake')}",
        ]
        recipe = RECIPES / "external-project"
        configure = Command(["cmake", "-S", recipe, "-B", "build", "-G", "Unix Makefiles", *settings], self.folder)
        return seconds(configure) + self.build()

    def build(self) -> float:
        return seconds(Command(["cmake", "--build", "build", f"-j{JOBS}"], self.folder))


@dataclass(frozen=True)
class RattlerBuild:
    project: Project
    folder: Path

    def cold(self) -> float:
        project, recipe = self.project, emptied(self.folder) / "recipe"
        shutil.copytree(RECIPES / "rattler-build", recipe)
        flags.initial_cache(project, recipe / "defines.cmake")
        source = {"version": project.version, "url": project.archive.as_uri(), "sha256": project.sha256}
        for name, text in {
            "variants.yaml": json.dumps({f"source_{key}": [value] for key, value in source.items()}),
            "all.patch": "".join(patch.read_text() for patch in project.patches),
            "targets.txt": " ".join(project.targets),
            "headers.txt": " ".join(project.headers),
        }.items():
            (recipe / name).write_text(text)
        # The recipe needs no package. The build folder is kept for the comparison of flags.
        options = ["--recipe=recipe", "--output-dir=out", "--channel=conda-forge", "--test=skip", "--keep-build"]
        variables = {"PATH": f"{PATH}:{RATTLER_BUILD.parent}", "HOME": self.folder, "CPU_COUNT": str(JOBS)}
        return seconds(Command([RATTLER_BUILD, "build", *options], self.folder, variables))


@dataclass(frozen=True)
class Conan:
    project: Project
    folder: Path

    def _conan(self, *words: str | Path) -> Command:
        return Command([CONAN, *words], self.folder, {"CONAN_HOME": self.folder / "home"})

    def _create(self) -> float:
        version, jobs = f"--version={self.project.version}", f"tools.build:jobs={JOBS}"
        return seconds(self._conan("create", "recipe", version, "--no-remote", "--build=missing", "-c", jobs))

    def cold(self) -> float:
        project, recipe = self.project, emptied(self.folder) / "recipe"
        shutil.copytree(RECIPES / "conan", recipe)
        for patch in project.patches:
            shutil.copy(patch, recipe)
        settings = {
            "url": project.archive.as_uri(),
            "sha256": project.sha256,
            "patches": [patch.name for patch in project.patches],
            "defines": flags.defines(project),
            "targets": project.targets,
            "headers": project.headers,
        }
        (recipe / "settings.json").write_text(json.dumps(settings))
        # Written first, or Conan would add its default remote.
        (emptied(self.folder / "home") / "remotes.json").write_text('{"remotes": []}')
        self._conan("profile", "detect").run()
        return self._create()

    def after_edit(self) -> float:
        projects.edit_one_line(self.folder / "recipe" / self.project.patches[0].name)
        return self._create()

    def install(self) -> float:
        wanted = f"--requires={self.project.name}/{self.project.version}"
        return seconds(self._conan("install", wanted, "--no-remote", "-g", "CMakeDeps", "-of", "checkout"))

    def install_in_new_checkout(self) -> float:
        emptied(self.folder / "checkout")
        return self.install()
