//! Reads and edits a TOML file of Cargo's, keeping its comments and layout.

use std::path::Path;

use toml_edit::DocumentMut;
use underpin_base::{Changes, Result, error, files};

/// A file that does not exist is empty.
pub(crate) fn read(path: &Path) -> Result<DocumentMut> {
    parse(path, &files::read_text_if_any(path)?)
}

fn parse(path: &Path, text: &str) -> Result<DocumentMut> {
    text.parse().map_err(|error: toml_edit::TomlError| {
        error!("cannot read {}", path.display()).detail(error.message())
    })
}

pub(crate) fn edit(
    changes: &mut Changes,
    path: &Path,
    change: impl FnOnce(&mut DocumentMut) -> Result<()>,
) -> Result<()> {
    changes.edit(path, |old| {
        let mut document = parse(path, old)?;
        let before = document.to_string();
        change(&mut document).map_err(|error| error.about(path.display()))?;
        let after = document.to_string();
        Ok(if after == before { old.into() } else { after })
    })
}
