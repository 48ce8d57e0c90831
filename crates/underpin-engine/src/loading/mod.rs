//! Loads a tree of binaries on paper: it resolves each library and symbol as the loader would, and runs nothing.

mod code;
mod objects;
mod system;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use underpin_base::dynamic::{DynamicSymbol, SymbolKind};
use underpin_base::elf::is_shared_library;
use underpin_base::listing::Content;
use underpin_base::{Error, Name, Result, files};

use self::objects::{Loader, Object, Process};
pub use self::system::System;
use crate::manifest::{Policy, Rule};
use crate::plan::Dep;
use crate::store::{Artifact, Compiled};

/// A file that may be a binary.
pub struct Member<'a> {
    /// How messages name it.
    pub shown: PathBuf,
    /// Where its bytes are now.
    pub file: PathBuf,
    /// `None` for a file of the project itself.
    pub owner: Option<&'a Name>,
    pub policy: &'a Policy,
    pub compiled: Option<&'a Compiled>,
}

/// Files and links by the absolute path that they will have.
#[derive(Default)]
pub struct Layout<'a> {
    pub members: BTreeMap<PathBuf, Member<'a>>,
    links: BTreeMap<PathBuf, PathBuf>,
    /// A folder whose present content the members will replace.
    replaced: Option<PathBuf>,
}

impl<'a> Layout<'a> {
    /// The prefix at `root` as it is with these dependencies in it.
    pub fn of_prefix(root: &Path, deps: impl Iterator<Item = (&'a Dep, &'a Artifact)>) -> Self {
        let mut this = Self { replaced: Some(root.to_owned()), ..Self::default() };
        for (dep, Artifact { root: home, output }) in deps {
            for (path, content) in &output.files {
                match content {
                    Content::Link(target) => _ = this.links.insert(root.join(path), target.clone()),
                    Content::File { executable, .. } if *executable || is_shared_library(path) => {
                        let member = Member {
                            shown: path.clone(),
                            file: home.join(path),
                            owner: Some(&dep.name),
                            policy: &dep.policy,
                            compiled: output.compiled.get(path),
                        };
                        this.members.insert(root.join(path), member);
                    }
                    Content::File { .. } => {}
                }
            }
        }
        this
    }

    /// Starts a process from each member that `is_start` accepts, and fails for what would go wrong in one.
    pub fn check(&self, system: &System, is_start: impl Fn(&Member<'_>) -> bool) -> Result<()> {
        let mut check = Check {
            loader: Loader::new(self, system),
            faults: BTreeMap::new(),
            compared: HashSet::new(),
        };
        for (place, _) in self.members.iter().filter(|(_, member)| is_start(member)) {
            if let Some(process) = check.loader.start(place)? {
                check.undefined(&process)?;
                check.duplicates(&process.objects);
            }
        }
        check.verdict()
    }
}

/// The symbols that break a rule, by the file, the rule, the table that can waive it, and the cause.
type Faults = BTreeMap<(PathBuf, Rule, String, String), BTreeSet<String>>;

struct Check<'a> {
    loader: Loader<'a>,
    faults: Faults,
    compared: HashSet<(PathBuf, PathBuf)>,
}

impl<'a> Check<'a> {
    fn fault(&mut self, member: &Member<'_>, rule: Rule, cause: String, symbol: String) {
        let table = member.owner.map_or("audit".to_owned(), |name| format!("deps.{name}"));
        self.faults.entry((member.shown.clone(), rule, table, cause)).or_default().insert(symbol);
    }

    fn undefined(&mut self, process: &Process<'a>) -> Result<()> {
        let first = &process.objects[0];
        // Nothing else of the tree is there when a program starts, or when a crate's library is opened.
        let is_whole =
            first.is_program() || first.member.is_some_and(|member| member.owner.is_none());
        for object in process.objects.iter().take(if is_whole { usize::MAX } else { 1 }) {
            let Some(member) = object.member else { continue };
            if member.policy.report_only || member.policy.waives(Rule::UndefinedSymbol) {
                continue;
            }
            let mut missing = object.open_imports(process);
            if !missing.is_empty() {
                // A library that this machine lacks may define anything.
                let Some(others) = self.loader.outside(process, !first.is_program())? else {
                    continue;
                };
                missing.retain(|symbol| !others.iter().any(|other| other.defines(symbol)));
            }
            if !missing.is_empty() && !is_whole {
                let all = self.loader.all()?;
                missing.retain(|symbol| !all.iter().any(|host| host.defines(symbol)));
                if !has_host_among(object, &all) {
                    // A host of another project offers a C interface.
                    missing.retain(|symbol| symbol.name.starts_with("_Z"));
                }
                for host in all.iter().filter(|host| {
                    host.elf.needed.iter().any(|name| object.elf.soname.as_ref() == Some(name))
                }) {
                    // What its user has loaded from the system serves it too.
                    let Some(process) =
                        self.loader.start(&host.place)?.filter(|_| !missing.is_empty())
                    else {
                        continue;
                    };
                    let others = self.loader.outside(&process, true)?.unwrap_or_default();
                    missing.retain(|symbol| !others.iter().any(|other| other.defines(symbol)));
                }
            }
            if first.is_python_module() {
                missing.retain(|symbol| !symbol.name.trim_start_matches('_').starts_with("Py"));
            }
            for symbol in missing {
                let version = symbol.version.iter().map(|version| format!("@{version}"));
                let name = symbol.name.clone() + &String::from_iter(version);
                self.fault(
                    member,
                    Rule::UndefinedSymbol,
                    "nothing that is loaded with it defines".to_owned(),
                    name,
                );
            }
        }
        Ok(())
    }

    fn duplicates(&mut self, objects: &[Rc<Object<'a>>]) {
        let libraries = Vec::from_iter(objects.iter().filter(|object| !object.is_program()));
        for (index, second) in libraries.iter().enumerate() {
            for first in &libraries[..index] {
                let (one, other) = (&first.place, &second.place);
                if self.compared.insert((one.min(other).clone(), one.max(other).clone())) {
                    self.compare(first, second);
                }
            }
        }
    }

    fn compare(&mut self, first: &Object<'_>, second: &Object<'_>) {
        let (Some(winner), Some(loser)) = (first.member, second.member) else { return };
        let applies = |rule| !winner.policy.waives(rule) && !loser.policy.waives(rule);
        let other = winner.shown.display();
        if let (Some(theirs), Some(ours)) = (winner.compiled, loser.compiled)
            && applies(Rule::DuplicateState)
        {
            for (archive, variable) in
                ours.state.iter().filter(|(name, _)| theirs.state.contains_key(*name))
            {
                let cause = format!(
                    "it and {other} each hold {archive}, which should be a shared library, with a copy of its variable"
                );
                self.fault(loser, Rule::DuplicateState, cause, variable.clone());
            }
        }
        let are_two =
            winner.owner.is_some() && loser.owner.is_some() && winner.owner != loser.owner;
        let are_vendors = winner.policy.report_only && loser.policy.report_only;
        // The compiler's runtime defines some things only for a library to replace them.
        let has_runtime = [winner, loser]
            .iter()
            .any(|member| member.compiled.is_some_and(|compiled| compiled.prebuilt));
        if !are_two || are_vendors || has_runtime || !applies(Rule::DuplicateSymbol) {
            return;
        }
        for ours in second.symbols.iter().filter(|symbol| is_own_code(symbol)) {
            let mut rivals = first.definitions(ours).filter(|theirs| is_own_code(theirs));
            if rivals.any(|theirs| !code::is_same(first, theirs, second, ours)) {
                let cause = format!("it is loaded with {other}, which has different code for");
                self.fault(loser, Rule::DuplicateSymbol, cause, ours.name.clone());
            }
        }
    }

    fn verdict(self) -> Result<()> {
        const SHOWN: usize = 12;
        if self.faults.is_empty() {
            return Ok(());
        }
        let mut error = Error::new("the load check failed");
        let (mut waivers, mut has_strings) = (BTreeSet::new(), false);
        for ((file, rule, table, cause), symbols) in &self.faults {
            let mut names =
                Vec::from_iter(symbols.iter().take(SHOWN).map(String::as_str)).join(", ");
            if symbols.len() > SHOWN {
                names += &format!(" and {} more", symbols.len() - SHOWN);
            }
            error = error.detail(format!("{}: {rule}: {cause} {names}", file.display()));
            waivers.insert(format!("in `[{table}]` with `waive.{rule} = \"the reason\"`"));
            let names_string = |name: &String| {
                name.starts_with("_Z") && (name.contains("cxx11") || name.contains("Ss"))
            };
            has_strings |= *rule == Rule::UndefinedSymbol && symbols.iter().any(names_string);
        }
        if has_strings {
            error = error.hint("a symbol with a `std::string` in it needs the same `_GLIBCXX_USE_CXX11_ABI` on both sides");
        }
        Err(error
            .hint(format!("fix the cause, or accept it {}", Vec::from_iter(waivers).join(" and "))))
    }
}

/// False for a plugin whose dependency has nothing but plugins.
fn has_host_among(object: &Object<'_>, all: &[Rc<Object<'_>>]) -> bool {
    let owner = |object: &Object<'_>| object.member.and_then(|member| member.owner.cloned());
    let may_be_host = |object: &Object<'_>| {
        let is_in_lib = files::name_of(files::folder_of(&object.place)).starts_with("lib");
        object.is_program() || is_in_lib && files::name_of(&object.place).starts_with("lib")
    };
    all.iter().any(|other| owner(other) == owner(object) && may_be_host(other))
}

/// Leaves out what every file has, and the copies that the loader is meant to choose from.
fn is_own_code(symbol: &DynamicSymbol) -> bool {
    symbol.is_defined
        && !symbol.is_weak
        && symbol.kind != SymbolKind::Other
        && !["_init", "_fini"].contains(&symbol.name.as_str())
}
