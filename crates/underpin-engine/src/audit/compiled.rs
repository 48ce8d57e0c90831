//! What the recorded compile commands say about a binary.
//!
//! A binary may rightly import neither `__stack_chk_fail` nor a `_chk` function,
//! so only the commands can show that a protection was off. A command counts
//! for a binary when its object file's functions are found in it, so a test
//! program or a build tool that is compiled differently fails no binary.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use underpin_base::elf::Symbols;
use underpin_base::{Error, Result, files};

use crate::manifest::Rule;
use crate::store::Compiled;

/// One entry of `compile_commands.json`.
#[derive(Deserialize)]
struct CompileCommand {
    directory: PathBuf,
    file: PathBuf,
    command: String,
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
    /// Reads a compilation database. Sources are named relative to the first of `roots` that holds them.
    pub fn read(database: &Path, roots: &[&Path]) -> Result<Self> {
        if !database.exists() {
            return Ok(Self::default());
        }
        let text = String::from_utf8_lossy(&fs_err::read(database)?).into_owned();
        // The compiler wrapper writes one command a line.
        let entries: serde_json::Result<Vec<CompileCommand>> = match text.starts_with('[') {
            true => serde_json::from_str(&text),
            false => text.lines().map(serde_json::from_str).collect(),
        };
        let entries = entries
            .map_err(|error| Error::new(format!("cannot read {}: {error}", database.display())))?;
        let mut objects = Vec::new();
        for entry in entries.into_iter().filter(|entry| is_c_family(&entry.file)) {
            let arguments = arguments(&entry.command, &entry.directory);
            let object = arguments.iter().skip_while(|argument| *argument != "-o").nth(1);
            let Some(object) =
                object.map(|path| entry.directory.join(path)).filter(|path| path.is_file())
            else {
                continue;
            };
            let source = roots.iter().find_map(|root| entry.file.strip_prefix(root).ok());
            objects.push(Object {
                source: source.map_or_else(|| files::name_of(&entry.file).into(), Path::to_owned),
                target: target_of(&object),
                symbols: Symbols::open(&object)?,
                weak: weaknesses(&arguments),
            });
        }
        objects.sort_by(|a, b| (&a.source, &a.weak).cmp(&(&b.source, &b.weak)));
        Ok(Self(objects))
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
        let mut compiled = Compiled { units: inside.len(), weak: BTreeMap::new() };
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

pub fn is_c_family(file: &Path) -> bool {
    let extension = file.extension().and_then(|extension| extension.to_str());
    matches!(extension, Some("c" | "C" | "cc" | "cpp" | "cxx" | "c++" | "CPP"))
}

/// The command's words, with response files and `-Wp,` lists opened.
fn arguments(command: &str, directory: &Path) -> Vec<String> {
    let words = |text: &str| shlex::Shlex::new(text).collect::<Vec<String>>();
    let opened = words(command).into_iter().flat_map(|word| {
        let file = word
            .strip_prefix('@')
            .and_then(|file| fs_err::read_to_string(directory.join(file)).ok());
        file.map_or_else(|| vec![word], |text| words(&text))
    });
    let (preprocessor, mut all): (Vec<String>, Vec<String>) =
        opened.partition(|word| word.starts_with("-Wp,"));
    // The driver puts these after its own -D and -U options.
    all.extend(preprocessor.iter().flat_map(|list| list.split(',').skip(1).map(str::to_owned)));
    all
}

/// Of contradicting options the last one wins.
pub fn weaknesses(arguments: &[String]) -> BTreeMap<Rule, String> {
    let mut joined: Vec<String> = Vec::new();
    for argument in arguments {
        match joined.last_mut() {
            Some(option) if option == "-D" || option == "-U" => option.push_str(argument),
            _ => joined.push(argument.clone()),
        }
    }
    let last = |prefixes: &[&str]| {
        joined
            .iter()
            .rev()
            .map(String::as_str)
            .find(|word| prefixes.iter().any(|prefix| word.starts_with(prefix)))
    };
    let cause = |found: Option<&str>, wanted: &str| match found {
        Some(flag) => format!("with {flag}"),
        None => format!("without {wanted}"),
    };
    let mut weak = BTreeMap::new();
    let protector = last(&["-fstack-protector", "-fno-stack-protector"]);
    if !matches!(protector, Some("-fstack-protector-all" | "-fstack-protector-strong")) {
        weak.insert(Rule::StackProtector, cause(protector, "-fstack-protector-all"));
    }
    let clash = last(&["-fstack-clash-protection", "-fno-stack-clash-protection"]);
    if clash != Some("-fstack-clash-protection") {
        weak.insert(Rule::StackClash, cause(clash, "-fstack-clash-protection"));
    }
    match (last(&["-D_FORTIFY_SOURCE", "-U_FORTIFY_SOURCE"]), last(&["-O"])) {
        (Some("-D_FORTIFY_SOURCE=2" | "-D_FORTIFY_SOURCE=3"), level @ (None | Some("-O0"))) => {
            weak.insert(
                Rule::Fortify,
                cause(level, "optimisation") + ", which turns fortification off",
            );
        }
        (Some("-D_FORTIFY_SOURCE=2" | "-D_FORTIFY_SOURCE=3"), _) => {}
        (found, _) => _ = weak.insert(Rule::Fortify, cause(found, "-D_FORTIFY_SOURCE")),
    }
    weak
}
