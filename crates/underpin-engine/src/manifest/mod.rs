//! Reads `third_party.toml` and checks every name in it, whatever is selected later.

pub mod builders;
mod constraint;
mod document;
pub mod expand;
pub mod forms;
mod gpu_archs;
mod include;
pub mod layers;
pub mod local;
pub mod package;
mod patch;
mod policy;
pub mod prebuilt;
pub mod raw;
mod rebase;
pub mod rewrite;
#[cfg(feature = "schema")]
mod schema;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use toml::Spanned;
use underpin_base::digests::changed_during_run;
use underpin_base::target::Arch;
use underpin_base::{Error, Name, Result, Sha256, Target, error, files, name};
use underpin_source::Pinned;

pub use self::constraint::{numbers, numeric};
pub use self::document::{Document, Value};
pub use self::gpu_archs::GpuArchs;
use self::include::{Included, Load, Resolver};
pub use self::patch::{Advisory, PatchForm};
pub use self::policy::{GlibcVersion, Policy, Rule, Waiver};

pub const FILE_NAME: &str = "third_party.toml";
const SCHEMA: i64 = 2;

/// The platform that stands for the union of the others.
pub const ALL: &str = "all";

#[derive(Debug)]
pub struct Manifest {
    pub document: Document,
    pub raw: raw::Root,
    /// The untyped form, in which overrides are merged and placeholders expanded.
    root: Value,
    /// The files that it has led to so far, such as version files, each with the hash that it had.
    also_read: Mutex<BTreeMap<PathBuf, Sha256>>,
    /// `None` until [`Self::with_includes`] has read them.
    included: Option<Included>,
}

impl Manifest {
    /// A manifest that has `include` is not whole, nor checked, before [`Self::with_includes`].
    pub fn read(path: &Path) -> Result<Self> {
        Self::checked(Document::read(path, SCHEMA)?, None)
    }

    /// The manifest that `path` would be if it held `text`.
    pub fn parse(path: &Path, text: &str) -> Result<Self> {
        Self::checked(Document::parse(path, text, SCHEMA)?, None)
    }

    pub fn is_whole(&self) -> bool {
        self.included.is_some()
    }

    /// The whole manifest. `load` gets an included file that is pinned by its hash.
    pub fn with_includes(&self, load: &Load<'_>) -> Result<Self> {
        let (mut document, mut root) =
            Document::parse(&self.document.path, self.document.text, SCHEMA)?;
        document.sha256 = self.document.sha256;
        let included = Resolver::new(&mut document, load).resolve(&mut root)?;
        Self::checked((document, root), Some(included))
    }

    /// The whole manifest that this one's file would be if it held `text`. Nothing is downloaded.
    pub fn with_text(&self, text: &str) -> Result<Self> {
        let new = Self::parse(&self.document.path, text)?;
        if new.is_whole() {
            return Ok(new);
        }
        new.with_includes(&|wanted| {
            let known = self
                .included
                .iter()
                .flat_map(|included| &included.pinned)
                .find(|(pinned, _)| pinned.sha256 == wanted.sha256);
            known.map(|(_, bytes)| bytes.clone()).ok_or_else(|| changed_during_run("`include`"))
        })
    }

    /// The included files that are fetched by their hash.
    pub fn pinned_includes(&self) -> impl Iterator<Item = &Pinned> {
        self.included.iter().flat_map(|included| &included.pinned).map(|(pinned, _)| pinned)
    }

    /// The included file that defines a dependency, if the manifest itself does not.
    pub fn origin(&self, dep: &Name) -> Option<&str> {
        self.included.as_ref()?.origins.get(dep.as_str()).map(String::as_str)
    }

    fn checked((document, root): (Document, Value), included: Option<Included>) -> Result<Self> {
        let raw: raw::Root = document.typed(root.clone())?;
        let included = included.or_else(|| raw.include.is_empty().then(Included::default));
        let also_read =
            Mutex::new(included.iter().flat_map(|included| included.local.clone()).collect());
        let manifest = Self { document, raw, root, also_read, included };
        if !manifest.is_whole() {
            return Ok(manifest);
        }
        manifest.check_project()?;
        manifest.check_toolchain()?;
        manifest.check_packaging()?;
        for dep in manifest.raw.deps.values() {
            manifest.check_dep(dep)?;
        }
        Ok(manifest)
    }

    pub fn toolchain(&self) -> Option<&raw::Toolchain> {
        self.raw.toolchain.as_ref().map(Spanned::get_ref)
    }

    pub fn folder(&self) -> &Path {
        self.document.folder()
    }

    /// Reads a text file that the manifest names.
    pub fn read_beside(&self, file: &str, limit: u64) -> Result<String> {
        let path = self.folder().join(file);
        let bytes = files::read_limited(&path, limit)?;
        self.also_read
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .insert(path.clone(), Sha256::of(&bytes));
        files::decode(&path, bytes)
    }

    pub fn also_read(&self) -> BTreeMap<PathBuf, Sha256> {
        self.also_read.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// The first line of a version file.
    pub fn version_in(&self, file: &str) -> Result<String> {
        let text = self.read_beside(file, 1 << 20)?;
        let line = text.lines().map(str::trim).find(|line| !line.is_empty());
        line.map(str::to_owned).ok_or_else(|| error!("{file} holds no version"))
    }

    /// The project's version, from the manifest or its version file.
    pub fn version(&self) -> Result<Option<String>> {
        let project = &self.raw.project;
        match &project.version_file {
            Some(file) => self.at(file, self.version_in(file.get_ref())).map(Some),
            None => Ok(project.version.as_ref().map(|version| version.0.clone())),
        }
    }

    /// The untyped table of a dependency.
    pub fn dep_table(&self, name: &Name) -> Option<&Value> {
        self.root.get_ref().get("deps")?.get_ref().get(name.as_str())
    }

    pub fn dep(&self, typed: &str) -> Result<&Name> {
        let deps = &self.raw.deps;
        let found = deps.get_key_value(typed).map(|(name, _)| name);
        found.ok_or_else(|| name::unknown("dependency", typed, deps.keys()))
    }

    pub fn product(&self, typed: &str) -> Result<&Name> {
        let products = || self.raw.project.products.iter().map(Spanned::get_ref);
        let found = products().find(|name| name.matches(typed));
        found.ok_or_else(|| name::unknown("product", typed, products()))
    }

    /// The named platform, or `None` for `all`.
    pub fn platform(&self, typed: &str) -> Result<Option<&Name>> {
        let names = || self.raw.platform.keys();
        match names().find(|name| name.matches(typed)) {
            Some(name) => Ok(Some(name)),
            None if typed.eq_ignore_ascii_case(ALL) => Ok(None),
            None => {
                let valid = names().map(Name::as_str).chain([ALL]);
                Err(name::unknown("platform", typed, valid))
            }
        }
    }

    /// Reads `NAME`, `NAME=on` or `NAME=off`.
    pub fn option(&self, typed: &str) -> Result<(&Name, bool)> {
        let (option, state) = typed.split_once('=').unwrap_or((typed, "on"));
        let options = &self.raw.options;
        let Some((name, _)) = options.get_key_value(option) else {
            let help = options
                .iter()
                .filter_map(|(name, option)| Some(format!("{name}: {}", option.help.as_ref()?)));
            return Err(name::unknown("option", option, options.keys()).details(help));
        };
        match state.to_ascii_lowercase().as_str() {
            "on" => Ok((name, true)),
            "off" => Ok((name, false)),
            _ => Err(name::unknown("option state", state, ["on", "off"])),
        }
    }

    /// Reports a failed look-up at the line of `value`.
    pub fn at<T, V>(&self, value: &Spanned<V>, result: Result<T>) -> Result<T> {
        result.map_err(|error| self.document.locate(value.span(), error))
    }

    pub fn refuse<T, V>(&self, value: &Spanned<V>, message: impl std::fmt::Display) -> Result<T> {
        self.at(value, Err(Error::new(message)))
    }

    fn check_project(&self) -> Result<()> {
        let project = &self.raw.project;
        if let (Some(file), Some(_)) = (&project.version_file, &project.version) {
            return self.refuse(file, "give `version` or `version-file`, not both");
        }
        if let Some(platform) = &project.default_platform {
            self.at(platform, self.platform(platform.get_ref()))?;
        }
        for option in self.raw.options.values() {
            for other in option.requires.iter().chain(&option.conflicts) {
                self.at(other, self.option(other.get_ref()))?;
            }
        }
        for (triple, settings) in &self.raw.target {
            self.at(settings, Target::parse(triple))?;
        }
        for product in &project.products {
            if !std::ptr::eq(self.product(product.get_ref().as_str())?, product.get_ref()) {
                return self.refuse(product, format!("product `{product}` is listed twice"));
            }
        }
        for (name, platform) in &self.raw.platform {
            if name.matches(ALL) {
                return self
                    .refuse(platform, "`all` is built in: it is the union of the platforms");
            }
            if self.platform(name.as_str())? != Some(name) {
                let message = format!("platform `{name}` differs from another only in letter case");
                return self.refuse(platform, message);
            }
            for dep in &platform.get_ref().deps {
                self.at(dep, self.dep(dep.get_ref()))?;
            }
        }
        Ok(())
    }

    fn check_toolchain(&self) -> Result<()> {
        let Some(raw::Toolchain { gcc, tools, when, .. }) = self.toolchain() else { return Ok(()) };
        if gcc.get_ref().0.split('.').any(|number| number.parse::<u32>().is_err()) {
            return self.refuse(gcc, "`gcc` is a version such as \"14\" or \"14.3\"");
        }
        for tool in tools {
            let is_part = |c: char| c.is_ascii_alphanumeric() || "_-.=".contains(c);
            if !tool.get_ref().starts_with(char::is_alphanumeric)
                || !tool.get_ref().chars().all(is_part)
            {
                return self.refuse(
                    tool,
                    "a tool is a package of conda-forge, as in \"bison\" or \"python=3.12\"",
                );
            }
        }
        when.iter().try_for_each(|when| self.at(when, self.check_when(when.get_ref())))
    }

    fn check_dep(&self, dep: &raw::Dep) -> Result<()> {
        if let Some(when) = &dep.when {
            return self.refuse(when, "`when` belongs in a `[[deps.NAME.overrides]]` entry");
        }
        for entry in &dep.overrides {
            let Some(when) = &entry.get_ref().when else {
                return self.refuse(entry, "an override needs `when`");
            };
            self.at(when, self.check_when(when.get_ref()))?;
            if let Some(nested) = entry.get_ref().overrides.first() {
                return self.refuse(nested, "an override cannot have overrides");
            }
        }
        Ok(())
    }

    /// This is left out of reading, so that `add` can write an entry before those that it needs.
    pub fn check_needs(&self) -> Result<()> {
        for need in self.raw.deps.values().flat_map(raw::Dep::possible_needs) {
            self.at(need, self.dep(need.get_ref()))?;
        }
        Ok(())
    }

    fn check_when(&self, when: &raw::When) -> Result<()> {
        for product in &when.product.0 {
            self.product(product)?;
        }
        for platform in &when.platform.0 {
            self.platform(platform)?;
        }
        for option in &when.option.0 {
            self.option(option)?;
        }
        for arch in &when.arch.0 {
            Arch::named(arch)?;
        }
        Ok(())
    }
}
