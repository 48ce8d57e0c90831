//! What each builder provides.

use std::fmt::Debug;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use underpin_base::Result;

use super::context::Context;
use super::switches::Feature;
use crate::manifest::builders::{BuilderName, CMakeTable};
use crate::store::Input;
use crate::toolchain::ToolsWanted;

/// The folders that a library reads on the system where it runs: GNU's name for each, its path, and
/// the place in the prefix for what a project installs there.
pub const SYSTEM_FOLDERS: [(&str, &str, &str); 3] = [
    ("sysconfdir", "/etc", "etc"),
    ("localstatedir", "/var", "var"),
    ("localedir", "/usr/share/locale", "share/locale"),
];

/// The arguments for those of them that a configure script's help lists, and that are not `given`.
pub(super) fn folder_arguments(help: &str, given: &[String]) -> Vec<String> {
    let mut arguments = Vec::new();
    for (name, folder, _) in SYSTEM_FOLDERS {
        let option = format!("--{name}");
        if help.contains(&option) && !given.iter().any(|own| own.starts_with(&option)) {
            arguments.push(format!("{option}={folder}"));
        }
    }
    arguments
}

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

/// A second attempt at a phase, nearer to how the project builds by itself.
pub struct Retry {
    pub steps: Vec<Step>,
    pub note: &'static str,
}

pub type Builder = Arc<dyn BuildSystem>;

pub trait BuildSystem: Debug + Send + Sync {
    fn name(&self) -> BuilderName;

    /// The builder with what only the unpacked project can tell, if that matters to it.
    fn fitted_to(&self, _project: &Path) -> Option<Builder> {
        None
    }

    fn tools(&self) -> ToolsWanted {
        ToolsWanted::NONE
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

    /// What to try once after a phase has failed. It gives up nothing.
    fn retry(&self, _phase: Phase<'_>, _context: &Context<'_>) -> Result<Option<Retry>> {
        Ok(None)
    }

    /// The project's own options that underpin has set. It is asked after the configure phase.
    fn chosen(&self, _context: &Context<'_>) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// What the manifest can do about a failed install step.
    fn install_hint(&self, _context: &Context<'_>) -> Option<String> {
        None
    }

    /// For the hints of a failed step.
    fn features(&self, _context: &Context<'_>) -> Vec<Feature> {
        Vec::new()
    }

    /// Whether a program writes the rules, so that they name all that each command reads.
    fn has_whole_rules(&self) -> bool {
        matches!(self.name(), BuilderName::Cmake | BuilderName::Meson)
    }

    /// Whether the project configures itself for the compilers and flags that it is given.
    /// If not, it is built in its source folder, and every compiler that it names is the target's.
    fn is_configurable(&self) -> bool {
        matches!(self.name(), BuilderName::Cmake | BuilderName::Meson | BuilderName::Autotools)
    }

    /// Whether the manifest chooses the kind of library with one of the project's own options.
    fn sets_linkage(&self) -> bool {
        false
    }

    /// Whether the manifest keeps assertions on with one of the build system's own options.
    fn keeps_assertions(&self) -> bool {
        false
    }

    /// The manifest's keys for the project's own options, for hints.
    fn options_keys(&self) -> &'static [&'static str] {
        match self.name() {
            BuilderName::Cmake => &["cmake.defines"],
            BuilderName::Meson => &["meson.options"],
            BuilderName::Autotools => &["autotools.args"],
            BuilderName::Make => &["make.vars", "make.configure"],
            BuilderName::Script => &["script.steps"],
            BuilderName::None => &["install.headers"],
        }
    }
}

impl TestFilter {
    /// make has no way to pick tests that all projects share, so they run only without a filter, or as the unit suite.
    pub(super) fn takes_all(&self) -> bool {
        self.name.is_none() && self.suite != Some("system")
    }
}
