//! Reads a build tool's output: its progress, and the lines that explain a failure.

use std::collections::VecDeque;

use underpin_base::Error;

use crate::builder::WRAPPER;

const SHOWN: usize = 16;

/// What CMake says when a program is missing, and the package that has it.
const MISSING_TOOLS: [(&str, &str); 10] = [
    ("Unknown compiler(s)", "g++"),
    ("pkg-config script could not be found", "pkg-config"),
    ("No CMAKE_CXX_COMPILER could be found", "g++"),
    ("CMAKE_CXX_COMPILER not set", "g++"),
    ("Could NOT find PkgConfig", "pkg-config"),
    ("pkg-config tool not found", "pkg-config"),
    ("Could NOT find Python", "python3"),
    ("Could NOT find Perl", "perl"),
    ("Could NOT find BISON", "bison"),
    ("Could NOT find FLEX", "flex"),
];

/// Ninja's `[3/40]` or make's `[ 7%]`.
pub(super) fn progress(line: &str) -> Option<(u64, u64)> {
    let (inside, _) = line.strip_prefix('[')?.split_once("] ")?;
    let (done, total) =
        inside.split_once('/').or(inside.strip_suffix('%').map(|done| (done, "100")))?;
    Some((done.trim().parse().ok()?, total.parse().ok()?))
}

/// Keeps the lines from the first error on, and the last lines in case none looks like one.
#[derive(Default)]
pub(super) struct Excerpt {
    from_first_error: Vec<String>,
    last: VecDeque<String>,
    missing_package: Option<&'static str>,
    cannot_load: bool,
}

impl Excerpt {
    pub(super) fn push(&mut self, line: String) {
        const ERRORS: [&str; 8] = [
            "error:",
            "ERROR:",
            "***Failed",
            "CMake Error",
            "undefined reference",
            "multiple definition",
            "ld: cannot find",
            "No rule to make",
        ];
        const NOISE: [&str; 4] = ["FAILED: ", "ninja: build stopped", "-- ", "See also "];
        if !self.from_first_error.is_empty() || ERRORS.iter().any(|sign| line.contains(sign)) {
            let known = MISSING_TOOLS.iter().find(|(sign, _)| line.contains(sign));
            self.missing_package = self.missing_package.or(known.map(|(_, package)| *package));
        }
        self.cannot_load |= line.contains("error while loading shared libraries");
        let is_command = line.contains(WRAPPER);
        if line.trim().is_empty() || is_command || NOISE.iter().any(|noise| line.starts_with(noise))
        {
            return;
        }
        let line: String = line.chars().take(300).collect();
        let started = !self.from_first_error.is_empty();
        if self.from_first_error.len() < SHOWN
            && (started || ERRORS.iter().any(|sign| line.contains(sign)))
        {
            // The linker's driver reports only that the linker failed; the cause is just above.
            if !started && line.contains("error: ld returned") {
                self.from_first_error.extend(self.last.iter().rev().take(3).rev().cloned());
            }
            self.from_first_error.push(line.clone());
        }
        if self.last.len() == SHOWN {
            self.last.pop_front();
        }
        self.last.push_back(line);
    }

    pub(super) fn explain(self, error: Error) -> Error {
        let error = if self.from_first_error.is_empty() {
            error.details(self.last)
        } else {
            error.details(self.from_first_error)
        };
        if self.cannot_load {
            return error.hint("for a program that the build runs, set `env.LD_LIBRARY_PATH = \"{deps.NAME.root}/lib\"`");
        }
        match self.missing_package {
            Some(package) => error.hint(format!("install the package `{package}`")),
            None => error,
        }
    }
}
