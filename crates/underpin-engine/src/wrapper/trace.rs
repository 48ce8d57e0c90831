//! Keeps what the watcher cannot see of a link: the members that it has taken from archives.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io::Seek;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use underpin_base::{Elf, Error, Reporter, Result, Sha256, elf, files, process};

use super::command_line::Action;
use super::harden::Invocation;
use super::record::{file_for, read_folder};

const FOLDER: &str = "links";
const KEPT: &str = "linked";

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Link {
    pub output: PathBuf,
    pub build_id: Option<String>,
    /// Whether it has made an object file.
    pub is_partial: bool,
    /// The object files, and the archives from which it has taken a member.
    pub inputs: BTreeSet<PathBuf>,
    pub members: BTreeSet<PathBuf>,
}

impl Link {
    pub fn read_all(work: &Path) -> Result<Vec<Self>> {
        read_folder(&work.join(FOLDER))
    }

    fn kept_name(&self, work: &Path, file: &Path) -> PathBuf {
        file_for(work, KEPT, Sha256::of(format!("{:?} {file:?}", self.output)))
    }

    /// Where one of its inputs or its output lies as the link has seen it. Makefiles rename and delete theirs.
    pub fn kept(&self, work: &Path, file: &Path) -> PathBuf {
        Some(self.kept_name(work, file))
            .filter(|kept| kept.is_file())
            .unwrap_or_else(|| file.to_owned())
    }

    /// Whether it has made an installed binary, which may have another name by now.
    pub fn has_made(&self, path: &Path, elf: &Elf) -> bool {
        self.build_id == elf.build_id
            && (elf.build_id.is_some() || self.output.file_name() == path.file_name())
    }
}

/// Gives a file a second name.
fn hold(file: &Path, kept: &Path) -> Result<()> {
    files::create_parent(kept)?;
    files::remove(kept)?;
    Ok(fs_err::hard_link(file, kept).or_else(|_| fs_err::copy(file, kept).map(drop))?)
}

/// The file that a line of the linker's trace may name, and the member of it that the line is about.
fn linker_input(line: &str) -> (&str, Option<&str>) {
    let line = line.strip_prefix("trace: ").unwrap_or(line);
    match (
        line.strip_prefix('(').and_then(|rest| rest.rsplit_once(')')),
        line.strip_suffix(')').and_then(|rest| rest.rsplit_once('(')),
    ) {
        (_, Some((option, library))) if option.ends_with(' ') => (library, None),
        (Some((archive, member)), _) | (_, Some((archive, member))) => (archive, Some(member)),
        _ => (line, None),
    }
}

pub(super) struct Trace<'a> {
    invocation: &'a Invocation<'a>,
    /// Takes the linker's standard output.
    linker_output: Option<std::fs::File>,
    started: SystemTime,
}

impl<'a> Trace<'a> {
    /// Adds the linker's options for its report. With `is_linker`, the command is the linker's own.
    pub(super) fn start(
        invocation: &'a Invocation<'a>,
        arguments: &mut Vec<OsString>,
        is_linker: bool,
    ) -> Result<Self> {
        let Invocation { line, settings, probing, .. } = invocation;
        let mut this = Self { invocation, linker_output: None, started: SystemTime::now() };
        if !probing
            && line.action() == Action::Link
            && !matches!(line.output(), Some("-" | "/dev/stdout"))
        {
            // The second makes GNU ld name the members of archives.
            let option = if is_linker { "--trace" } else { "-Wl,--trace" };
            arguments.extend([option.into(), option.into()]);
            this.linker_output = Some(tempfile::tempfile_in(&settings.work)?);
        }
        Ok(this)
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
        let Some(mut said) = self.linker_output else { return Ok(()) };
        said.rewind()?;
        let is_asked = line
            .for_linker()
            .chain(line.options.iter().map(String::as_str))
            .chain(settings.flags.link.iter().flat_map(|flag| flag.split(',')))
            .any(|word| word == "-t" || word == "--trace");
        let output = files::normalise(&folder.join(line.output().unwrap_or("a.out")));
        let mut link = Link { output, ..Link::default() };
        process::lines(said, &mut |text| {
            let (name, member) = linker_input(text);
            let file = folder.join(name);
            // The object files that the driver has compiled for this link are gone by now.
            let is_trace = file.is_file() || !name.contains(' ') && name.ends_with(".o");
            if is_asked || !is_trace {
                _ = reporter.data(text);
            }
            // With -save-temps they stay, and the record of this command stands for them.
            let is_older = |file: std::fs::Metadata| {
                !file.modified().is_ok_and(|time| (self.started..SystemTime::now()).contains(&time))
            };
            if member.is_some() && file.is_file()
                || elf::is_object(&file) && file.metadata().is_ok_and(is_older)
            {
                link.members.extend(member.map(PathBuf::from));
                link.inputs.insert(file);
            }
        })?;
        // gold does not name those for link-time optimisation.
        link.inputs.extend(
            line.inputs.iter().map(|input| folder.join(input)).filter(|file| elf::is_object(file)),
        );
        if let Ok(Some(elf)) = Elf::open(&link.output) {
            (link.is_partial, link.build_id) = (!elf.is_linked(), elf.build_id);
            // A new link changes a file's stamp, which others rely on for the needs.
            let is_own = |file: &&PathBuf| {
                file.canonicalize().is_ok_and(|real| {
                    real.starts_with(&settings.work) && !real.starts_with(&settings.needs)
                })
            };
            for file in
                link.inputs.iter().chain(link.is_partial.then_some(&link.output)).filter(is_own)
            {
                hold(&file.canonicalize()?, &link.kept_name(&settings.work, file))?;
            }
            let json = serde_json::to_vec(&link).map_err(Error::new)?;
            files::replace(&file_for(&settings.work, FOLDER, Sha256::of(&json)), &json[..])?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_linker_has_its_own_way_to_name_a_member() {
        for (line, expected) in [
            ("/lib/libc.so.6", ("/lib/libc.so.6", None)),
            ("-lm (/lib/libm.so)", ("/lib/libm.so", None)),
            ("(/lib (old)/libz.a)crc.o", ("/lib (old)/libz.a", Some("crc.o"))),
            ("/lib/libz.a(crc.o)", ("/lib/libz.a", Some("crc.o"))),
            ("trace: /lib/libz.a(crc.o)", ("/lib/libz.a", Some("crc.o"))),
        ] {
            assert_eq!(super::linker_input(line), expected);
        }
    }
}
