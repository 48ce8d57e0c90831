//! An entry of `patches` as written.

use std::fmt;

use serde::Deserialize;
use serde::de::value::MapAccessDeserializer;
use serde::de::{self, Deserializer, MapAccess, Visitor};
use underpin_base::Sha256;

use super::forms::OneOrMany;

#[derive(Debug, Default, Clone, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct PatchTable {
    pub path: Option<String>,
    pub series: Option<String>,
    pub url: OneOrMany<String>,
    #[cfg_attr(feature = "schema", schemars(with = "Option<String>"))]
    pub sha256: Option<Sha256>,
    pub token_env: Option<String>,
    pub strip: Option<usize>,
    pub fuzz: usize,
    #[cfg_attr(feature = "schema", schemars(with = "OneOrMany<String>"))]
    pub fixes: OneOrMany<Advisory>,
}

/// The id of a vulnerability in a public database. It is safe as a part of a URL.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct Advisory(pub String);

impl TryFrom<String> for Advisory {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let is =
            |text: &str, allowed: fn(char) -> bool| !text.is_empty() && text.chars().all(allowed);
        // A scanner compares ids as text, so one that is nearly right would silently match nothing.
        let is_valid = match text.split_once('-') {
            Some(("CVE", rest)) => rest.split_once('-').is_some_and(|(year, number)| {
                year.len() == 4
                    && number.len() >= 4
                    && is(&[year, number].concat(), |c| c.is_ascii_digit())
            }),
            Some(("cve" | "ghsa", _)) => false,
            Some((database, rest)) => {
                is(database, |c| c.is_ascii_alphanumeric())
                    && is(rest, |c| c.is_ascii_alphanumeric() || "-_.:".contains(c))
            }
            None => false,
        };
        if is_valid {
            Ok(Self(text))
        } else {
            Err(format!("`{text}` is not an advisory's id, such as CVE-2020-12762"))
        }
    }
}

/// A patch: a table, or just its path.
#[derive(Debug, Clone)]
pub struct PatchForm(pub PatchTable);

impl<'de> Deserialize<'de> for PatchForm {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Forms;
        impl<'de> Visitor<'de> for Forms {
            type Value = PatchTable;
            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a patch's path, or a table with `path`, `series` or `url`")
            }
            fn visit_str<E: de::Error>(self, text: &str) -> Result<PatchTable, E> {
                let mut table = PatchTable::default();
                if text.contains("://") {
                    table.url.0.push(text.to_owned());
                } else if text.rsplit(['/', '.']).next() == Some("series") {
                    table.series = Some(text.to_owned());
                } else {
                    table.path = Some(text.to_owned());
                }
                Ok(table)
            }
            fn visit_map<A: MapAccess<'de>>(self, table: A) -> Result<PatchTable, A::Error> {
                PatchTable::deserialize(MapAccessDeserializer::new(table))
            }
        }
        deserializer.deserialize_any(Forms).map(Self)
    }
}
