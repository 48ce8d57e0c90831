//! The environment that the command was started in, captured once by the CLI.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use crate::{Result, Secret, error, files};

#[derive(Debug, Clone)]
pub struct Host {
    pub variables: BTreeMap<OsString, OsString>,
    pub cwd: PathBuf,
    /// This program, which builds start again as their compiler wrapper.
    pub program: PathBuf,
    /// How the user calls us, for hints: `cargo xtask` or `underpin`.
    pub command: &'static str,
}

impl Host {
    /// A variable's value. An empty one counts as not set.
    pub fn variable(&self, name: &str) -> Option<&OsStr> {
        let value = self.variables.get(OsStr::new(name))?;
        (!value.is_empty()).then_some(value)
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.variable(name)?.to_str()
    }

    pub fn secret(&self, name: &str) -> Option<Secret> {
        self.text(name).map(Secret::new)
    }

    pub fn path(&self, name: &str) -> Option<PathBuf> {
        self.variable(name).map(|value| self.cwd.join(value))
    }

    pub fn temporary_folder(&self) -> PathBuf {
        self.path("TMPDIR").unwrap_or_else(|| "/tmp".into())
    }

    /// The folders of `PATH`. Relative ones would mean something else inside a build.
    pub fn search_path(&self) -> impl Iterator<Item = PathBuf> {
        let path = self.variable("PATH").unwrap_or(OsStr::new("/usr/bin:/bin"));
        std::env::split_paths(path).filter(|folder| folder.is_absolute())
    }

    pub fn find(&self, program: &str) -> Option<PathBuf> {
        let runs = |path: &Path| {
            std::fs::metadata(path).is_ok_and(|file| file.is_file() && files::is_executable(&file))
        };
        if program.contains('/') {
            return Some(self.cwd.join(program)).filter(|path| runs(path));
        }
        let mut candidates = self.search_path().map(|folder| folder.join(program));
        candidates.find(|path| runs(path))
    }

    /// Finds a program, or names the package that has it.
    pub fn require(&self, program: &str, package: &str) -> Result<PathBuf> {
        self.find(program).ok_or_else(|| {
            error!("`{program}` is not installed, or not on PATH")
                .hint(format!("install the package `{package}`"))
        })
    }
}
