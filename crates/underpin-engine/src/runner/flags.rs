//! Puts together the flags of one build: hardening, prefix maps, search folders and the manifest's own.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use underpin_base::{Result, files, runpath};

use crate::builder::{BuildFlags, INSTALL_PREFIX, Search, Work};
use crate::pins::Pins;
use crate::plan::{Compile, Unit};
use crate::toolchain::Language;
use crate::wrapper::AddedFlags;

fn prefix_map(from: &Path, to: &Path) -> String {
    format!("-ffile-prefix-map={}={}", from.display(), to.display())
}

/// The flag that keeps the place of a pinned toolchain out of what it compiles.
pub fn pins_prefix_map(pins: &Pins) -> String {
    prefix_map(&pins.root, &Path::new(INSTALL_PREFIX).join("_toolchain"))
}

/// What the compiler wrapper adds.
pub(super) fn added(unit: &Unit, recipe: &Compile, work: &Work, search: &Search) -> AddedFlags {
    let mapped = Path::new(INSTALL_PREFIX).join(unit.dep.name.as_str());
    let mut prefix_maps = Vec::new();
    // gcov finds the sources by their real paths.
    if !recipe.instrument.coverage {
        // GCC resolves the links in a system header's path whenever that makes it shorter.
        for (real, link) in &search.sdk_roots {
            prefix_maps.push(prefix_map(real, &mapped.join(files::relative(&work.root, link))));
        }
        prefix_maps.push(prefix_map(&work.root, &mapped));
    }
    prefix_maps.extend(
        unit.toolchain.setup.sysroot.iter().map(|sysroot| prefix_map(sysroot, Path::new(""))),
    );
    let (setup, pins) = (&unit.toolchain.setup, &unit.toolchain.pins);
    prefix_maps.extend(pins.iter().map(|pins| pins_prefix_map(pins)));
    let file = setup.toolchain_file.clone().unwrap_or_default();
    let runtimes =
        pins.as_ref().map(|pins| pins.runtimes().link_flags(|_| true)).unwrap_or_default();
    let generated =
        recipe.options_header.iter().map(|_| format!("-I{}", work.generated().display()));
    let needed = search.includes.iter().map(|folder| format!("-isystem{}", folder.display()));
    let filled = |lists: &[&[String]]| {
        Vec::from_iter(
            lists.concat().iter().filter(|flag| !flag.is_empty()).map(|flag| work.fill(flag)),
        )
    };
    let mut target = file.compile_flags;
    // HIP's Clang is the host's, and builds on the pinned C and C++ libraries.
    target.extend(pins.iter().map(|pins| (Language::Hip, pins.clang_flags().into())));
    AddedFlags {
        target,
        target_link: [file.ldflags, setup.sysroot_flags(unit.toolchain.target), runtimes].concat(),
        defaults: unit.flags.compile.clone(),
        link_defaults: [unit.flags.link.clone(), runpath::reserving_flags(unit.dep.runpath)]
            .concat(),
        executable: unit.flags.link_executable.clone(),
        prefix_maps,
        includes: generated.chain(needed).collect(),
        fortifier: None,
        lib_dirs: search.libs.clone(),
        link_dirs: search.link_only.clone(),
        manifest: BTreeMap::from([
            (Language::C, filled(&[&recipe.cflags])),
            (Language::Cxx, filled(&[&recipe.cflags, &recipe.cxxflags])),
            (Language::Hip, filled(&[&recipe.cflags, &recipe.cxxflags])),
            (Language::Fortran, filled(&[&recipe.cflags])),
        ]),
        link: filled(&[&recipe.ldflags]),
    }
}

/// Writes a `features.h` that comes before the C library's, if the build is to be fortified.
pub(super) fn fortifier(unit: &Unit, work: &Work) -> Result<Option<PathBuf>> {
    let mut flags = unit.flags.compile.iter();
    let Some(level) = flags.find_map(|flag| flag.strip_prefix("-D_FORTIFY_SOURCE=")) else {
        return Ok(None);
    };
    let folder = work.root.join("fortify");
    // A reused build tree would compile everything again for a newer file.
    if !folder.exists() {
        let text = format!(
            "#pragma GCC system_header\n\
             #if !defined _FORTIFY_SOURCE || _FORTIFY_SOURCE + 0 < 2\n#undef _FORTIFY_SOURCE\n\
             #define _FORTIFY_SOURCE {level}\n#endif\n\
             #pragma push_macro(\"__OPTIMIZE__\")\n#ifndef __OPTIMIZE__\n#define __OPTIMIZE__ 1\n#endif\n\
             #include_next <features.h>\n#pragma pop_macro(\"__OPTIMIZE__\")\n"
        );
        files::replace(&folder.join("features.h"), text.as_bytes())?;
    }
    Ok(Some(folder))
}

/// What the build system is told. Some choose flags of their own, such as `-march=native`, when they get none.
pub(super) fn told(unit: &Unit, added: &AddedFlags) -> BuildFlags {
    BuildFlags {
        compile: added.defaults.clone(),
        link: unit.flags.link.clone(),
        link_executable: [&unit.flags.link[..], &added.executable].concat(),
        pie: !added.executable.is_empty(),
    }
}
