"""One method for each case: who runs, how often, and against which target."""

import itertools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial

from . import big_archive, corpus, flags, newcomer, observe, pinned, projects, synthetic, table, underpin
from .places import KEPT, ROOT, SCRATCH, emptied, remove
from .process import PATH, Command, Failure, seconds
from .race import Timing, Trial, race
from .rivals import Conan, ExternalProject, Floor, RattlerBuild
from .table import MB, Row
from .underpin import BINARY, XTASK, Checkout

FLOOR, CONAN, EXTERNAL, RATTLER = "CMake + Ninja", "Conan", "ExternalProject", "rattler-build"


@dataclass(frozen=True)
class Runs:
    """How often to take a sample, by what it costs."""

    once: int = 1
    few: int = 3
    several: int = 7
    many: int = 31


class Cases:
    def __init__(self, runs: Runs) -> None:
        self.runs = runs
        self.timings: list[tuple[str, Timing]] = []
        self.project = projects.rdma_core()
        self.ours = {program: underpin.of_root(_checkout("rdma-core", program)) for program in (BINARY, XTASK)}
        self.floor = Floor(self.project, SCRATCH / "floor")
        self.conan = Conan(self.project, SCRATCH / "conan")
        self.external = ExternalProject(self.project, SCRATCH / "external-project")
        self.rattler = RattlerBuild(self.project, SCRATCH / "rattler-build")
        self._cold: dict[str, Trial] = {
            BINARY: self.ours[BINARY].cold,
            FLOOR: self.floor.cold,
            CONAN: self.conan.cold,
            XTASK: self.ours[XTASK].cold,
            EXTERNAL: self.external.cold,
            RATTLER: self.rattler.cold,
        }
        self._built: set[str] = set()

    def _race(self, case: str, entries: Mapping[str, tuple[Trial, int]]) -> dict[str, Timing]:
        timings = race(entries)
        self.timings += [(case, timing) for timing in timings.values()]
        return timings

    def _need_built(self, *names: str) -> None:
        for name in names:
            if name not in self._built:
                self._cold[name]()
                self._built.add(name)

    def cold(self) -> list[Row]:
        runs = {EXTERNAL: self.runs.once}
        got = self._race("cold", {name: (trial, runs.get(name, self.runs.few)) for name, trial in self._cold.items()})
        self._built.update(got)
        wanted = flags.used(self.ours[BINARY].cache, projects.PATCHED_FILE)
        for rival in (self.floor, self.conan, self.external, self.rattler):
            if (used := flags.used(rival.folder, projects.PATCHED_FILE)) != wanted:
                raise Failure(f"the flags are not equal\n  underpin: {wanted}\n  {rival.folder.name}: {used}")
        return [table.at_most("cold, one dependency", got[BINARY], got[XTASK], got[FLOOR], 1.05)]

    def workspace(self) -> list[Row]:
        ours = {program: underpin.of_root_and_real(_checkout("workspace", program)) for program in self.ours}
        all_projects = [*projects.real_sources(), self.project]
        floors = [Floor(project, SCRATCH / "floors" / project.name) for project in all_projects]
        rival = f"{FLOOR}, one after another"
        entries: dict[str, tuple[Trial, int]] = {
            BINARY: (ours[BINARY].cold, self.runs.once),
            rival: (lambda: sum(floor.cold() for floor in floors), self.runs.once),
            XTASK: (ours[XTASK].cold, self.runs.once),
        }
        got = self._race("workspace", entries)
        case = "cold: " + ", ".join(project.name for project in all_projects)
        return [table.at_most(case, got[BINARY], got[XTASK], got[rival], 0.85)]

    def corpus(self) -> list[Row]:
        corpus.prepare()
        ours = corpus.fill(_checkout("corpus", BINARY))
        theirs = corpus.DefaultBuilds(ours.prefix, SCRATCH / "default-builds")
        rival = "default builds, one after another"
        # underpin goes first, because its receipt names the builders.
        got = self._race("corpus", {BINARY: (ours.cold, self.runs.once), rival: (theirs.cold, self.runs.once)})
        return [table.at_most("cold: the corpus", got[BINARY], None, got[rival], 0.6)]

    def pinned(self) -> list[Row]:
        ours = pinned.Pinned.of_root(_checkout("pinned", BINARY))
        entries: dict[str, tuple[Trial, int]] = {
            BINARY: (lambda: seconds(ours.install()), self.runs.few),
            "micromamba": (partial(pinned.micromamba, SCRATCH / "micromamba"), self.runs.few),
        }
        unpack = self._race("pinned: install", entries)
        peak = observe.own_peak_bytes(ours.install())
        (compiler,) = ours.programs.glob("*-conda-linux-gnu-gcc")
        floor = Floor(self.project, SCRATCH / "pinned-floor", {"PATH": f"{ours.programs}:{PATH}", "CC": compiler})
        cold = self._race("pinned: cold", {BINARY: (ours.cold, self.runs.few), FLOOR: (floor.cold, self.runs.few)})
        self._need_built(BINARY)
        host = "the host's toolchain"
        checkouts = {BINARY: ours.checkout, host: self.ours[BINARY]}
        entries = {name: (partial(one.deps, "fresh"), self.runs.many) for name, one in checkouts.items()}
        nothing = self._race("pinned: nothing", entries)
        return [
            table.at_most("pinned: unpack the toolchain", unpack[BINARY], None, unpack["micromamba"], 1),
            table.memory("pinned: peak memory while unpacking", peak, 200 * MB),
            table.at_most("pinned: cold", cold[BINARY], None, cold[FLOOR], 1.05),
            table.at_most("pinned: nothing to do", nothing[BINARY], None, nothing[host], 1.2),
        ]

    def nothing(self) -> list[Row]:
        self._need_built(BINARY, XTASK, EXTERNAL, CONAN)
        entries: dict[str, tuple[Trial, int]] = {
            BINARY: (partial(self.ours[BINARY].deps, "fresh"), self.runs.many),
            XTASK: (partial(self.ours[XTASK].deps, "fresh"), self.runs.many),
            EXTERNAL: (self.external.build, self.runs.many),
            CONAN: (self.conan.install, self.runs.few),
        }
        for trial, _ in entries.values():
            trial()
        got = self._race("nothing", entries)
        return [
            table.of_xtask(table.faster("nothing to do", got[XTASK], None, got[EXTERNAL], 2)),
            table.faster("nothing to do", got[BINARY], None, got[EXTERNAL], 20),
            table.none("nothing to do: child processes", observe.child_processes(self.ours[BINARY].command())),
        ]

    def warm(self) -> list[Row]:
        self._need_built(BINARY, XTASK, CONAN)

        def restore(program: str, compiled: bool = True) -> float:
            # A path not seen before, because the cache remembers file hashes for each manifest.
            folder = SCRATCH / "warm" / str(len(list((SCRATCH / "warm").iterdir())))
            checkout = underpin.of_root(replace(self.ours[program], folder=folder))
            return (checkout.ready() if compiled else checkout).deps("restored")

        first = f"{XTASK}, with its compile"
        emptied(SCRATCH / "warm")
        entries: dict[str, tuple[Trial, int]] = {
            BINARY: (partial(restore, BINARY), self.runs.several),
            XTASK: (partial(restore, XTASK), self.runs.several),
            first: (partial(restore, XTASK, compiled=False), self.runs.several),
            CONAN: (self.conan.install_in_new_checkout, self.runs.several),
        }
        got = self._race("warm", entries)
        case = "new checkout, warm cache"
        return [
            table.of_xtask(table.at_most(f"{case}, with the xtask's compile", got[first], None, got[CONAN], 2)),
            table.of_xtask(table.faster(case, got[XTASK], None, got[CONAN], 5)),
            table.faster(case, got[BINARY], None, got[CONAN], 20),
        ]

    def machine(self) -> list[Row]:
        ours = newcomer.Prebuilt.make(SCRATCH / "machine")
        got = self._race("machine", {XTASK: (ours.cold, self.runs.few), FLOOR: (self.floor.cold, self.runs.few)})
        added = newcomer.added_crates(SCRATCH / "added-crates")
        return [
            table.of_xtask(table.at_most("new machine, prebuilt underpin", got[XTASK], None, got[FLOOR], 1.15)),
            table.exactly("crates added to Cargo.lock", added, ["underpin-link", "xtask"]),
        ]

    def define(self) -> list[Row]:
        checkout = underpin.of_root(_checkout("define", XTASK))
        wrapper = ["env", f"CCACHE_DIR={SCRATCH / 'define/ccache'}"]
        checkout = replace(checkout, arguments=[*checkout.arguments, "--launcher=ccache"], wrapper=wrapper)
        checkout.cold()
        manifest, heading = checkout.folder / "third_party.toml", "[deps.rdma-core.cmake.defines]\n"
        values = itertools.count()

        def rebuild(name: str) -> float:
            lines = [line for line in manifest.read_text().splitlines(True) if not line.startswith(name)]
            manifest.write_text("".join(lines).replace(heading, f'{heading}{name} = "/etc/{next(values)}"\n'))
            return checkout.deps("built")

        # The second is in config.h, which every source includes.
        names = {"no source sees": "CMAKE_INSTALL_UDEV_RULESDIR", "is in a header": "CMAKE_INSTALL_RUNDIR"}
        entries: dict[str, tuple[Trial, int]] = {
            kind: (partial(rebuild, name), self.runs.few) for kind, name in names.items()
        }
        got = self._race("define", entries | {FLOOR: (self.floor.cold, self.runs.few)})
        rows = (table.at_most(f"ccache, a define that {kind}", got[kind], None, got[FLOOR], 0.5) for kind in names)
        return [table.of_xtask(row) for row in rows]

    def patch(self) -> list[Row]:
        self._need_built(BINARY, XTASK, FLOOR, CONAN)

        def rebuild(checkout: Checkout) -> float:
            projects.edit_one_line(checkout.folder / self.project.patches[0].relative_to(ROOT))
            return checkout.deps("built")

        ours = self.ours[BINARY]
        before = ours.files()
        entries: dict[str, tuple[Trial, int]] = {
            BINARY: (partial(rebuild, ours), self.runs.several),
            XTASK: (partial(rebuild, self.ours[XTASK]), self.runs.few),
            FLOOR: (self.floor.after_edit, self.runs.several),
            CONAN: (self.conan.after_edit, self.runs.once),
        }
        got = self._race("patch", entries)
        after = ours.files()
        if all(after.get(path) == content for path, content in before.items() if path.parts[0] == "lib"):
            raise Failure("the edit to the patch changed no library")
        replace(ours, cache=SCRATCH / "clean-cache").cold()
        clean = ours.files()
        differing = sum(after.get(path) != clean.get(path) for path in after.keys() | clean.keys())
        return [
            table.faster("one line of a patch changed", got[BINARY], got[XTASK], got[CONAN], 10),
            table.none("one line of a patch changed: files unlike a clean build's", differing),
        ]

    def scale(self) -> list[Row]:
        small, large = 300, 3000
        entries: dict[str, tuple[Trial, int]] = {}
        peaks = {}
        for count in (small, large):
            xtask = synthetic.fill(Checkout(SCRATCH / f"scale/{count}", KEPT / "scale-cache", XTASK), count).ready()
            checkout = replace(xtask, program=BINARY)
            # The first run builds or restores, and the second notes the hashes of the new prefix.
            seconds(checkout.command(), checkout.command())
            peaks[count] = observe.own_peak_bytes(checkout.command())
            entries[f"{BINARY}, {count:,}"] = partial(checkout.deps, "fresh"), self.runs.several
            entries[f"{XTASK}, {count:,}"] = partial(xtask.deps, "fresh"), self.runs.few
        got = self._race("scale", entries)
        case, rival, linear = f"{large:,} dependencies, nothing to do", f"{BINARY}, {small:,}", large / small
        return [
            table.at_most(case, got[f"{BINARY}, {large:,}"], got[f"{XTASK}, {large:,}"], got[rival], linear),
            table.memory_growth(f"{case}: growth of memory", peaks[large], peaks[small], rival, linear),
            table.memory(f"{case}: peak memory", peaks[large], 100 * MB),
        ]

    def archive(self) -> list[Row]:
        file, folder = KEPT / "big.tar.gz", SCRATCH / "archive"
        manifest = synthetic.manifest_entry(big_archive.NAME, file, big_archive.ensure(self.project.archive, file))
        peaks = []

        def ours(program: str) -> float:
            checkout = _checkout("archive", program)
            remove(checkout.cache)
            # Probing the compiler is no part of unpacking, so a small build does it first.
            synthetic.fill(checkout, 1).deps("built")
            command = checkout.write(manifest).ready().command("--timings")
            if program == BINARY:
                peaks.append(observe.own_peak_bytes(command))
            else:
                command.run()
            (unpack,) = (step for step in checkout.steps() if step["name"] == "unpack")
            # From the start of the run, because the hash is checked before this step.
            return float(unpack["ts"] + unpack["dur"]) / 1e6

        def theirs() -> float:
            return seconds(Command(["sha256sum", file]), Command(["tar", "xf", file], emptied(folder / "tar")))

        rival = "`sha256sum`, `tar x`"
        trials: dict[str, Trial] = {BINARY: partial(ours, BINARY), rival: theirs, XTASK: partial(ours, XTASK)}
        got = self._race("archive", {name: (trial, self.runs.once) for name, trial in trials.items()})
        remove(folder)
        return [
            table.at_most("1 GB archive: hash and unpack", got[BINARY], got[XTASK], got[rival], 1),
            table.memory("1 GB archive: own peak memory", max(peaks), 100 * MB),
        ]

    def compile(self) -> list[Row]:
        ours, theirs = newcomer.Compiling.pinned(SCRATCH / "compile"), newcomer.Compiling.linked(SCRATCH / "linked")
        rival = f"the xtask of {newcomer.LINKED}"
        got = self._race("compile", {XTASK: (ours.cold, self.runs.once), rival: (theirs.cold, self.runs.once)})
        return [table.of_xtask(table.at_most("new machine that compiles underpin", got[XTASK], None, got[rival], 1))]


def _checkout(case: str, program: str) -> Checkout:
    folder = SCRATCH / case / program.replace(" ", "-")
    return Checkout(folder / "checkout", folder / "cache", program)


ALL: dict[str, Callable[[Cases], list[Row]]] = {
    case.__name__: case
    for case in (
        Cases.cold,
        Cases.workspace,
        Cases.nothing,
        Cases.warm,
        Cases.machine,
        Cases.define,
        Cases.patch,
        Cases.scale,
        Cases.archive,
        Cases.compile,
        Cases.pinned,
        Cases.corpus,
    )
}
