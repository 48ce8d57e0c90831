//! Keeps each compile command, and what it made, for the audit.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use underpin_base::symbols::Symbols;
use underpin_base::{Elf, Error, Result, Sha256, files};

use super::command_line::{Action, CommandLine, Source};
use super::protections::weaknesses;
use crate::manifest::Rule;
use crate::toolchain::Language;

const FOLDER: &str = "commands";
const ASSEMBLY: &str = "assembly";

/// One source file, as one command compiled it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Record {
    pub source: PathBuf,
    /// The object file, or the binary if the command also linked.
    pub output: PathBuf,
    /// A hard link to the output, since Makefiles rename and delete theirs.
    pub kept: PathBuf,
    /// Of the output as the command left it, since they also overwrite theirs.
    pub hash: Sha256,
    /// Whether the command has also linked, so that its output may have other code too.
    pub is_linked: bool,
    /// `None` for hand-written assembly, to which no protection applies.
    pub weak: Option<BTreeMap<Rule, String>>,
    /// The compiler, if it is not one for the target, or not the pinned one.
    pub stranger: Option<PathBuf>,
}

impl Record {
    pub(super) fn write(
        work: &Path,
        folder: &Path,
        line: &CommandLine,
        stranger: Option<&Path>,
    ) -> Result<()> {
        if line.action() == Action::Preprocess {
            return Ok(());
        }
        for (input, kind) in line.sources() {
            let source = files::normalise(&folder.join(input));
            let weak = match kind {
                Source::Code => {
                    let mut weak = weaknesses(line);
                    // Fortification is a matter of the C library's headers.
                    if line.language_of(input) == Some(Language::Fortran) {
                        weak.remove(&Rule::Fortify);
                    }
                    Some(weak)
                }
                Source::Assembly => None,
                _ => continue,
            };
            if line.has(&["-S"]) {
                let json = serde_json::to_vec(&(source, weak)).map_err(Error::new)?;
                files::replace(
                    &work.join(ASSEMBLY).join(Sha256::of(&json).to_string()),
                    &json[..],
                )?;
                continue;
            }
            let implicit = match line.action() {
                Action::Link => "a.out".to_owned(),
                _ => files::name_of(&Path::new(input).with_extension("o")),
            };
            let output = files::normalise(&folder.join(line.output().unwrap_or(&implicit)));
            if !output.is_file() {
                continue;
            }
            Self::keep(work, source, output, line, weak, stranger)?;
        }
        Ok(())
    }

    pub(super) fn keep(
        work: &Path,
        source: PathBuf,
        output: PathBuf,
        line: &CommandLine,
        weak: Option<BTreeMap<Rule, String>>,
        stranger: Option<&Path>,
    ) -> Result<()> {
        let name = Sha256::of(format!("{source:?} {output:?} {line:?}"));
        let kept = work.join(FOLDER).join(name.to_string());
        hold(&output, &kept)?;
        let (hash, stranger) = (Sha256::of_file(&kept)?, stranger.map(Path::to_owned));
        let is_linked = line.action() == Action::Link
            && Elf::open(&kept)?.is_some_and(|elf| elf.is_linked() || line.has(&["-r"]));
        let record = Self { source, output, kept, hash, is_linked, weak, stranger };
        let json = serde_json::to_vec(&record).map_err(Error::new)?;
        Ok(fs_err::write(record.kept.with_extension("json"), json)?)
    }

    pub fn read_all(work: &Path) -> Result<Vec<Self>> {
        let mut all: Vec<Self> =
            read_folder(&work.join(FOLDER), |name| name.extension().is_some())?;
        let written: Vec<(PathBuf, Option<_>)> = read_folder(&work.join(ASSEMBLY), |_| true)?;
        // Assembly that a compiler has written names its source, and is as hardened as that command made it.
        let mut compiled = Vec::new();
        for record in all.iter().filter(|record| record.weak.is_none() && !written.is_empty()) {
            let names = Symbols::open(&record.kept)?.sources;
            let own = written.iter().filter(|(source, _)| names.contains(&files::name_of(source)));
            compiled.extend(own.cloned().map(|(source, weak)| Self {
                source,
                weak,
                ..record.clone()
            }));
        }
        all.extend(compiled);
        Ok(all)
    }
}

/// Gives a file a second name.
pub(super) fn hold(file: &Path, kept: &Path) -> Result<()> {
    files::create_parent(kept)?;
    files::remove(kept)?;
    // The file may lie on another file system.
    Ok(fs_err::hard_link(file, kept).or_else(|_| fs_err::copy(file, kept).map(drop))?)
}

/// The values that the wrapper has kept as JSON in the `wanted` files of a folder, which need not be there.
pub(super) fn read_folder<T: DeserializeOwned>(
    folder: &Path,
    wanted: fn(&Path) -> bool,
) -> Result<Vec<T>> {
    let names = if folder.is_dir() { files::list(folder, |_| false)? } else { Vec::new() };
    let read = |name| serde_json::from_slice(&fs_err::read(folder.join(name))?).map_err(Error::new);
    names.iter().filter(|name| wanted(name)).map(read).collect()
}
