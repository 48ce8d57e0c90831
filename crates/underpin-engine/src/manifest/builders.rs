//! Each builder's table as written.

use std::collections::BTreeMap;
use std::fmt;

use serde::Deserialize;
use serde::de::value::MapAccessDeserializer;
use serde::de::{self, Deserializer, MapAccess, Visitor};
use toml::Spanned;

use super::forms::Define;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum BuilderName {
    Cmake,
    Meson,
    Autotools,
    Make,
    Script,
    None,
}

impl BuilderName {
    /// As the manifest spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Cmake => "cmake",
            Self::Meson => "meson",
            Self::Autotools => "autotools",
            Self::Make => "make",
            Self::Script => "script",
            Self::None => "none",
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum LibraryKind {
    Shared,
    Static,
}

impl LibraryKind {
    pub fn name(self) -> &'static str {
        if self == Self::Shared { "shared" } else { "static" }
    }
}

#[derive(Debug, Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct MakeTable {
    #[cfg_attr(feature = "schema", schemars(with = "Vec<String>"))]
    pub configure: Vec<Spanned<String>>,
    #[cfg_attr(feature = "schema", schemars(with = "BTreeMap<String, Define>"))]
    pub vars: BTreeMap<String, Spanned<Define>>,
    #[cfg_attr(feature = "schema", schemars(with = "Vec<String>"))]
    pub targets: Vec<Spanned<String>>,
    #[cfg_attr(feature = "schema", schemars(with = "Option<Vec<String>>"))]
    pub install_targets: Option<Vec<Spanned<String>>>,
}

#[derive(Debug, Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct ScriptTable {
    /// Each is a program with its arguments.
    pub steps: Vec<Vec<String>>,
}

#[derive(Debug, Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct CMakeTable {
    #[cfg_attr(feature = "schema", schemars(with = "BTreeMap<String, Define>"))]
    pub defines: BTreeMap<String, Spanned<Define>>,
    #[cfg_attr(feature = "schema", schemars(with = "Vec<String>"))]
    pub targets: Vec<Spanned<String>>,
}

#[derive(Debug, Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct MesonTable {
    #[cfg_attr(feature = "schema", schemars(with = "BTreeMap<String, Define>"))]
    pub options: BTreeMap<String, Spanned<Define>>,
    #[cfg_attr(feature = "schema", schemars(with = "Vec<String>"))]
    pub targets: Vec<Spanned<String>>,
}

#[derive(Debug, Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct AutotoolsTable {
    #[cfg_attr(feature = "schema", schemars(with = "Vec<String>"))]
    pub args: Vec<Spanned<String>>,
    #[cfg_attr(feature = "schema", schemars(with = "Vec<String>"))]
    pub targets: Vec<Spanned<String>>,
    pub autoreconf: bool,
}

/// `test = true`, or a table with the defines and targets of the build for tests.
#[derive(Debug, Default)]
pub struct Test(pub Option<CMakeTable>);

impl<'de> Deserialize<'de> for Test {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Forms;
        impl<'de> Visitor<'de> for Forms {
            type Value = Option<CMakeTable>;
            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a boolean, or a table with `defines` and `targets`")
            }
            fn visit_bool<E: de::Error>(self, on: bool) -> Result<Self::Value, E> {
                Ok(on.then(CMakeTable::default))
            }
            fn visit_map<A: MapAccess<'de>>(self, table: A) -> Result<Self::Value, A::Error> {
                CMakeTable::deserialize(MapAccessDeserializer::new(table)).map(Some)
            }
        }
        deserializer.deserialize_any(Forms).map(Self)
    }
}
