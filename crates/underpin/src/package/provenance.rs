//! Writes an unsigned in-toto statement with SLSA's provenance, for the packages of one run.
//!
//! It holds no time and no path of this machine, so two equal builds give equal statements.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use underpin_base::{Error, Result, Sha256, files, process};
use underpin_engine::fetch::Source;
use underpin_engine::install::lock_file;
use underpin_engine::pins;
use underpin_engine::plan::Unit;
use underpin_source::ignored::checkout_of;

use super::Metadata;
use crate::cargo;
use crate::workspace::Workspace;

/// How the statement's file name ends.
pub(crate) const STATEMENT: &str = ".intoto.json";

/// `has_crates` tells whether Rust's compiler has had a part.
pub(super) fn write(metadata: &Metadata<'_>, has_crates: bool, out: &Path) -> Result<()> {
    let (workspace, plan) = (metadata.project.workspace, metadata.plan);
    let mut subjects = Vec::new();
    for name in files::list(out, |_| false)? {
        subjects.push(resource(&files::name_of(&name), Sha256::of_file(&out.join(name))?));
    }
    let mut inputs = Vec::from_iter(commit(workspace));
    let (folder, manifest) = (workspace.manifest.folder(), &workspace.manifest.document.path);
    let mut read = vec![manifest.clone(), folder.join(lock_file::FILE_NAME)];
    read.extend(plan.selection.pinned.then(|| folder.join(pins::FILE_NAME)));
    read.extend(has_crates.then(|| workspace.cargo.root.join("Cargo.lock")));
    read.extend(workspace.manifest.also_read().into_keys());
    for file in read.iter().filter(|file| file.is_file()) {
        let name = files::relative(folder, &files::normalise(file));
        inputs.push(resource(&name.to_string_lossy(), workspace.digests.of(file)?));
    }
    inputs.extend(
        workspace.manifest.pinned_includes().map(|file| resource(&file.file_name(), file.sha256)),
    );
    inputs.extend(plan.tool_units.iter().chain(&plan.units).flat_map(of_unit));

    let identity = plan.toolchain.identity().iter();
    let mut toolchain = Vec::from_iter(
        identity
            .map(|input| json!({"name": input.name(), "value": input.value, "note": input.note})),
    );
    if has_crates {
        toolchain.push(json!({"name": "rustc", "value": cargo::rustc_version(workspace)?}));
    }
    let selection = &plan.selection;
    let statement = json!({
        "_type": "https://in-toto.io/Statement/v1",
        "subject": subjects,
        "predicateType": "https://slsa.dev/provenance/v1",
        "predicate": {
            "buildDefinition": {
                "buildType": "urn:underpin:package:v1",
                "externalParameters": {
                    "manifest": files::name_of(manifest),
                    "platform": selection.platform_name(),
                    "product": selection.product,
                    "options": selection.options,
                    "target": selection.target.to_string(),
                    "sourceDateEpoch": plan.epoch,
                },
                "internalParameters": {"pinned": selection.pinned, "toolchain": toolchain},
                "resolvedDependencies": inputs,
            },
            "runDetails": {
                "builder": {"id": "urn:underpin:builder", "version": {"underpin": env!("CARGO_PKG_VERSION")}},
            },
        },
    });
    let text = serde_json::to_string_pretty(&statement).map_err(Error::new)? + "\n";
    Ok(fs_err::write(out.join(format!("{}{STATEMENT}", metadata.archive)), text)?)
}

fn resource(name: &str, sha256: Sha256) -> Value {
    json!({"name": name, "digest": {"sha256": sha256}})
}

/// A dependency's source and its patches.
fn of_unit(Unit { dep, hashes, key, .. }: &Unit) -> Vec<Value> {
    let digest = match (dep.source().map(|source| &source.source), &hashes.folder, hashes.sdk) {
        (Some(Source::Archive(pinned)), ..) => json!({"sha256": pinned.sha256}),
        (Some(Source::Git(commit)), ..) => json!({"gitCommit": commit.id}),
        (_, Some(folder), _) => json!({"underpinTree": folder.sha256()}),
        (_, _, Some(sdk)) => json!({"underpinTree": sdk}),
        _ if dep.is_absent() => return Vec::new(),
        _ => json!({"underpinKey": key}),
    };
    let notes =
        json!({"version": dep.version, "key": key, "overridden": dep.local_override().is_some()});
    let patches = dep.source().into_iter().flat_map(|source| &source.patches).zip(&hashes.patches);
    let patches = patches.map(|(patch, hash)| {
        resource(&format!("{}/{}", dep.name, files::name_of(patch.name.as_ref())), *hash)
    });
    [json!({"name": dep.name, "digest": digest, "annotations": notes})]
        .into_iter()
        .chain(patches)
        .collect()
}

/// The checkout's commit, and whether its tracked files differ from that.
fn commit(workspace: &Workspace<'_>) -> Option<Value> {
    let checkout = checkout_of(workspace.manifest.folder())?;
    let git = |arguments: &[&str]| {
        let mut git = Command::new(workspace.host.require("git", "git")?);
        git.current_dir(checkout).arg("--no-optional-locks").args(arguments);
        process::text(
            git.env_remove("GIT_DIR").env_remove("GIT_WORK_TREE").env_remove("GIT_INDEX_FILE"),
        )
    };
    let read = || -> Result<Value> {
        let id = git(&["rev-parse", "--verify", "HEAD"])?;
        let is_dirty = !git(&["status", "--porcelain", "--untracked-files=no"])?.is_empty();
        Ok(
            json!({"name": "checkout", "digest": {"gitCommit": id}, "annotations": {"dirty": is_dirty}}),
        )
    };
    read()
        .inspect_err(|error| {
            workspace.reporter.warn(error.clone().about("the provenance statement names no commit"))
        })
        .ok()
}
