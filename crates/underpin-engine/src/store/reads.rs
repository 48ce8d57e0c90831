//! What a build has read beyond the inputs of its key. Results of one key that differ in this are variants.

use std::fmt::Display;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use underpin_base::{Name, Sha256};

/// How many variants of one key a cache keeps.
pub const MAX_VARIANTS: usize = 8;

/// A line for each question: the answer, two spaces and the file's name. As text, thousands of lists take little memory.
#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Answers(Arc<str>);

impl<N: Display, A: Display> FromIterator<(N, A)> for Answers {
    fn from_iter<I: IntoIterator<Item = (N, A)>>(answers: I) -> Self {
        let lines = answers.into_iter().map(|(name, answer)| format!("{answer}  {name}\n"));
        Self(String::from_iter(lines).into())
    }
}

impl Answers {
    /// Each file's name, and the answer for it.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.lines().filter_map(|line| line.split_once("  ")).map(|(answer, name)| (name, answer))
    }

    pub fn text(&self) -> &str {
        &self.0
    }
}

#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Reads {
    pub host_files: Answers,
    /// Whether the build had a sysroot, which decides where it looked for those files.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub sysroot: bool,
    /// The [digest](super::Output::digest) of each direct need, when the result was last found to fit.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub needs: Vec<(Name, Sha256)>,
    /// What it has read of all its needs. `None` if the watcher may have missed some of that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub need_files: Option<Answers>,
}

impl Reads {
    /// In their place is an answer that no machine gives, so that the result is not taken for current.
    pub fn without_files(&self) -> Self {
        let host_files = Answers::from_iter([("<host files>", "unknown")]);
        Self { host_files, need_files: None, ..self.clone() }
    }

    /// Tells the variants of a key apart.
    pub fn variant(&self) -> Sha256 {
        let needs = match &self.need_files {
            Some(answers) => answers.text().to_owned(),
            None => self.needs.iter().map(|(_, digest)| digest.to_string()).collect(),
        };
        Sha256::of_parts([self.host_files.text(), &self.sysroot.to_string(), &needs])
    }
}
