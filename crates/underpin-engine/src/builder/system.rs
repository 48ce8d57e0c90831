//! What each builder provides.

use std::process::Command;

use underpin_base::Result;

use super::context::Context;
use crate::manifest::builders::CMakeTable;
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
    Configure,
    Compile,
    Install,
    Test(&'a TestFilter),
}

/// One command of a build, with the name that progress and errors call it by.
pub struct Step(pub &'static str, pub Command);

pub trait BuildSystem {
    /// As the manifest's `builder` spells it.
    fn name(&self) -> &'static str;

    /// The file at the top of such a project.
    fn project_file(&self) -> &'static str;

    fn tools(&self) -> ToolsWanted;

    /// Its settings, for the key. The targets are added to them.
    fn inputs(&self) -> Vec<Input>;

    /// What to compile, if not everything.
    fn targets(&self) -> &[String];

    /// The commands of one phase. It is asked when the phase before has succeeded,
    /// and may write the files that its commands read.
    fn steps(&self, phase: Phase<'_>, context: &Context<'_>) -> Result<Vec<Step>>;

    /// Whether its build files know each object's headers, and list the commands in `compile_commands.json`.
    fn tracks_commands(&self) -> bool {
        true
    }
}
