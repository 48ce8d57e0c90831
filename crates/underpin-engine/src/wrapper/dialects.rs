//! Fits a hardened command to the languages that GCC and Clang compile besides C and C++.

use std::ffi::OsString;

use underpin_base::Result;

use super::command_line::{Action, Source};
use super::harden::Invocation;
use super::protections::rule_of;
use crate::manifest::Rule;
use crate::toolchain::Language;

const OFFLOAD: [&str; 3] = ["--offload-arch=", "--amdgpu-target=", "--cuda-gpu-arch="];

impl Invocation<'_> {
    /// `hardened` has underpin's flags, as for C.
    pub(super) fn in_dialect(&self, hardened: Vec<OsString>) -> Result<Vec<OsString>> {
        if self.line.action() == Action::Query {
            Ok(hardened)
        } else if self.line.compiles(Language::Hip) {
            self.for_hip(hardened)
        } else if self.language == Language::Fortran || self.line.compiles(Language::Fortran) {
            Ok(self.for_fortran(&hardened))
        } else {
            Ok(hardened)
        }
    }

    /// gfortran writes a source's path into its messages for run-time errors, whatever the prefix maps say.
    fn for_fortran(&self, hardened: &[OsString]) -> Vec<OsString> {
        let has_c = Language::SELECTED.iter().any(|language| self.line.compiles(*language));
        let (places, mut words) = (self.places(), Vec::new());
        for (index, word) in hardened.iter().enumerate() {
            let text = word.to_string_lossy();
            let is_for_c = rule_of(&text) == Some(Rule::FormatSecurity);
            // Make and Ninja know an output by the name that they gave it.
            let is_output = index > 0
                && ["-o", "-MT", "-MQ", "-MF"].iter().any(|option| hardened[index - 1] == *option);
            match text.strip_prefix("-isystem").filter(|folder| !folder.is_empty()) {
                _ if is_for_c && !has_c => {}
                // It looks for modules only in the folders of `-I`, and warns of one that is missing.
                Some(folder) if !has_c && !self.arguments.contains(word) => {
                    if self.folder.join(folder).is_dir() {
                        words.push(places.relative(&format!("-I{folder}").into()));
                    }
                }
                _ if is_output => words.push(word.clone()),
                _ => words.push(places.relative(word)),
            }
        }
        words
    }

    /// Clang gives each flag to the GPU's compile too, which has none of the protections.
    fn for_hip(&self, hardened: Vec<OsString>) -> Result<Vec<OsString>> {
        let (gpu, mut words) = (&self.settings.gpu, Vec::<OsString>::new());
        let (archs, mut has_arch) = (gpu.archs.offload_arch(), false);
        for word in hardened {
            let text = word.to_string_lossy();
            if let Some(arch) = OFFLOAD.iter().find_map(|option| text.strip_prefix(option)) {
                if arch == "native" && gpu.overrules_native(&text, &archs, self.probing)? {
                    continue;
                }
                has_arch = true;
            }
            // Debian's CMake package for HIP names this folder, which must stay behind the C++ library's.
            if text == "/usr/include" && words.pop_if(|last| last == "-isystem").is_some() {
                continue;
            }
            // Stripping cannot reach the debug information of device code.
            let is_for_host = text == "-g"
                || matches!(
                    rule_of(&text),
                    Some(
                        Rule::StackProtector
                            | Rule::StackClash
                            | Rule::ControlFlow
                            | Rule::Fortify
                            | Rule::GlibcxxAssertions
                    )
                );
            if is_for_host
                && !words.last().is_some_and(|last| last.to_string_lossy().starts_with("-Xarch_"))
            {
                words.push("-Xarch_host".into());
            }
            words.push(word);
        }
        if !has_arch {
            words.extend(archs.into_iter().map(OsString::from));
        }
        // By default Clang hashes the source's real path and the whole command into the names of symbols.
        let sources = self.line.sources().filter(|(_, kind)| *kind == Source::Code);
        let mut files = Vec::from_iter(sources.map(|(file, _)| file));
        if self.line.last(&["-cuid=", "-fuse-cuid="]).is_none() {
            if files.len() == 1 {
                files.extend(self.line.output());
                words.push(format!("-cuid={}", self.places().identity(&files)).into());
            } else if !self.line.has(&["-fgpu-rdc"]) {
                words.push("-fuse-cuid=none".into());
            }
        }
        Ok(words)
    }
}
