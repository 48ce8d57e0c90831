//! What the recorded compile commands say about a binary.
//!
//! A binary may rightly import neither `__stack_chk_fail` nor a `_chk` function,
//! so only the commands can show that a protection was off. A command counts
//! for a binary when its object file's functions are found in it, so a test
//! program or a build tool that is compiled differently fails no binary.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use underpin_base::elf::{self, Member};
use underpin_base::symbols::Symbols;
use underpin_base::{Elf, Result, Sha256, files};

use crate::builder::Work;
use crate::manifest::Rule;
use crate::store::Compiled;
use crate::toolchain::Language;
use crate::wrapper::{Link, Record};

struct Object {
    source: PathBuf,
    output: PathBuf,
    hash: Sha256,
    symbols: Symbols,
    weak: BTreeMap<Rule, String>,
    stranger: Option<PathBuf>,
}

/// A binary before it is stripped, and what it was made of.
pub struct Makeup<'a> {
    symbols: &'a Symbols,
    /// The build's own object files and archives that went into it, each with the place where it is kept.
    inputs: BTreeMap<PathBuf, PathBuf>,
    /// The ends of the paths of all its object files.
    names: BTreeSet<PathBuf>,
    /// Whether the project has stripped it, which leaves only the functions that it exports.
    is_stripped: bool,
    /// The objects whose functions tell nothing: those for link-time optimisation, and all in a stripped file.
    by_content: Vec<Member>,
}

impl<'a> Makeup<'a> {
    /// `links` are those that have made `file`. An archive has none.
    pub fn new(
        file: &Path,
        elf: &Elf,
        symbols: &'a Symbols,
        links: &[&Link],
        work: &Work,
    ) -> Result<Self> {
        let (mut inputs, mut names) = (BTreeMap::new(), BTreeSet::new());
        for link in links {
            inputs.extend(
                link.inputs
                    .iter()
                    .map(|input| (files::normalise(input), link.kept(&work.root, input))),
            );
            names.extend(link.members.iter().map(|member| files::name_of(member).into()));
            names.insert(link.output.clone());
        }
        inputs.retain(|input, _| input.starts_with(&work.root) && !input.starts_with(work.needs()));
        if links.is_empty() {
            names.extend(elf::member_names(file)?.into_iter().map(PathBuf::from));
            inputs.insert(file.to_owned(), file.to_owned());
        }
        names.extend(inputs.keys().cloned());
        inputs.retain(|_, kept| kept.is_file());
        let (is_stripped, mut by_content) = (elf.is_linked() && !elf.symbol_table, Vec::new());
        for (input, kept) in &inputs {
            for object in elf::objects_in(kept, is_stripped)? {
                if object.name == files::name_of(kept) {
                    by_content.push(Member { name: files::name_of(input), ..object });
                } else if names.contains(Path::new(&object.name)) {
                    by_content.push(object);
                }
            }
        }
        Ok(Self { symbols, inputs, names, is_stripped, by_content })
    }
}

/// The object files that a build compiled.
#[derive(Default)]
pub struct Objects {
    code: Vec<Object>,
    /// The hash of each output, with those of the objects that a partial link has put into it.
    outputs: HashMap<Sha256, Vec<Sha256>>,
    /// Each with its size. It also has what was assembled.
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
    pub fn read(work: &Work, links: &[Link]) -> Result<Self> {
        let (mut this, roots, work) =
            (Self::default(), [work.source(), work.root.clone()], &work.root);
        for record in Record::read_all(work)? {
            let symbols = record.symbols(work)?;
            let Record { source, output, hash, is_linked, weak, stranger } = record;
            let inner = roots.iter().find_map(|root| source.strip_prefix(root).ok());
            let source = inner.map_or_else(|| files::name_of(&source).into(), Path::to_owned);
            this.outputs.insert(hash, Vec::new());
            let known = if is_linked { &mut this.linked_functions } else { &mut this.functions };
            known.extend(sized(&symbols));
            this.code.extend(weak.map(|weak| Object {
                source,
                output,
                hash,
                symbols,
                weak,
                stranger,
            }));
        }
        // A partial link may compile too, and its output is as well known as its inputs are.
        let mut partial = Vec::from_iter(links.iter().filter(|link| link.is_partial));
        while let Some((index, parts)) = partial
            .iter()
            .enumerate()
            .find_map(|(index, link)| Some((index, this.parts_of(link, work)?)))
        {
            let link = partial.swap_remove(index);
            let output = link.kept(work, &link.output);
            if output.is_file() {
                this.functions.extend(sized(&Symbols::open(&output)?));
                this.outputs.insert(Sha256::of_file(&output)?, parts);
            }
        }
        this.code.sort_by(|a, b| (&a.source, &a.weak).cmp(&(&b.source, &b.weak)));
        Ok(this)
    }

    /// The hashes of an object and of what is in it. `None` if no recorded command has made it.
    fn with_parts(&self, object: &Member) -> Option<Vec<Sha256>> {
        self.outputs.get(&object.hash).map(|parts| [&parts[..], &[object.hash]].concat())
    }

    /// The same for the inputs of a link, if all of them are known.
    fn parts_of(&self, link: &Link, work: &Path) -> Option<Vec<Sha256>> {
        let mut parts = Vec::new();
        for input in
            link.inputs.iter().map(|input| link.kept(work, input)).filter(|file| file.is_file())
        {
            let symbols = Symbols::open(&input).ok()?;
            sized(&symbols).all(|function| self.functions.contains(&function)).then_some(())?;
            for object in elf::objects_in(&input, true).ok()? {
                parts.extend(self.with_parts(&object).or((!object.is_slim).then(Vec::new))?);
            }
        }
        Some(parts)
    }

    fn inside(&self, binary: &Makeup<'_>) -> Vec<&Object> {
        let known: HashSet<Sha256> = binary
            .by_content
            .iter()
            .filter_map(|object| self.with_parts(object))
            .flatten()
            .collect();
        let is_inside = |object: &&Object| {
            if known.contains(&object.hash) {
                return true;
            }
            // An object may have only data, and with `-s` a program has no functions left.
            if object.symbols.functions.is_empty() || binary.symbols.functions.is_empty() {
                let name = PathBuf::from(files::name_of(&object.output));
                let (own, linked) = (&object.symbols.variables, &binary.symbols.variables);
                let is_namesake = !own.is_empty()
                    && !binary.symbols.functions.is_empty()
                    && own.is_disjoint(linked);
                return binary.names.contains(&object.output)
                    || binary.names.contains(&name) && !is_namesake;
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
        for (input, kept) in &binary.inputs {
            let mut unseen = BTreeSet::from_iter(sized(&Symbols::open(kept)?).filter(|function| {
                !self.functions.contains(function)
                    && (binary.is_stripped || linked.is_empty() || linked.contains_key(&function.0))
            }));
            if !unseen.is_empty() && Elf::open(kept)?.is_some_and(|elf| elf.is_linked()) {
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
        }
        let mut unseen = Vec::from_iter(&binary.by_content);
        unseen.retain(|object| object.is_slim && !self.outputs.contains_key(&object.hash));
        for archive in of_needs {
            if !unseen.is_empty() && archive.is_file() {
                let audited = elf::objects_in(archive, false)?;
                unseen.retain(|object| audited.iter().all(|other| other.hash != object.hash));
            }
        }
        let kind = |object: &Member| {
            if object.is_bitcode { "LLVM bitcode" } else { "intermediate code" }
        };
        Ok(unseen.first().map(|object| format!("the {} {}", kind(object), object.name)))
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
