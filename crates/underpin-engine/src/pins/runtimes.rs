//! The pinned compiler's runtimes, as shared libraries that a prefix can hold.
//!
//! Each is linked from the compiler's archive, with our flags and against the pinned glibc. Its name and the version
//! of its symbols are its own, so the system's copy can be in the same process, and neither takes the other's calls.

use std::path::{Path, PathBuf};
use std::process::Command;

use underpin_base::editor::Edit;
use underpin_base::elf::library_name;
use underpin_base::{Elf, Result, dynamic, files, process};

/// As for `-l`, each after those that it calls. A process must have only one libgcc_s, so that stays the system's.
const NAMES: [&str; 5] = ["atomic", "gomp", "quadmath", "gfortran", "stdc++"];

pub struct Runtimes {
    /// It has each under its own name, and below it a folder with a link under the usual name.
    pub folder: PathBuf,
    pub(super) id: String,
}

impl Runtimes {
    /// The name for `-l` of the one that is usually called `name`.
    pub fn own_name(&self, name: &str) -> String {
        format!("{name}-{}", self.id)
    }

    pub fn file_name(&self, name: &str) -> String {
        format!("lib{}.so", self.own_name(name))
    }

    /// The usual name of the runtime that has this file name.
    pub fn name_of(&self, file: &str) -> Option<&'static str> {
        NAMES.into_iter().find(|name| self.file_name(name) == file)
    }

    /// What makes a link take those whose file is `wanted`, in the place of the compiler's own.
    pub fn link_flags(&self, wanted: impl Fn(&str) -> bool) -> Vec<String> {
        let names = NAMES.into_iter().filter(|name| wanted(&self.file_name(name)));
        let folders = names.map(|name| self.folder.join(name)).filter(|folder| folder.is_dir());
        let indirect = format!("-Wl,-rpath-link,{}", self.folder.display());
        folders.map(|folder| format!("-L{}", folder.display())).chain([indirect]).collect()
    }

    /// Takes the compiler's shared library as it is, but for its names.
    fn rename_shared(&self, name: &str, program: impl Fn(&str) -> Command) -> Result<()> {
        let (found, file) = (
            process::text(program("gcc").arg(format!("-print-file-name=lib{name}.so")))?,
            self.file_name(name),
        );
        let shared = self.folder.join(&file);
        process::text(program("strip").arg("-o").arg(&shared).arg(found))?;
        let mut edit = Edit { soname: Some(file), ..Edit::runpath("$ORIGIN") };
        let elf = Elf::open(&shared)?.unwrap_or_default();
        let own = |version: &str| format!("{version}_{}", self.id);
        for symbol in dynamic::symbols(&shared, &fs_err::read(&shared)?)? {
            edit.defined_versions.extend(
                symbol
                    .version
                    .filter(|_| symbol.is_defined)
                    .map(|version| (version.clone(), own(&version))),
            );
        }
        // One that is linked from its archive has a single version.
        for (library, version) in elf.needed_versions {
            if let Some(name) = library_name(&library).filter(|name| NAMES.contains(name)) {
                let file = self.folder.join(self.file_name(name));
                let symbols = dynamic::symbols(&file, &fs_err::read(&file)?)?;
                let has = symbols.iter().any(|symbol| symbol.version == Some(own(&version)));
                let new = if has { own(&version) } else { self.single_version(name) };
                edit.needed.insert(library.clone(), self.file_name(name));
                edit.needed_versions.insert((library, version), new);
            }
        }
        edit.apply(&shared)
    }

    fn single_version(&self, name: &str) -> String {
        format!("UNDERPIN_{}", self.own_name(name).replace(['+', '-'], "_"))
    }

    /// `program` gives the command for the toolchain's `gcc` or `strip`.
    pub(super) fn make(&self, program: impl Fn(&str) -> Command) -> Result<()> {
        fs_err::create_dir_all(&self.folder)?;
        let (script, mut earlier) = (self.folder.join("versions"), Vec::new());
        for name in NAMES {
            let found = process::text(program("gcc").arg(format!("-print-file-name=lib{name}.a")))?;
            if !Path::new(&found).is_absolute() {
                continue;
            }
            let (file, version) = (self.file_name(name), self.single_version(name));
            let shared = self.folder.join(&file);
            let archive = shared.with_extension("a");
            process::text(
                program("strip").args(["--strip-debug", "-D", "-o"]).arg(&archive).arg(found),
            )?;
            fs_err::write(&script, format!("{version} {{ global: *; }};\n"))?;
            let mut link = program("gcc");
            link.current_dir(&self.folder).args([
                "-shared",
                "-shared-libgcc",
                "-s",
                "-pthread",
                "-o",
                &file,
            ]);
            link.arg(format!(
                "-Wl,-soname,{file},--version-script=versions,--exclude-libs,libgcc.a"
            ));
            link.arg("-Wl,-z,relro,-z,now,-z,noexecstack,-z,nodelete,--build-id=sha1,--enable-new-dtags,-rpath,$ORIGIN");
            link.arg("-Wl,--whole-archive").arg(&archive).arg("-Wl,--no-whole-archive,--as-needed");
            // Some archives are not position-independent.
            if process::text(link.args(&earlier).args(["-lm", "-ldl"])).is_err() {
                self.rename_shared(name, &program)?;
            }
            dynamic::weaken_unique(&shared)?;
            files::link(
                Path::new("..").join(&file),
                &self.folder.join(name).join(format!("lib{name}.so")),
            )?;
            earlier.push(file);
        }
        Ok(files::remove(&script)?)
    }
}
