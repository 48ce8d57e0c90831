//! Has maturin build the Python side of a wheel, with the selected toolchain.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use toml::Spanned;
use underpin_base::report::Verbosity;
use underpin_base::{Elf, Error, Result, error, files, name, process};
use underpin_engine::audit;
use underpin_engine::plan::Plan;
use underpin_engine::store::Output;
use underpin_source::archive;

use super::command::command;
use super::{Crates, Remap, binaries, scripts, toolchain};
use crate::workspace::Workspace;

/// A target folder of its own, in Cargo's. maturin links with other flags, and would replace what `build` has made.
pub(crate) const FOLDER: &str = "third_party/wheel";

/// maturin's wheel, unpacked.
pub(crate) struct Unpacked {
    pub(crate) name: String,
    pub(crate) root: PathBuf,
    /// Its linked files, stripped and audited.
    pub(crate) binaries: Vec<PathBuf>,
    pub(crate) crates: Crates,
}

pub(crate) fn program(workspace: &Workspace<'_>) -> Result<PathBuf> {
    workspace.host.find("maturin").ok_or_else(|| {
        Error::new("a wheel needs `maturin`, which is not on PATH")
            .hint("run `pip install maturin`")
    })
}

fn manifest_of(workspace: &Workspace<'_>, wanted: &Spanned<String>) -> Result<PathBuf> {
    let json =
        process::text(command(workspace, "metadata")?.args(["--no-deps", "--format-version=1"]))?;
    let json: serde_json::Value = serde_json::from_str(&json).map_err(Error::new)?;
    let packages = || json["packages"].as_array().into_iter().flatten();
    let found = packages().find(|package| package["name"] == **wanted.get_ref());
    let found = found.and_then(|package| package["manifest_path"].as_str()).map(PathBuf::from);
    let names = packages().filter_map(|package| package["name"].as_str());
    workspace
        .manifest
        .at(wanted, found.ok_or_else(|| name::unknown("crate", wanted.get_ref(), names)))
}

/// maturin keeps Cargo's messages to itself, so it gets a Cargo that also writes them to the returned file.
fn listen_to_cargo(maturin: &mut Command, cargo: &OsStr, folder: &Path) -> Result<PathBuf> {
    const SCRIPT: &str = "#!/bin/sh\n\
        export CARGO=\"$UNDERPIN_CARGO\"\n\
        [ \"$1\" = rustc ] || exec \"$CARGO\" \"$@\"\n\
        said=$(\"$CARGO\" \"$@\")\n\
        status=$?\n\
        printf '%s\\n' \"$said\" | tee -a \"$0.json\"\n\
        exit $status\n";
    let (script, messages) = (folder.join("cargo"), folder.join("cargo.json"));
    files::replace(&script, SCRIPT.as_bytes())?;
    files::set_mode(&script, true)?;
    fs_err::write(&messages, "")?;
    maturin.env("CARGO", script).env("UNDERPIN_CARGO", cargo);
    Ok(messages)
}

pub(crate) fn build(
    workspace: &Workspace<'_>,
    plan: &Plan,
    outputs: &[&Output],
    name: &Spanned<String>,
    locked: bool,
) -> Result<Unpacked> {
    let Workspace { host, settings, cargo, reporter, .. } = workspace;
    let (manifest, folder) = (manifest_of(workspace, name)?, cargo.target_dir.join(FOLDER));
    let (made, root) = (folder.join("made"), folder.join("unpacked"));
    files::remove(&made)?;
    files::remove(&root)?;
    let mut features = Crates::of(workspace, &plan.selection).features;
    features.retain(|feature| {
        feature.split_once('/').is_some_and(|(owner, _)| owner == name.get_ref())
    });

    let mut maturin = Command::new(program(workspace)?);
    let real = command(workspace, "build")?;
    for (variable, value) in real.get_envs() {
        match value {
            Some(value) => maturin.env(variable, value),
            None => maturin.env_remove(variable),
        };
    }
    maturin.current_dir(files::folder_of(&manifest)).stdout(std::io::stderr()).stdin(Stdio::null());
    maturin.envs(toolchain::variables(workspace, &plan.toolchain)?);
    maturin.env("CARGO_TARGET_DIR", &folder).env("UNDERPIN_PREFIX", &workspace.prefix);
    maturin.env("SOURCE_DATE_EPOCH", plan.epoch.to_string());
    maturin
        .args(["build", "--release", "--auditwheel=skip", "--compatibility=linux", "--out"])
        .arg(&made);
    maturin.args(
        features
            .iter()
            .filter_map(|feature| Some(format!("--features={}", feature.split_once('/')?.1))),
    );
    maturin.args(settings.offline.then_some("--offline")).args(locked.then_some("--locked"));
    maturin.args(settings.jobs.map(|jobs| format!("--jobs={jobs}")));
    maturin.args(settings.target.map(|target| format!("--target={target}")));
    maturin.args((reporter.verbosity == Verbosity::Quiet).then_some("--quiet"));
    let remap = Remap::new(cargo, None, host)?;
    remap.apply(&mut maturin, host)?;
    let messages = listen_to_cargo(&mut maturin, real.get_program(), &folder)?;
    let status = process::run(&mut maturin)?;
    let messages = fs_err::read_to_string(messages)?;
    let ran = Vec::from_iter(messages.lines().flat_map(serde_json::from_str));
    let crates = Crates { names: [name.get_ref().clone()].into(), features };
    scripts::check(workspace, plan, outputs, &crates, &ran)?;
    if !status.success() {
        return Err(error!("maturin failed ({status})"));
    }
    let [wheel] = &files::list(&made, |_| true)?[..] else {
        return Err(Error::new("maturin has not made exactly one wheel")
            .hint("build for one Python, or for its stable ABI"));
    };
    archive::unpack(&made.join(wheel), &root)?;

    let mut linked = Vec::new();
    for path in files::list(&root, |_| false)? {
        let is_ours = |elf: Elf| elf.is_linked() && !elf.is_data(&path, workspace.target);
        if Elf::open(&root.join(&path))?.is_some_and(is_ours) {
            linked.push(root.join(path));
        }
    }
    let private_paths =
        Vec::from_iter(workspace.private_paths().into_iter().chain(remap.folders()));
    audit::enforce(&binaries::finish(workspace, plan, outputs, &linked, &private_paths)?, "audit")?;
    Ok(Unpacked { name: files::name_of(wheel), root, binaries: linked, crates })
}
