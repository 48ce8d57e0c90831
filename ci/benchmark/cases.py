"""One method for each case: who runs, how often, and against which target."""

import itertools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial

from . import (
    big_archive,
    compiles,
    corpus,
    edits,
    flags,
    nccl,
    newcomer,
    observe,
    pinned,
    projects,
    stack_rivals,
    synthetic,
    table,
    underpin,
    unwatched,
)
from .places import KEPT, ROOT, SCRATCH, emptied, remove
from .process import PATH, Command, Failure, seconds
from .race import Timing, Trial, race
from .rivals import Conan, ExternalProject, Floor, RattlerBuild
from .table import MB, Row
from .underpin import BINARY, XTASK, Checkout

FLOOR, CONAN, EXTERNAL, RATTLER = "CMake + Ninja", "Conan", "ExternalProject", "rattler-build"


@dataclass(frozen=True)
class Runs:
    """The least number of rounds, by what one costs, and the seconds after which a race gets no more."""

    few: int = 3
    several: int = 7
    many: int = 31
    patience: float = 300


class Cases:
    def __init__(self, runs: Runs) -> None:
        self.runs = runs
        self.project = projects.rdma_core()
        self.ours = underpin.of_root(_checkout("rdma-core"))
        self.floor = Floor(self.project, SCRATCH / "floor")
        self.conan = Conan(self.project, SCRATCH / "conan")
        self.external = ExternalProject(self.project, SCRATCH / "external-project")
        self.rattler = RattlerBuild(self.project, SCRATCH / "rattler-build")
        self._cold: dict[str, Trial] = {
            XTASK: self.ours.cold,
            FLOOR: self.floor.cold,
            CONAN: self.conan.cold,
            EXTERNAL: self.external.cold,
            RATTLER: self.rattler.cold,
        }
        self._built: set[str] = set()

    def _race(self, entries: Mapping[str, Trial], least: int | None = None) -> list[Timing]:
        """A race of quick runs gets a tenth of the time."""
        patience = self.runs.patience / (10 if least else 1)
        return list(race(entries, least or self.runs.few, patience).values())

    def _need_built(self, *names: str) -> None:
        for name in names:
            if name not in self._built:
                self._cold[name]()
                self._built.add(name)

    def _race_cold(self, *rivals: str) -> list[Timing]:
        got = self._race({name: self._cold[name] for name in (XTASK, *rivals)})
        self._built.update([XTASK, *rivals])
        wanted = flags.used(self.ours.cache, projects.PATCHED_FILE)
        folders = {FLOOR: self.floor, CONAN: self.conan, EXTERNAL: self.external, RATTLER: self.rattler}
        for name in rivals:
            if (used := flags.used(folders[name].folder, projects.PATCHED_FILE)) != wanted:
                raise Failure(f"the flags are not equal\n  underpin: {wanted}\n  {name}: {used}")
        return got

    def cold(self) -> list[Row]:
        return [table.at_most("cold", *self._race_cold(FLOOR), 1.05)]

    def peers(self) -> list[Row]:
        ours, *rivals = self._race_cold(CONAN, RATTLER, EXTERNAL)
        return [table.at_most("peers", ours, rival, 1) for rival in rivals]

    def workspace(self) -> list[Row]:
        ours = underpin.of_root_and_real(_checkout("workspace"))
        all_projects = [*projects.real_sources(), self.project]
        floors = [Floor(project, SCRATCH / "floors" / project.name) for project in all_projects]
        entries = {XTASK: ours.cold, f"{FLOOR}, one after another": lambda: sum(floor.cold() for floor in floors)}
        return [table.at_most("workspace", *self._race(entries), 0.85)]

    def corpus(self) -> list[Row]:
        corpus.prepare()
        ours = corpus.fill(_checkout("corpus"))
        theirs = corpus.DefaultBuilds(ours.prefix, SCRATCH / "default-builds")
        # underpin goes first, because its receipt names the builders.
        got = self._race({XTASK: ours.cold, "default builds, one after another": theirs.cold})
        return [table.at_most("corpus", *got, 0.6)]

    def toolchain(self) -> list[Row]:
        ours = pinned.Pinned.of_root(_checkout("toolchain"))
        theirs = partial(pinned.micromamba, SCRATCH / "micromamba")
        got = self._race({BINARY: lambda: seconds(ours.install()), "micromamba": theirs})
        peak = observe.own_peak_bytes(ours.install())
        return [table.at_most("toolchain", *got, 1), table.memory("toolchain: memory", peak, 200 * MB)]

    def pinned(self) -> list[Row]:
        ours = pinned.Pinned.of_root(_checkout("pinned"))
        ours.install().run()
        (compiler,) = ours.programs.glob("*-conda-linux-gnu-gcc")
        floor = Floor(self.project, SCRATCH / "pinned-floor", {"PATH": f"{ours.programs}:{PATH}", "CC": compiler})
        return [table.at_most("pinned", *self._race({XTASK: ours.cold, FLOOR: floor.cold}), 1.05)]

    def _nothing(self, case: str, checkout: Checkout, external: Trial) -> list[Row]:
        entries: dict[str, Trial] = {XTASK: partial(checkout.deps, "fresh"), EXTERNAL: external}
        for trial in entries.values():
            trial()
        children = observe.child_processes(replace(checkout, program=BINARY).command())
        row = table.faster(case, *self._race(entries, self.runs.many), 2)
        return [row, table.none(f"{case}: child processes", children)]

    def nothing(self) -> list[Row]:
        self._need_built(XTASK, EXTERNAL)
        return self._nothing("nothing", self.ours, self.external.build)

    def record(self) -> list[Row]:
        self._need_built(XTASK)
        former, rows = unwatched.fill(_checkout("unwatched")), []
        former.cold()
        for program in (XTASK, BINARY):
            checkouts = {program: self.ours, f"release {unwatched.COMMIT}": former}
            entries = {name: partial(replace(one, program=program).deps, "fresh") for name, one in checkouts.items()}
            for trial in entries.values():
                trial()
            rows.append(table.at_most(f"record, as `{program}`", *self._race(entries, self.runs.many), 1.2))
        return rows

    def warm(self) -> list[Row]:
        self._need_built(XTASK, CONAN)

        def restore(compiled: bool) -> float:
            # A path not seen before, because the cache remembers file hashes for each manifest.
            folder = SCRATCH / "warm" / str(len(list((SCRATCH / "warm").iterdir())))
            checkout = underpin.of_root(replace(self.ours, folder=folder))
            return (checkout.ready() if compiled else checkout).deps("restored")

        emptied(SCRATCH / "warm")
        entries = {
            CONAN: self.conan.install_in_new_checkout,
            XTASK: partial(restore, True),
            "first": partial(restore, False),
        }
        conan, ours, first = self._race(entries, self.runs.several)
        return [table.faster("warm", ours, conan, 5), table.at_most("warm, with the xtask's compile", first, conan, 2)]

    def machine(self) -> list[Row]:
        ours = newcomer.Prebuilt.make(SCRATCH / "machine")
        got = self._race({XTASK: ours.cold, FLOOR: self.floor.cold})
        added = newcomer.added_crates(SCRATCH / "added-crates")
        return [
            table.at_most("machine", *got, 1.15),
            table.exactly("machine: crates added to Cargo.lock", added, ["underpin-link", "xtask"]),
        ]

    def define(self) -> list[Row]:
        checkout = underpin.of_root(_checkout("define"))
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
        floor, *ours = self._race(
            {FLOOR: self.floor.cold} | {kind: partial(rebuild, name) for kind, name in names.items()}
        )
        return [table.at_most(f"define that {one.name}", one, floor, 0.5) for one in ours]

    def patch(self) -> list[Row]:
        self._need_built(XTASK, CONAN)

        def rebuild() -> float:
            projects.edit_one_line(self.ours.folder / self.project.patches[0].relative_to(ROOT))
            return self.ours.deps("built")

        before = self.ours.files()
        got = self._race({XTASK: rebuild, CONAN: self.conan.after_edit})
        after = self.ours.files()
        if all(after.get(path) == content for path, content in before.items() if path.parts[0] == "lib"):
            raise Failure("the edit to the patch changed no library")
        return [
            table.faster("patch", *got, 10),
            table.none("patch: files unlike a clean build's", self.ours.unlike_clean()),
        ]

    def stack(self) -> list[Row]:
        (conan,) = self._race({CONAN: stack_rivals.Conan(SCRATCH / "stack/conan").cold})
        external = stack_rivals.ExternalProject(SCRATCH / "stack/external-project")
        external.cold()
        ours = edits.stack(_checkout("stack"))
        (whole,) = self._race({"the stack's build": ours.cold})
        (edit,) = self._race({XTASK: ours.after_edit}, self.runs.several)
        return [
            table.faster("stack: one line", edit, whole, 50),
            table.faster("stack: one line", edit, conan, 50),
            *self._nothing("stack: nothing", ours.checkout, external.build),
            table.none("stack: files unlike a clean build's", ours.checkout.unlike_clean()),
            self._licence(ours),
        ]

    def _licence(self, stack: edits.Edited) -> Row:
        (build,) = self._race({"its build": partial(stack.checkout.builds_only, "ucx", "--rebuild", "ucx")})
        (change,) = self._race({XTASK: partial(stack.after_licence_change, "ucx")}, self.runs.several)
        return table.faster("stack: a licence file of UCX", change, build, 20)

    def autotools(self) -> list[Row]:
        ours = edits.xz(_checkout("autotools"))
        floor = edits.AutotoolsFloor(ours, SCRATCH / "autotools-floor")
        # underpin goes first, because it chooses the options.
        cold, bare = self._race({"its build": ours.cold, "its own steps": floor.cold})
        (edit,) = self._race({XTASK: ours.after_edit}, self.runs.several)
        return [table.at_most("autotools: cold", cold, bare, 1.15), table.faster("autotools: one line", edit, cold, 10)]

    def nccl(self) -> list[Row]:
        ours = nccl.fill(_checkout("nccl"))
        floor = nccl.Make(ours, SCRATCH / "nccl/floor")
        return [table.at_most("nccl", *self._race({XTASK: ours.cold, "its own make": floor.cold}), 1.1)]

    def compiles(self) -> list[Row]:
        small, large = 500, 5000
        few, many = (compiles.fill(_checkout(f"compiles/{count}"), count) for count in (small, large))
        floor = compiles.Make(SCRATCH / "compiles/floor", large)
        ours, bare, tenth = self._race({XTASK: many.cold, "make": floor.cold, f"{small} compiles": few.cold})
        return [
            table.added("compiles: added", ours, bare, large, 2),
            table.at_most("compiles", ours, tenth, large / small),
        ]

    def scale(self) -> list[Row]:
        small, large = 300, 3000
        entries: dict[str, Trial] = {}
        for count in (large, small):
            xtask = synthetic.fill(Checkout(SCRATCH / f"scale/{count}", KEPT / "scale-cache", XTASK), count).ready()
            checkout = replace(xtask, program=BINARY)
            # The first run builds or restores, and the second notes the hashes of the new prefix.
            seconds(checkout.command(), checkout.command())
            if count == large:
                peak = observe.own_peak_bytes(checkout.command())
            entries[f"{count:,} dependencies"] = partial(xtask.deps, "fresh")
        got = self._race(entries, self.runs.several)
        return [table.at_most("scale", *got, large / small), table.memory("scale: memory", peak, 100 * MB)]

    def archive(self) -> list[Row]:
        file, folder = KEPT / "big.tar.gz", SCRATCH / "archive"
        manifest = synthetic.manifest_entry(big_archive.NAME, file, big_archive.ensure(self.project.archive, file))
        peaks = []

        def ours() -> float:
            checkout = replace(_checkout("archive"), program=BINARY)
            remove(checkout.cache)
            # Probing the compiler is no part of unpacking, so a small build does it first.
            synthetic.fill(checkout, 1).deps("built")
            peaks.append(observe.own_peak_bytes(checkout.write(manifest).command("--timings")))
            (unpack,) = (step for step in checkout.steps() if step["name"] == "unpack")
            # From the start of the run, because the hash is checked before this step.
            return float(unpack["ts"] + unpack["dur"]) / 1e6

        def theirs() -> float:
            return seconds(Command(["sha256sum", file]), Command(["tar", "xf", file], emptied(folder / "tar")))

        got = self._race({BINARY: ours, "`sha256sum`, `tar x`": theirs})
        remove(folder)
        return [table.at_most("archive", *got, 1), table.memory("archive: memory", max(peaks), 100 * MB)]

    def compile(self) -> list[Row]:
        ours, theirs = newcomer.Compiling.pinned(SCRATCH / "compile"), newcomer.Compiling.linked(SCRATCH / "linked")
        got = self._race({XTASK: ours.cold, f"the xtask of {newcomer.LINKED}": theirs.cold})
        return [table.at_most("compile", *got, 1)]


def _checkout(case: str) -> Checkout:
    return Checkout(SCRATCH / case / "checkout", SCRATCH / case / "cache", XTASK)


ALL: dict[str, Callable[[Cases], list[Row]]] = {
    case.__name__: case
    for case in (
        Cases.cold,
        Cases.pinned,
        Cases.machine,
        Cases.nothing,
        Cases.record,
        Cases.warm,
        Cases.patch,
        Cases.stack,
        Cases.autotools,
        Cases.nccl,
        Cases.compiles,
        Cases.scale,
        Cases.peers,
        Cases.workspace,
        Cases.define,
        Cases.archive,
        Cases.compile,
        Cases.toolchain,
        Cases.corpus,
    )
}
