//! `third_party.toml` as written. `docs/manifest.md` describes each key.

use std::collections::BTreeMap;

use serde::Deserialize;
use toml::Spanned;
use underpin_base::{Name, Sha256};

use super::builders::{
    AutotoolsTable, BuilderName, CMakeTable, LibraryKind, MakeTable, MesonTable, ScriptTable, Test,
};
use super::forms::{OneOrMany, Version};
use super::gpu_archs::GpuArchs;
use super::package::{Bundle, Package};
use super::patch::PatchForm;
use super::policy::{GlibcVersion, Policy, Rule, Waiver};

#[derive(Debug, Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Root {
    pub schema: Option<i64>,
    #[cfg_attr(feature = "schema", schemars(with = "Vec<Include>"))]
    pub include: Vec<Spanned<Include>>,
    pub project: Project,
    #[cfg_attr(feature = "schema", schemars(with = "BTreeMap<String, BuildOption>"))]
    pub options: BTreeMap<Name, BuildOption>,
    pub audit: Audit,
    pub cargo: Cargo,
    #[cfg_attr(feature = "schema", schemars(with = "Option<Toolchain>"))]
    pub toolchain: Option<Spanned<Toolchain>>,
    #[cfg_attr(feature = "schema", schemars(with = "BTreeMap<String, Target>"))]
    pub target: BTreeMap<String, Spanned<Target>>,
    #[cfg_attr(feature = "schema", schemars(with = "BTreeMap<String, Dep>"))]
    pub deps: BTreeMap<Name, Dep>,
    #[cfg_attr(feature = "schema", schemars(with = "BTreeMap<String, Platform>"))]
    pub platform: BTreeMap<Name, Spanned<Platform>>,
    #[cfg_attr(feature = "schema", schemars(with = "BTreeMap<String, Bundle>"))]
    pub bundle: BTreeMap<Name, Spanned<Bundle>>,
    pub package: Package,
}

#[derive(Debug, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(
    untagged,
    deny_unknown_fields,
    rename_all_fields = "kebab-case",
    expecting = "an include is a path, or a table with `url` and a `sha256` of 64 digits"
)]
pub enum Include {
    Path(String),
    Pinned {
        #[cfg_attr(feature = "schema", schemars(with = "OneOrMany<String>"))]
        url: OneOrMany<String>,
        #[cfg_attr(feature = "schema", schemars(with = "String"))]
        sha256: Sha256,
        token_env: Option<String>,
    },
}

#[derive(Debug, Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Project {
    #[cfg_attr(feature = "schema", schemars(with = "Option<String>"))]
    pub name: Option<Name>,
    #[cfg_attr(feature = "schema", schemars(with = "Option<String>"))]
    pub version: Option<Version>,
    #[cfg_attr(feature = "schema", schemars(with = "Option<String>"))]
    pub version_file: Option<Spanned<String>>,
    pub license: Option<String>,
    pub mirrors: OneOrMany<String>,
    #[cfg_attr(feature = "schema", schemars(with = "Vec<String>"))]
    pub products: Vec<Spanned<Name>>,
    #[cfg_attr(feature = "schema", schemars(with = "Option<String>"))]
    pub default_platform: Option<Spanned<String>>,
    pub runpath: Option<bool>,
    pub sandbox: bool,
    #[cfg_attr(feature = "schema", schemars(with = "Vec<String>"))]
    pub gpu_archs: GpuArchs,
}

#[derive(Debug, Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct BuildOption {
    pub default: bool,
    pub help: Option<String>,
    #[cfg_attr(feature = "schema", schemars(with = "Vec<String>"))]
    pub requires: Vec<Spanned<String>>,
    #[cfg_attr(feature = "schema", schemars(with = "Vec<String>"))]
    pub conflicts: Vec<Spanned<String>>,
    pub features: Vec<String>,
}

#[derive(Debug, Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Target {
    pub sysroot: Option<String>,
    pub toolchain_file: Option<String>,
}

#[derive(Debug, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Toolchain {
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub gcc: Spanned<Version>,
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub glibc: GlibcVersion,
    #[serde(default)]
    #[cfg_attr(feature = "schema", schemars(with = "Vec<String>"))]
    pub tools: Vec<Spanned<String>>,
    #[cfg_attr(feature = "schema", schemars(with = "Option<When>"))]
    pub when: Option<Spanned<When>>,
}

#[derive(Debug, Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Audit {
    pub system_libs: Vec<String>,
    #[cfg_attr(feature = "schema", schemars(with = "Option<String>"))]
    pub max_glibc: Option<GlibcVersion>,
    #[cfg_attr(feature = "schema", schemars(with = "BTreeMap<Rule, String>"))]
    pub waive: BTreeMap<Rule, Waiver>,
}

/// A dependency, or one of its overrides: the same keys, all optional, plus `when`.
#[derive(Debug, Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Dep {
    #[cfg_attr(feature = "schema", schemars(with = "Option<String>"))]
    pub version: Option<Version>,
    pub license: Option<String>,
    #[cfg_attr(feature = "schema", schemars(with = "Option<String>"))]
    pub version_file: Option<Spanned<String>>,
    #[cfg_attr(feature = "schema", schemars(with = "Option<Vec<String>>"))]
    pub license_files: Option<Vec<Spanned<String>>>,
    pub purl: Option<String>,
    pub cpe: Option<String>,
    #[cfg_attr(feature = "schema", schemars(with = "Option<OneOrMany<String>>"))]
    pub url: Option<Spanned<OneOrMany<String>>>,
    #[cfg_attr(feature = "schema", schemars(with = "Option<String>"))]
    pub sha256: Option<Spanned<Sha256>>,
    pub token_env: Option<String>,
    #[cfg_attr(feature = "schema", schemars(with = "Option<String>"))]
    pub git: Option<Spanned<String>>,
    #[cfg_attr(feature = "schema", schemars(with = "Option<String>"))]
    pub rev: Option<Spanned<String>>,
    #[cfg_attr(feature = "schema", schemars(with = "Option<String>"))]
    pub path: Option<Spanned<String>>,
    #[cfg_attr(feature = "schema", schemars(with = "Option<String>"))]
    pub subdir: Option<Spanned<String>>,
    #[cfg_attr(feature = "schema", schemars(with = "Option<OneOrMany<PatchForm>>"))]
    pub patches: Option<Spanned<OneOrMany<PatchForm>>>,
    #[cfg_attr(feature = "schema", schemars(with = "Vec<String>"))]
    pub needs: Vec<Spanned<String>>,
    #[cfg_attr(feature = "schema", schemars(with = "Vec<String>"))]
    pub tools: Vec<Spanned<String>>,
    pub cflags: Vec<String>,
    pub cxxflags: Vec<String>,
    pub ldflags: Vec<String>,
    pub cc: Option<String>,
    pub cxx: Option<String>,
    #[cfg_attr(feature = "schema", schemars(with = "Option<Vec<String>>"))]
    pub gpu_archs: Option<GpuArchs>,
    #[cfg_attr(feature = "schema", schemars(with = "BTreeMap<String, String>"))]
    pub env: BTreeMap<String, Spanned<String>>,
    pub build_type: BuildType,
    #[cfg_attr(feature = "schema", schemars(with = "Option<String>"))]
    pub options_header: Option<Spanned<String>>,
    pub builder: Option<BuilderName>,
    pub cmake: Option<CMakeTable>,
    pub meson: Option<MesonTable>,
    pub autotools: Option<AutotoolsTable>,
    pub make: Option<MakeTable>,
    #[cfg_attr(feature = "schema", schemars(with = "Option<ScriptTable>"))]
    pub script: Option<Spanned<ScriptTable>>,
    pub linkage: Option<LibraryKind>,
    pub test: Test,
    #[cfg_attr(feature = "schema", schemars(with = "Option<super::prebuilt::Prebuilt>"))]
    pub prebuilt: Option<Spanned<super::prebuilt::Prebuilt>>,
    pub optional: bool,
    pub ship: Option<bool>,
    pub install: Install,
    pub runpath: Option<bool>,
    pub incremental: Option<bool>,
    pub system_libs: Vec<String>,
    #[cfg_attr(feature = "schema", schemars(with = "BTreeMap<Rule, String>"))]
    pub waive: BTreeMap<Rule, Waiver>,
    #[cfg_attr(feature = "schema", schemars(with = "Vec<Dep>"))]
    pub overrides: Vec<Spanned<Dep>>,
    #[cfg_attr(feature = "schema", schemars(with = "Option<When>"))]
    pub when: Option<Spanned<When>>,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum BuildType {
    #[default]
    Release,
    Debug,
}

#[derive(Debug, Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Install {
    #[cfg_attr(feature = "schema", schemars(with = "Option<InstallFrom>"))]
    pub from: Option<Spanned<InstallFrom>>,
    #[cfg_attr(feature = "schema", schemars(with = "Vec<String>"))]
    pub libs: Vec<Spanned<String>>,
    #[cfg_attr(feature = "schema", schemars(with = "Vec<String>"))]
    pub plugins: Vec<Spanned<String>>,
    #[cfg_attr(feature = "schema", schemars(with = "Vec<String>"))]
    pub bins: Vec<Spanned<String>>,
    #[cfg_attr(feature = "schema", schemars(with = "Vec<String>"))]
    pub headers: Vec<Spanned<String>>,
    #[cfg_attr(feature = "schema", schemars(with = "Vec<String>"))]
    pub files: Vec<Spanned<String>>,
    #[cfg_attr(feature = "schema", schemars(with = "BTreeMap<String, String>"))]
    pub aliases: BTreeMap<String, Spanned<String>>,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum InstallFrom {
    #[default]
    Install,
    Build,
}

#[derive(Debug, Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct When {
    pub product: OneOrMany<String>,
    pub platform: OneOrMany<String>,
    pub arch: OneOrMany<String>,
    pub option: OneOrMany<String>,
}

#[derive(Debug, Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Platform {
    #[cfg_attr(feature = "schema", schemars(with = "Vec<String>"))]
    pub deps: Vec<Spanned<String>>,
    pub crates: Vec<String>,
    pub features: Vec<String>,
    #[cfg_attr(feature = "schema", schemars(with = "Vec<String>"))]
    pub bundles: Vec<Spanned<String>>,
}

#[derive(Debug, Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Cargo {
    pub pkg_config: Option<PkgConfigSearch>,
    #[cfg_attr(feature = "schema", schemars(with = "BTreeMap<String, String>"))]
    pub env: BTreeMap<String, Spanned<String>>,
}

/// The prefix's place in pkg-config's search.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum PkgConfigSearch {
    Only,
    First,
}

impl Dep {
    /// Its `needs` and `tools`, and those of all its overrides.
    pub fn possible_needs(&self) -> impl Iterator<Item = &Spanned<String>> {
        let entries = self.overrides.iter().map(Spanned::get_ref).chain([self]);
        entries.flat_map(|entry| entry.needs.iter().chain(&entry.tools))
    }
}

impl Audit {
    pub fn policy(&self) -> Policy {
        Policy {
            waivers: self.waive.clone(),
            system_libs: self.system_libs.iter().cloned().collect(),
            max_glibc: self.max_glibc.clone(),
            ..Policy::default()
        }
    }
}
