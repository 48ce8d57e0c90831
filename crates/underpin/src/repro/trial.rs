//! Runs one of the two builds as a process of its own, and gathers what it made in one folder.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde::Deserialize;
use underpin_base::process::{self, Streams};
use underpin_base::report::Verbosity;
use underpin_base::{Error, Result, bail, error, files};

use super::{Conditions, checkout};
use crate::workspace::Workspace;

/// These would lead a build to the user's prefix, caches, job slots or repository.
const WITHHELD: [&str; 4] = ["UNDERPIN_", "MAKEFLAGS", "CARGO_MAKEFLAGS", "GIT_"];

/// The JSON of `build` or `deps`.
#[derive(Deserialize)]
struct Made {
    prefix: PathBuf,
    deps: Vec<MadeDep>,
    #[serde(default)]
    binaries: Vec<PathBuf>,
    #[serde(default)]
    packages: Vec<MadePackage>,
    provenance: Option<MadePackage>,
}

#[derive(Deserialize)]
struct MadePackage {
    path: PathBuf,
}

#[derive(Deserialize)]
struct MadeDep {
    name: String,
    status: String,
}

pub(super) fn run(
    workspace: &Workspace<'_>,
    conditions: &Conditions,
    mirror: &Path,
    flags: &[String],
    results: &Path,
) -> Result<()> {
    fs_err::create_dir_all(conditions.home())?;
    let mut command = command(workspace, conditions);
    command.arg("--mirror").arg(mirror).args(flags);
    let mut json = String::new();
    let status = process::stream(command, Streams::Stdout, &mut |line| json.push_str(line))?;
    if !status.success() {
        let error = error!("failed ({status})");
        return Err(if conditions.checkout == workspace.cargo.root {
            error
        } else {
            error.hint(
                "it ran in a copy of the checkout; if it reads files beside that, give --in-place",
            )
        });
    }
    let made: Made = serde_json::from_str(&json).map_err(Error::new)?;
    if let Some(dep) = made.deps.iter().find(|dep| dep.status == "restored") {
        bail!("{} came from a cache, which proves nothing", dep.name);
    }
    // Moved, because a copy would not have the modes that the build gave them.
    let into = |folder: &str, file: PathBuf| (Path::new(folder).join(files::name_of(&file)), file);
    let binaries = made.binaries.into_iter().map(|file| into("binaries", file));
    let packages = made
        .packages
        .into_iter()
        .chain(made.provenance)
        .map(|package| into("packages", package.path));
    for (name, from) in binaries.chain(packages).chain([("prefix".into(), made.prefix)]) {
        let to = results.join(name);
        files::create_parent(&to)?;
        fs_err::rename(from, to)?;
    }
    Ok(())
}

fn command(workspace: &Workspace<'_>, conditions: &Conditions) -> Command {
    let Workspace { host, settings, .. } = workspace;
    let request = &settings.request;
    let absolute = |flag: &str, path: &Path| format!("{flag}={}", host.cwd.join(path).display());
    let mut command = Command::new(&host.program);
    command
        .args(["repro", "--offline"])
        .args(&request.deps)
        .arg(format!("--trial={}", conditions.umask))
        .arg(format!("--jobs={}", conditions.jobs))
        .arg("--manifest")
        .arg(checkout::manifest_in(workspace, &conditions.checkout))
        .args(request.platform.iter().map(|name| format!("--platform={name}")))
        .args(request.product.iter().map(|name| format!("--product={name}")))
        .args(request.options.iter().map(|name| format!("--option={name}")))
        .args(settings.target.map(|target| format!("--target={target}")))
        .args(request.host_toolchain.then_some("--toolchain=host"))
        .args(settings.sysroot.iter().map(|path| absolute("--sysroot", path)))
        .args(settings.toolchain_file.iter().map(|path| absolute("--toolchain-file", path)))
        .args(match workspace.reporter.verbosity {
            Verbosity::Verbose => Some("-v"),
            other => (other == Verbosity::Quiet).then_some("-q"),
        });
    for name in host.variables.keys().filter_map(|name| name.to_str()) {
        if WITHHELD.iter().any(|start| name.starts_with(start)) {
            command.env_remove(name);
        }
    }
    // Rust's toolchain and downloads stay where they are, whatever HOME says.
    let rustup = host.path("RUSTUP_HOME").or_else(|| Some(host.path("HOME")?.join(".rustup")));
    command
        .envs(rustup.map(|home| ("RUSTUP_HOME", home)))
        .envs(workspace.cargo.home.iter().map(|home| ("CARGO_HOME", home)))
        .env("CCACHE_DISABLE", "1")
        .envs(conditions.variables());
    command
}
