//! A 64-bit little-endian ELF file as the editor holds it, and how it grows by a segment.

use std::collections::HashMap;
use std::ops::Range;

use crate::{Error, Result, bail};

/// The entries of the dynamic section that the editor knows.
pub(super) mod tag {
    pub(crate) const NEEDED: u64 = 1;
    pub(crate) const PLTRELSZ: u64 = 2;
    pub(crate) const HASH: u64 = 4;
    pub(crate) const STRTAB: u64 = 5;
    pub(crate) const SYMTAB: u64 = 6;
    pub(crate) const RELA: u64 = 7;
    pub(crate) const RELASZ: u64 = 8;
    pub(crate) const STRSZ: u64 = 10;
    pub(crate) const SYMENT: u64 = 11;
    pub(crate) const SONAME: u64 = 14;
    pub(crate) const RPATH: u64 = 15;
    pub(crate) const JMPREL: u64 = 23;
    pub(crate) const RUNPATH: u64 = 29;
    pub(crate) const FLAGS: u64 = 30;
    pub(crate) const GNU_HASH: u64 = 0x6fff_fef5;
    pub(crate) const VERSYM: u64 = 0x6fff_fff0;
    pub(crate) const VERDEF: u64 = 0x6fff_fffc;
    pub(crate) const VERDEFNUM: u64 = 0x6fff_fffd;
    pub(crate) const VERNEED: u64 = 0x6fff_fffe;
    pub(crate) const VERNEEDNUM: u64 = 0x6fff_ffff;
    /// Those with a string, but for the RUNPATH. The last five name audit libraries and filters.
    pub(crate) const WITH_TEXT: [u64; 7] =
        [NEEDED, SONAME, 0x6fff_fefa, 0x6fff_fefb, 0x6fff_fefc, 0x7fff_fffd, 0x7fff_ffff];
}

pub(super) const LOAD: u64 = 1;
pub(super) const DYNAMIC: u64 = 2;
const INTERP: u64 = 3;
const PHDR: u64 = 6;
/// The size of the file's own header.
const HEADER: u64 = 64;
const SECTION_DYNAMIC: u64 = 6;
const SECTION_NOTE: u64 = 7;
pub(super) const SECTION_SYMBOLS: u64 = 11;

/// The widths of the fields of a program header and of a section header.
pub(super) const SEGMENT: [usize; 8] = [4, 4, 8, 8, 8, 8, 8, 8];
pub(super) const SECTION: [usize; 10] = [4, 4, 8, 8, 8, 8, 4, 4, 8, 8];

pub(super) fn damaged() -> Error {
    Error::new("it is a damaged ELF file")
}

/// The numbers of these widths that stand at `at`.
pub(super) fn fields<const N: usize>(
    bytes: &[u8],
    at: usize,
    widths: [usize; N],
) -> Result<[u64; N]> {
    let mut rest = bytes.get(at..).ok_or_else(damaged)?;
    let mut values = [0; N];
    for (value, width) in values.iter_mut().zip(widths) {
        let (field, after) = rest.split_at_checked(width).ok_or_else(damaged)?;
        let mut whole = [0; 8];
        whole[..width].copy_from_slice(field);
        *value = u64::from_le_bytes(whole);
        rest = after;
    }
    Ok(values)
}

pub(super) fn push<const N: usize>(bytes: &mut Vec<u8>, widths: [usize; N], values: [u64; N]) {
    for (value, width) in values.into_iter().zip(widths) {
        bytes.extend_from_slice(&value.to_le_bytes()[..width]);
    }
}

/// The dynamic string table. It only grows, so every old offset stays right.
pub(super) struct Strings {
    pub(super) bytes: Vec<u8>,
    added: HashMap<String, u32>,
}

impl Strings {
    pub(super) fn new(bytes: Vec<u8>) -> Self {
        Self { bytes, added: HashMap::new() }
    }

    pub(super) fn raw(&self, offset: u32) -> &[u8] {
        let rest = self.bytes.get(offset as usize..).unwrap_or_default();
        &rest[..memchr::memchr(0, rest).unwrap_or(rest.len())]
    }

    pub(super) fn get(&self, offset: u32) -> String {
        String::from_utf8_lossy(self.raw(offset)).into_owned()
    }

    pub(super) fn add(&mut self, text: &str) -> u32 {
        *self.added.entry(text.to_owned()).or_insert_with(|| {
            let offset = self.bytes.len() as u32;
            self.bytes.extend(text.bytes().chain([0]));
            offset
        })
    }

    pub(super) fn has_grown(&self) -> bool {
        !self.added.is_empty()
    }
}

/// The new content of what an entry of the dynamic section points at.
pub(super) struct Table {
    pub(super) tag: u64,
    pub(super) bytes: Vec<u8>,
}

#[derive(Clone, Copy)]
struct Segment {
    kind: u64,
    flags: u64,
    offset: u64,
    address: u64,
    file_size: u64,
    size: u64,
    align: u64,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Section {
    name: u64,
    pub(super) kind: u64,
    flags: u64,
    address: u64,
    offset: u64,
    pub(super) size: u64,
    link: u64,
    info: u64,
    align: u64,
    entry_size: u64,
}

pub(super) struct Image {
    pub(super) bytes: Vec<u8>,
    segments: Vec<Segment>,
    pub(super) sections: Vec<Section>,
    /// Tags and values, without the closing entry.
    pub(super) dynamic: Vec<(u64, u64)>,
    dynamic_segment: Segment,
    section_names: usize,
}

impl Image {
    pub(super) fn read(bytes: Vec<u8>) -> Result<Self> {
        // No sum of numbers below this overflows.
        const LIMIT: u64 = 1 << 48;
        if !bytes.starts_with(b"\x7fELF\x02\x01") {
            bail!("it is not a 64-bit little-endian ELF file");
        }
        let [first_segment, first_section] = fields(&bytes, 32, [8, 8])?;
        let [segment_count, _, section_count, section_names] = fields(&bytes, 56, [2; 4])?;
        let (mut segments, mut sections) = (Vec::new(), Vec::new());
        for index in 0..segment_count {
            let at = first_segment.saturating_add(index * 56) as usize;
            let [kind, flags, offset, address, _, file_size, size, align] =
                fields(&bytes, at, SEGMENT)?;
            if (offset | address | file_size | size | align) >= LIMIT {
                return Err(damaged());
            }
            segments.push(Segment { kind, flags, offset, address, file_size, size, align });
        }
        for index in 0..section_count {
            let at = first_section.saturating_add(index * 64) as usize;
            let [name, kind, flags, address, offset, size, link, info, align, entry_size] =
                fields(&bytes, at, SECTION)?;
            if (offset | size) >= LIMIT {
                return Err(damaged());
            }
            sections.push(Section {
                name,
                kind,
                flags,
                address,
                offset,
                size,
                link,
                info,
                align,
                entry_size,
            });
        }
        let Some(&dynamic_segment) = segments.iter().find(|segment| segment.kind == DYNAMIC) else {
            bail!("it is linked statically");
        };
        let mut dynamic = Vec::new();
        for index in 0..dynamic_segment.file_size / 16 {
            match fields(&bytes, (dynamic_segment.offset + index * 16) as usize, [8, 8])? {
                [0, _] => break,
                [tag, value] => dynamic.push((tag, value)),
            }
        }
        let section_names = section_names as usize;
        Ok(Self { bytes, segments, sections, dynamic, dynamic_segment, section_names })
    }

    pub(super) fn get(&self, wanted: u64) -> Option<u64> {
        self.dynamic.iter().find(|(tag, _)| *tag == wanted).map(|(_, value)| *value)
    }

    pub(super) fn set(&mut self, wanted: u64, value: u64) {
        match self.dynamic.iter_mut().find(|(tag, _)| *tag == wanted) {
            Some(entry) => entry.1 = value,
            None => self.dynamic.push((wanted, value)),
        }
    }

    /// Where the table of this tag lies in the file.
    pub(super) fn offset_of(&self, tag: u64) -> Result<usize> {
        let address = self.get(tag).ok_or_else(damaged)?;
        for segment in self.segments.iter().filter(|segment| segment.kind == LOAD) {
            if (segment.address..segment.address + segment.file_size).contains(&address) {
                return Ok((address - segment.address + segment.offset) as usize);
            }
        }
        Err(damaged())
    }

    pub(super) fn strings(&self) -> Result<&[u8]> {
        let rest = self.bytes.get(self.offset_of(tag::STRTAB)?..).ok_or_else(damaged)?;
        rest.get(..self.get(tag::STRSZ).unwrap_or(0) as usize).ok_or_else(damaged)
    }

    pub(super) fn write(&mut self, at: usize, new: &[u8]) -> Result<()> {
        let old = self.bytes.get_mut(at..).and_then(|rest| rest.get_mut(..new.len()));
        old.ok_or_else(damaged).map(|old| old.copy_from_slice(new))
    }

    fn dynamic_bytes(&self, size: usize) -> Vec<u8> {
        let mut bytes = Vec::new();
        for (tag, value) in &self.dynamic {
            push(&mut bytes, [8, 8], [*tag, *value]);
        }
        bytes.resize(size, 0);
        bytes
    }

    /// The file's new bytes.
    pub(super) fn finish(mut self, tables: Vec<Table>) -> Result<Vec<u8>> {
        let new_tags = tables.iter().filter(|table| self.get(table.tag).is_none()).count();
        let size = (self.dynamic.len() + new_tags + 1) * 16;
        let moves = size as u64 > self.dynamic_segment.file_size;
        if moves || !tables.is_empty() {
            self.grow(tables, moves.then_some(size))?;
        }
        if !moves {
            let Segment { offset, file_size, .. } = self.dynamic_segment;
            if offset + file_size > self.bytes.len() as u64 {
                return Err(damaged());
            }
            self.write(offset as usize, &self.dynamic_bytes(file_size as usize))?;
        }
        Ok(self.bytes)
    }

    /// Adds a segment with the tables, and the dynamic section if that has outgrown its place.
    fn grow(&mut self, mut tables: Vec<Table>, dynamic_size: Option<usize>) -> Result<()> {
        let notes = self.clear_behind_notes(&mut tables)?;
        let mut added = self.start_segment(notes.is_none())?;
        let shift = added.address.wrapping_sub(added.offset);
        let headers_size = (self.segments.len() as u64 + 1) * 56;
        let first_table = added.offset + if notes.is_none() { headers_size } else { 0 };
        self.bytes.resize(first_table as usize, 0);
        for Table { tag, bytes } in tables {
            let index = self.section_for(tag)?;
            let offset = self.append(&bytes);
            self.set(tag, offset.wrapping_add(shift));
            let count = match tag {
                tag::VERDEF => self.get(tag::VERDEFNUM),
                _ => None,
            };
            let Some(index) = index else { continue };
            let old = self.sections[index];
            // Code may still read the old tables through a dynamic section that has been left behind.
            if dynamic_size.is_none() && old.offset + old.size <= added.offset {
                self.write(old.offset as usize, &vec![0; old.size as usize])?;
            }
            let (address, size) = (offset.wrapping_add(shift), bytes.len() as u64);
            let info = count.unwrap_or(old.info);
            self.sections[index] = Section { offset, address, size, info, ..old };
        }
        if let Some(size) = dynamic_size {
            let offset = self.append(&self.dynamic_bytes(size));
            let (address, size) = (offset.wrapping_add(shift), size as u64);
            self.move_segment(DYNAMIC, offset, address, size);
            for section in self.sections.iter_mut().filter(|old| old.kind == SECTION_DYNAMIC) {
                *section = Section { offset, address, size, ..*section };
            }
            // The loader writes to it.
            added.flags |= 2;
        }
        added.size = self.bytes.len() as u64 - added.offset;
        added.file_size = added.size;
        let (mut offset, mut address) = (added.offset, added.address);
        if let Some(notes) = notes {
            self.push_back(notes)?;
            let first =
                self.segments.iter().find(|segment| segment.kind == LOAD).ok_or_else(damaged)?;
            (offset, address) = (HEADER, first.address + HEADER);
        }
        self.move_segment(PHDR, offset, address, headers_size);
        let last = self.segments.iter().rposition(|segment| segment.kind == LOAD);
        self.segments.insert(last.map_or(0, |index| index + 1), added);
        self.write_headers(offset)
    }

    /// Makes room for one more program header where they are, which is the only place where `strip` leaves them whole.
    ///
    /// The notes behind them must stay in the first page, where a core dump has the build id. So the table
    /// behind the notes gives way. Returns where the notes lie, or `None` for a file that is laid out otherwise.
    fn clear_behind_notes(&self, tables: &mut Vec<Table>) -> Result<Option<Range<u64>>> {
        const MOVABLE: [u64; 7] = [
            tag::GNU_HASH,
            tag::HASH,
            tag::SYMTAB,
            tag::STRTAB,
            tag::VERSYM,
            tag::VERDEF,
            tag::VERNEED,
        ];
        let start = HEADER + self.segments.len() as u64 * 56;
        let mut loaded = Vec::from_iter(
            self.sections.iter().filter(|section| section.flags & 2 != 0 && section.size > 0),
        );
        loaded.sort_by_key(|section| section.offset);
        let (mut end, mut evicted) = (start, Vec::new());
        for section in &loaded {
            let is_interpreter =
                |segment: &Segment| segment.kind == INTERP && segment.offset == section.offset;
            let is_note = section.kind == SECTION_NOTE && section.align <= 8
                || self.segments.iter().any(is_interpreter);
            if section.offset >= end + 56 {
                break;
            } else if is_note && evicted.is_empty() {
                end = section.offset + section.size;
            } else if let Some(tag) =
                MOVABLE.into_iter().find(|tag| self.get(*tag) == Some(section.address))
            {
                evicted
                    .push((tag, section.offset as usize..(section.offset + section.size) as usize));
            } else {
                return Ok(None);
            }
        }
        let first = self.segments.iter().find(|segment| segment.kind == LOAD);
        let is_loaded = first.is_some_and(|first| first.offset == 0 && first.file_size >= end + 56);
        if loaded.is_empty() || !is_loaded || fields(&self.bytes, 32, [8])? != [HEADER] {
            return Ok(None);
        }
        for (tag, place) in evicted {
            if tables.iter().all(|table| table.tag != tag) {
                tables.push(Table {
                    tag,
                    bytes: self.bytes.get(place).ok_or_else(damaged)?.to_vec(),
                });
            }
        }
        Ok(Some(start..end))
    }

    /// Moves what lies there back by one program header.
    fn push_back(&mut self, place: Range<u64>) -> Result<()> {
        let bytes =
            self.bytes.get(place.start as usize..place.end as usize).ok_or_else(damaged)?.to_vec();
        self.write(place.start as usize + 56, &bytes)?;
        for segment in self.segments.iter_mut().filter(|segment| place.contains(&segment.offset)) {
            (segment.offset, segment.address) = (segment.offset + 56, segment.address + 56);
        }
        for section in self.sections.iter_mut().filter(|section| place.contains(&section.offset)) {
            (section.offset, section.address) =
                (section.offset + 56, section.address.wrapping_add(56));
        }
        Ok(())
    }

    fn start_segment(&self, has_headers: bool) -> Result<Segment> {
        let loads = || self.segments.iter().filter(|segment| segment.kind == LOAD);
        let first = loads().next().ok_or_else(damaged)?;
        let align = loads().map(|segment| segment.align).fold(4096, u64::max);
        let end = loads().map(|segment| segment.address + segment.size).fold(0, u64::max);
        let mut offset = (self.bytes.len() as u64).next_multiple_of(4096);
        let mut address = end.next_multiple_of(align) + offset % align;
        // Linux before 5.18 takes a program's headers to lie as far into memory as into the file.
        if has_headers && self.segments.iter().any(|segment| segment.kind == INTERP) {
            let base = first.address.checked_sub(first.offset).ok_or_else(damaged)?;
            address = end.next_multiple_of(align).max(base + offset);
            offset = address - base;
        }
        if offset > self.bytes.len() as u64 + (1 << 30) {
            bail!("it is a program with more than 1 GiB of zeroed data, which cannot grow");
        }
        Ok(Segment { kind: LOAD, flags: 4, offset, address, file_size: 0, size: 0, align })
    }

    fn append(&mut self, bytes: &[u8]) -> u64 {
        let offset = self.bytes.len().next_multiple_of(8);
        self.bytes.resize(offset, 0);
        self.bytes.extend_from_slice(bytes);
        offset as u64
    }

    fn move_segment(&mut self, kind: u64, offset: u64, address: u64, size: u64) {
        for segment in self.segments.iter_mut().filter(|segment| segment.kind == kind) {
            *segment = Segment { offset, address, size, file_size: size, ..*segment };
        }
    }

    /// The section of a table, which a later link reads. It is made if the table is new.
    fn section_for(&mut self, tag: u64) -> Result<Option<usize>> {
        if let Some(address) = self.get(tag) {
            let is_it = |section: &Section| section.address == address && section.size > 0;
            return Ok(self.sections.iter().position(is_it));
        }
        let symbols = self.sections.iter().position(|section| section.kind == SECTION_SYMBOLS);
        let (Some(symbols), Some(&names)) = (symbols, self.sections.get(self.section_names)) else {
            return Ok(None);
        };
        let (name, kind, link, align, entry_size) = match tag {
            tag::VERSYM => (".gnu.version\0", 0x6fff_ffff, symbols as u64, 2, 2),
            _ => (".gnu.version_d\0", 0x6fff_fffd, self.sections[symbols].link, 8, 0),
        };
        let old = self.bytes.get(names.offset as usize..(names.offset + names.size) as usize);
        let text = [old.ok_or_else(damaged)?, name.as_bytes()].concat();
        let (offset, size) = (self.append(&text), text.len() as u64);
        self.sections[self.section_names] = Section { offset, size, ..names };
        let name = names.size;
        self.sections.push(Section {
            name,
            kind,
            flags: 2,
            link,
            align,
            entry_size,
            ..Section::default()
        });
        Ok(Some(self.sections.len() - 1))
    }

    fn write_headers(&mut self, first_segment: u64) -> Result<()> {
        let (mut segments, mut sections) = (Vec::new(), Vec::new());
        for &Segment { kind, flags, offset, address, file_size, size, align } in &self.segments {
            push(
                &mut segments,
                SEGMENT,
                [kind, flags, offset, address, address, file_size, size, align],
            );
        }
        self.write(first_segment as usize, &segments)?;
        self.write(32, &first_segment.to_le_bytes())?;
        self.write(56, &(self.segments.len() as u16).to_le_bytes())?;
        if self.sections.is_empty() {
            return Ok(());
        }
        for section in &self.sections {
            let Section { name, kind, flags, address, offset, size, link, info, align, entry_size } =
                *section;
            push(
                &mut sections,
                SECTION,
                [name, kind, flags, address, offset, size, link, info, align, entry_size],
            );
        }
        let first_section = self.append(&sections);
        self.write(40, &first_section.to_le_bytes())?;
        self.write(60, &(self.sections.len() as u16).to_le_bytes())
    }
}
