//! Rewrites a command of NASM, which has no prefix maps and asks for an executable stack by default.

use std::ffi::OsString;
use std::path::PathBuf;

use underpin_base::{Result, files};

use super::harden::Invocation;
use crate::toolchain::Language;

const STACK_NOTE: &str =
    "[section .note.GNU-stack noalloc noexec nowrite progbits]\n[section .text]\n";

pub(super) struct Assembly {
    pub(super) arguments: Vec<OsString>,
    /// The source and the object file, if it makes one.
    pub(super) files: Option<(PathBuf, PathBuf)>,
}

pub(super) fn command(invocation: &Invocation<'_>) -> Result<Assembly> {
    let (places, mut words) = (invocation.places(), invocation.arguments.iter());
    let (mut arguments, mut source, mut output) = (Vec::new(), None, None);
    let (mut is_elf, mut assembles) = (false, true);
    while let Some(word) = words.next() {
        let text = word.to_string_lossy();
        let takes_next = ["-o", "-f", "-F", "-l", "-MT", "-MQ", "-MF", "-D", "-d", "-U", "-u"]
            .contains(&&*text)
            || text == "-MD"
                && words
                    .as_slice()
                    .first()
                    .is_some_and(|next| next.to_string_lossy().ends_with(".d"));
        let next = if takes_next { words.next() } else { None };
        let value = |option: &str| {
            let joined = text.strip_prefix(option)?;
            Some(next.map_or(joined.to_owned(), |next| next.to_string_lossy().into_owned()))
        };
        is_elf |= value("-f").is_some_and(|format| format.starts_with("elf"));
        output = value("-o").map(PathBuf::from).or(output);
        assembles &= !["-E", "-e", "-M", "-MG"].contains(&&*text);
        // Its debug information has the source's real folder, which would reach the build id.
        if text.starts_with("-g") || text.starts_with("-F") {
            if text == "-g" && words.as_slice().first().is_some_and(|next| next == "dwarf2") {
                words.next();
            }
            continue;
        }
        let is_file = !text.starts_with('-') && invocation.folder.join(word).is_file();
        if is_file
            && (source.is_none() || Language::of_source(word.as_ref()) == Some(Language::Nasm))
        {
            source = Some(PathBuf::from(word));
        }
        arguments.push(places.relative(word));
        arguments.extend(next.cloned());
    }
    let Some(source) = source.filter(|_| is_elf && assembles) else {
        return Ok(Assembly { arguments, files: None });
    };
    if invocation.assembler_flag().is_some() {
        let note = places.work.join("tmp/stack-note.inc");
        if !note.exists() {
            files::replace(&note, STACK_NOTE.as_bytes())?;
        }
        arguments.insert(0, places.relative(&format!("-P{}", note.display()).into()));
    }
    let output = output.unwrap_or_else(|| source.with_extension("o"));
    Ok(Assembly { arguments, files: Some((source, output)) })
}
