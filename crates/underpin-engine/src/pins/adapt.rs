//! conda-forge's compilers make programs for a conda environment. This turns them into ones for any Linux.

use std::path::{Path, PathBuf};

use underpin_base::elf::library_name;
use underpin_base::{Result, Target, files};

/// The folder with the sanitizers' runtimes, and nothing else that a program could load.
pub(super) const SANITIZERS: &str = "sanitizers";

/// How the names of the compilers and of binutils start.
pub(super) fn triple(target: Target) -> String {
    format!("{}-conda-linux-gnu", target.arch.name)
}

fn names(folder: &Path) -> Result<Vec<String>> {
    let entries = fs_err::read_dir(folder)?.map(|entry| Ok(files::name_of(&entry?.path())));
    entries.collect()
}

pub(super) fn adapt(tree: &Path, target: Target) -> Result<()> {
    let (triple, lib) = (triple(target), tree.join("lib"));
    let link = |file: PathBuf, at: PathBuf| -> Result<()> {
        if file.exists() && !at.exists() {
            files::link(files::relative(files::folder_of(&at), &file), &at)?;
        }
        Ok(())
    };
    let (versions, mut runtimes) = (lib.join("gcc").join(&triple), Vec::new());
    for gcc in names(&versions)?.iter().map(|version| versions.join(version)) {
        // It gives every link an RPATH to the environment.
        files::remove(&gcc.join("specs"))?;
        // With only the archive left, a link that is not given the prefix's runtime takes one along.
        for folder in [&gcc, &tree.join(&triple).join("lib"), &tree.join(&triple).join("lib64")] {
            files::remove(&folder.join("libstdc++.so"))?;
        }
        // qemu looks for it in the sysroot.
        link(gcc.join("libgcc_s.so.1"), tree.join(&triple).join("sysroot/lib64/libgcc_s.so.1"))?;
        runtimes.extend(names(&gcc)?);
    }
    for name in names(&lib)? {
        let Some(library) = library_name(&name) else { continue };
        if name.contains(".so.")
            && (library.ends_with("san") || ["stdc++", "gcc_s"].contains(&library))
        {
            link(lib.join(&name), tree.join(SANITIZERS).join(&name))?;
        }
        // The linker searches this folder, which has the libraries of CMake and the other tools.
        let is_for_links =
            name.ends_with(".a") || name.ends_with(".so") && lib.join(&name).is_symlink();
        if is_for_links && !runtimes.contains(&name) {
            files::remove(&lib.join(name))?;
        }
    }
    let bin = tree.join("bin");
    for name in names(&bin)? {
        // A configure script would ask these for the same libraries.
        if name.ends_with("-config") && !name.starts_with("python") {
            files::remove(&bin.join(name))?;
        }
    }
    link(bin.join("pkgconf"), bin.join("pkg-config"))?;
    link(bin.join(format!("{triple}-cpp")), bin.join("cpp"))?;
    for name in names(&tree.join(&triple).join("bin"))? {
        let usual = if target.is_cross() {
            format!("{}-{name}", target.gnu_triple())
        } else {
            name.clone()
        };
        link(bin.join(format!("{triple}-{name}")), bin.join(usual))?;
    }
    Ok(())
}
