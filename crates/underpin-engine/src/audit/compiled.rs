//! What the recorded compile commands say about a binary.
//!
//! A binary may rightly import neither `__stack_chk_fail` nor a `_chk` function,
//! so only the commands can show that a protection was off. A command counts
//! for a binary when its object file's functions are found in it, so a test
//! program or a build tool that is compiled differently fails no binary.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use underpin_base::elf::Symbols;
use underpin_base::{Result, files};

use crate::manifest::Rule;
use crate::store::Compiled;
use crate::wrapper::{CommandLine, Record, is_c_family, weaknesses};

/// One entry of `compile_commands.json`.
#[derive(Deserialize)]
pub struct CompileCommand {
    directory: PathBuf,
    file: PathBuf,
    command: String,
}

impl CompileCommand {
    pub fn read_all(database: &Path) -> Vec<Self> {
        files::read_json(database).unwrap_or_default()
    }

    /// Its arguments, and the object file.
    pub fn parse(&self) -> (CommandLine, PathBuf) {
        let line = CommandLine::parse(shlex::Shlex::new(&self.command), &self.directory);
        let output = files::normalise(&self.directory.join(line.output().unwrap_or_default()));
        (line, output)
    }
}

struct Object {
    source: PathBuf,
    /// The name of the target that it was compiled for, where its folder tells.
    target: Option<String>,
    symbols: Symbols,
    weak: BTreeMap<Rule, String>,
}

/// The object files that a build compiled.
#[derive(Default)]
pub struct Objects(Vec<Object>);

impl Objects {
    /// Takes the compiler wrapper's records. A compilation database adds the commands that went around it.
    /// Sources are named relative to the first of `roots` that holds them.
    pub fn read(mut records: Vec<Record>, database: &Path, roots: &[&Path]) -> Result<Self> {
        let recorded: BTreeSet<PathBuf> =
            records.iter().map(|record| record.output.clone()).collect();
        for entry in
            CompileCommand::read_all(database).into_iter().filter(|entry| is_c_family(&entry.file))
        {
            let (line, output) = entry.parse();
            if output.is_file() && !recorded.contains(&output) {
                records.push(Record {
                    source: entry.file,
                    kept: output.clone(),
                    output,
                    weak: weaknesses(&line),
                });
            }
        }
        let mut objects = Vec::new();
        for Record { source, output, kept, weak } in records {
            let inner = roots.iter().find_map(|root| source.strip_prefix(root).ok());
            objects.push(Object {
                source: inner.map_or_else(|| files::name_of(&source).into(), Path::to_owned),
                target: target_of(&output),
                symbols: Symbols::open(&kept)?,
                weak,
            });
        }
        objects.sort_by(|a, b| (&a.source, &a.weak).cmp(&(&b.source, &b.weak)));
        Ok(Self(objects))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// `linked` are the symbols of `binary` before it is stripped.
    pub fn within(&self, binary: &Path, linked: &Symbols) -> Compiled {
        let name = stem(&files::name_of(binary)).to_owned();
        let is_inside = |object: &&Object| {
            // With link-time optimisation an object has no functions yet, and with `-s` a program has none left.
            let no_names = object.symbols.functions.is_empty() || linked.functions.is_empty();
            if no_names { object.target.as_ref() == Some(&name) } else { object.is_in(linked) }
        };
        let inside: Vec<&Object> = self.0.iter().filter(is_inside).collect();
        let mut compiled = Compiled { units: inside.len(), ..Compiled::default() };
        for object in &inside {
            for (rule, cause) in &object.weak {
                // The same source, compiled with the protection, fits the binary just as well.
                let has_twin = inside
                    .iter()
                    .any(|other| other.source == object.source && !other.weak.contains_key(rule));
                if !has_twin {
                    compiled.weak.entry(*rule).or_insert_with(|| {
                        format!("{} was compiled {cause}", object.source.display())
                    });
                }
            }
        }
        // Whichever commands made it, they all lack this.
        if let (true, Some(first)) = (inside.is_empty(), self.0.first()) {
            for (rule, cause) in &first.weak {
                if self.0.iter().all(|object| object.weak.contains_key(rule)) {
                    compiled.weak.insert(*rule, format!("every file was compiled {cause}"));
                }
            }
        }
        compiled
    }
}

impl Object {
    fn is_in(&self, linked: &Symbols) -> bool {
        if !linked.sources.is_empty()
            && !self.symbols.sources.is_empty()
            && linked.sources.is_disjoint(&self.symbols.sources)
        {
            return false;
        }
        // The linker may drop functions, but does not change the size of one that it keeps.
        let kept = self.symbols.functions.iter().filter_map(|(name, sizes)| {
            let found = linked.functions.get(name)?;
            Some(sizes.iter().any(|size| found.contains(size)))
        });
        let (same, different): (Vec<bool>, Vec<bool>) = kept.partition(|same| *same);
        // Inline functions and static ones can share a name with another object's.
        same.len() > different.len()
    }
}

/// `demo` of `libdemo.so.1`.
fn stem(name: &str) -> &str {
    let name = name.strip_prefix("lib").unwrap_or(name);
    name.split(".so").next().unwrap_or(name).trim_end_matches(".a")
}

/// CMake keeps a target's objects in `TARGET.dir`, and Meson in `FILE.p`.
fn target_of(object: &Path) -> Option<String> {
    let mut folders = object.iter().rev().filter_map(|folder| folder.to_str());
    folders
        .find_map(|folder| folder.strip_suffix(".dir").or(folder.strip_suffix(".p")))
        .map(|name| stem(name).to_owned())
}
