//! A source that is a folder: listed and hashed once, then copied as listed.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use underpin_base::digests::changed_during_run;
use underpin_base::listing::{self, Content};
use underpin_base::{Digests, Result, Sha256, bail, error, files};

/// Copies get one fixed time, so that make sees no generated file as out of date.
const COPY_TIME: Duration = Duration::from_secs(946_684_800);

#[derive(Debug, Clone)]
pub struct Folder {
    root: PathBuf,
    files: BTreeMap<PathBuf, Content>,
    empty_folders: BTreeSet<PathBuf>,
}

impl Folder {
    /// Leaves out `.git`, build folders, and the paths in `outputs`.
    pub fn read(root: &Path, outputs: &[PathBuf], digests: &Digests) -> Result<Self> {
        if !root.is_dir() {
            let error = error!("the source folder {} does not exist", root.display());
            return Err(if root.exists() {
                error.hint("an archive is given as `url`, with its `sha256`")
            } else {
                error
            });
        }
        let is_output =
            |path: &Path| path.ends_with(".git") || outputs.iter().any(|output| output == path);
        let is_build = |folder: &Path| {
            ["CMakeCache.txt", "CACHEDIR.TAG"].iter().any(|mark| folder.join(mark).exists())
                && !folder.join("CMakeLists.txt").exists()
        };
        let mut files = BTreeMap::new();
        let empty_folders = RefCell::new(BTreeSet::new());
        let skip = |folder: &Path| {
            if !is_output(folder)
                && std::fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_none())
            {
                empty_folders.borrow_mut().insert(files::relative(root, folder));
            }
            is_output(folder) || is_build(folder)
        };
        for path in files::list(root, skip)? {
            let full = root.join(&path);
            if is_output(&full) {
                continue;
            }
            let content = match Content::read(&full, |file| digests.of(file))? {
                // What such a link points at would be in neither the key nor the copy.
                Some(Content::Link(target)) if leaves(root, &path, &target)? => {
                    match fs_err::metadata(&full) {
                        Ok(file) if file.is_file() => Some(Content::File { sha256: digests.of(&full)?, executable: files::is_executable(&file) }),
                        Ok(_) => return Err(error!("{} links to a folder outside the source", full.display())
                            .hint("make `path` a folder that holds both, and name the project with `subdir`")),
                        Err(_) => None,
                    }
                }
                content => content,
            };
            files.extend(content.map(|content| (path, content)));
        }
        Ok(Self { root: root.to_owned(), files, empty_folders: empty_folders.into_inner() })
    }

    /// A tree that came from elsewhere: no link may leave it, and those to absolute paths are left out.
    pub fn closed(root: &Path) -> Result<Self> {
        let mut files = listing::scan(root)?;
        files
            .retain(|_, content| !matches!(content, Content::Link(target) if target.is_absolute()));
        for (path, content) in &files {
            if let Content::Link(target) = content
                && leaves(root, path, target)?
            {
                bail!("the link {} -> {} leaves the source tree", path.display(), target.display());
            }
        }
        Ok(Self { root: root.to_owned(), files, empty_folders: BTreeSet::new() })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Each regular file, with its hash.
    pub fn files(&self) -> impl Iterator<Item = (PathBuf, Sha256)> {
        self.files.iter().filter_map(|(path, content)| match content {
            Content::File { sha256, .. } => Some((self.root.join(path), *sha256)),
            Content::Link(_) => None,
        })
    }

    pub fn sha256(&self) -> Sha256 {
        let files = self.files.iter().map(|(path, content)| (path, content.to_string()));
        let all = files.chain(self.empty_folders.iter().map(|path| (path, "folder".to_owned())));
        Sha256::of_parts(all.flat_map(|(path, content)| {
            [path.as_os_str().as_encoded_bytes().to_vec(), content.into_bytes()]
        }))
    }

    /// Fails if a file has changed since it was hashed: the result would be stored under the wrong key.
    pub fn copy_to(&self, tree: &Path) -> Result<()> {
        fs_err::create_dir_all(tree)?;
        self.empty_folders.iter().try_for_each(|path| fs_err::create_dir_all(tree.join(path)))?;
        for (path, content) in &self.files {
            let copy = tree.join(path);
            content.copy(&self.root.join(path), &copy)?;
            if let Content::File { sha256, .. } = content {
                if Sha256::of_file(&copy)? != *sha256 {
                    return Err(changed_during_run(self.root.join(path).display()));
                }
                fs_err::File::open(&copy)?
                    .file()
                    .set_modified(SystemTime::UNIX_EPOCH + COPY_TIME)?;
            }
        }
        Ok(())
    }
}

/// Asks both the link's text and the disk: a chain of links can leave where no single one seems to.
fn leaves(root: &Path, link: &Path, target: &Path) -> Result<bool> {
    let target = files::folder_of(link).join(target);
    Ok(!files::stays_inside(&target) || !files::resolve(&root.join(target))?.starts_with(root))
}
