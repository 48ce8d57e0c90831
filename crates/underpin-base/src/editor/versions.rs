//! The tables of the symbol versions that a file defines and needs.

use super::Edit;
use super::image::{Image, Strings, Table, damaged, fields, push, tag};
use crate::Result;

const DEFINITION: [usize; 7] = [2, 2, 2, 2, 4, 4, 4];
const LIBRARY: [usize; 5] = [2, 2, 4, 4, 4];
const NEED: [usize; 5] = [4, 2, 2, 4, 4];
/// The flag of the definition that stands for the file itself.
const BASE: u64 = 1;
/// On a need, it makes glibc refuse a definition that has no version.
const HIDDEN: u64 = 0x8000;

struct Version {
    flags: u64,
    index: u64,
    /// Its own name, and then those of its parents.
    names: Vec<u32>,
}

pub(super) struct Versions {
    defined: Vec<Version>,
    /// By the name of the library.
    needed: Vec<(u32, Vec<Version>)>,
    has_new_definitions: bool,
    has_new_needs: bool,
}

/// The hash of the System V ABI.
pub(super) fn old_hash(name: &[u8]) -> u32 {
    let mut hash = 0_u32;
    for byte in name {
        hash = (hash << 4).wrapping_add((*byte).into());
        hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fff_ffff;
    }
    hash
}

/// The places of `count` linked entries, each with the distance to the next at `link`.
fn chain(bytes: &[u8], mut at: usize, count: u64, link: usize) -> Result<Vec<usize>> {
    let mut places = Vec::new();
    for _ in 0..count {
        places.push(at);
        match fields(bytes, at + link, [4])? {
            [0] => break,
            [next] => at = at.checked_add(next as usize).ok_or_else(damaged)?,
        }
    }
    Ok(places)
}

impl Versions {
    pub(super) fn read(image: &Image) -> Result<Self> {
        let (bytes, mut defined, mut needed) = (&image.bytes, Vec::new(), Vec::new());
        if let Some(count) = image.get(tag::VERDEFNUM) {
            for at in chain(bytes, image.offset_of(tag::VERDEF)?, count, 16)? {
                let [_, flags, index, count, _, first, _] = fields(bytes, at, DEFINITION)?;
                let mut names = Vec::new();
                for at in chain(bytes, at + first as usize, count.max(1), 4)? {
                    names.push(fields(bytes, at, [4])?[0] as u32);
                }
                defined.push(Version { flags, index, names });
            }
        }
        if let Some(count) = image.get(tag::VERNEEDNUM) {
            for at in chain(bytes, image.offset_of(tag::VERNEED)?, count, 12)? {
                let [_, count, library, first, _] = fields(bytes, at, LIBRARY)?;
                let mut versions = Vec::new();
                for at in chain(bytes, at + first as usize, count, 12)? {
                    let [_, flags, index, name, _] = fields(bytes, at, NEED)?;
                    versions.push(Version { flags, index, names: vec![name as u32] });
                }
                needed.push((library as u32, versions));
            }
        }
        Ok(Self { defined, needed, has_new_definitions: false, has_new_needs: false })
    }

    fn all(&self) -> impl Iterator<Item = &Version> {
        self.defined.iter().chain(self.needed.iter().flat_map(|(_, versions)| versions))
    }

    /// Every string that the tables refer to.
    pub(super) fn names(&self) -> impl Iterator<Item = u32> {
        let libraries = self.needed.iter().map(|(library, _)| *library);
        self.all().flat_map(|version| version.names.iter().copied()).chain(libraries)
    }

    pub(super) fn rename(&mut self, edit: &Edit, strings: &mut Strings) {
        for version in &mut self.defined {
            for name in &mut version.names {
                let new = match version.flags & BASE {
                    0 => edit.defined_versions.get(&strings.get(*name)),
                    _ => edit.soname.as_ref(),
                };
                if let Some(new) = new {
                    *name = strings.add(new);
                    self.has_new_definitions = true;
                }
            }
        }
        for (library, versions) in &mut self.needed {
            let old = strings.get(*library);
            if let Some(new) = edit.needed.get(&old) {
                *library = strings.add(new);
                self.has_new_needs = true;
            }
            for version in versions {
                let key = (old.clone(), strings.get(version.names[0]));
                if let Some(new) = edit.needed_versions.get(&key) {
                    version.names[0] = strings.add(new);
                    version.index |= HIDDEN;
                    self.has_new_needs = true;
                }
            }
        }
    }

    /// Defines one more version in the file called `file`, and returns its index.
    pub(super) fn define(&mut self, name: u32, file: u32) -> u16 {
        if self.defined.is_empty() {
            self.defined.push(Version { flags: BASE, index: 1, names: vec![file] });
        }
        let index = self.all().map(|version| version.index & !HIDDEN).fold(1, u64::max) + 1;
        self.defined.push(Version { flags: 0, index, names: vec![name] });
        self.has_new_definitions = true;
        index as u16
    }

    /// The new number of each version: linkers take the definitions to come first, with no gaps.
    pub(super) fn renumber(&mut self) -> Vec<(u16, u16)> {
        let needs = self.needed.iter_mut().flat_map(|(_, versions)| versions);
        let mut numbers = Vec::new();
        for (version, new) in self.defined.iter_mut().chain(needs).zip(1..) {
            numbers.push(((version.index & !HIDDEN) as u16, new));
            version.index = version.index & HIDDEN | u64::from(new);
        }
        self.has_new_needs = !self.needed.is_empty();
        numbers
    }

    /// The tables that have changed.
    pub(super) fn tables(&self, image: &mut Image, strings: &Strings) -> Vec<Table> {
        let hash = |version: &Version| u64::from(old_hash(strings.raw(version.names[0])));
        let next = |index: usize, count: usize, size: u64| if index + 1 < count { size } else { 0 };
        let mut tables = Vec::new();
        if self.has_new_definitions {
            let mut bytes = Vec::new();
            for (position, version) in self.defined.iter().enumerate() {
                let count = version.names.len() as u64;
                let link = next(position, self.defined.len(), 20 + 8 * count);
                push(
                    &mut bytes,
                    DEFINITION,
                    [1, version.flags, version.index, count, hash(version), 20, link],
                );
                for (position, name) in version.names.iter().enumerate() {
                    push(&mut bytes, [4, 4], [(*name).into(), next(position, count as usize, 8)]);
                }
            }
            image.set(tag::VERDEFNUM, self.defined.len() as u64);
            tables.push(Table { tag: tag::VERDEF, bytes });
        }
        if self.has_new_needs {
            let mut bytes = Vec::new();
            for (position, (library, versions)) in self.needed.iter().enumerate() {
                let count = versions.len() as u64;
                let link = next(position, self.needed.len(), 16 + 16 * count);
                push(&mut bytes, LIBRARY, [1, count, (*library).into(), 16, link]);
                for (position, version) in versions.iter().enumerate() {
                    let (name, link) =
                        (version.names[0].into(), next(position, versions.len(), 16));
                    push(
                        &mut bytes,
                        NEED,
                        [hash(version), version.flags, version.index, name, link],
                    );
                }
            }
            tables.push(Table { tag: tag::VERNEED, bytes });
        }
        tables
    }
}
