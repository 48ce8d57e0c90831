//! Checks the values that several builders' tables have in common.

use std::collections::BTreeMap;

use toml::Spanned;
use underpin_base::{Result, error};

use super::system::Variant;
use crate::manifest::Manifest;
use crate::manifest::forms::Define;
use crate::store::Input;

pub(super) type Defines = BTreeMap<String, String>;

pub(super) const FIXED_PREFIX: &str =
    "builds use a fixed prefix; `--prefix DIR` says where the result goes";

/// Setting one of these would replace the hardening flags, or a compiler that the key covers.
const RESERVED_VARIABLES: [&str; 8] =
    ["CC", "CXX", "CFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS", "PATH", "DESTDIR"];

pub fn check_variable(manifest: &Manifest, name: &str, at: &Spanned<String>) -> Result<()> {
    if !RESERVED_VARIABLES.contains(&name) && name != "--prefix" {
        return Ok(());
    }
    let error = error!("underpin sets {name} itself")
        .hint("the manifest has `cc`, `cxx`, `cflags`, `cxxflags` and `ldflags`");
    manifest.at(at, Err(error))
}

/// For a name that underpin sets itself, `reserved` says what to do instead.
pub(super) fn defines(
    manifest: &Manifest,
    written: Option<&BTreeMap<String, Spanned<Define>>>,
    reserved: fn(&str) -> Option<&'static str>,
) -> Result<Defines> {
    let checked = written.into_iter().flatten().map(|(name, value)| {
        if name.is_empty() || name.starts_with('-') || name.contains(['=', ' ']) {
            return manifest.refuse(value, format!("`{name}` is not a variable's name"));
        }
        if let Some(instead) = reserved(name) {
            return manifest.at(value, Err(error!("underpin sets {name} itself").hint(instead)));
        }
        Ok((name.clone(), value.get_ref().0.clone()))
    });
    checked.collect()
}

pub(super) fn define_inputs(defines: &Defines) -> Vec<Input> {
    defines.iter().map(|(name, value)| Input::new(format!("define {name}"), value)).collect()
}

/// The build for tests has targets of its own.
pub(super) fn targets(
    manifest: &Manifest,
    written: Option<&Vec<Spanned<String>>>,
    variant: Variant<'_>,
) -> Result<Vec<String>> {
    let written = variant.tests.map(|tests| &tests.targets).or(written);
    let checked = written.into_iter().flatten().map(|target| match target.get_ref() {
        // make would read these as an option or an assignment.
        name if name.is_empty() || name.starts_with('-') || name.contains('=') => {
            manifest.refuse(target, format!("`{name}` is not a target's name"))
        }
        name => Ok(name.clone()),
    });
    checked.collect()
}

/// The arguments of a configure script.
pub(super) fn arguments(
    manifest: &Manifest,
    written: Option<&Vec<Spanned<String>>>,
) -> Result<Vec<String>> {
    let checked = written.into_iter().flatten().map(|argument| {
        let name = argument.get_ref().split('=').next().unwrap_or_default();
        check_variable(manifest, name, argument).map(|()| argument.get_ref().clone())
    });
    checked.collect()
}
