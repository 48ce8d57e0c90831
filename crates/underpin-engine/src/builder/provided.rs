//! Knows the names by which a project may ask for each of its needs, direct or not.

use std::path::Path;

use underpin_base::elf::library_name;
use underpin_base::{Name, files};

use crate::store::Artifact;

#[derive(Debug, Default)]
pub struct Provided(Vec<(String, Name)>);

/// A library's name without what spellings differ in: `libFoo-2.0`, `FOO` and `foo/foo.h` all give `foo`.
pub fn plain_name(name: &str) -> String {
    let name = name.split('/').next().unwrap_or(name).trim_end_matches(".h").to_lowercase();
    let is_version = |part: &&str| part.starts_with(|c: char| c.is_ascii_digit());
    let mut parts = name.split('-');
    let stem = parts.next().into_iter().chain(parts.take_while(|part| !is_version(part)));
    let letters: String = stem.flat_map(str::chars).filter(char::is_ascii_alphanumeric).collect();
    letters.strip_prefix("lib").or(letters.strip_suffix("lib")).unwrap_or(&letters).to_owned()
}

/// The name of the library, `.pc` file or CMake package at `path`.
fn name_in(path: &Path) -> Option<String> {
    let file = files::name_of(path);
    let package = [".pc", "Config.cmake", "-config.cmake"];
    let name = package.iter().find_map(|ending| file.strip_suffix(ending));
    name.or(library_name(&file)).map(plain_name)
}

impl Provided {
    pub fn new<'a>(needs: impl Iterator<Item = (&'a Name, &'a Artifact)>) -> Self {
        let mut names = Vec::new();
        for (need, Artifact { output, .. }) in needs {
            let is_absent = output.files.is_empty() && output.sdk.is_none();
            if !is_absent {
                let all = output.files.keys().filter_map(|path| name_in(path));
                let all = all.chain([plain_name(need.as_str())]);
                names.extend(all.map(|name| (name, need.clone())));
            }
        }
        Self(names)
    }

    /// The dependency that has what a project calls `wanted`.
    pub fn by(&self, wanted: &str) -> Option<&Name> {
        let wanted = plain_name(wanted);
        self.0.iter().find(|(name, _)| *name == wanted).map(|(_, need)| need)
    }
}
