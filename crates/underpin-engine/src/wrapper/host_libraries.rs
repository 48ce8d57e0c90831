//! Keeps builds from finding the host's libraries and headers, so that no optional feature turns itself on.

use std::path::{Path, PathBuf};

use underpin_base::elf::library_name;
use underpin_base::files;

use super::command_line::Action;
use super::harden::Invocation;

impl Invocation<'_> {
    /// The first of the host's folders of headers that this command names, if those are hidden and it has any.
    pub(super) fn hidden_headers(&self) -> Option<&str> {
        let mut folders = ["-I", "-isystem", "-iquote", "-idirafter"]
            .into_iter()
            .flat_map(|option| self.line.values(option));
        folders.find(|folder| {
            let is_hosts = ["/usr/include", "/usr/lib", "/usr/lib64", "/usr/local/include"]
                .iter()
                .any(|top| Path::new(folder).starts_with(top));
            self.settings.hide_headers
                && is_hosts
                && fs_err::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some())
        })
    }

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
