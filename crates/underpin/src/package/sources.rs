//! Writes the source archive: all that builds the selected native libraries without a network, but for the toolchain.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use underpin_base::report::count;
use underpin_base::{Result, Task, error, files, process};
use underpin_engine::fetch::{PatchFile, Source};
use underpin_engine::install::lock_file;
use underpin_engine::manifest::local;
use underpin_engine::pins;
use underpin_engine::plan::{Plan, Unit};
use underpin_engine::store::signing;
use underpin_source::ignored::ignored;
use underpin_source::licence::is_licence_name;
use underpin_source::{Folder, Pinned};

use super::Metadata;
use super::part::{self, Content, Members};
use super::tarball::{self, Compression};
use crate::workspace::Workspace;

/// The folder beside the manifest that serves as the mirror.
const MIRROR: &str = "third_party.sources";

/// The archive would not be the source of what a local tree has built.
pub(super) fn check(plan: &Plan) -> Result<()> {
    match plan.all_deps().find(|dep| dep.local_override().is_some()) {
        Some(dep) => Err(error!(
            "{} is built from a local tree, which a source archive cannot name",
            dep.title()
        )
        .hint("save the changes as a patch, or take the override out")),
        None => Ok(()),
    }
}

struct Sources<'a> {
    workspace: &'a Workspace<'a>,
    task: &'a Task<'a>,
    /// Each file on this machine, by the path that it has in this checkout or would have there.
    files: BTreeMap<PathBuf, PathBuf>,
}

pub(super) fn write(metadata: &Metadata<'_>, out: &Path, task: &Task<'_>) -> Result<()> {
    let (workspace, plan) = (metadata.project.workspace, metadata.plan);
    let (manifest, scratch) = (&workspace.manifest, workspace.cache.scratch()?);
    let mut sources = Sources { workspace, task, files: BTreeMap::new() };
    let mut own = vec![manifest.document.path.clone()];
    own.extend([lock_file::FILE_NAME, pins::FILE_NAME].map(|name| manifest.folder().join(name)));
    own.extend(manifest.also_read().into_keys());
    let toolchain_file = plan.toolchain.setup.toolchain_file.iter().map(|file| file.path.clone());
    own.extend(toolchain_file.filter(|path| path.starts_with(&workspace.cargo.root)));
    for entry in fs_err::read_dir(manifest.folder())? {
        own.extend(
            Some(entry?.path()).filter(|path| path.file_name().is_some_and(is_licence_name)),
        );
    }
    own.iter().filter(|file| file.is_file()).try_for_each(|file| sources.local(file))?;
    manifest.pinned_includes().try_for_each(|file| sources.pinned(file))?;
    let mut missing = Vec::new();
    for (index, unit) in plan.tool_units.iter().chain(&plan.units).enumerate() {
        // A vendor's archive that the packages do not hold is not ours to hand out.
        if unit.dep.source().is_some() && (unit.dep.ship || unit.dep.compile().is_some()) {
            sources
                .unit(unit, &scratch.path().join(index.to_string()))
                .map_err(|error| error.about(unit.dep.title()))?;
        } else if !unit.dep.is_absent() {
            missing.push(unit.dep.title());
        }
    }
    let readme = Path::new(MIRROR).join("README");
    for (name, text) in [
        (local::FILE_NAME.as_ref(), format!("mirrors = [\"{MIRROR}\"]\n")),
        (readme.as_path(), instructions(metadata, &missing)),
    ] {
        let file = scratch.path().join(files::name_of(name));
        fs_err::write(&file, text)?;
        sources.files.insert(manifest.folder().join(name), file);
    }

    // Paths that leave the manifest's folder stay right if the archive starts above all of them.
    let mut tops = manifest.folder().ancestors();
    let top = tops
        .find(|top| sources.files.keys().all(|path| path.starts_with(top)))
        .unwrap_or(Path::new("/"));
    let (root, mut members) = (metadata.archive_root.clone().unwrap_or_default(), Members::new());
    for (path, file) in sources.files {
        let place = files::relative(top, &path);
        signing::refuse_key(&file, &place)?;
        let (mode, content) = match fs_err::read_link(&file) {
            Ok(target) => (0o777, Content::Link(target)),
            Err(_) if files::is_executable(&fs_err::metadata(&file)?) => {
                (0o755, Content::File(file))
            }
            Err(_) => (0o644, Content::File(file)),
        };
        part::add(&mut members, &root.join(place), mode, content);
    }
    let name = format!("{}.src.tar.gz", metadata.archive);
    tarball::create(&out.join(name), &members, metadata.time, Compression::Gzip)
}

impl Sources<'_> {
    fn local(&mut self, path: &Path) -> Result<()> {
        self.files.insert(files::normalise(path), files::resolve(path)?);
        Ok(())
    }

    fn mirrored(&mut self, name: &str, file: &Path) {
        self.files
            .insert(self.workspace.manifest.folder().join(MIRROR).join(name), file.to_owned());
    }

    fn pinned(&mut self, pinned: &Pinned) -> Result<()> {
        let file = files::resolve(self.workspace.fetcher().file(pinned, self.task)?.path())?;
        let place = self.workspace.manifest.folder().join(MIRROR).join(pinned.file_name());
        let is_taken = self.files.get(&place).is_some_and(|other| *other != file);
        self.mirrored(
            &if is_taken { pinned.sha256.to_string() } else { pinned.file_name() },
            &file,
        );
        Ok(())
    }

    fn unit(&mut self, unit: &Unit, scratch: &Path) -> Result<()> {
        let Some(source) = unit.dep.source() else { return Ok(()) };
        source.pinned_files().try_for_each(|file| self.pinned(file))?;
        for patch in &source.patches {
            if let PatchFile::Local(path) = &patch.file {
                self.local(path)?;
            }
        }
        if let Source::Git(commit) = &source.source {
            for pack in &self.workspace.fetcher().checkout(commit, self.task)?.packs {
                self.mirrored(&files::name_of(pack), pack);
            }
        }
        unit.hashes.folder.iter().try_for_each(|folder| self.folder(folder, scratch))
    }

    /// Leaves out what git ignores, which may be a secret.
    fn folder(&mut self, folder: &Folder, copy: &Path) -> Result<()> {
        let Workspace { host, reporter, .. } = self.workspace;
        folder.copy_to(copy)?;
        let paths = Vec::from_iter(
            files::list(copy, |_| false)?.into_iter().map(|name| folder.root().join(name)),
        );
        let private = ignored(folder.root(), paths.iter().map(PathBuf::as_path), host)?;
        if let Some(first) = private.first() {
            reporter.warn(format!(
                "the source archive leaves out {} that git ignores, such as {}",
                count(private.len(), "file", "files"),
                self.workspace.show(first)
            ));
        }
        for path in paths.iter().filter(|path| !private.contains(path.as_path())) {
            self.files.insert(path.clone(), copy.join(files::relative(folder.root(), path)));
        }
        Ok(())
    }
}

fn instructions(metadata: &Metadata<'_>, missing: &[String]) -> String {
    let (plan, manifest) = (metadata.plan, &metadata.project.workspace.manifest);
    let selection = &plan.selection;
    let mut words = vec![format!("--manifest={}", files::name_of(&manifest.document.path))];
    words.push(format!("--platform={}", selection.platform_name()));
    words.extend(selection.product.iter().map(|product| format!("--product={product}")));
    words.extend(
        selection
            .options
            .iter()
            .map(|(name, is_on)| format!("--option={name}={}", if *is_on { "on" } else { "off" })),
    );
    words.push(format!("--target={}", selection.target));
    let words = Vec::from_iter(words.iter().map(|word| process::quote(word))).join(" ");
    let (toolchain, flag) = match (selection.pinned, manifest.toolchain().is_some()) {
        (true, _) => (
            format!(
                "The toolchain is not in this archive. `underpin toolchain install` gets the one that\n{} pins.",
                pins::FILE_NAME
            ),
            "",
        ),
        (false, has_pins) => (
            "The bytes are the same only with the compilers that the provenance statement names."
                .to_owned(),
            if has_pins { " --toolchain=host" } else { "" },
        ),
    };
    let mut text = format!(
        "These are the sources of the native libraries in {}.\nWith underpin {}, this command builds them in the folder above this one:\n\n    \
         SOURCE_DATE_EPOCH={} underpin deps --offline {words}{flag}\n\n{toolchain}\n",
        metadata.title(),
        env!("CARGO_PKG_VERSION"),
        plan.epoch,
    );
    if !missing.is_empty() {
        text += &format!(
            "\nThe build also needs these SDKs, which come from their vendors: {}.\n",
            missing.join(", ")
        );
    }
    text
}
