//! What a library asks of its users, as its .pc files say it, or else its exported CMake targets.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use underpin_base::elf::library_name;
use underpin_base::files;

use crate::builder::INSTALL_PREFIX;
use crate::store::{Artifact, Linkage};

#[derive(Debug, Default)]
pub(super) struct Usage {
    /// Defines and other flags for the compiler.
    pub(super) flags: Vec<String>,
    /// Below the prefix, or absolute.
    pub(super) include_dirs: Vec<PathBuf>,
    /// Folders of libraries outside the prefix.
    pub(super) search_dirs: Vec<PathBuf>,
    /// As for `-l`. The dependency's own are among them.
    pub(super) libraries: Vec<String>,
    /// Those that are to be linked whole.
    pub(super) whole: Vec<String>,
    /// The .pc files and the CMake packages that it requires.
    pub(super) packages: Vec<Package>,
}

#[derive(Debug)]
pub(super) enum Package {
    PkgConfig(String),
    CMake(String),
}

impl Package {
    pub(super) fn is_in(&self, artifact: &Artifact) -> bool {
        let wanted = match self {
            Self::PkgConfig(name) => vec![format!("{name}.pc")],
            // A package that one of CMake's own modules finds often has only a .pc file.
            Self::CMake(name) => ["{}config.cmake", "{}-config.cmake", "{}.pc"]
                .map(|form| form.replace("{}", name))
                .into(),
        };
        artifact
            .output
            .files
            .keys()
            .any(|path| wanted.iter().any(|name| files::name_of(path).eq_ignore_ascii_case(name)))
    }
}

fn in_prefix(folder: &str) -> PathBuf {
    let folder = files::normalise(folder.as_ref());
    folder.strip_prefix(INSTALL_PREFIX).map_or(folder.clone(), Path::to_owned)
}

impl Usage {
    pub(super) fn of(artifact: &Artifact) -> Self {
        let output = &artifact.output;
        let is_static = output.libraries.iter().any(|library| library.linkage == Linkage::Static);
        let texts = |extension: &'static str| {
            let paths = output
                .files
                .keys()
                .filter(move |path| path.extension() == Some(extension.as_ref()));
            paths.filter_map(|path| {
                Some((path, files::read_text(&artifact.root.join(path), 1 << 20).ok()?))
            })
        };
        let (mut usage, mut has_pc) = (Self::default(), false);
        for (path, text) in texts("pc") {
            let fields = pc_fields(&text, files::folder_of(path));
            let words = |name: &str| {
                let names = [name.to_owned()]
                    .into_iter()
                    .chain(is_static.then(|| format!("{name}.private")));
                Vec::from_iter(
                    names
                        .filter_map(|name| fields.get(&name))
                        .flat_map(|text| shlex::Shlex::new(text)),
                )
            };
            // A project also describes the libraries that the manifest has left out.
            let libs = words("libs");
            let mut named = libs.iter().filter_map(|word| linked_name(word)).peekable();
            if named.peek().is_some()
                && !output.libraries.is_empty()
                && !named.any(|name| output.libraries.iter().any(|own| own.name == name))
            {
                continue;
            }
            has_pc = true;
            usage.add_compile_flags(words("cflags"));
            usage.add_link_flags(&libs);
            let required = words("requires").join(" ").replace(',', " ");
            let mut required = required.split_whitespace();
            while let Some(word) = required.next() {
                let name = word.split(['<', '>', '=', '!']).next().unwrap_or_default();
                if word.ends_with(['<', '>', '=']) {
                    required.next();
                }
                usage
                    .packages
                    .extend((!name.is_empty()).then(|| Package::PkgConfig(name.to_owned())));
            }
        }
        if !has_pc {
            let kind = match (is_static, output.libraries.is_empty()) {
                (true, _) => "STATIC",
                (_, false) => "SHARED",
                _ => "INTERFACE",
            };
            texts("cmake").for_each(|(_, text)| usage.add_targets(&text, kind));
        }
        usage
    }

    fn add_compile_flags(&mut self, words: Vec<String>) {
        let mut words = words.into_iter();
        while let Some(mut word) = words.next() {
            if ["-I", "-D", "-U", "-isystem", "-include"].contains(&word.as_str()) {
                word += &words.next().unwrap_or_default();
            }
            match word.strip_prefix("-I").or(word.strip_prefix("-isystem")) {
                Some(folder) => self.include_dirs.push(in_prefix(folder)),
                // The user's code may be in the other language.
                None if word.starts_with("-std=") || word.contains(INSTALL_PREFIX) => {}
                None => self.flags.push(word),
            }
        }
    }

    fn add_link_flags(&mut self, words: &[String]) {
        let mut is_whole = false;
        for word in words.iter().flat_map(|word| {
            word.strip_prefix("-Wl,").map_or(vec![&**word], |list| list.split(',').collect())
        }) {
            if word.ends_with("-whole-archive") {
                is_whole = !word.ends_with("-no-whole-archive");
            }
            self.search_dirs.extend(
                word.strip_prefix("-L").map(in_prefix).filter(|folder| folder.is_absolute()),
            );
            if let Some(name) = linked_name(word) {
                self.libraries.push(name.to_owned());
                self.whole.extend(is_whole.then(|| name.to_owned()));
            }
        }
    }

    /// Reads what `install(EXPORT)` has written about the targets of one kind.
    fn add_targets(&mut self, text: &str, kind: &str) {
        for block in text
            .split("\nadd_library(")
            .skip(1)
            .filter(|block| block.split(' ').nth(1) == Some(kind))
        {
            for (property, list) in block
                .lines()
                .filter_map(|line| line.trim().strip_prefix("INTERFACE_")?.split_once(" \""))
            {
                let list = list
                    .strip_suffix('"')
                    .unwrap_or(list)
                    .replace("${_IMPORT_PREFIX}", INSTALL_PREFIX)
                    .replace("\\\"", "\"");
                // Only CMake can evaluate a generator expression. This one marks what an archive needs.
                let mut depth = 0;
                let items = list.split(';').filter_map(|item| {
                    let item = item
                        .strip_prefix("\\$<LINK_ONLY:")
                        .and_then(|item| item.strip_suffix('>'))
                        .unwrap_or(item);
                    let is_plain = depth == 0 && !item.contains('$') && !item.is_empty();
                    depth = (depth + item.matches("$<").count())
                        .saturating_sub(item.matches('>').count());
                    is_plain.then_some(item)
                });
                for item in items {
                    match (property, item.split_once("::")) {
                        ("COMPILE_DEFINITIONS", _) => self.flags.push(format!("-D{item}")),
                        ("COMPILE_OPTIONS", _) => self.add_compile_flags(vec![item.to_owned()]),
                        ("INCLUDE_DIRECTORIES", _) => self.include_dirs.push(in_prefix(item)),
                        ("LINK_LIBRARIES", Some((package, _))) => {
                            self.packages.push(Package::CMake(package.to_owned()))
                        }
                        ("LINK_LIBRARIES", None) if item.starts_with(['-', '/']) => {
                            self.add_link_flags(&[item.to_owned()])
                        }
                        ("LINK_LIBRARIES", None)
                            if !text.contains(&format!("add_library({item} ")) =>
                        {
                            self.libraries.push(item.to_owned())
                        }
                        _ => {}
                    }
                }
            }
        }
    }
}

/// The library that a word of a link command names.
fn linked_name(word: &str) -> Option<&str> {
    match word.strip_prefix("-l") {
        Some(name) => name.strip_prefix(':').map_or(Some(name), library_name),
        None if word == "-fopenmp" => Some("gomp"),
        None => library_name(word.rsplit_once('/').filter(|_| word.starts_with('/'))?.1),
    }
}

/// The fields of a .pc file in `folder` of the prefix, by their name in lower case, with variables filled in.
fn pc_fields(text: &str, folder: &Path) -> BTreeMap<String, String> {
    let mut variables = BTreeMap::from([(
        "pcfiledir".to_owned(),
        format!("{INSTALL_PREFIX}/{}", folder.display()),
    )]);
    let mut fields = BTreeMap::new();
    for line in text.replace("\\\n", "").replace("\\#", "\0").lines() {
        let line = line.split('#').next().unwrap_or_default().replace('\0', "#");
        let Some(at) = line.find([':', '=']) else { continue };
        let mut parts = line[at + 1..].trim().split("${");
        let start = parts.next().unwrap_or_default().to_owned();
        let value =
            parts.filter_map(|part| part.split_once('}')).fold(start, |value, (name, rest)| {
                value + variables.get(name).map_or("", String::as_str) + rest
            });
        if line[at..].starts_with('=') {
            variables.insert(line[..at].trim().to_owned(), value);
        } else {
            fields.insert(line[..at].trim().to_ascii_lowercase(), value);
        }
    }
    fields
}
