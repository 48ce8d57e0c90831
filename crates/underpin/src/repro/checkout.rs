//! Copies the checkout for each build, or says why a copy would not build the same thing.

use std::path::{Path, PathBuf};

use underpin_base::{Error, Result, bail, error, files};
use underpin_engine::fetch::{PatchFile, Source};
use underpin_engine::install::prefix;
use underpin_engine::plan::{Declared, Selection, declare_with_tools};

use crate::cargo::{Crates, graph};
use crate::workspace::{Settings, Workspace};

const MAX_BYTES: u64 = 2 << 30;

/// What Cargo and rustup also look for above a workspace.
const INHERITED: [&str; 4] =
    [".cargo/config.toml", ".cargo/config", "rust-toolchain.toml", "rust-toolchain"];

/// Where the manifest lies in a copy at `checkout`.
pub(super) fn manifest_in(workspace: &Workspace<'_>, checkout: &Path) -> PathBuf {
    checkout.join(files::relative(&workspace.cargo.root, &workspace.manifest.document.path))
}

/// Both builds get a copy, so that whatever a copy lacks is no difference between them.
pub(super) fn copy(
    workspace: &Workspace<'_>,
    selection: &Selection,
    crates: Option<&Crates>,
    [first, second]: &[PathBuf; 2],
) -> Result<()> {
    let root = &workspace.cargo.root;
    if crates.is_some() {
        check_surroundings(workspace)?;
    }
    let mut outputs = prefix::own_paths(&workspace.prefix).to_vec();
    outputs.extend([workspace.cargo.target_dir.clone(), workspace.cache.root.clone()]);
    copy_tree(root, first, &|folder| {
        outputs.iter().any(|output| output == folder)
            || ["CMakeCache.txt", "CACHEDIR.TAG"].iter().any(|mark| folder.join(mark).exists())
            // Build scripts may ask for the commit. Native builds never see it.
            || (folder.ends_with(".git") && crates.is_none())
    })?;

    let settings =
        Settings { manifest: Some(manifest_in(workspace, first)), ..workspace.settings.clone() };
    let in_copy = |error: Error| error!("in a copy, {}", error.headline());
    let copy = Workspace::open(workspace.host, workspace.reporter, &settings).map_err(in_copy)?;
    let copied = local_inputs(&copy, selection).map_err(in_copy)?;
    for (original, copied) in local_inputs(workspace, selection)?.iter().zip(copied) {
        let moved = original.strip_prefix(root).is_ok_and(|inner| copied == first.join(inner));
        if !(moved || *original == copied) || !copied.exists() {
            bail!("a copy would not have {}", original.display());
        }
    }
    if let Some(crates) = crates {
        if copy.cargo.root != *first {
            bail!("a copy would lie in another Cargo workspace");
        }
        graph::download(&copy, crates)
            .map_err(|error| error.retitled("Cargo cannot resolve the crates in a copy"))?;
    }
    // From the first, which by now has a Cargo.lock even if the checkout has none.
    copy_tree(first, second, &|_| false)
}

fn check_surroundings(workspace: &Workspace<'_>) -> Result<()> {
    let above = workspace.cargo.root.ancestors().skip(1);
    let mut settings = above.flat_map(|folder| INHERITED.map(|name| folder.join(name)));
    let lost =
        settings.find(|file| file.is_file() && file.parent() != workspace.cargo.home.as_deref());
    lost.map_or(Ok(()), |file| Err(error!("a copy would not have {}", file.display())))
}

/// The source folders and patches that are read where they lie.
fn local_inputs(workspace: &Workspace<'_>, selection: &Selection) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for Declared { name, source, .. } in declare_with_tools(&workspace.manifest, selection)? {
        let Some(dep) =
            source.map(|source| source.overridden(workspace.local.overrides.get(&name)))
        else {
            continue;
        };
        if let Source::Folder(folder) = dep.source {
            paths.push(folder);
        }
        for patch in dep.patches {
            if let PatchFile::Local(file) = patch.file {
                paths.push(files::resolve(&file)?);
            }
        }
    }
    Ok(paths)
}

fn copy_tree(from: &Path, to: &Path, skip: &dyn Fn(&Path) -> bool) -> Result<()> {
    let mut entries = Vec::new();
    let mut size = 0;
    for path in files::list(from, skip)? {
        let metadata = fs_err::symlink_metadata(from.join(&path))?;
        size += metadata.len();
        entries.push((path, metadata));
    }
    if size > MAX_BYTES {
        bail!("the checkout is larger than {} GiB", MAX_BYTES >> 30);
    }
    for (path, metadata) in entries {
        let (original, copy) = (from.join(&path), to.join(&path));
        if metadata.is_symlink() {
            let (target, folder) = (fs_err::read_link(&original)?, files::folder_of(&path));
            if files::stays_inside(&folder.join(&target)) {
                files::link(target, &copy)?;
            } else {
                files::link(from.join(folder).join(target), &copy)?;
            }
        } else if metadata.is_file() {
            files::copy(&original, &copy, files::is_executable(&metadata))?;
        }
    }
    // Git knows a repository by these folders, which can be empty.
    if to.join(".git").is_dir() {
        for name in [".git/refs", ".git/objects"] {
            fs_err::create_dir_all(to.join(name))?;
        }
    }
    Ok(())
}
