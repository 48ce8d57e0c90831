//! Finds out what a package asks of its users: from pkg-config if it has .pc files, and else from CMake.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use underpin_base::elf::library_name;
use underpin_base::listing::Listing;
use underpin_base::{Error, Result, dynamic, error, files, process};

use crate::builder::{INSTALL_PREFIX, Work, detect, exports, plain_name};
use crate::manifest::builders::LibraryKind;
use crate::plan::{Compile, Unit};
use crate::store::{Library, Linkage, Usage};

/// A library that defines one of these takes the C library's calls from the whole process.
const INTERPOSED: [&str; 3] = ["malloc", "sigaction", "signal"];

/// Without the package's defines, C and Rust code can disagree with the library on a layout.
const UNANSWERED: &str = "it says which defines the library's users need: patch it, \
    or leave it out by naming the wanted files in `install`";

/// A staged tree.
pub(super) struct Package<'a> {
    pub(super) unit: &'a Unit,
    pub(super) tree: &'a Path,
    pub(super) files: &'a Listing,
    pub(super) libraries: &'a [Library],
}

fn in_prefix(folder: &str) -> PathBuf {
    let folder = files::normalise(folder.as_ref());
    folder.strip_prefix(INSTALL_PREFIX).map_or(folder.clone(), Path::to_owned)
}

/// Makes one word of each of these options and a value that stands apart from it.
fn joined(words: Vec<String>, options: &[&str]) -> Vec<String> {
    let (mut words, mut all) = (words.into_iter(), Vec::new());
    while let Some(word) = words.next() {
        let value = if options.contains(&word.as_str()) { words.next() } else { None };
        all.push(word + &value.unwrap_or_default());
    }
    all
}

/// The library that a word of a link command names.
fn linked_name(word: &str) -> Option<&str> {
    match word.strip_prefix("-l") {
        Some(name) => name.strip_prefix(':').map_or(Some(name), library_name),
        None if word == "-fopenmp" => Some("gomp"),
        None => library_name(word.rsplit_once('/').filter(|_| word.starts_with('/'))?.1),
    }
}

fn add_compile_flags(usage: &mut Usage, library: &str, words: Vec<String>) {
    for word in joined(
        words,
        &["-I", "-D", "-U", "-isystem", "-include", "-idirafter", "-iquote", "-imacros"],
    ) {
        match word.strip_prefix("-I").or(word.strip_prefix("-isystem")) {
            Some(folder) => usage.include_dirs.push(in_prefix(folder)),
            // The user's code may be in the other language.
            None if word.starts_with("-std=") => {}
            None => usage.flags.push((library.to_owned(), word)),
        }
    }
}

fn add_link_flags(usage: &mut Usage, words: &[String]) {
    let mut is_whole = false;
    for word in words.iter().flat_map(|word| {
        word.strip_prefix("-Wl,").map_or(vec![&**word], |list| list.split(',').collect())
    }) {
        if word.ends_with("-whole-archive") || word == "--pop-state" {
            is_whole = word.trim_start_matches('-') == "whole-archive";
        }
        usage.search_dirs.extend(word.strip_prefix("-L").map(in_prefix));
        usage.has_anchor |= ["-u", "--undefined", "--require-defined"]
            .iter()
            .any(|option| word.starts_with(option));
        if let Some(name) = linked_name(word) {
            usage.libraries.push(name.to_owned());
            usage.whole.extend(is_whole.then(|| name.to_owned()));
            let folder = files::folder_of(word.as_ref()).strip_prefix(INSTALL_PREFIX);
            usage.search_dirs.extend(folder.map(files::normalise));
        }
    }
}

impl Package<'_> {
    pub(super) fn usage(&self, recipe: &Compile, work: &Work) -> Result<Usage> {
        let mut usage = Usage::default();
        for path in self.files.keys().filter(|path| path.extension() == Some("pc".as_ref())) {
            self.ask_pkg_config(path, work, &mut usage)?;
        }
        if let Some(said) = exports::failure(work)
            && let Some(path) = self.files.keys().find(|path| exports::is_package(path))
        {
            let error = error!("CMake cannot load {}", path.display()).details(said.lines());
            return Err(error.hint("list in `needs` what the package looks for").hint(UNANSWERED));
        }
        for exports::Answer { compile, link } in exports::answers(work) {
            // A target may be the other kind of a library, or one that has been left out.
            let first = link.iter().find(|word| word.starts_with(INSTALL_PREFIX));
            let is_kept = first.map_or(self.libraries.is_empty(), |file| {
                let kind = if file.ends_with(".a") { Linkage::Static } else { Linkage::Dylib };
                self.libraries.is_empty()
                    || self
                        .libraries
                        .iter()
                        .any(|own| Some(&*own.name) == linked_name(file) && own.linkage == kind)
            });
            if is_kept {
                let own = first.and_then(|file| linked_name(file)).filter(|name| self.has(name));
                add_compile_flags(&mut usage, own.unwrap_or(Usage::ANY), compile);
                add_link_flags(&mut usage, &link);
            }
        }
        if recipe.install.libs.is_empty() {
            usage.optional = self.optional(&usage, recipe.linkage == Some(LibraryKind::Static))?;
        }
        Ok(usage)
    }

    fn has(&self, name: &str) -> bool {
        self.libraries.iter().any(|library| library.name == name)
    }

    /// The twins of the unwanted kind, and the shared libraries that interpose or that the package does not name for its users.
    fn optional(&self, usage: &Usage, wants_static: bool) -> Result<Vec<String>> {
        let names_some = usage.libraries.iter().any(|name| self.has(name));
        let mut optional = Vec::new();
        for library @ Library { name, linkage } in self.libraries {
            let is_static = *linkage == Linkage::Static;
            if is_static != wants_static && library.has_twin(self.libraries) {
                optional.push(name.clone());
            }
            if is_static || optional.contains(name) {
                continue;
            }
            let file = self.tree.join(format!("lib/lib{name}.so"));
            let symbols = dynamic::symbols(&file, &fs_err::read(&file)?).unwrap_or_default();
            let interposes = symbols
                .iter()
                .any(|symbol| symbol.is_defined && INTERPOSED.contains(&symbol.name.as_str()));
            let is_main = plain_name(name) == plain_name(self.unit.dep.name.as_str());
            let is_named =
                usage.libraries.iter().any(|named| Library::stem(named) == Library::stem(name));
            if names_some && !is_named || interposes && !is_main {
                optional.push(name.clone());
            }
        }
        Ok(if optional.len() < self.libraries.len() { optional } else { Vec::new() })
    }

    /// Asks about a copy that requires nothing, since each need answers for itself.
    fn ask_pkg_config(&self, path: &Path, work: &Work, usage: &mut Usage) -> Result<()> {
        let here = Path::new(INSTALL_PREFIX).join(files::folder_of(path));
        // pkg-config refuses a file that lacks one of these, and none bears on the answer.
        let mut text = "Name: 0\nDescription: 0\nVersion: 0\n".to_owned();
        for line in detect::text_of(&self.tree.join(path)).lines() {
            let line = line.replace("${pcfiledir}", &here.to_string_lossy());
            text += &match line.split_once(':').map(|(field, value)| (field.trim(), value)) {
                Some(("Requires", list)) => format!("underpin_public={list}\n"),
                Some(("Requires.private", list)) => format!("underpin_private={list}\n"),
                Some((field @ ("Name" | "Description" | "Version"), own)) => {
                    format!("underpin_{field}={own}\n")
                }
                _ => line + "\n",
            };
        }
        let folder = work.root.join("described");
        files::replace(&folder.join("package.pc"), text.as_bytes())?;
        let is_static = self.libraries.iter().any(|library| library.linkage == Linkage::Static);
        let programs = &self.unit.toolchain.programs;
        let program = programs.locate("pkg-config").ok_or_else(|| {
            Error::new(format!(
                "{} says what the library asks of its users, and pkg-config is not installed",
                path.display()
            ))
            .hint("install the package `pkg-config`")
        })?;
        let ask = |question: &str| -> Result<Vec<String>> {
            let mut command = programs.command(&program);
            command.env("PKG_CONFIG_LIBDIR", &folder).args(is_static.then_some("--static"));
            Ok(shlex::Shlex::new(&process::text(command.args([question, "package"]))?).collect())
        };
        let libs = ask("--libs").map_err(|error| {
            error.about(format!("pkg-config cannot read {}", path.display())).hint(UNANSWERED)
        })?;
        let libs = joined(libs, &["-l", "-L"]);
        // A project also describes the libraries that the manifest has left out.
        let named = Vec::from_iter(libs.iter().filter_map(|word| linked_name(word)));
        let own = named.iter().find(|name| self.has(name));
        let installed = BTreeSet::from_iter(
            self.files.keys().filter_map(|path| library_name(path.file_name()?.to_str()?)),
        );
        if own.is_none()
            && !self.libraries.is_empty()
            && named.iter().any(|name| !installed.contains(name))
        {
            return Ok(());
        }
        add_compile_flags(usage, own.unwrap_or(&Usage::ANY), ask("--cflags")?);
        add_link_flags(usage, &libs);
        for variable in
            ["underpin_public"].into_iter().chain(is_static.then_some("underpin_private"))
        {
            if text.contains(variable) {
                usage
                    .packages
                    .extend(package_names(&ask(&format!("--variable={variable}"))?.join(" ")));
            }
        }
        Ok(())
    }
}

/// The names in a list such as `zlib >= 1.2, libssl`.
fn package_names(list: &str) -> Vec<String> {
    let (list, mut names) = (list.replace(',', " "), Vec::new());
    let mut words = list.split_whitespace();
    while let Some(word) = words.next() {
        if word.ends_with(['<', '>', '=']) {
            words.next();
        }
        names.extend(
            word.split(['<', '>', '=', '!'])
                .next()
                .filter(|name| !name.is_empty())
                .map(str::to_owned),
        );
    }
    names
}
