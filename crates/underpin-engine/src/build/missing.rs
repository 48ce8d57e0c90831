//! Tells which library a failed step has missed, and which of the project's options asks for it.

use std::collections::BTreeSet;

use underpin_base::files;

use super::excerpt::Excerpt;
use crate::builder::{Context, Feature, detect, is_about, plain_name};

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

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && !"_-".contains(c))
}

/// What the error is about. Many probes fail harmlessly, so an earlier one counts only if the error names it.
pub(super) fn blamed(excerpt: &Excerpt) -> Option<String> {
    let error = excerpt.error_text();
    if let Some(name) = not_found(&error).first() {
        return Some((*name).to_owned());
    }
    let named = BTreeSet::from_iter(words(&error).map(plain_name));
    let is_about_last = excerpt.ends_in_probe || error.contains("required package");
    let mut earlier = excerpt.not_found.iter().rev();
    earlier.find(|name| is_about_last || named.contains(&plain_name(name))).cloned()
}

/// Line `number` of a CMake or Meson file, and the conditions under which it runs, the innermost first.
fn conditions(text: &str, number: usize) -> Vec<&str> {
    let mut open = Vec::new();
    for line in text.lines().take(number.saturating_sub(1)) {
        match words(line.trim_start()).next().map(str::to_lowercase).as_deref() {
            Some("if") => open.push(line),
            Some("elseif" | "elif" | "else") => _ = open.pop().map(|_| open.push(line)),
            Some("endif") => _ = open.pop(),
            _ => {}
        }
    }
    open.extend(text.lines().nth(number.saturating_sub(1)));
    open.reverse();
    open
}

/// The feature whose option guards a place in the project's files that the error names.
fn guard<'a>(error: &str, features: &'a [Feature], context: &Context<'_>) -> Option<&'a Feature> {
    let (source, build) = (context.work.source(), context.work.build());
    error.split(' ').find_map(|place| {
        let mut parts = place.split(':');
        let (path, number) = (parts.next()?, parts.next()?.parse().ok()?);
        let files =
            [&context.project, &source, &build].map(|root| files::normalise(&root.join(path)));
        let file = files.iter().find(|file| file.starts_with(&source) && file.is_file())?;
        let text = detect::text_of(file);
        conditions(&text, number).into_iter().find_map(|line| {
            // In a call, only a Meson option's name is in such quotes.
            let is_condition = line.trim_start().to_lowercase().starts_with(['i', 'e']);
            features.iter().find(|Feature { option, .. }| {
                line.contains(&format!("get_option('{option}')"))
                    || is_condition && words(line).any(|word| word == option)
            })
        })
    })
}

/// The settings with which the project does not ask for `name`.
pub(super) fn ways_out(
    name: &str,
    excerpt: &Excerpt,
    features: &[Feature],
    context: &Context<'_>,
) -> Vec<String> {
    let mut ways =
        Vec::from_iter(features.iter().filter(|feature| is_about(&feature.option, name)));
    if ways.is_empty() {
        ways.extend(guard(&excerpt.error_text(), features, context));
    }
    ways.into_iter().map(|feature| feature.off.clone()).collect()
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

    #[test]
    fn a_line_runs_under_the_conditions_that_are_still_open() {
        let text = "if(A)\nif(B)\nendif()\nIF (C)\nelseif(D)\nfail()\nendif()\nendif()\n";
        assert_eq!(super::conditions(text, 6), ["fail()", "elseif(D)", "if(A)"]);
    }
}
