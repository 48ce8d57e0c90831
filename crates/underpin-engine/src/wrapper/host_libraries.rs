//! Keeps links from finding the host's libraries, so that no optional feature turns itself on.

use std::path::PathBuf;

use underpin_base::elf::library_name;
use underpin_base::files;

use super::command_line::Action;
use super::harden::Invocation;

impl Invocation<'_> {
    /// The first library of this link that is neither the project's, nor needed, nor allowed.
    pub(super) fn hidden_library(&self) -> Option<String> {
        let (line, work) = (&self.line, &self.settings.work);
        let allowed =
            self.settings.host_libraries.as_ref().filter(|_| line.action() == Action::Link)?;

        let needed = &self.settings.flags.lib_dirs;
        let own = line
            .values("-L")
            .chain(line.for_linker().filter_map(|word| word.strip_prefix("-L")))
            .map(|folder| self.folder.join(folder))
            .filter(|folder| folder.starts_with(work));
        let folders: Vec<PathBuf> = own.chain(needed.iter().cloned()).collect();
        let is_ours = |name: &str| {
            let files = [format!("lib{name}.so"), format!("lib{name}.a")];
            folders.iter().any(|folder| files.iter().any(|file| folder.join(file).exists()))
        };
        let by_path = line.inputs.iter().filter(|file| !self.folder.join(file).starts_with(work));
        let by_path = by_path.map(|file| files::name_of(file.as_ref()));
        let by_path = by_path.filter_map(|file| library_name(&file).map(str::to_owned));
        let by_name = line
            .values("-l")
            .map(|name| name.strip_prefix(':').and_then(library_name).unwrap_or(name));
        let by_name = by_name.chain(line.has(&["-fopenmp"]).then_some("gomp"));
        by_path
            .chain(by_name.map(str::to_owned))
            .find(|name| !allowed.contains(name) && !is_ours(name))
    }
}
