//! What a build has read beyond the inputs of its key. Results of one key that differ in this are variants.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use underpin_base::{Name, Sha256};

/// How many variants of one key a cache keeps.
pub const MAX_VARIANTS: usize = 8;

#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Reads {
    /// A line for each host file: what the build has learnt of it, two spaces and its name.
    /// As text, thousands of lists take little memory.
    host_files: Arc<str>,
    /// Whether the build had a sysroot, which decides where it looked for those files.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub sysroot: bool,
    /// The [digest](super::Output::digest) of each direct need.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub needs: Vec<(Name, Sha256)>,
}

impl Reads {
    pub fn new(
        host_files: &BTreeMap<String, impl std::fmt::Display>,
        sysroot: bool,
        needs: Vec<(Name, Sha256)>,
    ) -> Self {
        let lines: String =
            host_files.iter().map(|(name, answer)| format!("{answer}  {name}\n")).collect();
        Self { host_files: lines.into(), sysroot, needs }
    }

    /// Each file's name, and the answer for it.
    pub fn host_files(&self) -> impl Iterator<Item = (&str, &str)> {
        self.host_files
            .lines()
            .filter_map(|line| line.split_once("  "))
            .map(|(answer, name)| (name, answer))
    }

    /// In their place is an answer that no machine gives, so that the result is not taken for current.
    pub fn without_host_files(&self) -> Self {
        Self { host_files: "unknown  <host files>\n".into(), ..self.clone() }
    }

    pub fn text(&self) -> &str {
        &self.host_files
    }

    /// Tells the variants of a key apart.
    pub fn variant(&self) -> Sha256 {
        let needs: String = self.needs.iter().map(|(_, digest)| digest.to_string()).collect();
        Sha256::of_parts([self.text(), &self.sysroot.to_string(), &needs])
    }
}
