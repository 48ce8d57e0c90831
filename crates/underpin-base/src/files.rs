//! File operations that hold up under a crash, any umask and read-only folders.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::Permissions;
use std::io::{self, Read};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Component, Path, PathBuf};

use fs_err::os::unix::fs::OpenOptionsExt;
use rustix::fs::OFlags;
use walkdir::WalkDir;

use crate::{Result, Sha256, bail, error};

/// The limit for a manifest, a lock file and each of Cargo's files.
pub const MAX_TEXT_BYTES: u64 = 16 << 20;

/// The limit for what underpin has written for itself, such as a receipt or a memo.
pub const MAX_RECORD_BYTES: u64 = 256 << 20;

/// Refuses at once a file that is larger than `limit`, and a device or pipe, which has no size.
pub fn check_size(path: &Path, limit: u64) -> Result<()> {
    let file = fs_err::metadata(path)?;
    if !file.is_file() {
        bail!("{} is not a file", path.display());
    }
    if file.len() > limit {
        bail!("{} is larger than the limit of {} MiB", path.display(), limit >> 20);
    }
    Ok(())
}

pub fn read_limited(path: &Path, limit: u64) -> Result<Vec<u8>> {
    check_size(path, limit)?;
    Ok(fs_err::read(path)?)
}

/// Whether the file has exactly this content.
pub fn holds(path: &Path, content: &[u8]) -> bool {
    read_limited(path, content.len() as u64).is_ok_and(|old| old == content)
}

/// `path`, with a number after it if something is there already.
pub fn unused_name(path: &Path) -> PathBuf {
    let (mut name, mut number) = (path.to_owned(), 1);
    while name.symlink_metadata().is_ok() {
        number += 1;
        name = path.with_file_name(format!("{}.{number}", name_of(path)));
    }
    name
}

/// Reads a text file that a person wrote, without its byte order mark.
pub fn read_text(path: &Path, limit: u64) -> Result<String> {
    decode(path, read_limited(path, limit)?)
}

/// The text of a file that has been read already.
pub fn decode(path: &Path, bytes: Vec<u8>) -> Result<String> {
    let text = String::from_utf8(bytes).map_err(|error| {
        error!("{} is not UTF-8 text", path.display())
            .detail(error)
            .hint("save it with the UTF-8 encoding")
    })?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

/// The same, but a file that does not exist is empty.
pub fn read_text_if_any(path: &Path) -> Result<String> {
    if path.exists() { read_text(path, MAX_TEXT_BYTES) } else { Ok(String::new()) }
}

/// Where [`replace`] writes before it renames. The name is fixed, so the next write takes over what a killed one left.
pub fn unfinished(path: &Path) -> PathBuf {
    path.with_file_name(format!(".underpin-{}.new", Sha256::of(name_of(path)).short()))
}

/// Writes beside `path` and renames, so a reader sees the old file or the new one.
pub fn replace(path: &Path, mut content: impl Read) -> io::Result<()> {
    let path = &resolve(path)?;
    let new = unfinished(path);
    let mut file = loop {
        let file = open_lock(&new)?;
        file.lock()?;
        if is_at(&file, &new)? {
            break file;
        }
    };
    let mut write = || {
        file.set_len(0)?;
        if let Ok(old) = fs_err::metadata(path) {
            file.set_permissions(old.permissions())?;
        }
        io::copy(&mut content, &mut file)?;
        fs_err::rename(&new, path)
    };
    write().inspect_err(|_| _ = fs_err::remove_file(&new))
}

/// Opens or creates a file that is to be locked. Another run may remove its empty folder meanwhile.
pub(crate) fn open_lock(path: &Path) -> io::Result<std::fs::File> {
    let open = || {
        create_parent(path)?;
        let mut options = fs_err::OpenOptions::new();
        options.create(true).append(true).custom_flags(OFlags::NOFOLLOW.bits().cast_signed());
        options.open(path)
    };
    Ok(open().or_else(|_| open())?.into_file())
}

/// Whether `path` still names this open file.
pub(crate) fn is_at(file: &std::fs::File, path: &Path) -> io::Result<bool> {
    let ours = file.metadata()?.ino();
    Ok(fs_err::metadata(path).is_ok_and(|current| current.ino() == ours))
}

pub fn create_parent(path: &Path) -> io::Result<&Path> {
    let folder = path.parent().unwrap_or(path);
    fs_err::create_dir_all(folder)?;
    Ok(folder)
}

pub fn is_executable(metadata: &std::fs::Metadata) -> bool {
    metadata.permissions().mode() & 0o100 != 0
}

pub fn set_mode(path: &Path, executable: bool) -> io::Result<()> {
    let mode = if executable { 0o755 } else { 0o644 };
    fs_err::set_permissions(path, Permissions::from_mode(mode))
}

/// Copies a file's content, leaving the copy with mode 755 or 644.
pub fn copy(from: &Path, to: &Path, executable: bool) -> io::Result<()> {
    create_parent(to)?;
    fs_err::copy(from, to)?;
    set_mode(to, executable)
}

pub fn link(target: impl AsRef<Path>, at: &Path) -> io::Result<()> {
    create_parent(at)?;
    fs_err::os::unix::fs::symlink(target, at)
}

/// Removes a file, a link or a whole folder. Nothing there is not an error.
pub fn remove(path: &Path) -> io::Result<()> {
    match fs_err::symlink_metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        Ok(metadata) if metadata.is_dir() => fs_err::remove_dir_all(path).or_else(|_| {
            // Builds leave read-only folders behind.
            open_folders(path)?;
            fs_err::remove_dir_all(path)
        }),
        _ => fs_err::remove_file(path),
    }
}

/// Gives `root` and every folder below it mode 755.
pub fn open_folders(root: &Path) -> io::Result<()> {
    set_mode(root, true)?;
    for entry in fs_err::read_dir(root)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            open_folders(&entry.path())?;
        }
    }
    Ok(())
}

/// The files and links below `root`, relative to it and sorted. Folders that
/// `skip` accepts are not entered.
pub fn list(root: &Path, skip: impl Fn(&Path) -> bool) -> io::Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    let walk = WalkDir::new(root).min_depth(1).into_iter();
    for entry in walk.filter_entry(|entry| !(entry.file_type().is_dir() && skip(entry.path()))) {
        let entry = entry?;
        if !entry.file_type().is_dir() {
            found.push(entry.relative_path().to_owned());
        }
    }
    found.sort();
    Ok(found)
}

/// An absolute path without links, also where its last parts do not exist yet.
pub fn resolve(path: &Path) -> io::Result<PathBuf> {
    let path = std::path::absolute(path)?;
    for ancestor in path.ancestors() {
        if let (Ok(real), Ok(rest)) = (ancestor.canonicalize(), path.strip_prefix(ancestor)) {
            return Ok(normalise(&real.join(rest)));
        }
    }
    Ok(path)
}

/// Folds `.` and `..` without looking at the disk.
pub fn normalise(path: &Path) -> PathBuf {
    let mut result = PathBuf::new();
    for part in path.components() {
        match (part, result.components().next_back()) {
            (Component::CurDir, _) | (Component::ParentDir, Some(Component::RootDir)) => {}
            (Component::ParentDir, Some(Component::Normal(_))) => _ = result.pop(),
            _ => result.push(part),
        }
    }
    result
}

/// Whether `path`, joined to a folder, stays inside that folder.
pub fn stays_inside(path: &Path) -> bool {
    path.is_relative() && !normalise(path).starts_with("..")
}

/// The way from `folder` to `path`. Both are normalised and share a root.
pub fn relative(folder: &Path, path: &Path) -> PathBuf {
    let pairs = folder.components().zip(path.components());
    let shared = pairs.take_while(|(a, b)| a == b).count();
    let up = folder.components().skip(shared).map(|_| Component::ParentDir);
    up.chain(path.components().skip(shared)).collect()
}

/// The folder part of a relative path; empty at the top.
pub fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(Path::new(""))
}

pub fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// Where [`swap_in`] may put the old folder on its way out.
pub fn displaced(new: &Path) -> PathBuf {
    new.with_file_name(name_of(new) + "-old")
}

/// Puts the folder `new` at `place` in one step, and removes what was there.
pub fn swap_in(new: &Path, place: &Path) -> io::Result<()> {
    use rustix::fs::{CWD, RenameFlags, renameat_with};
    use rustix::io::Errno;
    match renameat_with(CWD, new, CWD, place, RenameFlags::EXCHANGE) {
        Ok(()) => remove(new),
        Err(Errno::NOENT) => fs_err::rename(new, place),
        // NFS cannot exchange, so there the place is empty for a moment.
        Err(_) => {
            let old = displaced(new);
            remove(&old)?;
            if place.exists() {
                fs_err::rename(place, &old)?;
            }
            fs_err::rename(new, place)?;
            remove(&old)
        }
    }
}

/// Reads a file that is kept only to save time or to improve a message. A damaged one counts as missing.
pub fn read_json<T: serde::de::DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_slice(&read_limited(path, MAX_RECORD_BYTES).ok()?).ok()
}

/// Writes such a file. Failing to costs the next run some time and nothing else.
pub fn try_write_json(path: &Path, memo: &impl serde::Serialize) {
    if let Ok(json) = serde_json::to_vec(memo) {
        _ = replace(path, &json[..]);
    }
}

/// How every pattern of a manifest matches a path.
pub const MATCHING: glob::MatchOptions = glob::MatchOptions {
    case_sensitive: true,
    require_literal_separator: true,
    require_literal_leading_dot: false,
};

/// Like `str::replace`, for the content of a file in any encoding.
pub fn replace_bytes(bytes: &[u8], old: &[u8], new: &[u8]) -> Vec<u8> {
    let mut result = Vec::with_capacity(bytes.len());
    let mut done = 0;
    for start in memchr::memmem::find_iter(bytes, old) {
        result.extend_from_slice(&bytes[done..start]);
        result.extend_from_slice(new);
        done = start + old.len();
    }
    result.extend_from_slice(&bytes[done..]);
    result
}

/// The program that a script's first line names.
pub fn interpreter(script: &Path) -> Option<PathBuf> {
    let mut head = Vec::new();
    std::fs::File::open(script).ok()?.take(256).read_to_end(&mut head).ok()?;
    let text = String::from_utf8_lossy(head.strip_prefix(b"#!")?);
    text.lines().next()?.split_whitespace().next().map(PathBuf::from)
}

/// Does what [`resolve`] does for many paths, and looks at each folder only once.
#[derive(Default)]
pub struct RealPaths(HashMap<OsString, PathBuf>);

impl RealPaths {
    pub fn of(&mut self, path: &Path) -> &PathBuf {
        if !self.0.contains_key(path.as_os_str()) {
            let near = path.parent().zip(path.file_name()).map(|(up, name)| self.of(up).join(name));
            let real = match near {
                Some(near) if !near.is_symlink() => near,
                _ => resolve(path).unwrap_or_else(|_| path.to_owned()),
            };
            self.0.insert(path.into(), real);
        }
        &self.0[path.as_os_str()]
    }
}
