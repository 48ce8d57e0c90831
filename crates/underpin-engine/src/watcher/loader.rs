//! Works out where the loader has looked in vain. The hook sees only what it was asked for, and what it took.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use underpin_base::elf::{Wants, below_origin};
use underpin_base::files;

use super::log::{Event, Log};

/// Adds each library that was looked for and not found, in a folder or at all.
pub fn add_searches(log: &mut Log) {
    let loaded = BTreeSet::from_iter(log.all(Event::Loaded).chain(log.all(Event::Started)));
    let opened = Vec::from_iter(log.all(Event::Sought).map(Path::to_owned));
    // These folders serve every library, and any file may be the one that has opened a library.
    let mut common = BTreeSet::from_iter(log.all(Event::Searched).map(Path::to_owned));
    let (mut names, mut tried) = (BTreeSet::from_iter(opened.clone()), BTreeSet::new());
    for file in &loaded {
        let Some(Wants { needed, runpath, is_inherited }) = Wants::open(file) else { continue };
        let folders = runpath.iter().flat_map(|text| text.split(':')).flat_map(|entry| {
            let Some(rest) = below_origin(entry) else { return vec![PathBuf::from(entry)] };
            // A program starts from its real place, and a library from where it was found.
            let places = [file.to_path_buf(), file.canonicalize().unwrap_or_default()];
            Vec::from(places.map(|place| files::folder_of(&place).join(rest)))
        });
        for folder in folders.filter(|folder| folder.is_absolute()) {
            let folder = folder.canonicalize().unwrap_or_else(|_| files::normalise(&folder));
            tried.extend(needed.iter().chain(&opened).map(|name| folder.join(name)));
            common.extend(is_inherited.then_some(folder));
        }
        names.extend(needed);
    }
    tried.extend(common.iter().flat_map(|folder| names.iter().map(|name| folder.join(name))));
    let found = BTreeSet::from_iter(loaded.iter().filter_map(|file| file.file_name()));
    names.retain(|name| !found.contains(name.as_os_str()));
    log.0.extend(names.into_iter().map(|name| (Event::Sought, name)));
    log.0.extend(tried.into_iter().filter(|file| !file.exists()).map(|file| (Event::Missed, file)));
}
