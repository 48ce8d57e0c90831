//! Fills the placeholders of a user's template.

use toml::Spanned;
use underpin_base::{Result, files};
use underpin_engine::manifest::Manifest;

/// Reads the template that the manifest names, and replaces each `open NAME close` for which
/// `value`, given the name and its line, has a text. What is put in is not read again.
pub(super) fn fill(
    manifest: &Manifest,
    file: &Spanned<String>,
    [open, close]: [&str; 2],
    value: impl Fn(&str, &str) -> Result<Option<String>>,
) -> Result<String> {
    let text = files::read_text(&manifest.folder().join(file.get_ref()), 16 << 20);
    let mut result = String::new();
    for (index, line) in manifest.at(file, text)?.lines().enumerate() {
        let mut rest = line;
        while let Some((before, after)) = rest.split_once(open) {
            result += before;
            let (name, later) = after.split_once(close).unwrap_or_default();
            let filled = value(name, line).map_err(|error| {
                let number = index + 1;
                error.quote(format!("{number} | {}", line.trim())).about(format!("{file}:{number}"))
            })?;
            result += filled.as_deref().unwrap_or(open);
            rest = if filled.is_some() { later } else { after };
        }
        result += rest;
        result.push('\n');
    }
    Ok(result)
}

/// Whether `text` is a letter or `_`, then letters, digits, `_` and `also`.
pub(super) fn is_name(text: &str, also: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || also.contains(c))
}
