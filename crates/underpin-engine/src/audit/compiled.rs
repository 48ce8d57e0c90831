//! What the recorded compile commands say about a binary.
//!
//! A binary may rightly import neither `__stack_chk_fail` nor a `_chk` function,
//! so only the commands can show that a protection was off. A command counts
//! for a binary when its object file's functions are found in it, so a test
//! program or a build tool that is compiled differently fails no binary.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use underpin_base::elf;
use underpin_base::symbols::Symbols;
use underpin_base::{Elf, Result, Sha256, files};

use crate::manifest::Rule;
use crate::store::Compiled;
use crate::toolchain::Language;
use crate::wrapper::{Link, Record};

struct Object {
    source: PathBuf,
    output: PathBuf,
    symbols: Symbols,
    weak: BTreeMap<Rule, String>,
    stranger: Option<PathBuf>,
}

/// A binary before it is stripped, and what it was made of.
pub struct Makeup<'a> {
    pub symbols: &'a Symbols,
    /// The build's own object files and archives that went into it.
    pub inputs: BTreeSet<PathBuf>,
    /// The ends of the paths of all its object files.
    pub names: BTreeSet<PathBuf>,
}

/// The object files that a build compiled.
#[derive(Default)]
pub struct Objects {
    code: Vec<Object>,
    /// These two also have what was assembled, and nothing that was changed after its command.
    outputs: HashSet<PathBuf>,
    /// Each with its size.
    functions: HashSet<(String, u64)>,
    /// Those of the files that a compile has also linked. The link's inputs tell where the rest came from.
    linked_functions: HashSet<(String, u64)>,
}

fn sized(symbols: &Symbols) -> impl Iterator<Item = (String, u64)> {
    symbols
        .functions
        .iter()
        .flat_map(|(name, sizes)| sizes.iter().map(|size| (name.clone(), *size)))
}

impl Objects {
    /// Sources are named relative to the first of `roots` that holds them.
    pub fn read(records: Vec<Record>, links: &[Link], roots: &[&Path]) -> Result<Self> {
        let mut this = Self::default();
        for Record { source, output, kept, hash, is_linked, weak, stranger } in records {
            let inner = roots.iter().find_map(|root| source.strip_prefix(root).ok());
            let source = inner.map_or_else(|| files::name_of(&source).into(), Path::to_owned);
            let symbols = Symbols::open(&kept)?;
            if Sha256::of_file(&kept)? == hash {
                this.outputs.insert(output.clone());
                let known =
                    if is_linked { &mut this.linked_functions } else { &mut this.functions };
                known.extend(sized(&symbols));
            }
            this.code.extend(weak.map(|weak| Object { source, output, symbols, weak, stranger }));
        }
        // A partial link may compile too, and its output is as well known as its inputs are.
        let mut partial =
            Vec::from_iter(links.iter().filter(|link| link.is_partial && link.output.is_file()));
        while let Some(index) =
            partial.iter().position(|link| link.inputs.iter().all(|input| this.knows(input)))
        {
            this.functions.extend(sized(&Symbols::open(&partial.swap_remove(index).output)?));
        }
        this.code.sort_by(|a, b| (&a.source, &a.weak).cmp(&(&b.source, &b.weak)));
        Ok(this)
    }

    fn knows(&self, object: &Path) -> bool {
        let has_all = |symbols| sized(&symbols).all(|function| self.functions.contains(&function));
        !object.is_file() || Symbols::open(object).is_ok_and(has_all)
    }

    fn inside(&self, binary: &Makeup<'_>) -> Vec<&Object> {
        let is_inside = |object: &&Object| {
            // With link-time optimisation an object has no functions yet, and with `-s` a program has none left.
            if object.symbols.functions.is_empty() || binary.symbols.functions.is_empty() {
                let name = PathBuf::from(files::name_of(&object.output));
                return binary.names.contains(&object.output) || binary.names.contains(&name);
            }
            object.is_in(binary.symbols)
        };
        self.code.iter().filter(is_inside).collect()
    }

    /// A source in the binary that only a compiler from outside the toolchain has compiled, and that compiler.
    pub fn by_stranger(&self, binary: &Makeup<'_>) -> Option<(&Path, &Path)> {
        let inside = self.inside(binary);
        inside.iter().find_map(|object| {
            let compiler = object.stranger.as_deref()?;
            let mut twins = inside.iter().filter(|other| other.source == object.source);
            twins.all(|twin| twin.stranger.is_some()).then_some((object.source.as_path(), compiler))
        })
    }

    /// The first input with code in the binary that no recorded command has made.
    fn unseen(&self, binary: &Makeup<'_>, of_needs: &[PathBuf]) -> Result<Option<String>> {
        let linked = &binary.symbols.functions;
        for input in binary.inputs.iter().filter(|file| file.is_file()) {
            let mut unseen =
                BTreeSet::from_iter(sized(&Symbols::open(input)?).filter(|function| {
                    !self.functions.contains(function)
                        && (linked.is_empty() || linked.contains_key(&function.0))
                }));
            if !unseen.is_empty() && Elf::open(input)?.is_some_and(|elf| elf.is_linked()) {
                unseen.retain(|function| !self.linked_functions.contains(function));
            }
            // A project may merge a needed archive, which has had its own audit, into one of its own.
            for archive in of_needs {
                if !unseen.is_empty() && archive.is_file() {
                    unseen = &unseen - &sized(&Symbols::open(archive)?).collect();
                }
            }
            if let Some((name, _)) = unseen.first() {
                return Ok(Some(format!("the function {name} of {}", files::name_of(input))));
            }
            let is_made = |name: &String| self.outputs.iter().any(|output| output.ends_with(name));
            if let Some(name) = elf::bitcode_in(input)?.iter().find(|name| !is_made(name)) {
                return Ok(Some(format!("the LLVM bitcode {name}")));
            }
        }
        Ok(None)
    }

    /// `of_needs` are the static libraries that the build was given.
    pub fn within(&self, binary: &Makeup<'_>, of_needs: &[PathBuf]) -> Result<Compiled> {
        let (inside, unseen) = (self.inside(binary), self.unseen(binary, of_needs)?);
        let mut compiled = Compiled { units: inside.len(), unseen, ..Compiled::default() };
        for row in Language::ALL.map(Language::row) {
            if let Some((_, function)) =
                row.toolkit.as_ref().and_then(|toolkit| toolkit.static_runtime)
                && binary.symbols.functions.contains_key(function)
            {
                compiled.static_runtimes.push(row.title.to_owned());
            }
        }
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
        if let (true, Some(first)) = (inside.is_empty(), self.code.first()) {
            for (rule, cause) in &first.weak {
                if self.code.iter().all(|object| object.weak.contains_key(rule)) {
                    compiled.weak.insert(*rule, format!("every file was compiled {cause}"));
                }
            }
        }
        Ok(compiled)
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
