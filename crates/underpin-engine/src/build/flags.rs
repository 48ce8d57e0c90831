//! Puts together the flags of one build: hardening, prefix maps, search folders and the manifest's own.

use std::path::Path;

use underpin_base::{files, runpath};

use crate::builder::{BuildFlags, INSTALL_PREFIX, Search, Work};
use crate::plan::{Compile, Unit};

pub(super) fn of(unit: &Unit, recipe: &Compile, work: &Work, search: &Search) -> BuildFlags {
    let mapped = Path::new(INSTALL_PREFIX).join(unit.dep.name.as_str());
    let map =
        |from: &Path, to: &Path| format!("-ffile-prefix-map={}={}", from.display(), to.display());
    let mut compile = unit.flags.compile.clone();
    // gcov finds the sources by their real paths.
    if !recipe.instrument.coverage {
        // GCC resolves the links in a system header's path whenever that makes it shorter.
        for (real, link) in &search.sdk_roots {
            compile.push(map(real, &mapped.join(files::relative(&work.root, link))));
        }
        compile.push(map(&work.root, &mapped));
    }
    compile.extend(unit.toolchain.setup.sysroot.iter().map(|sysroot| map(sysroot, Path::new(""))));
    compile
        .extend(recipe.options_header.iter().map(|_| format!("-I{}", work.generated().display())));
    compile.extend(search.includes.iter().map(|folder| format!("-isystem{}", folder.display())));

    let mut link = unit.flags.link.clone();
    link.extend(runpath::reserving_flags(unit.dep.runpath));
    link.extend(search.libs.iter().flat_map(|folder| {
        ["-L", "-Wl,-rpath-link,"].map(|option| format!("{option}{}", folder.display()))
    }));
    BuildFlags {
        c: [&compile[..], &recipe.cflags].concat(),
        cxx: [&compile[..], &recipe.cflags, &recipe.cxxflags].concat(),
        link: [&link[..], &recipe.ldflags].concat(),
        link_executable: [&link[..], &unit.flags.link_executable, &recipe.ldflags].concat(),
        pie: !unit.flags.link_executable.is_empty(),
    }
}
