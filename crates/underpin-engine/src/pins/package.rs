//! Does to an unpacked package what conda does when it installs one.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use underpin_base::{Result, bail, files};

#[derive(Deserialize)]
struct Paths {
    paths: Vec<Entry>,
}

#[derive(Deserialize)]
struct Entry {
    #[serde(rename = "_path")]
    path: PathBuf,
    prefix_placeholder: Option<String>,
    file_mode: Option<String>,
}

#[derive(Deserialize)]
struct Link {
    noarch: Noarch,
}

#[derive(Deserialize)]
struct Noarch {
    #[serde(default)]
    entry_points: Vec<String>,
}

/// Makes the package in `folder` work below `root`. `python` is the version of the pinned Python.
pub(super) fn prepare(folder: &Path, root: &Path, python: Option<&str>) -> Result<()> {
    let paths = files::read_json::<Paths>(&folder.join("info/paths.json"));
    for Entry { path, prefix_placeholder, file_mode } in
        paths.into_iter().flat_map(|list| list.paths)
    {
        let file = folder.join(&path);
        if let Some(placeholder) =
            prefix_placeholder.filter(|_| files::stays_inside(&path) && !file.is_symlink())
        {
            let (bytes, new) = (fs_err::read(&file)?, root.as_os_str().as_encoded_bytes());
            let bytes = match file_mode.as_deref() {
                Some("binary") => in_binary(bytes, placeholder.as_bytes(), new)?,
                _ => files::replace_bytes(&bytes, placeholder.as_bytes(), new),
            };
            fs_err::write(file, bytes)?;
        }
    }
    if let Some(version) = python {
        for_python(folder, root, version)?;
    }
    Ok(files::remove(&folder.join("info"))?)
}

/// Each C string keeps its place and its room.
fn in_binary(mut bytes: Vec<u8>, old: &[u8], new: &[u8]) -> Result<Vec<u8>> {
    if new.len() > old.len() {
        bail!(
            "the path of the cache is too long: a toolchain's folder may have {} bytes",
            old.len()
        );
    }
    let mut done = 0;
    while let Some(start) = memchr::memmem::find(&bytes[done..], old).map(|at| done + at) {
        done = memchr::memchr(0, &bytes[start..]).map_or(bytes.len(), |length| start + length);
        let mut text = files::replace_bytes(&bytes[start..done], old, new);
        text.resize(done - start, 0);
        bytes[start..done].copy_from_slice(&text);
    }
    Ok(bytes)
}

/// A package that is pure Python leaves its folder and its programs to the installer.
fn for_python(folder: &Path, root: &Path, version: &str) -> Result<()> {
    let series = Vec::from_iter(version.split('.').take(2)).join(".");
    let modules = folder.join(format!("lib/python{series}/site-packages"));
    for (name, place) in [("site-packages", modules), ("python-scripts", folder.join("bin"))] {
        if folder.join(name).is_dir() {
            files::create_parent(&place)?;
            merge(&folder.join(name), &place)?;
            files::remove(&folder.join(name))?;
        }
    }
    let link = files::read_json::<Link>(&folder.join("info/link.json"));
    for entry in link.iter().flat_map(|link| &link.noarch.entry_points) {
        if let [name, module, function] = Vec::from_iter(entry.split(['=', ':']).map(str::trim))[..]
        {
            let script = format!(
                "#!{}/bin/python{series}\nimport sys\nimport {module}\nsys.exit({module}.{function}())\n",
                root.display()
            );
            let file = folder.join("bin").join(files::name_of(name.as_ref()));
            files::replace(&file, script.as_bytes())?;
            files::set_mode(&file, true)?;
        }
    }
    Ok(())
}

/// Moves all that is in `from` to the same place in `to`.
pub(super) fn merge(from: &Path, to: &Path) -> Result<()> {
    if from.is_symlink() || !from.is_dir() || !to.is_dir() {
        return Ok(fs_err::rename(from, to)?);
    }
    for entry in fs_err::read_dir(from)? {
        let name = entry?.file_name();
        merge(&from.join(&name), &to.join(name))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_string_in_a_binary_keeps_its_room() {
        let patched = super::in_binary(b"a\0/long/x:/long/y\0b".to_vec(), b"/long", b"/s").unwrap();
        assert_eq!(patched, b"a\0/s/x:/s/y\0\0\0\0\0\0\0b");
        assert!(super::in_binary(b"/s".to_vec(), b"/s", b"/long").is_err());
    }
}
