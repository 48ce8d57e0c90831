//! Runs the real rpmbuild on a rendered spec, apart from the user's own rpm settings.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::process::Command;

use underpin_base::process::{self, Streams};
use underpin_base::scratch::Scratch;
use underpin_base::{Error, Result, Task, error, files};
use underpin_engine::cache::work_lock;

use super::part::Part;
use super::tarball::{self, Compression};
use super::tree::Tree;
use super::{Metadata, spec};

/// As `Host::require` words it.
pub(super) const PACKAGE: &str = "rpm-build` or `rpm";
pub(super) const BUILD_HOST: &str = "underpin";

const MACROS: [&str; 7] = [
    "source_date_epoch_from_changelog 0",
    "use_source_date_epoch_as_buildtime 1",
    "clamp_mtime_to_source_date_epoch 1",
    // These would strip, compress and otherwise change the audited files.
    "__os_install_post %{nil}",
    "__debug_install_post %{nil}",
    "debug_package %{nil}",
    "_build_id_links none",
];

pub(super) fn run(metadata: &Metadata<'_>, tree: &Tree, out: &Path, task: &Task<'_>) -> Result<()> {
    let workspace = metadata.project.workspace;
    // A spec's scripts break on a space or a quote in their folder, as upstream builds do.
    workspace.cache.create_work()?;
    let top = Scratch::new(&workspace.cache.work, "_rpmbuild-")?;
    let top = top.path();
    workspace.cache.lease(&work_lock(&files::name_of(top)));
    let spec = top.join("package.spec");
    fs_err::write(&spec, spec::render(metadata)?)?;
    let command = |program: &str| -> Result<Command> {
        let program = workspace.host.require(program, PACKAGE)?;
        let mut command = metadata.plan.toolchain.programs.command(&program);
        command.current_dir(top).env("HOME", top);
        command.env("SOURCE_DATE_EPOCH", metadata.time.to_string());
        command.arg(format!("--target={}-linux", workspace.target.arch.name));
        let own = ["_topdir", "_tmppath"].map(|name| format!("{name} {}", top.display()));
        let host = format!("_buildhost {BUILD_HOST}");
        // Specs are written where /bin/sh is bash, and on Debian it is not.
        let shell = format!("_buildshell {}", workspace.host.require("bash", "bash")?.display());
        for definition in own.iter().chain([&host, &shell]).map(String::as_str).chain(MACROS) {
            command.args(["--define", definition]);
        }
        Ok(command)
    };

    let expanded = process::text(command("rpmspec")?.arg("--parse").arg(&spec));
    let expanded = expanded.map_err(|error| error.hint(print_hint(metadata)))?;
    sources(metadata, tree, &expanded, &top.join("SOURCES"))?;

    let mut rpmbuild = command("rpmbuild")?;
    // Nothing is compiled, and the host's rpm database may be empty.
    rpmbuild.args(["-bb", "--nodeps"]).arg(&spec);
    task.output(&process::display(&rpmbuild));
    let mut last = VecDeque::new();
    let status = process::stream(rpmbuild, Streams::Both, &mut |line| {
        task.output(line);
        last.push_back(line.to_owned());
        last.drain(..last.len().saturating_sub(20));
    })?;
    let made = top.join("RPMS");
    let rpms = if status.success() { files::list(&made, |_| false)? } else { Vec::new() };
    if rpms.is_empty() {
        return Err(error!("rpmbuild made no package ({status})")
            .details(last)
            .hint(print_hint(metadata)));
    }
    for rpm in rpms {
        files::copy(&made.join(&rpm), &out.join(files::name_of(&rpm)), false)?;
    }
    Ok(())
}

fn print_hint(metadata: &Metadata<'_>) -> String {
    let command = metadata.project.workspace.host.command;
    format!("`{command} package --print-spec` shows the spec as rpm reads it")
}

/// Writes our tar.xz under the name of the spec's first source. Other sources lie beside the template.
fn sources(metadata: &Metadata<'_>, tree: &Tree, spec: &str, folder: &Path) -> Result<()> {
    let mut names = spec
        .lines()
        .filter_map(|line| {
            let (tag, value) = line.split_once(':')?;
            let tag = tag.trim().to_ascii_lowercase();
            let kind = tag.trim_end_matches(|c: char| c.is_ascii_digit());
            let name = files::name_of(Path::new(value.trim()));
            let is_file =
                ["source", "patch"].contains(&kind) && !name.is_empty() && !name.contains(' ');
            is_file.then(|| (kind == "source", name))
        })
        .collect::<Vec<(bool, String)>>();
    let Some(first) = names.iter().position(|(is_source, _)| *is_source) else {
        return Err(Error::new("the spec template has no `Source0`")
            .hint("underpin hands over the package's files as a tar.xz under that name"));
    };
    let (_, archive) = names.remove(first);
    let stem = archive.rsplit_once(".tar").or(archive.rsplit_once('.'));
    let root = (metadata.archive_root.clone())
        .unwrap_or_else(|| PathBuf::from(stem.map_or(&*archive, |(stem, _)| stem)));
    fs_err::create_dir(folder)?;
    let members = Part::whole(tree).members(&root);
    tarball::create(&folder.join(&archive), &members, metadata.time, Compression::Xz)?;

    let template = metadata.table.spec.iter().map(|file| file.get_ref());
    let template = metadata.project.workspace.manifest.folder().join(PathBuf::from_iter(template));
    for (_, name) in names {
        // rpmbuild names one that is missing.
        let source = template.with_file_name(&name);
        if source.is_file() {
            fs_err::copy(source, folder.join(name))?;
        }
    }
    Ok(())
}
