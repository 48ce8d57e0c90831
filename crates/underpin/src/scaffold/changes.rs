//! Edits to the user's own files, gathered first and then written all or not at all.

use std::path::{Path, PathBuf};

use toml_edit::DocumentMut;
use underpin_base::{Error, Result, error, files};

struct Change {
    path: PathBuf,
    /// `None` for a new file.
    old: Option<Vec<u8>>,
    new: String,
}

#[derive(Default)]
pub(crate) struct Changes(Vec<Change>);

/// A TOML file of the user's. One that does not exist is empty.
pub(crate) fn read_toml(path: &Path) -> Result<DocumentMut> {
    parse(path, &files::read_text_if_any(path)?)
}

fn parse(path: &Path, text: &str) -> Result<DocumentMut> {
    text.parse().map_err(|error: toml_edit::TomlError| {
        error!("cannot read {}", path.display()).detail(error.message())
    })
}

impl Changes {
    pub(crate) fn replace(&mut self, path: &Path, new: String) -> Result<()> {
        let old = path.exists().then(|| fs_err::read(path)).transpose()?;
        if old.as_deref() != Some(new.as_bytes()) {
            let path = path.to_owned();
            self.0.push(Change { path, old, new });
        }
        Ok(())
    }

    /// Leaves an existing file as it is.
    pub(crate) fn create(&mut self, path: &Path, text: &str) -> Result<()> {
        if path.exists() {
            return Ok(());
        }
        self.replace(path, text.to_owned())
    }

    /// `change` sees LF line endings, and the file keeps its own.
    pub(crate) fn edit(
        &mut self,
        path: &Path,
        change: impl FnOnce(&str) -> Result<String>,
    ) -> Result<()> {
        let written = files::read_text_if_any(path)?;
        let old = written.replace("\r\n", "\n");
        match change(&old)? {
            new if new == old => Ok(()),
            new if written == old => self.replace(path, new),
            new => self.replace(path, new.replace('\n', "\r\n")),
        }
    }

    pub(crate) fn edit_toml(
        &mut self,
        path: &Path,
        change: impl FnOnce(&mut DocumentMut) -> Result<()>,
    ) -> Result<()> {
        self.edit(path, |old| {
            let mut document = parse(path, old)?;
            let before = document.to_string();
            change(&mut document).map_err(|error| error.about(path.display()))?;
            let after = document.to_string();
            Ok(if after == before { old.into() } else { after })
        })
    }

    /// Returns a line for each file written, which names it as seen from `cwd`.
    pub(crate) fn write(self, cwd: &Path) -> Result<Vec<String>> {
        let mut made: Vec<&Path> = Vec::new();
        for (done, change) in self.0.iter().enumerate() {
            let missing = |path: &&Path| path.symlink_metadata().is_err();
            made.extend(change.path.ancestors().take_while(missing).last());
            if let Err(error) = files::replace(&change.path, change.new.as_bytes()) {
                for earlier in &self.0[..done] {
                    if let Some(old) = &earlier.old {
                        _ = files::replace(&earlier.path, &old[..]);
                    }
                }
                made.into_iter().for_each(|path| _ = files::remove(path));
                return Err(
                    Error::from(error).about(format!("cannot write {}", change.path.display()))
                );
            }
        }
        let lines = self.0.iter().map(|Change { path, old, .. }| {
            let verb = if old.is_some() { "updated" } else { "created" };
            format!("{verb} {}", files::relative(cwd, path).display())
        });
        Ok(lines.collect())
    }
}
