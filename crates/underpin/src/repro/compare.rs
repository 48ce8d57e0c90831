//! Compares two folders of files: their names, modes, link targets and bytes.

use std::collections::BTreeSet;
use std::fmt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde::Serialize;
use underpin_base::listing::{self, Content, Listing};
use underpin_base::{Result, files};
use underpin_engine::store::METADATA;

use super::locate::{self, Finding};

#[derive(Debug)]
pub(crate) struct Comparison {
    /// How many names the two folders have between them.
    pub(crate) files: usize,
    pub(crate) differences: Vec<Difference>,
}

#[derive(Debug, Serialize)]
pub(crate) struct Difference {
    file: String,
    findings: Vec<Finding>,
}

pub(crate) fn compare(folders: &[PathBuf; 2]) -> Result<Comparison> {
    let listings = [listing::scan(&folders[0])?, listing::scan(&folders[1])?];
    let names: BTreeSet<&PathBuf> = listings.iter().flat_map(|listing| listing.keys()).collect();
    let (mut differences, mut in_receipt) = (Vec::new(), Vec::new());
    for name in &names {
        let paths = folders.each_ref().map(|folder| folder.join(name));
        let is_receipt = files::folder_of(name).ends_with(METADATA);
        if is_sdk_link(name) || is_receipt && is_same_but_for_sdks(&paths, &listings) {
            continue;
        }
        let findings = findings(&paths, listings.each_ref().map(|listing| listing.get(*name)))?;
        if !findings.is_empty() {
            let list = if is_receipt { &mut in_receipt } else { &mut differences };
            list.push(Difference { file: name.display().to_string(), findings });
        }
    }
    Ok(Comparison {
        files: names.len(),
        // A receipt lists the other files' hashes, so beside them it says nothing new.
        differences: if differences.is_empty() { in_receipt } else { differences },
    })
}

/// An SDK that is used in the cache lies wherever that does. No installed file may hold its path.
fn is_sdk_link(name: &Path) -> bool {
    files::folder_of(name).ends_with(Path::new(METADATA).join("sdk"))
}

fn is_same_but_for_sdks(receipts: &[PathBuf; 2], listings: &[Listing; 2]) -> bool {
    let [first, second] = [0, 1].map(|side| {
        let mut text = fs_err::read_to_string(&receipts[side]).ok()?;
        for (name, content) in &listings[side] {
            if let (true, Content::Link(root)) = (is_sdk_link(name), content) {
                text = text.replace(serde_json::to_string(root).ok()?.trim_matches('"'), "");
            }
        }
        Some((text, fs_err::metadata(&receipts[side]).ok()?.permissions().mode()))
    });
    first.is_some() && first == second
}

fn findings(
    [first, second]: &[PathBuf; 2],
    contents: [Option<&Content>; 2],
) -> Result<Vec<Finding>> {
    let [Some(Content::File { sha256: a, .. }), Some(Content::File { sha256: b, .. })] = contents
    else {
        let kinds = contents.map(|content| match content {
            None => "missing".to_owned(),
            Some(Content::File { .. }) => "a file".to_owned(),
            Some(Content::Link(target)) => format!("a link to {}", target.display()),
        });
        return Ok(Vec::from_iter(
            (contents[0] != contents[1]).then(|| Finding::new("entry", kinds)),
        ));
    };
    let mut found = Vec::new();
    let modes = [mode(first)?, mode(second)?];
    if modes[0] != modes[1] {
        found.push(Finding::new("mode", modes));
    }
    if a != b {
        found.extend(locate::differences([&fs_err::read(first)?, &fs_err::read(second)?]));
    }
    Ok(found)
}

fn mode(path: &Path) -> Result<String> {
    Ok(format!("{:o}", fs_err::metadata(path)?.permissions().mode() & 0o7777))
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 8;
        f.write_str(&self.file)?;
        for Finding { place, first, second } in self.findings.iter().take(SHOWN) {
            write!(f, "\n  {place}\n    first:  {first}\n    second: {second}")?;
        }
        match self.findings.len().saturating_sub(SHOWN) {
            0 => Ok(()),
            more => write!(f, "\n  and {more} more, which --json lists"),
        }
    }
}
