//! Reads a quilt `series` file: the patches to apply, in order.

use underpin_base::{Result, error};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SeriesEntry {
    /// Relative to the folder of the series file.
    pub name: String,
    /// From a `-pN` after the name.
    pub strip: Option<usize>,
}

/// An error's headline starts with the line number; the caller adds the file.
pub fn series(text: &str) -> Result<Vec<SeriesEntry>> {
    let mut entries = Vec::new();
    for (number, line) in (1..).zip(text.trim_start_matches('\u{feff}').lines()) {
        let mut words = line.split_whitespace().take_while(|word| !word.starts_with('#'));
        let Some(name) = words.next() else { continue };
        let mut strip = None;
        for word in words {
            let level = word.strip_prefix("-p").and_then(|level| level.parse().ok());
            if level.is_none() || strip.is_some() {
                return Err(error!("line {number}: `{word}` after {name} is not supported")
                    .hint("a line of a series holds a patch's name and at most one `-pN`"));
            }
            strip = level;
        }
        entries.push(SeriesEntry { name: name.to_owned(), strip });
    }
    Ok(entries)
}
