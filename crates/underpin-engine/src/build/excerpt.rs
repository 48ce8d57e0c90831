//! Reads a build tool's output: its progress, and the lines that explain a failure.

use std::collections::VecDeque;

use underpin_base::Error;
use underpin_source::http;

use super::advice;
use crate::builder::NO_DOWNLOADS;
use crate::wrapper::{HINT, WRAPPER};

const SHOWN: usize = 16;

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
    /// The most specific advice so far, with its rank.
    advice: Option<(usize, String)>,
    /// The last address in the output, for a download that has failed.
    url: Option<String>,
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
        const NOISE: [&str; 7] = [
            "Running with expanded trace",
            "Running with trace",
            "Trace will be written",
            "FAILED: ",
            "ninja: build stopped",
            "-- ",
            "See also ",
        ];
        let is_command = line.contains(WRAPPER);
        let failed =
            !self.from_first_error.is_empty() || ERRORS.iter().any(|sign| line.contains(sign));
        let found = advice::for_line(&line)
            .filter(|(rank, _)| !is_command && (failed || advice::is_certain(*rank)));
        self.advice = self.advice.take().into_iter().chain(found).min();
        if let Some(url) = line
            .split(|c: char| c.is_whitespace() || "'\"".contains(c))
            .find(|word| word.contains("://") && *word != NO_DOWNLOADS)
        {
            self.url = Some(http::redact(url.trim_start_matches("url=")));
        }
        if line.trim().is_empty()
            || is_command
            || line.contains(HINT)
            || NOISE.iter().any(|noise| line.starts_with(noise))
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

    /// `options` are the manifest's keys for the project's own options.
    pub(super) fn explain(self, error: Error, options: &[&str]) -> Error {
        let shown =
            if self.from_first_error.is_empty() { self.last.into() } else { self.from_first_error };
        let advice =
            self.advice.or_else(|| shown.iter().filter_map(|line| advice::for_line(line)).min());
        let error = error.details(shown);
        let Some((_, hint)) = advice else { return error };
        let wanted = self
            .url
            .filter(|_| hint.contains("download"))
            .map(|url| format!("it tried to download {url}"));
        error.details(wanted).hint(hint.replace("{options}", &options.join("` or `")))
    }
}
