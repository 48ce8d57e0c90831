//! What a library asks of its users, as its .pc files say it, or else its exported CMake targets.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use underpin_base::elf::library_name;
use underpin_base::files;

use crate::builder::INSTALL_PREFIX;
use crate::store::{Artifact, Linkage};

pub(super) const ANY: &str = "*";

#[derive(Debug, Default)]
pub(super) struct Usage {
    /// Defines and other flags for the compiler, each after the library that it is for, or [`ANY`].
    pub(super) flags: Vec<(String, String)>,
    /// Below the prefix, or absolute.
    pub(super) include_dirs: Vec<PathBuf>,
    /// The folders of its libraries, likewise.
    pub(super) search_dirs: Vec<PathBuf>,
    /// As for `-l`. The dependency's own are among them.
    pub(super) libraries: Vec<String>,
    /// Those that are to be linked whole.
    pub(super) whole: Vec<String>,
    /// Whether it names a symbol that must be linked although nothing calls it. Cargo can pass that on only as whole archives.
    pub(super) has_anchor: bool,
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

/// Whether the library lies anywhere among the dependency's files.
pub(super) fn installs(artifact: &Artifact, name: &str) -> bool {
    artifact.output.files.keys().any(|path| library_name(&files::name_of(path)) == Some(name))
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
            let named = Vec::from_iter(libs.iter().filter_map(|word| linked_name(word)));
            let own =
                named.iter().find(|name| output.libraries.iter().any(|own| own.name == **name));
            if own.is_none()
                && !output.libraries.is_empty()
                && named.iter().any(|name| !installs(artifact, name))
            {
                continue;
            }
            has_pc = true;
            usage.add_compile_flags(own.unwrap_or(&ANY), words("cflags"));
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

    fn add_compile_flags(&mut self, library: &str, words: Vec<String>) {
        let mut words = words.into_iter();
        while let Some(mut word) = words.next() {
            if ["-I", "-D", "-U", "-isystem", "-include", "-idirafter", "-iquote", "-imacros"]
                .contains(&word.as_str())
            {
                word += &words.next().unwrap_or_default();
            }
            match word.strip_prefix("-I").or(word.strip_prefix("-isystem")) {
                Some(folder) => self.include_dirs.push(in_prefix(folder)),
                // The user's code may be in the other language.
                None if word.starts_with("-std=") => {}
                None => self.flags.push((library.to_owned(), word)),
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
            self.search_dirs.extend(word.strip_prefix("-L").map(in_prefix));
            self.has_anchor |= ["-u", "--undefined", "--require-defined"]
                .iter()
                .any(|option| word.starts_with(option));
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
                let list = evaluate(&list.replace("\\$", "$"));
                for item in list.split(';').filter(|item| !item.is_empty() && !item.contains('$')) {
                    match (property, item.split_once("::")) {
                        ("COMPILE_DEFINITIONS", _) => {
                            self.flags.push((ANY.to_owned(), format!("-D{item}")))
                        }
                        ("COMPILE_OPTIONS", _) => {
                            self.add_compile_flags(ANY, vec![item.to_owned()])
                        }
                        ("LINK_OPTIONS", _) => self.add_link_flags(&[item
                            .replace("LINKER:", "-Wl,")
                            .replace("SHELL:", "")]),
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

/// Evaluates CMake's generator expressions for a release build on Linux, the innermost first.
/// What only CMake could know becomes `$`, and a condition with that in it does not hold.
fn evaluate(text: &str) -> String {
    let mut text = text.to_owned();
    while let Some(start) = text.rfind("$<")
        && let Some(length) = text[start..].find('>')
    {
        let (name, argument) = text[start + 2..start + length].split_once(':').unwrap_or(("$", ""));
        let (mut list, truth) = (argument.split(','), |holds: bool| if holds { "1" } else { "0" });
        let value = match name {
            "1" | "LINK_ONLY" => argument,
            _ if name == "0" || name.contains('$') && !argument.is_empty() => "",
            _ if argument.contains('$') => "$",
            "BOOL" => truth(
                !["", "0", "OFF", "FALSE", "NO", "N"].contains(&&*argument.to_uppercase())
                    && !argument.ends_with("NOTFOUND"),
            ),
            "NOT" => truth(argument == "0"),
            "AND" => truth(list.all(|value| value == "1")),
            "OR" => truth(list.any(|value| value == "1")),
            "PLATFORM_ID" => truth(list.any(|value| value == "Linux")),
            "CONFIG" => truth(list.any(|value| value.eq_ignore_ascii_case("release"))),
            _ => "$",
        };
        text = format!("{}{value}{}", &text[..start], &text[start + length + 1..]);
    }
    text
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
