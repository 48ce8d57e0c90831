//! A dependency as evaluated: overrides applied, placeholders expanded, and its SDK looked for.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use glob::Pattern;
use underpin_base::{Name, Sha256, Target};

use super::instrument::Instrument;
use crate::builder::{Builder, Work};
use crate::cache::Cache;
use crate::fetch::PatchedSource;
use crate::manifest::builders::LibraryKind;
use crate::manifest::local::LocalOverride;
use crate::manifest::prebuilt::Prebuilt;
use crate::manifest::raw::InstallFrom;
use crate::manifest::{GpuArchs, Policy};
use crate::pins::PinnedSdk;
use crate::sdk::{Presence, Sdk};
use crate::toolchain::OwnCompilers;

/// The version of a folder or an SDK that nobody has given one.
pub(super) const NO_VERSION: &str = "0";

#[derive(Debug, Clone)]
pub struct Dep {
    pub name: Name,
    pub version: String,
    pub license: Option<String>,
    /// `None` takes the files with the usual names.
    pub license_files: Option<Vec<Pattern>>,
    pub purl: Option<String>,
    pub cpe: Option<String>,
    pub subdir: PathBuf,
    pub needs: Vec<Name>,
    /// What is built for this machine, for the build to run.
    pub tools: Vec<Name>,
    pub runpath: bool,
    /// False when it is left to the target system, and stays out of packages.
    pub ship: bool,
    pub policy: Policy,
    pub recipe: Recipe,
}

/// How a dependency's files come to be.
#[derive(Debug, Clone)]
pub enum Recipe {
    Compile(Box<Compile>),
    /// An SDK in a binary archive.
    Unpack(Box<Prebuilt>, Box<PatchedSource>),
    /// An SDK of conda packages.
    Conda(Box<Prebuilt>, Arc<PinnedSdk>),
    /// An SDK that was looked for on this machine.
    Sdk(Box<Prebuilt>, Presence),
}

#[derive(Debug, Clone)]
pub struct Compile {
    pub source: PatchedSource,
    /// The manifest's builder. If it names none, these are all that the source may call for, CMake first.
    pub builders: Vec<Builder>,
    /// The same for the project's own tests. It is empty unless the manifest asks for them.
    pub test_builders: Vec<Builder>,
    /// Whether the manifest gives a `subdir`.
    pub has_subdir: bool,
    /// As the manifest gives it.
    pub linkage: Option<LibraryKind>,
    pub cflags: Vec<String>,
    pub cxxflags: Vec<String>,
    pub ldflags: Vec<String>,
    pub compilers: OwnCompilers,
    pub gpu_archs: GpuArchs,
    pub env: BTreeMap<String, String>,
    /// Its path below `include/`, and its text.
    pub options_header: Option<(PathBuf, String)>,
    pub instrument: Instrument,
    pub install: Install,
    pub incremental: bool,
}

/// How messages name a dependency.
pub(super) fn title(name: &Name, version: &str) -> String {
    if version == NO_VERSION { name.to_string() } else { format!("{name} {version}") }
}

impl Dep {
    pub fn title(&self) -> String {
        title(&self.name, &self.version)
    }

    pub fn compile(&self) -> Option<&Compile> {
        if let Recipe::Compile(recipe) = &self.recipe { Some(recipe) } else { None }
    }

    pub fn source(&self) -> Option<&PatchedSource> {
        match &self.recipe {
            Recipe::Compile(recipe) => Some(&recipe.source),
            Recipe::Unpack(_, source) => Some(source),
            Recipe::Conda(..) | Recipe::Sdk(..) => None,
        }
    }

    pub fn archive(&self) -> Option<&underpin_source::Pinned> {
        match &self.source()?.source {
            crate::fetch::Source::Archive(pinned) => Some(pinned),
            _ => None,
        }
    }

    pub fn local_override(&self) -> Option<&LocalOverride> {
        self.source()?.local_override.as_ref()
    }

    /// The SDK that was found on this machine.
    pub fn sdk(&self) -> Option<&Sdk> {
        if let Recipe::Sdk(_, Presence::Found(sdk)) = &self.recipe { Some(sdk) } else { None }
    }

    /// Whether it is an optional SDK that was not found.
    pub fn is_absent(&self) -> bool {
        matches!(self.recipe, Recipe::Sdk(_, Presence::Absent(_)))
    }

    /// Whether it is an SDK that stays where it is, on this machine or in the cache, or is absent.
    pub fn in_place(&self) -> bool {
        match &self.recipe {
            Recipe::Compile(_) => false,
            Recipe::Unpack(spec, _) => spec.copy == Some(false),
            Recipe::Conda(spec, _) | Recipe::Sdk(spec, _) => {
                spec.copy != Some(true) || self.is_absent()
            }
        }
    }

    /// A coverage build works only beside its build folder, so it is never restored.
    pub fn is_cacheable(&self) -> bool {
        !self.compile().is_some_and(|recipe| recipe.instrument.coverage)
    }
}

impl Compile {
    /// The builder, unless the source decides.
    pub fn stated(&self) -> Option<&Builder> {
        self.builders.first().filter(|_| self.builders.len() == 1)
    }

    /// The work folder. Its path stays the same while patches, defines and flags change,
    /// because incremental builds and compiler caches both depend on it.
    pub fn work(&self, name: &Name, target: Target, testing: bool, cache: &Cache) -> Work {
        let kind = format!("{target} {:?}", self.instrument.kind());
        let targets =
            if testing { &["<tests>".to_owned()][..] } else { self.builders[0].targets() };
        let variant =
            Sha256::of_parts([&self.source.source.identity(), &kind].into_iter().chain(targets));
        Work {
            root: cache.work.join(format!(
                "{}-{}",
                name.as_str().replace('+', "_"),
                variant.short()
            )),
        }
    }
}

#[derive(Debug, Clone)]
pub struct Install {
    pub from: InstallFrom,
    pub libs: Vec<String>,
    pub plugins: Vec<String>,
    pub bins: Vec<String>,
    pub headers: Vec<glob::Pattern>,
    pub files: Vec<glob::Pattern>,
    /// From each new link's name to the file that it points at.
    pub aliases: BTreeMap<String, String>,
}

impl Install {
    /// Whether the manifest picks files, rather than taking all that is installed.
    pub fn picks(&self) -> bool {
        let names = self.libs.len() + self.plugins.len() + self.bins.len();
        names + self.headers.len() + self.files.len() > 0
    }
}
