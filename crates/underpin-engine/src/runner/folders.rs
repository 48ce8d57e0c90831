//! Prepares what a build sees of other software: its needs, its tools, and the host's libraries.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use underpin_base::target::Arch;
use underpin_base::{Elf, Name, Result, Target, files};

use crate::builder::Work;
use crate::manifest::Rule;
use crate::plan::Unit;
use crate::sdk::link_path;
use crate::store::{Artifact, output};

/// The artifacts that one build starts from.
#[derive(Default)]
pub struct Given<'a> {
    pub needs: Vec<(&'a Name, &'a Artifact)>,
    pub tools: Vec<(&'a Name, &'a Artifact)>,
}

impl Given<'_> {
    pub(super) fn lay_out(&self, work: &Work) -> Result<()> {
        fs_err::create_dir_all(work.needs())?;
        output::merge(&work.needs(), &self.needs)?;
        output::merge(&work.tools(), &self.tools)?;
        // The programs of an SDK that stays where it is.
        for root in
            self.tools.iter().filter_map(|(_, tool)| tool.output.sdk.as_ref()?.root.as_ref())
        {
            let folder = work.tools().join(root).join("bin");
            for name in programs(&folder)?
                .iter()
                .filter(|name| !work.tools().join("bin").join(name).exists())
            {
                files::link(folder.join(name), &work.tools().join("bin").join(name))?;
            }
        }
        // A project may run a needed program by its path, and then it must get the tool too.
        for name in programs(&work.tools().join("bin"))? {
            let needed = work.needs().join("bin").join(&name);
            if needed.exists() {
                files::remove(&needed)?;
                files::link(work.tools().join("bin").join(name), &needed)?;
            }
        }
        Ok(())
    }

    /// Links into `folder` the libraries of the SDKs that lie among the host's own. Returns whether there are any.
    pub(super) fn link_system_sdks(&self, folder: &Path) -> Result<bool> {
        files::remove(folder)?;
        let sdks = self.needs.iter().filter_map(|(_, need)| need.output.sdk.as_ref());
        for file in sdks.filter(|sdk| sdk.root.is_none()).flat_map(|sdk| &sdk.files) {
            let link = folder.join(files::name_of(file));
            if !link.is_symlink() {
                files::link(Path::new("..").join(file), &link)?;
            }
        }
        Ok(folder.exists())
    }

    /// The linker looks for what a library needs by its SONAME, which no stub's file has. Returns a folder that does.
    pub(super) fn link_stubs(&self, work: &Work) -> Result<Option<PathBuf>> {
        let folder = work.root.join("stubs");
        let sdks = self.needs.iter().filter_map(|(_, need)| need.output.sdk.as_ref());
        for (soname, stub) in sdks.flat_map(|sdk| &sdk.stubs) {
            if !folder.join(soname).is_symlink() {
                files::link(work.needs().join(stub), &folder.join(soname))?;
            }
        }
        Ok(folder.exists().then_some(folder))
    }

    /// The needed programs that cannot run on this machine, each with the reason.
    pub(super) fn unrunnable(&self, work: &Work) -> Result<Vec<(String, String)>> {
        let mut found = Vec::new();
        for (dep, artifact) in &self.needs {
            for path in artifact
                .output
                .files
                .keys()
                .filter(|path| files::folder_of(path) == Path::new("bin"))
            {
                let (name, file) = (files::name_of(path), artifact.root.join(path));
                if work.tools().join(path).exists() || !file.is_file() {
                    continue;
                }
                let why = match Elf::open(&file)? {
                    Some(elf) if elf.machine != Target::host()?.arch.machine => {
                        format!(
                            "it is built for {}; list {dep} in `tools` to build it for this machine too",
                            Arch::describe(elf.machine)
                        )
                    }
                    _ if !files::is_executable(&fs_err::metadata(&file)?) => {
                        "it is not executable".to_owned()
                    }
                    Some(_) => continue,
                    None => match files::interpreter(&file).filter(|program| !program.exists()) {
                        Some(program) => {
                            format!("its interpreter {} is not installed", program.display())
                        }
                        None => continue,
                    },
                };
                found.push((
                    name.clone(),
                    format!("the program `{name}` of {dep} cannot run here: {why}"),
                ));
            }
        }
        Ok(found)
    }

    /// The host's libraries that the build may find, as for `-l`. `None` hides no library.
    pub(super) fn host_libraries(&self, unit: &Unit) -> Option<BTreeSet<String>> {
        // An SDK among the system's own files may need any of them. A toolkit runs there even if it is copied.
        let in_system = self.needs.iter().any(|(name, need)| {
            let Some(sdk) = &need.output.sdk else { return false };
            let is_in_place = need.output.files.contains_key(&link_path(name));
            is_in_place && sdk.root.is_none() && !sdk.names.is_empty()
                || !sdk.languages.is_empty()
                    && unit.toolkits.get(*name).is_some_and(|root| root == Path::new("/usr"))
        });
        let policy = &unit.dep.policy;
        (!in_system && !policy.waives(Rule::Needed)).then(|| policy.host_libraries())
    }
}

fn programs(folder: &Path) -> io::Result<Vec<PathBuf>> {
    if folder.is_dir() { files::list(folder, |_| true) } else { Ok(Vec::new()) }
}
