//! Keeps an unpacked toolchain or SDK in the cache, and tells whether it is still as it was installed, and where.

use std::path::{Path, PathBuf};

use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use underpin_base::digests::Stamp;
use underpin_base::listing::Content;
use underpin_base::{Error, Result, Sha256, Task, files, threads};

use crate::cache::work_lock;
use crate::fetch::Fetcher;

const FILE: &str = ".underpin-seal.json";

#[derive(Serialize, Deserialize)]
struct Seal {
    /// Its scripts and programs have this path in them.
    root: PathBuf,
    content: Sha256,
    /// While these stay the same, no file has to be read.
    stamps: Sha256,
}

/// A hash of what `describe` says of each file. Python may add its compiled modules.
fn summary(tree: &Path, describe: impl Fn(&Path) -> Result<Vec<u8>> + Sync) -> Result<Sha256> {
    let mut paths = files::list(tree, |folder| folder.ends_with("__pycache__"))?;
    paths.retain(|path| path != Path::new(FILE));
    let parts = threads::map(&paths, |path| {
        Ok([describe(&tree.join(path))?, path.as_os_str().as_encoded_bytes().to_vec()])
    });
    Ok(Sha256::of_parts(Result::<Vec<_>>::from_iter(parts)?.iter().flatten()))
}

fn stamps(tree: &Path) -> Result<Sha256> {
    summary(tree, |file| Ok(Stamp::from(&fs_err::symlink_metadata(file)?).to_bytes()))
}

fn content(tree: &Path) -> Result<Sha256> {
    summary(tree, |file| {
        let content = Content::read(file, Sha256::of_file)?;
        Ok(content.map(|content| content.to_string()).unwrap_or_default().into_bytes())
    })
}

/// Seals a `tree` that has just been made of checked packages, and is about to become `root`.
fn write(tree: &Path, root: &Path) -> Result<()> {
    let seal = Seal { root: root.to_owned(), stamps: stamps(tree)?, content: content(tree)? };
    Ok(fs_err::write(tree.join(FILE), serde_json::to_vec(&seal).map_err(Error::new)?)?)
}

/// Has `make` fill a new tree for `root`, unless the cache has that whole. It stays until this run ends.
/// The tree does not exist yet, and its parent is a scratch folder.
pub fn provide(
    root: &Path,
    title: &str,
    fetcher: &Fetcher<'_>,
    make: impl FnOnce(&Path, &Task<'_>) -> Result<()>,
) -> Result<()> {
    let Fetcher { cache, reporter, .. } = fetcher;
    cache.create_work()?;
    let _lock = cache.lock(&work_lock(&files::name_of(root)), title, reporter)?;
    if !is_whole(root) {
        let task = reporter.task(title.to_owned());
        if root.exists() {
            task.warn("the copy in the cache was changed or moved, and is installed again");
        }
        let partial = root.with_extension("partial");
        cache.lease(&work_lock(&files::name_of(&partial)));
        files::remove(&partial)?;
        fs_err::create_dir(&partial)?;
        let tree = partial.join("tree");
        let made = make(&tree, &task).and_then(|()| write(&tree, root));
        let made = made.and_then(|()| Ok(files::swap_in(&tree, root)?));
        files::remove(&partial)?;
        made?;
    }
    // For `cache gc`, which removes what was used least recently.
    _ = std::fs::File::open(root).and_then(|folder| folder.set_modified(SystemTime::now()));
    Ok(())
}

fn is_whole(root: &Path) -> bool {
    let Some(seal) = files::read_json::<Seal>(&root.join(FILE)).filter(|seal| seal.root == root)
    else {
        return false;
    };
    let Ok(stamps) = stamps(root) else { return false };
    if stamps != seal.stamps {
        if content(root).ok() != Some(seal.content) {
            return false;
        }
        files::try_write_json(&root.join(FILE), &Seal { stamps, ..seal });
    }
    true
}
