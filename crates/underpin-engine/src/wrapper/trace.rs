//! Keeps what the watcher cannot see of a command: the archive members that a link has taken,
//! and the headers that a compile has reported to its build system.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io::Seek;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::{Deserialize, Serialize};
use underpin_base::{Elf, Error, Reporter, Result, Sha256, files, process};

use super::command_line::Action;
use super::harden::Invocation;
use super::reported;

const FOLDER: &str = "traces";

#[derive(Debug, Serialize, Deserialize)]
pub enum Traced {
    Compile {
        object: PathBuf,
        reported: Vec<PathBuf>,
    },
    Link {
        name: String,
        build_id: Option<String>,
        /// The archives from outside the work folder whose members it has taken, and the object files from there.
        archives: BTreeSet<PathBuf>,
    },
}

impl Traced {
    pub fn read_all(work: &Path) -> Result<Vec<Self>> {
        let folder = work.join(FOLDER);
        let names = if folder.is_dir() { files::list(&folder, |_| false)? } else { Vec::new() };
        let read = |name: &PathBuf| {
            serde_json::from_slice(&fs_err::read(folder.join(name))?).map_err(Error::new)
        };
        names.iter().map(read).collect()
    }

    fn write(&self, work: &Path) -> Result<()> {
        let json = serde_json::to_vec(self).map_err(Error::new)?;
        Ok(files::replace(&work.join(FOLDER).join(Sha256::of(&json).to_string()), &json[..])?)
    }
}

/// The object files that the compiler adds to a link by itself.
fn is_start_file(name: &str) -> bool {
    name.contains("crt") || name.ends_with("_preinit.o")
}

pub(super) struct Trace<'a> {
    invocation: &'a Invocation<'a>,
    /// Where a compile lists its headers for the build system.
    dependency_file: Option<PathBuf>,
    /// Takes the linker's standard output.
    linker_output: Option<std::fs::File>,
}

impl<'a> Trace<'a> {
    /// Adds the linker's options for its report. With `is_linker`, the command is the linker's own.
    pub(super) fn start(
        invocation: &'a Invocation<'a>,
        arguments: &mut Vec<OsString>,
        is_linker: bool,
    ) -> Result<Self> {
        let Invocation { line, folder, settings, probing, .. } = invocation;
        let mut this = Self { invocation, dependency_file: None, linker_output: None };
        match line.action() {
            _ if *probing => {}
            Action::Compile if line.has(&["-MD", "-MMD"]) => {
                this.dependency_file = line.values("-MF").last().map(|file| folder.join(file));
            }
            Action::Link if !matches!(line.output(), Some("-" | "/dev/stdout")) => {
                // The second makes GNU ld name the members of archives.
                let option = if is_linker { "--trace" } else { "-Wl,--trace" };
                arguments.extend([option.into(), option.into()]);
                this.linker_output = Some(tempfile::tempfile_in(&settings.work)?);
            }
            _ => {}
        }
        Ok(this)
    }

    pub(super) fn is_followed(&self) -> bool {
        self.dependency_file.is_some()
    }

    pub(super) fn attach(&self, command: &mut Command) -> Result<()> {
        if let Some(file) = &self.linker_output {
            command.stdout(file.try_clone()?);
        }
        Ok(())
    }

    /// Keeps the report of a command that has run.
    pub(super) fn finish(self, reporter: &Reporter) -> Result<()> {
        let Invocation { line, folder, settings, .. } = self.invocation;
        let output = files::normalise(&folder.join(line.output().unwrap_or("a.out")));
        // A compiler that stops at a missing header writes no such file.
        if let Some(Ok(rules)) = self.dependency_file.map(fs_err::read) {
            let named = reported::prerequisites(&String::from_utf8_lossy(&rules));
            let mut reported =
                Vec::from_iter(named.iter().map(|file| files::normalise(&folder.join(file))));
            reported.retain(|file| file.starts_with(&settings.work));
            return Traced::Compile { object: output, reported }.write(&settings.work);
        }
        let Some(mut said) = self.linker_output else { return Ok(()) };
        said.rewind()?;
        let is_asked = line
            .for_linker()
            .chain(line.options.iter().map(String::as_str))
            .chain(settings.flags.link.iter().flat_map(|flag| flag.split(',')))
            .any(|word| word == "-t" || word == "--trace");
        let mut archives = BTreeSet::new();
        process::lines(said, &mut |text| {
            let (name, is_member) = reported::linker_input(text);
            let file = folder.join(name);
            // The object files that the driver has compiled for this link are gone by now.
            let is_trace = file.is_file() || !name.contains(' ') && name.ends_with(".o");
            if is_asked || !is_trace {
                _ = reporter.data(text);
            }
            let is_code =
                is_member || name.ends_with(".o") && !is_start_file(&files::name_of(&file));
            if is_code && file.canonicalize().is_ok_and(|real| !real.starts_with(&settings.work)) {
                archives.insert(file);
            }
        })?;
        if !archives.is_empty()
            && let Ok(Some(elf)) = Elf::open(&output)
        {
            let (name, build_id) = (files::name_of(&output), elf.build_id);
            Traced::Link { name, build_id, archives }.write(&settings.work)?;
        }
        Ok(())
    }
}
