//! Says when the prefix is not what this workspace's manifest asks for.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::cargo::{variable, warn, watch};
use crate::location::Location;

pub(crate) fn check(location: &Location) {
    // The files that `deps` has read, as `sha256sum` lists them. The manifest is the first.
    let name =
        format!(".{}.underpin-inputs", location.prefix.file_name().unwrap_or_default().display());
    let (list, deps) = (location.prefix.with_file_name(name), location.deps_command());
    let text = fs::read_to_string(&list).unwrap_or_default();
    let (folders, sums): (Vec<&str>, Vec<&str>) =
        text.lines().partition(|line| line.starts_with('#'));
    let names: Vec<&str> = sums.iter().filter_map(|line| Some(line.split_once("  ")?.1)).collect();
    let Some(root) = checkout(location, names.first().unwrap_or(&"third_party.toml")) else {
        if !location.is_named {
            warn(&format!(
                "this workspace has no third_party.toml, and uses another checkout's libraries in {}: run `{deps}` here, or set UNDERPIN_PREFIX to that folder",
                location.prefix.display()
            ));
        }
        return;
    };
    names
        .iter()
        .map(|name| root.join(name))
        .filter(|file| file.exists())
        .for_each(|file| watch(&file));
    if names.is_empty() {
        return;
    }
    let run = |program: &str| {
        let mut command = Command::new(program);
        command
            .args(["--check", "--quiet"])
            .arg(&list)
            .current_dir(&root)
            .env("LC_ALL", "C")
            .stderr(Stdio::null())
            .output()
    };
    let added = Vec::from_iter(folders.iter().filter_map(|line| new_name(&root, line)));
    let problem = match run("sha256sum").or_else(|_| run("/usr/bin/sha256sum")) {
        Ok(output) if output.status.success() => match added.first() {
            Some(name) => format!(
                "{} is new since the native libraries were built: run `{deps}`",
                name.display()
            ),
            None => return,
        },
        Ok(output) => {
            let said = String::from_utf8_lossy(&output.stdout);
            let name = said
                .lines()
                .find_map(|line| line.rsplit_once(": FAILED"))
                .map_or(names[0], |(name, _)| name);
            format!("{name} has changed since the native libraries were built: run `{deps}`")
        }
        Err(error) => {
            format!("cannot tell whether the native libraries are current: sha256sum: {error}")
        }
    };
    // Only now, because the list also changes with dependencies that this crate does not use.
    watch(&list);
    for missing in names.iter().map(|name| root.join(name)).filter(|file| !file.exists()) {
        watch(&missing);
    }
    warn(&problem);
}

/// A name in a source's folder that `deps` has not seen. The line has a word, the folder and its names, with tabs between.
fn new_name(root: &Path, line: &str) -> Option<PathBuf> {
    let mut fields = line.split('\t');
    let (word, folder) = (fields.next()?, Path::new(fields.next()?));
    // Cargo looks at all that lies below a watched folder, which must not include crates or what it writes itself.
    if word == "#watched" {
        watch(&root.join(folder));
    }
    let known: HashSet<&str> = fields.collect();
    let names = fs::read_dir(root.join(folder))
        .ok()?
        .flatten()
        .filter_map(|entry| entry.file_name().into_string().ok());
    let is_source = |name: &String| {
        !["target", "dist"].contains(&name.as_str())
            && ![".", "Cargo.", "third_party."].iter().any(|start| name.starts_with(start))
            && ![".rs", "~"].iter().any(|end| name.ends_with(end))
    };
    names
        .filter(|name| !known.contains(name.as_str()))
        .filter(is_source)
        .min()
        .map(|name| folder.join(name))
}

/// The folder that the names are relative to, unless the manifest there is another project's.
fn checkout(location: &Location, manifest: &str) -> Option<PathBuf> {
    let read = |file: PathBuf| fs::read_to_string(file).unwrap_or_default();
    let mut is_outside = false;
    for folder in location.package.ancestors() {
        if folder.join(manifest).is_file() && !(is_outside && folder.join("Cargo.toml").exists()) {
            return Some(folder.to_owned());
        }
        is_outside |= read(folder.join("Cargo.toml"))
            .lines()
            .any(|line| line.trim_start().starts_with("[workspace"));
        if is_outside && folder.join(".git").exists() {
            break;
        }
    }
    // A crate from elsewhere, which the workspace around the target folder depends on.
    let user =
        location.prefix.ancestors().nth(3).filter(|_| variable("CARGO_TARGET_DIR").is_none())?;
    let line = format!("name = \"{}\"", variable("CARGO_PKG_NAME")?.display());
    let is_used = read(user.join("Cargo.lock")).lines().any(|other| other == line);
    (is_used && !location.package.starts_with(user) && user.join(manifest).is_file())
        .then(|| Path::to_owned(user))
}
