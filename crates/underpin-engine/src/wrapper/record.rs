//! Keeps each compile command, and what it made, for the audit.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use underpin_base::symbols::Symbols;
use underpin_base::{Elf, Error, Result, Sha256, elf, files};

use super::command_line::{Action, CommandLine, Source};
use super::protections::weaknesses;
use crate::manifest::Rule;
use crate::toolchain::Language;

const FOLDER: &str = "commands";
/// These two have a file for each content: the symbols of an output, and the source of assembly that a compiler has written.
const SYMBOLS: &str = "symbols";
const ASSEMBLY: &str = "assembly";

/// One source file, as one command compiled it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Record {
    pub source: PathBuf,
    /// The object file, or the binary if the command also linked.
    pub output: PathBuf,
    /// Of the output as the command left it. Makefiles rename, change and delete theirs.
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
            let (source, weak) = match kind {
                Source::Code => {
                    let mut weak = weaknesses(line);
                    // Fortification is a matter of the C library's headers.
                    if line.language_of(input) == Some(Language::Fortran) {
                        weak.remove(&Rule::Fortify);
                    }
                    (source, Some(weak))
                }
                // Assembly that the compiler has written is as hardened as that command made it.
                Source::Assembly => {
                    let written = hash_of(&source)
                        .and_then(|hash| files::read_json(&file_for(work, ASSEMBLY, hash)));
                    written.unwrap_or((source, None))
                }
                _ => continue,
            };
            let implicit = match line.action() {
                Action::Link => "a.out".to_owned(),
                _ => files::name_of(&Path::new(input).with_extension(if line.has(&["-S"]) {
                    "s"
                } else {
                    "o"
                })),
            };
            let output = files::normalise(&folder.join(line.output().unwrap_or(&implicit)));
            if line.has(&["-S"]) {
                let name =
                    hash_of(&output).unwrap_or_else(|| Sha256::of(format!("{source:?} {weak:?}")));
                write_json(&file_for(work, ASSEMBLY, name), &(source, weak))?;
                continue;
            }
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
        let bytes = fs_err::read(&output)?;
        let (hash, stranger) = (Sha256::of(&bytes), stranger.map(Path::to_owned));
        if elf::is_binary(&bytes) && !file_for(work, SYMBOLS, hash).exists() {
            write_json(&file_for(work, SYMBOLS, hash), &Symbols::of(&output, &bytes)?)?;
        }
        let is_linked = line.action() == Action::Link
            && Elf::of(&output, &bytes)?.is_some_and(|elf| elf.is_linked() || line.has(&["-r"]));
        write_json(
            &file_for(work, FOLDER, name),
            &Self { source, output, hash, is_linked, weak, stranger },
        )
    }

    /// Those of the output as the command left it.
    pub fn symbols(&self, work: &Path) -> Result<Symbols> {
        let file = file_for(work, SYMBOLS, self.hash);
        if file.exists() { read_json(&file) } else { Ok(Symbols::default()) }
    }

    pub fn read_all(work: &Path) -> Result<Vec<Self>> {
        let mut all: Vec<Self> = read_folder(&work.join(FOLDER))?;
        let written: Vec<(PathBuf, Option<_>)> = read_folder(&work.join(ASSEMBLY))?;
        // Assembly that was edited or piped on its way still names its source.
        let mut compiled = Vec::new();
        for record in all.iter().filter(|record| record.weak.is_none() && !written.is_empty()) {
            let names = record.symbols(work)?.sources;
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

fn hash_of(file: &Path) -> Option<Sha256> {
    file.is_file().then(|| Sha256::of_file(file).ok()).flatten()
}

pub(super) fn file_for(work: &Path, folder: &str, hash: Sha256) -> PathBuf {
    work.join(folder).join(hash.to_string())
}

fn write_json(file: &Path, value: &impl Serialize) -> Result<()> {
    Ok(files::replace(file, &serde_json::to_vec(value).map_err(Error::new)?[..])?)
}

fn read_json<T: DeserializeOwned>(file: &Path) -> Result<T> {
    serde_json::from_slice(&fs_err::read(file)?).map_err(Error::new)
}

/// The values that the wrapper has kept in a folder, which need not be there.
pub(super) fn read_folder<T: DeserializeOwned>(folder: &Path) -> Result<Vec<T>> {
    let names = if folder.is_dir() { files::list(folder, |_| false)? } else { Vec::new() };
    names.iter().map(|name| read_json(&folder.join(name))).collect()
}
