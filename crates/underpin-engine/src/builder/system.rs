//! What each builder provides.

use std::path::PathBuf;
use std::process::Command;

use underpin_base::Result;

use super::context::Context;
use crate::manifest::builders::{BuilderName, CMakeTable};
use crate::store::Input;
use crate::toolchain::ToolsWanted;

/// Which of a project's tests to run.
#[derive(Debug, Default, Clone)]
pub struct TestFilter {
    /// A CTest label or a Meson suite.
    pub suite: Option<&'static str>,
    /// Part of a test's name.
    pub name: Option<String>,
}

/// How one build of a dependency differs from the one that its table describes.
#[derive(Debug, Default, Clone, Copy)]
pub struct Variant<'a> {
    pub debug: bool,
    /// The `test` table, in the build for the project's own tests.
    pub tests: Option<&'a CMakeTable>,
}

#[derive(Debug, Clone, Copy)]
pub enum Phase<'a> {
    /// Makes what the later phases read to choose their commands.
    Prepare,
    Configure,
    Compile,
    Install,
    Test(&'a TestFilter),
}

/// One command of a build, with the name that progress and errors call it by.
pub struct Step(pub &'static str, pub Command);

/// A further attempt at a phase.
pub struct Retry {
    pub steps: Vec<Step>,
    /// What the user must know of it.
    pub note: Option<String>,
}

pub trait BuildSystem {
    fn name(&self) -> BuilderName;

    fn tools(&self) -> ToolsWanted;

    /// The programs that it may ask for, whatever the source turns out to be.
    fn all_programs(&self) -> &'static [(&'static str, &'static str)] {
        self.tools().programs
    }

    /// Its settings, for the key. The targets are added to them.
    fn inputs(&self) -> Vec<Input>;

    /// What to compile, if not everything.
    fn targets(&self) -> &[String] {
        &[]
    }

    /// The commands of one phase. It is asked when the phase before has succeeded,
    /// and may write the files that its commands read.
    fn steps(&self, phase: Phase<'_>, context: &Context<'_>) -> Result<Vec<Step>>;

    /// What to try after a phase has failed, without a default that the project may not bear.
    /// `failures` has the output of each attempt so far.
    fn retry(
        &self,
        _phase: Phase<'_>,
        _context: &Context<'_>,
        _failures: &[String],
    ) -> Result<Option<Retry>> {
        Ok(None)
    }

    /// A file that every configure step reads, if the build files know each object's headers.
    /// Only then can a build tree be used again.
    fn project_file(&self) -> Option<&'static str> {
        None
    }

    /// The files that the configure step says it has read or found.
    fn configured_from(&self, _context: &Context<'_>) -> Result<Vec<PathBuf>> {
        Ok(Vec::new())
    }

    /// Whether the project configures itself for the compilers and flags that it is given.
    /// If not, it is built in its source folder, and every compiler that it names is the target's.
    fn is_configurable(&self) -> bool {
        true
    }

    /// Whether the manifest chooses the kind of library with one of the project's own options.
    fn sets_linkage(&self) -> bool {
        false
    }

    /// The manifest's keys for the project's own options, for hints.
    fn options_keys(&self) -> &'static [&'static str];
}

impl TestFilter {
    /// make has no way to pick tests that all projects share, so they run only without a filter, or as the unit suite.
    pub(super) fn takes_all(&self) -> bool {
        self.name.is_none() && self.suite != Some("system")
    }
}
