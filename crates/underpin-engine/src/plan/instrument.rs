//! Debug, coverage and sanitizer builds. Each is a change to a dependency's
//! flags and waivers, and so to its key.

use crate::manifest::{Policy, Rule, Waiver};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Sanitizer {
    Address,
    Undefined,
    Thread,
}

impl Sanitizer {
    fn flag(self) -> &'static str {
        match self {
            Self::Address => "-fsanitize=address",
            Self::Undefined => "-fsanitize=undefined",
            Self::Thread => "-fsanitize=thread",
        }
    }

    /// GCC's runtime library for it.
    pub fn library(self) -> &'static str {
        match self {
            Self::Address => "asan",
            Self::Undefined => "ubsan",
            Self::Thread => "tsan",
        }
    }
}

#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct Instrument {
    pub debug: bool,
    pub coverage: bool,
    pub sanitizers: std::collections::BTreeSet<Sanitizer>,
}

impl Instrument {
    /// What kind of build this is, if it is not one to ship.
    pub fn kind(&self) -> Option<&'static str> {
        let kinds = [
            (self.coverage, "coverage"),
            (!self.sanitizers.is_empty(), "sanitizer"),
            (self.debug, "debug"),
        ];
        kinds.into_iter().find(|(on, _)| *on).map(|(_, kind)| kind)
    }

    /// The libraries that a program must add when it links such code statically.
    pub fn runtime_libraries(&self) -> impl Iterator<Item = &'static str> {
        self.sanitizers
            .iter()
            .map(|sanitizer| sanitizer.library())
            .chain(self.coverage.then_some("gcov"))
    }

    pub(super) fn link_flags(&self) -> Vec<String> {
        let sanitizers = self.sanitizers.iter().map(|sanitizer| sanitizer.flag());
        sanitizers.chain(self.coverage.then_some("--coverage")).map(str::to_owned).collect()
    }

    pub(super) fn compile_flags(&self) -> Vec<String> {
        let more = [
            (!self.sanitizers.is_empty()).then_some("-fno-omit-frame-pointer"),
            // By default that sanitizer prints and goes on, and a test would pass.
            self.sanitizers
                .contains(&Sanitizer::Undefined)
                .then_some("-fno-sanitize-recover=undefined"),
            (self.debug || self.coverage).then_some("-O0"),
        ];
        self.link_flags().into_iter().chain(more.into_iter().flatten().map(str::to_owned)).collect()
    }

    /// Waives the rules that such a build cannot keep.
    pub(super) fn relax(&self, policy: &mut Policy) {
        let Some(kind) = self.kind() else { return };
        // Instrumented code holds the names of its source files and counter files.
        let paths = (!self.link_flags().is_empty()).then_some(Rule::Paths);
        for rule in [Rule::Stripped, Rule::Fortify].into_iter().chain(paths) {
            policy.waivers.insert(rule, Waiver(format!("a {kind} build")));
        }
        policy.system_libs.extend(self.runtime_libraries().map(|name| format!("lib{name}.so")));
    }
}
