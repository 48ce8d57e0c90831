//! The `[bundle.NAME]` and `[package]` tables as written. `docs/packaging.md` describes each key.

use std::collections::BTreeMap;

use serde::Deserialize;
use toml::Spanned;
use underpin_base::{Name, Result, name};

use super::Manifest;
use super::expand::{self, Lookup};

/// What `--site` takes to choose by the host's name.
pub const AUTO: &str = "auto";

#[derive(Debug, Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Bundle {
    #[cfg_attr(feature = "schema", schemars(with = "Option<String>"))]
    pub dir: Option<Spanned<String>>,
    pub files: Vec<Files>,
    #[cfg_attr(feature = "schema", schemars(with = "Vec<String>"))]
    pub exclude: Vec<Spanned<String>>,
    pub modes: Vec<ModeRule>,
}

#[derive(Debug, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Files {
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub from: Spanned<String>,
    #[cfg_attr(feature = "schema", schemars(with = "Option<String>"))]
    pub to: Option<Spanned<String>>,
    #[serde(default)]
    pub optional: bool,
}

#[derive(Debug, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct ModeRule {
    #[serde(rename = "match")]
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub pattern: Spanned<String>,
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub mode: Mode,
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub struct Mode(pub u16);

impl TryFrom<String> for Mode {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match u16::from_str_radix(&text, 8) {
            Ok(mode @ ..=0o777) if text.len() >= 3 => Ok(Self(mode)),
            _ => Err(format!("`{text}` is not a mode: write three octal digits, such as \"750\"")),
        }
    }
}

#[derive(Debug, Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Package {
    #[cfg_attr(feature = "schema", schemars(with = "Option<String>"))]
    pub name: Option<Spanned<String>>,
    #[cfg_attr(feature = "schema", schemars(with = "Option<String>"))]
    pub revision: Option<Spanned<String>>,
    #[cfg_attr(feature = "schema", schemars(with = "Option<String>"))]
    pub description: Option<Spanned<String>>,
    #[cfg_attr(feature = "schema", schemars(with = "Option<String>"))]
    pub maintainer: Option<Spanned<String>>,
    #[cfg_attr(feature = "schema", schemars(with = "Option<String>"))]
    pub vendor: Option<Spanned<String>>,
    #[cfg_attr(feature = "schema", schemars(with = "Option<String>"))]
    pub url: Option<Spanned<String>>,
    pub requires: Requires,
    #[cfg_attr(feature = "schema", schemars(with = "Option<String>"))]
    pub archive: Option<Spanned<String>>,
    #[cfg_attr(feature = "schema", schemars(with = "Option<String>"))]
    pub archive_root: Option<Spanned<String>>,
    #[cfg_attr(feature = "schema", schemars(with = "Option<String>"))]
    pub install_dir: Option<Spanned<String>>,
    pub split: Vec<Component>,
    /// The crate that maturin builds for `--format wheel`.
    #[cfg_attr(feature = "schema", schemars(with = "Option<String>"))]
    pub wheel: Option<Spanned<String>>,
    /// Folders of other wheels, below `site-packages`, that have libraries with `ship = false`.
    #[cfg_attr(feature = "schema", schemars(with = "Vec<String>"))]
    pub wheel_paths: Vec<Spanned<String>>,
    /// Whether the libraries get names of their own. By default they do when the package holds a cdylib.
    pub private_names: Option<bool>,
    #[cfg_attr(feature = "schema", schemars(with = "BTreeMap<String, String>"))]
    pub deb_depends: BTreeMap<String, Spanned<String>>,
    #[cfg_attr(feature = "schema", schemars(with = "Option<String>"))]
    pub spec: Option<Spanned<String>>,
    #[cfg_attr(feature = "schema", schemars(with = "Option<String>"))]
    pub modulefile: Option<Spanned<String>>,
    #[cfg_attr(feature = "schema", schemars(with = "BTreeMap<String, String>"))]
    pub placeholders: BTreeMap<String, Spanned<String>>,
    #[cfg_attr(feature = "schema", schemars(with = "BTreeMap<String, Site>"))]
    pub sites: BTreeMap<Name, Spanned<Site>>,
}

/// What the main package needs beyond what its files show, in each format's own words.
#[derive(Debug, Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Requires {
    #[cfg_attr(feature = "schema", schemars(with = "Vec<String>"))]
    pub rpm: Vec<Spanned<String>>,
    #[cfg_attr(feature = "schema", schemars(with = "Vec<String>"))]
    pub deb: Vec<Spanned<String>>,
    /// The dependencies with `ship = false` whose libraries the package does not ask for.
    #[cfg_attr(feature = "schema", schemars(with = "Vec<String>"))]
    pub drop: Vec<Spanned<String>>,
}

/// A part of a package that can become a package of its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Component {
    /// Shared libraries and plugins, with the licences and the SBOM
    Lib,
    /// Headers, static libraries, the linker's links, CMake configs and .pc files
    Dev,
    /// Programs
    Bin,
    /// Debug information, which is shipped only when it is split off
    Debug,
}

#[derive(Debug, Default, Clone, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Site {
    #[cfg_attr(feature = "schema", schemars(with = "Vec<String>"))]
    pub hosts: Vec<Spanned<String>>,
    pub modules: Vec<String>,
    #[cfg_attr(feature = "schema", schemars(with = "BTreeMap<String, String>"))]
    pub env: BTreeMap<Variable, String>,
    #[cfg_attr(feature = "schema", schemars(with = "BTreeMap<String, String>"))]
    pub paths: BTreeMap<Variable, String>,
}

/// A name that every shell takes for a variable.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct Variable(pub String);

impl TryFrom<String> for Variable {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if text.starts_with(|c: char| !c.is_ascii_digit())
            && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        {
            return Ok(Self(text));
        }
        Err(format!("`{text}` is not a variable's name"))
    }
}

impl Manifest {
    pub fn bundle(&self, typed: &str) -> Result<&Name> {
        let bundles = &self.raw.bundle;
        let found = bundles.get_key_value(typed).map(|(name, _)| name);
        found.ok_or_else(|| name::unknown("bundle", typed, bundles.keys()))
    }

    /// The table under `keys`, with its placeholders expanded.
    pub fn expanded<T: Deserialize<'static> + Default>(
        &self,
        keys: &[&str],
        lookup: &Lookup<'_>,
    ) -> Result<T> {
        let found = keys.iter().try_fold(&self.root, |table, key| table.get_ref().get(*key));
        let Some(mut value) = found.cloned() else {
            return Ok(T::default());
        };
        expand::strings(&self.document, &mut value, lookup)?;
        self.document.typed(value)
    }

    pub(super) fn check_packaging(&self) -> Result<()> {
        for platform in self.raw.platform.values() {
            for bundle in &platform.get_ref().bundles {
                self.at(bundle, self.bundle(bundle.get_ref()))?;
            }
        }
        for (name, bundle) in &self.raw.bundle {
            if bundle.get_ref().files.is_empty() {
                return self.refuse(bundle, format!("bundle `{name}` needs `files`"));
            }
        }
        for name in &self.raw.package.requires.drop {
            self.at(name, self.dep(name.get_ref()))?;
        }
        match self.raw.package.sites.get(AUTO) {
            Some(site) => self.refuse(site, "`auto` is built in: it chooses a site by its `hosts`"),
            None => Ok(()),
        }
    }
}
