//! Copies a recipe into the user's manifest.

use std::path::Path;

use toml_edit::{DocumentMut, Item};
use underpin_base::{Changes, Error, Name, Result};
use underpin_engine::builder::detect::detect;
use underpin_engine::manifest::Manifest;
use underpin_engine::manifest::builders::BuilderName;

use crate::recipes::Recipe;

/// The builder that its entry names, in so many words or by a table of settings.
fn builder(recipe: &Recipe) -> Option<BuilderName> {
    let table = ["cmake", "meson", "autotools", "make", "script"]
        .into_iter()
        .find(|name| recipe.get(name).is_some());
    recipe.get("builder").cloned().or(table.map(Into::into))?.try_into().ok()
}

/// The recipe for the first of these names, with its builder, if the source can be built that way.
pub(super) fn recognise(
    names: &[&str],
    tree: &Path,
    subdir: Option<&Path>,
) -> Option<(Recipe, Option<BuilderName>)> {
    let recipe = names.iter().find_map(|name| Recipe::for_library(name))?;
    let builder = builder(&recipe);
    detect(tree, builder, subdir).is_ok().then_some((recipe, builder))
}

fn needs(recipe: &Recipe) -> impl Iterator<Item = &str> {
    recipe
        .get("needs")
        .and_then(toml::Value::as_array)
        .into_iter()
        .flatten()
        .filter_map(toml::Value::as_str)
}

/// The manifest's name for what a recipe needs.
fn provider<'a>(manifest: &'a Manifest, need: &str) -> Option<&'a str> {
    let known = Recipe::for_library(need);
    let names = || manifest.raw.deps.keys().map(Name::as_str);
    names().find(|name| *name == need).or_else(|| {
        names().find(|name| known.as_ref().is_some_and(|recipe| recipe.is_called(name)))
    })
}

pub(super) fn missing_needs<'a>(recipe: &'a Recipe, manifest: &Manifest) -> Vec<&'a str> {
    needs(recipe).filter(|need| provider(manifest, need).is_none()).collect()
}

/// The name under which the manifest is waiting for the library, if it is.
pub(super) fn awaited(manifest: &Manifest, name: &Name) -> Option<Name> {
    let recipe = Recipe::for_library(name.as_str())?;
    let mut needs =
        manifest.raw.deps.values().flat_map(|dep| &dep.needs).map(|need| need.get_ref());
    let need = needs.find(|need| recipe.is_called(need) && manifest.dep(need).is_err())?;
    Name::try_from(need.clone()).ok()
}

/// The lines of its entry, with the manifest's names in the place of its own.
pub(super) fn entry(recipe: &Recipe, name: &Name, manifest: &Manifest) -> String {
    let header = format!("[deps.{}]\n", recipe.name);
    let rest = recipe.text.split_once(&header).map_or("", |(_, rest)| rest);
    let key = toml_edit::Key::new(name.as_str());
    let mut text = rest
        .split("\n[cargo")
        .next()
        .unwrap_or(rest)
        .replace(&format!("[deps.{}.", recipe.name), &format!("[deps.{key}."));
    for need in needs(recipe) {
        let own = provider(manifest, need).unwrap_or(need);
        let line = |line: &str| match line.starts_with("needs = ") {
            true => line.replace(&format!("\"{need}\""), &format!("\"{own}\"")),
            false => line.replace(&format!("{{deps.{need}."), &format!("{{deps.{own}.")),
        };
        text = text.split_inclusive('\n').map(line).collect();
    }
    text
}

/// Writes its patches, but over none of the user's.
pub(super) fn write_files(
    recipe: &Recipe,
    manifest: &Manifest,
    changes: &mut Changes,
) -> Result<()> {
    for (file, text) in recipe.files() {
        let path = manifest.folder().join("patches").join(recipe.name).join(file);
        changes.edit(&path, |old| Ok(if old.is_empty() { text } else { old }.to_owned()))?;
    }
    Ok(())
}

/// Adds to `[cargo]` what makes its crates use the prefix, and keeps what is there.
pub(super) fn with_variables(recipe: &Recipe, text: &str) -> Result<String> {
    let mut document: DocumentMut = text.parse().map_err(Error::new)?;
    let Some(cargo) = document.entry("cargo").or_insert(toml_edit::table()).as_table_like_mut()
    else {
        return Ok(text.to_owned());
    };
    cargo.entry("pkg-config").or_insert(toml_edit::value("first"));
    for (name, value) in &recipe.cargo.env {
        let dotted = || {
            let mut table = toml_edit::Table::new();
            table.set_dotted(true);
            Item::Table(table)
        };
        if let Some(env) = cargo.entry("env").or_insert_with(dotted).as_table_like_mut() {
            env.entry(name).or_insert(toml_edit::value(value));
        }
    }
    Ok(document.to_string())
}
