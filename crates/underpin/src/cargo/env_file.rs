//! The manifest's `[cargo]` table: variables that point other people's build scripts at the prefix.
//!
//! Their values belong to one machine, so they go into a generated file that
//! `.cargo/config.toml` includes. Cargo sets them whoever starts it.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use toml_edit::{DocumentMut, InlineTable, Item, Value};
use underpin_base::{Result, Target, error, files, name, process};
use underpin_engine::manifest::expand;
use underpin_engine::manifest::raw::PkgConfigSearch;

use super::linker;
use crate::scaffold::{settings, toml_file};
use crate::workspace::{ENV_FILE, Workspace};

/// The first Cargo that reads `include`. Earlier ones pass over it.
const CARGO_WITH_INCLUDE: (u32, u32) = (1, 94);

/// Brings the generated file in line with the manifest and the prefix.
pub(crate) fn write(workspace: &Workspace<'_>) -> Result<()> {
    let (table, root) = (&workspace.manifest.raw.cargo, &workspace.cargo.root);
    let file = root.join(ENV_FILE);
    let mut variables = BTreeMap::new();
    if let Some(search) = table.pkg_config {
        variables.extend(of_other_targets(&file, workspace.target));
        variables.extend(pkg_config(workspace, search)?);
    }
    variables.extend(written(workspace)?);
    if variables.is_empty() {
        if file.is_file() {
            fs_err::remove_file(file)?;
        }
        return Ok(());
    }

    let text = settings_file(&variables, linker::for_plain_cargo(workspace)?.as_deref())?;
    if !files::holds(&file, text.as_bytes()) {
        check_cargo(workspace)?;
        files::replace(&file, text.as_bytes())?;
        if !text.contains("linker =") && !workspace.target.is_cross() {
            workspace.reporter.warn(
                "Cargo's settings name a linker, so a program from plain Cargo finds the prefix only if its build.rs calls `underpin_link::rpath()`",
            );
        }
    }
    let written = workspace.change(|changes| {
        toml_file::edit(changes, &settings::config_file(root), |config| {
            settings::include(config, &format!("../{ENV_FILE}"))
        })
    })?;
    for line in written {
        let note = format!("{line}, so that Cargo reads {ENV_FILE}");
        workspace.reporter.note(note);
    }
    Ok(())
}

fn settings_file(variables: &BTreeMap<String, String>, linker: Option<&Path>) -> Result<String> {
    let mut document = DocumentMut::new();
    document["env"] = toml_edit::table();
    for (name, text) in variables {
        // Forced, because a Cargo that the xtask starts inherits the previous values.
        let entry = InlineTable::from_iter([("value", Value::from(text)), ("force", true.into())]);
        document["env"][name] = toml_edit::value(entry);
    }
    let mut text = format!("# Written by underpin, from [cargo] in the manifest.\n{document}");
    if let Some(linker) = linker {
        text += &format!(
            "\n[target.{}]\nlinker = {}\n",
            Target::host()?,
            Value::from(linker.display().to_string())
        );
    }
    Ok(text)
}

/// The `pkg-config` crate prefers a variable whose name ends in the target.
fn suffix(target: Target) -> String {
    format!("_{target}").replace('-', "_")
}

fn pkg_config(workspace: &Workspace<'_>, search: PkgConfigSearch) -> Result<Vec<(String, String)>> {
    let Workspace { prefix, target, .. } = workspace;
    let mut folders = vec![prefix.join("lib/pkgconfig"), prefix.join("share/pkgconfig")];
    let mut names = vec!["PKG_CONFIG_PATH"];
    if search == PkgConfigSearch::Only || target.is_cross() {
        names.push("PKG_CONFIG_LIBDIR");
    } else if let Some(own) = workspace.host.variable("PKG_CONFIG_PATH") {
        folders.extend(std::env::split_paths(own));
    }
    let path = std::env::join_paths(folders).map_err(|_| {
        error!("pkg-config cannot search {}, because of the colon in it", prefix.display())
    })?;
    let path = path.to_string_lossy();
    let cross = target.is_cross().then_some(("PKG_CONFIG_ALLOW_CROSS", "1"));
    let variables = names.into_iter().map(|name| (name, &*path)).chain(cross);
    let targeted = |(name, text): (&str, &str)| (format!("{name}{}", suffix(*target)), text.into());
    Ok(variables.map(targeted).collect())
}

/// Each target has a prefix of its own, which a run for another leaves in place.
fn of_other_targets(file: &Path, target: Target) -> Vec<(String, String)> {
    let old = toml_file::read(file).unwrap_or_default();
    let entries = old.get("env").and_then(Item::as_table).into_iter();
    let is_others = |name: &str| {
        name.starts_with("PKG_CONFIG_")
            && Target::all().any(|other| other != target && name.ends_with(&suffix(other)))
    };
    entries
        .flatten()
        .filter(|(name, _)| is_others(name))
        .filter_map(|(name, entry)| Some((name.into(), entry.get("value")?.as_str()?.into())))
        .collect()
}

fn written(workspace: &Workspace<'_>) -> Result<Vec<(String, String)>> {
    let manifest = &workspace.manifest;
    let lookup = |placeholder: &str| match placeholder {
        "prefix" => Ok(workspace.prefix.display().to_string()),
        "target" => Ok(workspace.target.to_string()),
        _ => Err(name::unknown("placeholder", placeholder, ["prefix", "target"])),
    };
    let mut variables = Vec::new();
    for (name, text) in &manifest.raw.cargo.env {
        // With any of these in its settings Cargo stops working, and so does the xtask that could fix them.
        let reserved = ["CARGO_HOME", "RUSTUP_HOME", "RUSTUP_TOOLCHAIN", ""].contains(&&**name);
        if reserved || name.contains(['=', '\0']) || text.get_ref().contains('\0') {
            return manifest.refuse(text, format!("Cargo cannot set `{name}` to this"));
        }
        let expanded = manifest.at(text, expand::text(text.get_ref(), &lookup))?;
        variables.push((name.clone(), expanded));
    }
    Ok(variables)
}

pub(crate) fn check_cargo(workspace: &Workspace<'_>) -> Result<()> {
    let host = workspace.host;
    let Some(cargo) = host.path("CARGO").or_else(|| host.find("cargo")) else {
        return Ok(());
    };
    let mut command = Command::new(cargo);
    let said = process::text(command.arg("--version").current_dir(&workspace.cargo.root))?;
    let mut numbers = said.split([' ', '.']).filter_map(|word| word.parse().ok());
    if numbers.next().zip(numbers.next()) >= Some(CARGO_WITH_INCLUDE) {
        return Ok(());
    }
    let (major, minor) = CARGO_WITH_INCLUDE;
    Err(error!("[cargo] in the manifest needs Cargo {major}.{minor} or later, and this is {said}")
        .hint("run `rustup update`"))
}
