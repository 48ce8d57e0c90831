//! The recipes of `recipes/`: what is known of some libraries and of their -sys crates.

use std::collections::BTreeMap;

use serde::Deserialize;

/// Each file's path below the folder, and its text.
const FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/recipes.rs"));

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct CargoTable {
    pub(crate) env: BTreeMap<String, String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Recipe {
    #[serde(skip)]
    pub(crate) name: &'static str,
    #[serde(skip)]
    pub(crate) text: &'static str,
    /// Those that the library's archives have.
    names: Vec<String>,
    /// The published crates that link it.
    pub(crate) crates: Vec<String>,
    /// What makes such a crate take the prefix's copy, beyond the variables.
    pub(crate) cure: Option<String>,
    deps: BTreeMap<String, toml::Table>,
    pub(crate) cargo: CargoTable,
}

impl Recipe {
    fn all() -> impl Iterator<Item = Self> {
        FILES.iter().filter_map(|(file, text)| {
            let name = file.strip_suffix(".toml").filter(|name| !name.contains('/'))?;
            Some(Self { name, text, ..toml::from_str(text).ok()? })
        })
    }

    pub(crate) fn is_called(&self, name: &str) -> bool {
        self.name == name || self.names.iter().any(|own| own.eq_ignore_ascii_case(name))
    }

    pub(crate) fn for_library(name: &str) -> Option<Self> {
        Self::all().find(|recipe| recipe.is_called(name))
    }

    pub(crate) fn for_crate(name: &str) -> Option<Self> {
        Self::all().find(|recipe| recipe.crates.iter().any(|own| own == name))
    }

    /// One of the keys of its entry.
    pub(crate) fn get(&self, key: &str) -> Option<&toml::Value> {
        self.deps.get(self.name)?.get(key)
    }

    /// Its patches, each with its file name.
    pub(crate) fn files(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        FILES.iter().filter_map(|(file, text)| {
            Some((file.strip_prefix(self.name)?.strip_prefix('/')?, *text))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::{FILES, Recipe};

    #[test]
    fn every_recipe_is_an_entry_without_a_pin() {
        assert_eq!(
            Recipe::all().count(),
            FILES.iter().filter(|(file, _)| !file.contains('/')).count()
        );
        for recipe in Recipe::all() {
            let entry = toml::to_string(&recipe.deps[recipe.name]).unwrap();
            toml::from_str::<underpin_engine::manifest::raw::Dep>(&entry).unwrap();
            for key in ["version", "url", "sha256"] {
                assert_eq!(recipe.get(key), None, "{}", recipe.name);
            }
            assert!(
                recipe.get("license").is_some() && recipe.get("purl").is_some(),
                "{}",
                recipe.name
            );
        }
    }
}
