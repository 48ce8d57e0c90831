//! The one editor of linked ELF files: it sets the RUNPATH, and renames libraries, versions and symbols.
//!
//! A RUNPATH that fits is written in place. Anything else goes into a new segment at the end of the
//! file, so a file is stripped first and edited afterwards.

mod forwarder;
mod image;
mod symbols;
mod versions;

use std::collections::BTreeMap;
use std::path::Path;

pub use self::forwarder::forwarder;
use self::image::{Image, Strings, Table, tag};
use self::versions::Versions;
use crate::Result;

/// What to change. The default changes nothing.
#[derive(Debug, Default, Clone)]
pub struct Edit {
    /// An empty text removes it.
    pub runpath: Option<String>,
    pub soname: Option<String>,
    /// The new name of each needed library that gets one.
    pub needed: BTreeMap<String, String>,
    /// The new name of each version that the file defines.
    pub defined_versions: BTreeMap<String, String>,
    /// The same for those that it needs, by the library's old name and the version.
    pub needed_versions: BTreeMap<(String, String), String>,
    /// The file refers to each of these symbols by its new name. One that it defines has both names.
    pub aliases: BTreeMap<String, String>,
    /// The version for those aliased definitions that have none.
    pub first_version: Option<String>,
}

impl Edit {
    pub fn runpath(text: impl Into<String>) -> Self {
        Self { runpath: Some(text.into()), ..Self::default() }
    }

    pub fn apply(&self, path: &Path) -> Result<()> {
        let edited = self.edited(fs_err::read(path)?);
        let bytes =
            edited.map_err(|error| error.about(format!("cannot edit {}", path.display())))?;
        Ok(fs_err::write(path, bytes)?)
    }

    fn edited(&self, bytes: Vec<u8>) -> Result<Vec<u8>> {
        let mut image = Image::read(bytes)?;
        let mut versions = Versions::read(&image)?;
        let homeless = match &self.runpath {
            Some(text) => replace_runpath(&mut image, &versions, text)?,
            None => None,
        };
        let mut strings = Strings::new(image.strings()?.to_vec());
        let mut tables = Vec::new();
        if let Some((tag, text)) = homeless {
            image.set(tag, strings.add(text).into());
        }
        if let Some(soname) = &self.soname {
            image.set(tag::SONAME, strings.add(soname).into());
        }
        for (_, value) in image.dynamic.iter_mut().filter(|(tag, _)| *tag == tag::NEEDED) {
            if let Some(new) = self.needed.get(&strings.get(*value as u32)) {
                *value = strings.add(new).into();
            }
        }
        versions.rename(self, &mut strings);
        if !self.aliases.is_empty() || !self.defined_versions.is_empty() {
            tables.extend(symbols::rename(self, &mut image, &mut versions, &mut strings)?);
        }
        tables.extend(versions.tables(&mut image, &strings));
        if strings.has_grown() {
            image.set(tag::STRSZ, strings.bytes.len() as u64);
            tables.push(Table { tag: tag::STRTAB, bytes: strings.bytes });
        }
        image.finish(tables)
    }
}

/// Wipes the old RUNPATH, and writes the new one in its place. Returns it with its tag if it does not fit.
fn replace_runpath<'a>(
    image: &mut Image,
    versions: &Versions,
    text: &'a str,
) -> Result<Option<(u64, &'a str)>> {
    // The older tag also serves the libraries below this one, which a vendor may count on.
    let is_old = image.get(tag::RUNPATH).is_none() && image.get(tag::RPATH).is_some();
    let kind = if is_old { tag::RPATH } else { tag::RUNPATH };
    let start = image.get(kind);
    let position = image.dynamic.iter().position(|(tag, _)| *tag == kind);
    let mut fits = false;
    if let Some(start) = start {
        let room = room(image, versions, start as usize)?;
        let place = image.offset_of(tag::STRTAB)? + start as usize;
        image.write(place, &vec![0; room])?;
        fits = text.len() < room;
        if fits {
            image.write(place, text.as_bytes())?;
        }
    }
    let mut index = 0..;
    image.dynamic.retain(|(tag, _)| {
        let is_kept = index.next() == position && !text.is_empty();
        is_kept || ![tag::RPATH, tag::RUNPATH].contains(tag)
    });
    Ok((!fits && !text.is_empty()).then_some((kind, text)))
}

/// How many bytes of the string table nothing else uses from `start` on. A linker lets a name share the end of another.
fn room(image: &Image, versions: &Versions, start: usize) -> Result<usize> {
    let strings = image.strings()?;
    let Some(symbols) = symbols::read(image)? else { return Ok(0) };
    let mut used = Vec::from_iter(symbols.iter().map(|symbol| symbol.name as usize));
    used.extend(versions.names().map(|name| name as usize));
    for (kind, value) in &image.dynamic {
        if tag::WITH_TEXT.contains(kind) {
            used.push(*value as usize);
        }
    }
    let before = strings.get(..start).unwrap_or_default();
    let first = memchr::memrchr(0, before).map_or(0, |end| end + 1);
    let end = used.into_iter().filter(|offset| *offset >= first).min();
    Ok(end.unwrap_or(strings.len()).min(strings.len()).saturating_sub(start))
}
