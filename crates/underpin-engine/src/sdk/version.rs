//! An SDK's version, read in the way that the manifest names.

use std::path::PathBuf;
use std::process::Command;

use underpin_base::{Host, Result, error, process};

use super::Sdk;
use crate::manifest::numeric;
use crate::manifest::prebuilt::Prebuilt;

/// `None` when the manifest names no way to learn it.
pub(super) fn of(sdk: &Sdk, spec: &Prebuilt, host: &Host) -> Result<Option<String>> {
    let first_file = |folders: &[PathBuf], name: &str| {
        folders.iter().map(|folder| folder.join(name)).find(|path| path.is_file())
    };
    let text_of = |folders: &[PathBuf], name: &str| -> Result<String> {
        let bytes = first_file(folders, name).map(fs_err::read).transpose()?;
        Ok(String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned())
    };
    let (version, source) = if let Some((program, arguments)) = spec.version_command.split_first() {
        // The SDK's own program comes first: the one on PATH may belong to another installation.
        let own = first_file(&[sdk.root.join("bin"), sdk.root.clone()], program);
        let path = own
            .or_else(|| host.find(program))
            .ok_or_else(|| error!("the version command `{program}` is not installed"))?;
        let answer = process::text(Command::new(path).args(arguments))?;
        let words =
            || answer.split([' ', '\n', ',', '\t']).filter(|word| !numeric(word).is_empty());
        let word = words().find(|word| numeric(word).contains('.')).or_else(|| words().next());
        (
            word.map(|word| word.trim_start_matches('v').to_owned()),
            format!("the output of `{program}`"),
        )
    } else if let Some(header) = &spec.version_header {
        (
            in_header(sdk, &header.file, &header.macros),
            format!("{} of {}", header.macros.join(", "), header.file),
        )
    } else if let Some(name) = &spec.version_pc {
        let name = format!("{}.pc", name.trim_end_matches(".pc"));
        (pc_version(&text_of(&sdk.pkg_config_dirs(), &name)?), name)
    } else {
        return Ok(None);
    };
    match version.filter(|version| !numeric(version).is_empty()) {
        Some(version) => Ok(Some(version)),
        None => Err(error!("cannot read a version from {source}")
            .detail(format!("root: {}", sdk.root.display()))),
    }
}

/// The values of a header's macros, joined by dots.
pub(super) fn in_header(sdk: &Sdk, file: &str, macros: &[String]) -> Option<String> {
    let bytes = sdk.include_dirs.iter().find_map(|folder| fs_err::read(folder.join(file)).ok())?;
    let text = String::from_utf8_lossy(&bytes);
    let values: Option<Vec<&str>> = macros.iter().map(|name| macro_value(&text, name)).collect();
    values.map(|values| values.join("."))
}

fn pc_version(text: &str) -> Option<String> {
    let defined = |name: &str| {
        text.lines().find_map(|line| line.strip_prefix(name)?.trim_start().strip_prefix('='))
    };
    text.lines().find_map(|line| {
        let version = line.strip_prefix("Version:")?.trim();
        let variable = version.strip_prefix("${").and_then(|rest| rest.strip_suffix('}'));
        Some(variable.map_or(Some(version), defined)?.trim().to_owned())
    })
}

fn macro_value<'a>(header: &'a str, name: &str) -> Option<&'a str> {
    header.lines().find_map(|line| {
        let mut words = line.trim_start().strip_prefix('#')?.split_whitespace();
        (words.next()? == "define" && words.next()? == name)
            .then(|| words.next())?
            .map(|value| value.trim_matches(['"', '(', ')']))
    })
}
