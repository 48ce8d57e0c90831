//! Finds out whether a command failed because of the default flags.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;

use underpin_base::{Result, process};

use super::command_line::{CommandLine, Source};
use super::harden::Invocation;
use super::protections::rule_of;
use crate::manifest::Rule;

pub(super) enum Cause {
    /// The flags bring out warnings, and the project's `-Werror` makes those errors.
    Warnings,
    /// It passes without `NDEBUG`.
    Assertions,
    /// It passes without the flags of these rules.
    Rules(Vec<Rule>),
}

/// `passes` runs the compiler. `None` means that the command fails without the flags too.
pub(super) fn cause(
    invocation: &Invocation<'_>,
    hardened: &[OsString],
    passes: impl Fn(&[OsString]) -> bool,
) -> Option<Cause> {
    let flags = &invocation.settings.flags;
    let defaults = || flags.defaults.iter().chain(&flags.link_defaults).chain(&flags.executable);
    let rule = |word: &OsString| {
        defaults().find(|flag| word == flag.as_str()).and_then(|flag| rule_of(flag))
    };
    // The result must not land where the build would use it.
    let scratch = tempfile::tempdir_in(invocation.settings.work.join("tmp")).ok()?;
    let mut elsewhere = hardened.to_vec();
    if let Some(place) = elsewhere.iter().position(|word| word.as_bytes().starts_with(b"-o")) {
        let length = if elsewhere[place] == "-o" { 2 } else { 1 };
        elsewhere.drain(place..elsewhere.len().min(place + length));
    }
    let passes_without = |rules: &[Rule], more: &[&str]| {
        let is_dropped = |word: &OsString| rule(word).is_some_and(|rule| rules.contains(&rule));
        let kept = elsewhere.iter().enumerate().filter_map(|(index, word)| {
            let governs = word == "-Xarch_host" && elsewhere.get(index + 1).is_some_and(is_dropped);
            (!governs && !is_dropped(word)).then_some(word)
        });
        let more = more
            .iter()
            .chain(&["-o"])
            .map(OsString::from)
            .chain([scratch.path().join("out").into()]);
        passes(&kept.cloned().chain(more).collect::<Vec<OsString>>())
    };
    let all = Vec::from_iter(hardened.iter().filter_map(rule).collect::<BTreeSet<Rule>>());
    // Without assertions, a variable that only they use is unused.
    if !passes_without(&all, &["-UNDEBUG"]) {
        return None;
    }
    if invocation.line.has(&["-Werror"]) && passes_without(&[], &["-Wno-error"]) {
        return Some(Cause::Warnings);
    }
    if !passes_without(&all, &[]) {
        return Some(Cause::Assertions);
    }
    let mut needed = all.clone();
    for rule in all {
        let others: Vec<Rule> = needed.iter().copied().filter(|other| *other != rule).collect();
        if passes_without(&others, &[]) {
            needed = others;
        }
    }
    (!needed.is_empty()).then_some(Cause::Rules(needed))
}

/// `-w` also silences `-Werror=format-security`. These arguments check the sources of such a command again.
pub(super) fn unsilenced(line: &CommandLine) -> Option<Vec<OsString>> {
    let has_code = line.sources().any(|(_, kind)| kind == Source::Code);
    let is_silenced = line.has(&["-w"]) && line.last(&["-Werror=format-security"]).is_some();
    (has_code && is_silenced).then(|| line.without_output(&["-Wno-error", "-fsyntax-only"]))
}

pub(super) fn has_format_error(complaints: &std::fs::File) -> Result<bool> {
    let mut found = false;
    process::lines(complaints, &mut |text| {
        found |= text.contains("error") && text.ends_with("format-security]")
    })?;
    Ok(found)
}
