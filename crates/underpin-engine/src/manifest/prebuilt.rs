//! `[deps.NAME.prebuilt]` as written.

use serde::Deserialize;

use super::constraint::Constraint;

#[derive(Debug, Default, Clone, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Prebuilt {
    pub root_env: Option<String>,
    pub root_command: Vec<String>,
    pub root: Option<String>,
    pub pkg_config: Option<String>,
    /// Packages of conda-forge, which `toolchain update` pins.
    pub conda: Vec<String>,
    pub include_dirs: Vec<String>,
    pub lib_dirs: Vec<String>,
    pub headers: Vec<String>,
    pub libs: Vec<String>,
    pub optional_libs: Vec<String>,
    pub version_command: Vec<String>,
    pub version_header: Option<VersionHeader>,
    pub version_pc: Option<String>,
    #[cfg_attr(feature = "schema", schemars(with = "Option<String>"))]
    pub require_version: Option<Constraint>,
    /// The default is true for an archive, and false for any other SDK.
    pub copy: Option<bool>,
    /// Whether its archive or packages may go to a remote cache.
    pub push: bool,
}

#[derive(Debug, Clone, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct VersionHeader {
    pub file: String,
    /// Their values are joined by dots.
    pub macros: Vec<String>,
}
