//! Does without links, which a wheel cannot hold. A copy in their place would be loaded a second time.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use underpin_base::editor::forwarder;
use underpin_base::{Result, Target, files, runpath};

use crate::package::tree::Tree;

/// The place at which each library is opened if it has only one: that of its SONAME, or else its own.
pub(super) fn usual(tree: &Tree) -> BTreeSet<PathBuf> {
    let files = tree.entries.iter().filter_map(|(place, entry)| Some((place, entry.elf.as_ref()?)));
    let places = files.map(|(place, elf)| {
        let named = elf.soname.as_ref().map(|soname| place.with_file_name(soname));
        named.filter(|named| tree.entries.contains_key(named)).unwrap_or_else(|| place.clone())
    });
    places.collect()
}

/// The file for each place. A library lies under one of its names, and each other name loads that one.
pub(super) fn without_links(
    tree: &Tree,
    usual: &BTreeSet<PathBuf>,
    target: Target,
    scratch: &Path,
) -> Result<BTreeMap<PathBuf, PathBuf>> {
    let binaries = tree.entries.values().filter_map(|entry| entry.elf.as_ref());
    let needed = BTreeSet::from_iter(binaries.flat_map(|elf| &elf.needed));
    let mut names: BTreeMap<&PathBuf, Vec<&PathBuf>> = BTreeMap::new();
    for place in tree.entries.keys() {
        if let Some((file, _)) = tree.resolve(place) {
            names.entry(file).or_default().push(place);
        }
    }
    let mut places = BTreeMap::new();
    for (file, names) in names {
        let stem = |place: &Path| files::name_of(place).split(".so").next().map(str::to_owned);
        let is_needed = |place: &&PathBuf| needed.contains(&files::name_of(place));
        let plain = names.iter().copied().find(|place| usual.contains(*place)).unwrap_or(file);
        let has_alias = names.iter().any(|place| *place != file && stem(place) != stem(plain));
        // A host may insist that a plugin's entry point is in the very file that it has opened.
        let home = match names.iter().copied().filter(is_needed).min_by_key(|place| *place != file)
        {
            Some(place) => place,
            None if has_alias => file,
            None => plain,
        };
        places.insert(home.clone(), tree.root.join(file));
        for place in
            names.into_iter().filter(|place| *place != home && (*place != file || file == plain))
        {
            let way = runpath::entries(place, [files::folder_of(home)]);
            let path = scratch.join(place);
            files::create_parent(&path)?;
            fs_err::write(&path, forwarder(target.arch.machine, &files::name_of(home), &way))?;
            places.insert(place.clone(), path);
        }
    }
    Ok(places)
}
