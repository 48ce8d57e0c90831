//! Reads what a CMake project declares, without running it.

use std::collections::BTreeSet;
use std::path::Path;

use underpin_base::{Result, files};

use crate::builder::detect;

/// One call of a command, with `${PROJECT_NAME}` filled in.
struct Call {
    command: String,
    arguments: Vec<String>,
}

pub(super) struct CMakeSource(Vec<Call>);

impl CMakeSource {
    pub(super) fn read(project: &Path) -> Result<Self> {
        let mut listing = files::list(project, |folder| {
            detect::is_aside(project, folder) || files::relative(project, folder).iter().count() > 2
        })?;
        listing.retain(|path| {
            path.ends_with("CMakeLists.txt") || path.extension() == Some("cmake".as_ref())
        });
        listing.sort_by_key(|path| (path.iter().count(), !path.ends_with("CMakeLists.txt")));
        let (mut calls, mut name) = (Vec::new(), String::new());
        for path in listing {
            let text = detect::text_of(&project.join(path));
            let code =
                Vec::from_iter(text.lines().filter(|line| !line.trim_start().starts_with('#')))
                    .join("\n");
            let pieces: Vec<&str> = code.split('(').collect();
            for pair in pieces.windows(2) {
                let command = pair[0].split_whitespace().last().unwrap_or_default().to_lowercase();
                let words = pair[1].split(')').next().unwrap_or_default().split_whitespace();
                let arguments =
                    words.map(|word| word.trim_matches('"').replace("${PROJECT_NAME}", &name));
                let arguments: Vec<String> = arguments.collect();
                if command == "project" && name.is_empty() {
                    name = arguments.first().cloned().unwrap_or_default();
                }
                calls.push(Call { command, arguments });
            }
        }
        Ok(Self(calls))
    }

    /// The booleans that a user can set: by `option`, by a macro of the project's own, or in the cache.
    pub(super) fn options(&self) -> BTreeSet<&str> {
        let declared = self.0.iter().filter_map(|Call { command, arguments }| {
            let has = |word: &str| arguments.iter().any(|argument| argument == word);
            let declares =
                command.contains("option") && !command.ends_with("options") || has("BOOL");
            arguments.iter().find(|argument| *argument != "BOOL").filter(|_| declares)
        });
        let is_name =
            |name: &&str| name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
        declared
            .map(String::as_str)
            .filter(is_name)
            .filter(|name| !name.starts_with("CMAKE_"))
            .collect()
    }

    /// The cached strings, such as `X_LIBRARY_TYPE`, that take `SHARED` or `STATIC`.
    pub(super) fn library_types(&self) -> impl Iterator<Item = &String> {
        let cached = self.0.iter().filter(|call| {
            call.command == "set" && call.arguments.iter().any(|word| word == "CACHE")
        });
        cached.filter_map(|call| call.arguments.first()).filter(|name| is_library_type(name))
    }
}

pub(super) fn is_library_type(name: &str) -> bool {
    name.ends_with("LIBRARY_TYPE") || name.ends_with("LIB_TYPE")
}
