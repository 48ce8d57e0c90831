//! What the recorded compile commands say about a binary.
//!
//! A binary may rightly import neither `__stack_chk_fail` nor a `_chk` function,
//! so only the commands can show that a protection was off. A command counts
//! for a binary when its object file's functions are found in it, so a test
//! program or a build tool that is compiled differently fails no binary.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use underpin_base::elf::Symbols;
use underpin_base::{Result, files};

use crate::manifest::Rule;
use crate::store::Compiled;
use crate::wrapper::Record;

struct Object {
    source: PathBuf,
    /// The name of the target that it was compiled for, where its folder tells.
    target: Option<String>,
    symbols: Symbols,
    weak: BTreeMap<Rule, String>,
    stranger: Option<PathBuf>,
}

/// The object files that a build compiled.
#[derive(Default)]
pub struct Objects(Vec<Object>);

impl Objects {
    /// Sources are named relative to the first of `roots` that holds them.
    pub fn read(records: Vec<Record>, roots: &[&Path]) -> Result<Self> {
        let mut objects = Vec::new();
        for Record { source, output, kept, weak, stranger } in records {
            let inner = roots.iter().find_map(|root| source.strip_prefix(root).ok());
            objects.push(Object {
                source: inner.map_or_else(|| files::name_of(&source).into(), Path::to_owned),
                target: target_of(&output),
                symbols: Symbols::open(&kept)?,
                weak,
                stranger,
            });
        }
        objects.sort_by(|a, b| (&a.source, &a.weak).cmp(&(&b.source, &b.weak)));
        Ok(Self(objects))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// `linked` are the symbols of `binary` before it is stripped.
    fn inside(&self, binary: &Path, linked: &Symbols) -> Vec<&Object> {
        let name = stem(&files::name_of(binary)).to_owned();
        let is_inside = |object: &&Object| {
            // With link-time optimisation an object has no functions yet, and with `-s` a program has none left.
            let no_names = object.symbols.functions.is_empty() || linked.functions.is_empty();
            if no_names { object.target.as_ref() == Some(&name) } else { object.is_in(linked) }
        };
        self.0.iter().filter(is_inside).collect()
    }

    /// A source in the binary that only a compiler from outside the toolchain has compiled, and that compiler.
    pub fn by_stranger(&self, binary: &Path, linked: &Symbols) -> Option<(&Path, &Path)> {
        let inside = self.inside(binary, linked);
        inside.iter().find_map(|object| {
            let compiler = object.stranger.as_deref()?;
            let mut twins = inside.iter().filter(|other| other.source == object.source);
            twins.all(|twin| twin.stranger.is_some()).then_some((object.source.as_path(), compiler))
        })
    }

    pub fn within(&self, binary: &Path, linked: &Symbols) -> Compiled {
        let inside = self.inside(binary, linked);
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
