//! Reads a build tool's output: its progress, and the lines that explain a failure.

use std::collections::VecDeque;
use std::path::Path;

use underpin_source::http;

use crate::builder::detect;
use crate::wrapper::HINT;

const SHOWN: usize = 16;
const PROBES_KEPT: usize = 1024;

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

/// What build tools print before the name of something that they cannot find.
const SIGNS: [&str; 9] = [
    "Could NOT find ",
    "configuration file provided by \"",
    "cannot find -l",
    "No package '",
    "Package '",
    "Dependency \"",
    "static library '",
    "Program '",
    "fatal error: ",
];

/// The libraries, programs and headers that `text` reports as not found.
pub(super) fn not_found(text: &str) -> Vec<&str> {
    if let Some(check) = text.strip_prefix("checking for ") {
        let subject = check.strip_suffix("... no").unwrap_or_default();
        let name = subject.split_once(" in -l").map_or(subject, |(_, library)| library);
        // pkg-config's checks go by a variable in capitals.
        let is_library = name != subject
            || name.starts_with("lib")
            || name.ends_with(".h")
            || name.starts_with(|c: char| c.is_ascii_uppercase());
        return Vec::from_iter((is_library && !name.contains(' ')).then_some(name));
    }
    if let Some((name, verdict)) =
        text.strip_prefix("Run-time dependency ").and_then(|rest| rest.split_once(' '))
    {
        return Vec::from_iter(verdict.starts_with("found: NO").then_some(name));
    }
    let mut names = Vec::new();
    for sign in SIGNS {
        for rest in text.split(sign).skip(1) {
            let name = rest.trim_start_matches('\'').split([' ', ',', ':', '"', '\'']).next();
            names.extend(name.filter(|name| sign != "fatal error: " || name.ends_with(".h")));
        }
    }
    names
}

/// What the last check before a configure script's error has printed, which only its log has.
pub(super) fn of_config_log(file: &Path) -> Vec<String> {
    const KEPT: usize = 6;
    let text = detect::text_of(file);
    let lines = Vec::from_iter(text.lines());
    let is_own = |line: &str, word: &str| {
        line.strip_prefix("configure:")
            .and_then(|rest| rest.split_once(": "))
            .is_some_and(|(_, rest)| rest.starts_with(word))
    };
    let Some(end) = lines.iter().position(|line| is_own(line, "error: ")) else {
        return Vec::new();
    };
    let start = lines[..end].iter().rposition(|line| is_own(line, "checking ")).unwrap_or(end);
    let said = lines[start..end]
        .iter()
        .filter(|line| !line.starts_with("configure:") && !line.starts_with('|'));
    let said = said.filter(|line| line.starts_with(|c: char| !c.is_whitespace())).take(KEPT);
    said.map(|line| format!("config.log: {}", String::from_iter(line.chars().take(300)))).collect()
}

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
    in_cmake_warning: bool,
    after_failure: bool,
    /// What the latest probes have not found.
    pub(super) not_found: VecDeque<String>,
    /// Whether the last of those came right before the first error.
    pub(super) ends_in_probe: bool,
    pub(super) wrapper_hint: Option<String>,
    /// The last address in the output.
    pub(super) url: Option<String>,
}

fn push_within(list: &mut VecDeque<String>, limit: usize, item: String) {
    if list.len() == limit {
        list.pop_front();
    }
    list.push_back(item);
}

impl Excerpt {
    pub(super) fn push(&mut self, line: &str) {
        if let Some((_, hint)) = line.split_once(HINT) {
            self.wrapper_hint.get_or_insert(hint.to_owned());
            return;
        }
        // Ninja repeats the whole command of a compile that has failed.
        let follows_failure =
            std::mem::replace(&mut self.after_failure, line.starts_with("FAILED: "));
        if line.trim().is_empty() || follows_failure && line.contains(" -o ") {
            return;
        }
        if let Some(url) = line
            .split(|c: char| c.is_whitespace() || "'\"".contains(c))
            .find(|word| word.contains("://"))
        {
            self.url = Some(http::redact(url.trim_start_matches("url=")));
        }
        let line: String = line.chars().take(300).collect();
        let started = !self.from_first_error.is_empty();
        if !started && !ERRORS.iter().any(|sign| line.contains(sign)) {
            let names = not_found(&line);
            self.ends_in_probe = line.starts_with("checking ") && !names.is_empty();
            for name in names {
                push_within(&mut self.not_found, PROBES_KEPT, name.to_owned());
            }
        }
        if !line.starts_with(' ') && !line.starts_with("Call Stack") {
            self.in_cmake_warning = line.starts_with("CMake") && line.contains(" Warning");
        }
        if self.in_cmake_warning || NOISE.iter().any(|noise| line.starts_with(noise)) {
            return;
        }
        if self.from_first_error.len() < SHOWN
            && (started || ERRORS.iter().any(|sign| line.contains(sign)))
        {
            // The linker's driver reports only that the linker failed; the cause is just above.
            if !started && line.contains("error: ld returned") {
                self.from_first_error.extend(self.last.iter().rev().take(3).rev().cloned());
            }
            self.from_first_error.push(line.clone());
        }
        push_within(&mut self.last, SHOWN, line);
    }

    pub(super) fn lines(&self) -> Vec<&String> {
        if self.from_first_error.is_empty() {
            self.last.iter().collect()
        } else {
            self.from_first_error.iter().collect()
        }
    }

    pub(super) fn recent_text(&self) -> String {
        Vec::from_iter(self.last.iter().map(String::as_str)).join(" ")
    }

    /// The shown lines as one line, since CMake breaks its messages anywhere.
    pub(super) fn error_text(&self) -> String {
        let lines = self.lines().into_iter().filter(|line| !line.starts_with("checking "));
        Vec::from_iter(lines.flat_map(|line| line.split_whitespace())).join(" ")
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_tool_names_what_it_has_not_found() {
        for (line, name) in [
            ("-- Could NOT find GSSAPI (missing: GSSAPI_LIBRARY)", "GSSAPI"),
            ("meson.build:2:0: ERROR: Dependency \"zlib\" not found, tried pkgconfig", "zlib"),
            ("checking for SSL_new in -lssl... no", "ssl"),
            ("checking for libpsl... no", "libpsl"),
            ("checking for libpsl... yes", ""),
            ("checking for sysroot... no", ""),
            ("Run-time dependency zlib found: NO (tried pkgconfig)", "zlib"),
            ("a.c:1:10: fatal error: 'zlib.h' file not found", "zlib.h"),
            ("cc: fatal error: no input files", ""),
        ] {
            assert_eq!(super::not_found(line).concat(), name, "{line}");
        }
    }
}
