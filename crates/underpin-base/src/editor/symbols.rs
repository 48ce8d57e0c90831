//! Renames dynamic symbols, and writes the tables that depend on their order again.

use std::collections::{BTreeSet, HashMap};

use super::Edit;
use super::image::{Image, SECTION_SYMBOLS, Strings, Table, damaged, fields, push, tag};
use super::versions::{Versions, old_hash};
use crate::{Result, bail};

const SYMBOL: [usize; 6] = [4, 1, 1, 2, 8, 8];
const ABSOLUTE: u64 = 0xfff1;
const VARIABLE: u64 = 1;
const WEAK: u64 = 2 << 4;
const HIDDEN: u16 = 0x8000;

#[derive(Clone, Copy)]
pub(super) struct Symbol {
    pub(super) name: u32,
    info: u64,
    other: u64,
    section: u64,
    value: u64,
    size: u64,
    version: u16,
    /// Its position in the old table. `None` for one that is new.
    position: Option<usize>,
}

/// `None` for a file without section headers, which does not say how many it has.
pub(super) fn read(image: &Image) -> Result<Option<Vec<Symbol>>> {
    let Some(table) = image.sections.iter().find(|section| section.kind == SECTION_SYMBOLS) else {
        return Ok(None);
    };
    let start = image.offset_of(tag::SYMTAB)?;
    let numbers = image.get(tag::VERSYM).map(|_| image.offset_of(tag::VERSYM)).transpose()?;
    let mut symbols = Vec::new();
    for index in 0..table.size as usize / 24 {
        let [name, info, other, section, value, size] =
            fields(&image.bytes, start + index * 24, SYMBOL)?;
        let version = match numbers {
            Some(start) => fields(&image.bytes, start + index * 2, [2])?[0] as u16,
            None => u16::from(info >> 4 != 0),
        };
        let (name, position) = (name as u32, Some(index));
        symbols.push(Symbol { name, info, other, section, value, size, version, position });
    }
    Ok(Some(symbols))
}

/// The tables that change with the new names.
pub(super) fn rename(
    edit: &Edit,
    image: &mut Image,
    versions: &mut Versions,
    strings: &mut Strings,
) -> Result<Vec<Table>> {
    let Some(mut symbols) = read(image)? else {
        bail!("it has no section headers, so its symbols cannot be renamed");
    };
    let (mut usual, mut first_version, mut has_changed) = (Vec::new(), None, false);
    for symbol in symbols.iter_mut().filter(|symbol| symbol.info >> 4 != 0) {
        let name = strings.get(symbol.name);
        let names = if symbol.section == ABSOLUTE { &edit.defined_versions } else { &edit.aliases };
        let Some(new) = names.get(&name) else { continue };
        if symbol.section != 0 && symbol.section != ABSOLUTE {
            if symbol.version <= 1
                && let Some(version) = &edit.first_version
            {
                symbol.version = *first_version.get_or_insert_with(|| {
                    let name = strings.add(version);
                    versions.define(name, image.get(tag::SONAME).map_or(name, |file| file as u32))
                });
            }
            // A program that takes its own copy of a weak variable gives that copy the other name too.
            let info = if symbol.info & 0xf == VARIABLE { WEAK | VARIABLE } else { symbol.info };
            usual.push(Symbol { info, position: None, ..*symbol });
        }
        symbol.name = strings.add(new);
        has_changed = true;
    }
    if !has_changed {
        return Ok(Vec::new());
    }
    symbols.extend(usual);
    if first_version.is_some() {
        let numbers: HashMap<u16, u16> = versions.renumber().into_iter().collect();
        for symbol in &mut symbols {
            if let Some(new) = numbers.get(&(symbol.version & !HIDDEN)) {
                symbol.version = symbol.version & HIDDEN | new;
            }
        }
    }
    let mut tables = Vec::new();
    if image.get(tag::GNU_HASH).is_some() {
        tables.push(Table { tag: tag::GNU_HASH, bytes: sort_and_hash(&mut symbols, strings) });
        follow(image, &symbols)?;
    }
    if image.get(tag::HASH).is_some() {
        tables.push(Table { tag: tag::HASH, bytes: old_table(&symbols, strings) });
    }
    let (mut entries, mut numbers) = (Vec::new(), Vec::new());
    for Symbol { name, info, other, section, value, size, version, .. } in symbols {
        push(&mut entries, SYMBOL, [name.into(), info, other, section, value, size]);
        numbers.extend(version.to_le_bytes());
    }
    tables.push(Table { tag: tag::SYMTAB, bytes: entries });
    if first_version.is_some() || image.get(tag::VERSYM).is_some() {
        tables.push(Table { tag: tag::VERSYM, bytes: numbers });
    }
    Ok(tables)
}

/// Puts the symbols in the order that GNU's hash table asks for, and returns that table.
fn sort_and_hash(symbols: &mut [Symbol], strings: &Strings) -> Vec<u8> {
    const SHIFT: u32 = 26;
    let hash = |symbol: &Symbol| {
        let bytes = strings.raw(symbol.name).iter();
        bytes.fold(5381_u32, |hash, byte| hash.wrapping_mul(33).wrapping_add((*byte).into()))
    };
    // An undefined function with an address stands for that function in every file.
    let is_found =
        |symbol: &Symbol| symbol.info >> 4 != 0 && (symbol.section != 0 || symbol.value != 0);
    let count = symbols.iter().filter(|symbol| is_found(symbol)).count();
    let (first, bucket_count) = (symbols.len() - count, (count / 4).max(1));
    symbols.sort_by_cached_key(|symbol| {
        is_found(symbol).then(|| hash(symbol) as usize % bucket_count)
    });
    let hashes = Vec::from_iter(symbols[first..].iter().map(hash));
    let mut filter = vec![0_u64; (count / 5).next_power_of_two()];
    let (mut buckets, mut chains) = (vec![0; bucket_count], Vec::new());
    for (index, &hash) in hashes.iter().enumerate() {
        let word = (hash / 64) as usize % filter.len();
        filter[word] |= 1 << (hash % 64) | 1 << ((hash >> SHIFT) % 64);
        let bucket = hash as usize % bucket_count;
        if buckets[bucket] == 0 {
            buckets[bucket] = (first + index) as u32;
        }
        let is_last =
            hashes.get(index + 1).is_none_or(|next| *next as usize % bucket_count != bucket);
        chains.push(hash & !1 | u32::from(is_last));
    }
    let mut bytes = Vec::new();
    push(&mut bytes, [4; 4], [bucket_count, first, filter.len(), SHIFT as usize].map(|n| n as u64));
    bytes.extend(filter.into_iter().flat_map(u64::to_le_bytes));
    bytes.extend(buckets.into_iter().chain(chains).flat_map(u32::to_le_bytes));
    bytes
}

fn old_table(symbols: &[Symbol], strings: &Strings) -> Vec<u8> {
    let (mut buckets, mut chains) = (vec![0; symbols.len() / 2 + 1], vec![0; symbols.len()]);
    for (index, symbol) in symbols.iter().enumerate().skip(1) {
        let bucket = old_hash(strings.raw(symbol.name)) as usize % buckets.len();
        chains[index] = std::mem::replace(&mut buckets[bucket], index as u32);
    }
    let head = [buckets.len() as u32, chains.len() as u32];
    head.into_iter().chain(buckets).chain(chains).flat_map(u32::to_le_bytes).collect()
}

/// Points each relocation at its symbol's new position.
fn follow(image: &mut Image, symbols: &[Symbol]) -> Result<()> {
    let mut positions = vec![0; symbols.len()];
    for (new, symbol) in symbols.iter().enumerate() {
        if let Some(old) = symbol.position {
            positions[old] = new as u32;
        }
    }
    // One table may include the other.
    let mut places = BTreeSet::new();
    for (table, size) in [(tag::RELA, tag::RELASZ), (tag::JMPREL, tag::PLTRELSZ)] {
        if let Some(size @ 1..) = image.get(size) {
            let start = image.offset_of(table)?;
            let end = start.saturating_add(size as usize).min(image.bytes.len());
            places.extend((start + 12..end).step_by(24));
        }
    }
    for place in places {
        let [old] = fields(&image.bytes, place, [4])?;
        image.write(place, &positions.get(old as usize).ok_or_else(damaged)?.to_le_bytes())?;
    }
    Ok(())
}
