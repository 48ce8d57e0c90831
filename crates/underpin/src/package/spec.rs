//! Renders an rpm spec template, whose placeholders look like `${nccl:Major}`.

use std::collections::BTreeMap;

use underpin_base::{Error, Result, error, name, process};

use super::version::{self, Parts};
use super::{Metadata, template};

pub(crate) fn render(metadata: &Metadata<'_>) -> Result<String> {
    let Some(file) = &metadata.table.spec else {
        return Err(Error::new("the manifest names no spec template")
            .hint("give its path as `spec` in `[package]`"));
    };
    let values = values(metadata)?;
    template::fill(&metadata.project.workspace.manifest, file, ["${", "}"], |name, line| {
        let Some((group, key)) = name.split_once(':') else {
            return Ok(None);
        };
        let start = format!("{group}:");
        let siblings = || values.keys().filter(|known| known.starts_with(&start));
        // The rest is the shell's, such as `${name:-default}` and `${name:offset}`.
        let is_placeholder = template::is_name(group, "-+.")
            && template::is_name(key, "")
            && (key.starts_with(char::is_uppercase) || siblings().next().is_some());
        match values.get(name) {
            Some(value) if value.contains(char::is_control) => {
                Err(error!("the value of `${{{name}}}` must be one line"))
            }
            // rpm expands such a macro's body when it is defined, and again when it is used.
            Some(value) if line.trim_start().starts_with("%global") => Ok(Some(value.replace('%', "%%%%"))),
            Some(value) => Ok(Some(value.replace('%', "%%"))),
            None if is_placeholder => Err(name::unknown("placeholder", name, values.keys())
                .retitled(format!("nothing fills `${{{name}}}`"))
                .hint(format!(
                    "in `[package.placeholders]`, give a version as `{group} = \"…\"` or a text as `\"{name}\" = \"…\"`"
                ))),
            None => Ok(None),
        }
    })
}

/// Later sources win: the dependencies, the project, the built-in ones, then the manifest's table.
fn values(metadata: &Metadata<'_>) -> Result<BTreeMap<String, String>> {
    let project = &metadata.project;
    let mut values = BTreeMap::new();
    for (name, version) in &project.deps {
        values.extend(of_version(name.as_str(), version));
    }
    if !project.deps.contains_key(project.name.as_str())
        || project.workspace.manifest.version()?.is_some()
    {
        values.extend(of_version(&project.name, &project.version));
    }
    values.extend(of_version("pkg", &project.version));
    let built_in = [
        ("Name", metadata.name.clone()),
        ("Revision", metadata.revision.clone()),
        ("Timestamp", metadata.date()?),
        ("Arch", project.selection.target.arch.name.to_owned()),
        ("MultiArch", multiarch(metadata)),
    ];
    values.extend(built_in.map(|(key, value)| (format!("pkg:{key}"), value)));
    // A group's name sorts before its single placeholders, which therefore win.
    for (name, value) in &metadata.table.placeholders {
        if name.contains(':') {
            values.insert(name.clone(), value.get_ref().clone());
        } else {
            values.extend(of_version(name, value.get_ref()));
        }
    }
    Ok(values)
}

fn of_version(group: &str, version: &str) -> Vec<(String, String)> {
    let mut values = vec![("Version", version::for_package_manager(version))];
    if let Some(Parts { numbers, suffix }) = Parts::of(version) {
        values.extend(["Major", "Minor", "Patch"].into_iter().zip(numbers.map(str::to_owned)));
        values.push(("Suffix", version::for_package_manager(suffix)));
    }
    let named = values.into_iter().map(|(key, value)| (format!("{group}:{key}"), value));
    named.collect()
}

/// Only Debian's compilers know it. Others print nothing, or refuse the flag.
fn multiarch(metadata: &Metadata<'_>) -> String {
    let toolchain = &metadata.plan.toolchain;
    let cc = toolchain.programs.cc();
    let mut command = toolchain.programs.command(&cc.program);
    let printed = process::text(command.args(&cc.arguments).arg("-print-multiarch"));
    let known = printed.ok().filter(|text| process::is_plain(text));
    known.unwrap_or_else(|| toolchain.target.gnu_triple())
}
