//! Reads the symbols that a linked file offers to the loader, and those that it asks for.

use std::collections::HashMap;
use std::path::Path;

use object::read::elf::{ElfFile64, FileHeader, ProgramHeader, SectionHeader, Sym};
use object::{Endianness, elf};

use crate::{Elf, Error, Result, Sha256, error};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SymbolKind {
    Function,
    Variable,
    Other,
}

#[derive(Debug, Clone)]
pub struct DynamicSymbol {
    pub name: String,
    pub version: Option<String>,
    pub is_defined: bool,
    /// Whether a user that names no version can get it.
    pub is_default: bool,
    /// Weak, or one of the copies that C++ leaves to the loader to choose from.
    pub is_weak: bool,
    pub kind: SymbolKind,
    pub address: u64,
    pub size: u64,
    pub is_thread_local: bool,
    pub is_writable: bool,
    /// What else of it can show in a file that is linked against it.
    traits: String,
}

fn read(bytes: &[u8]) -> object::Result<Vec<DynamicSymbol>> {
    let file = ElfFile64::<Endianness>::parse(bytes)?;
    let (endian, sections) = (file.endian(), file.elf_section_table());
    let (table, versions) = (file.elf_dynamic_symbol_table(), sections.versions(endian, bytes)?);
    let segments = file.elf_header().program_headers(endian, bytes)?;
    let relro = segments.iter().find(|segment| segment.p_type(endian) == elf::PT_GNU_RELRO);
    let relro = relro.map_or(0..0, |segment| {
        segment.p_vaddr(endian)..segment.p_vaddr(endian).saturating_add(segment.p_memsz(endian))
    });
    let (mut symbols, mut first_at) = (Vec::new(), HashMap::new());
    for (index, symbol) in table.enumerate().filter(|(_, symbol)| !symbol.is_local()) {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let number = versions.as_ref().map(|versions| versions.version_index(endian, index));
        let version =
            versions.as_ref().zip(number).map(|(all, number)| all.version(number.index()));
        let section = table.symbol_section(endian, symbol, index)?;
        let section = section.map(|section| sections.section(section)).transpose()?;
        let (address, size) = (symbol.st_value(endian), symbol.st_size(endian));
        let kind = match symbol.st_type() {
            elf::STT_FUNC | elf::STT_GNU_IFUNC => SymbolKind::Function,
            elf::STT_OBJECT | elf::STT_TLS if section.is_some() => SymbolKind::Variable,
            _ => SymbolKind::Other,
        };
        let is_writable = !relro.contains(&address)
            && section.is_some_and(|section| section.sh_flags(endian).0 & elf::SHF_WRITE.0 != 0);
        let mut traits = format!("{} {}", symbol.st_info().0, symbol.st_other().0);
        match section {
            // A program gets its own copy of a variable, as aligned as this one and with the same aliases.
            Some(section) if kind != SymbolKind::Function => {
                let alignment = (address | section.sh_addralign(endian)).trailing_zeros();
                let alias = *first_at.entry(address).or_insert(index.0);
                traits += &format!(" {size} {alignment} {is_writable} {alias}");
            }
            Some(_) => {}
            None => traits += &format!(" {address}"),
        }
        symbols.push(DynamicSymbol {
            name: text(table.symbol_name(endian, symbol)?),
            version: version.transpose()?.flatten().map(|version| text(version.name())),
            is_defined: !symbol.is_undefined(endian),
            is_default: number.is_none_or(|number| !number.is_hidden()),
            is_weak: symbol.st_bind() != elf::STB_GLOBAL,
            kind,
            address,
            size,
            is_thread_local: symbol.st_type() == elf::STT_TLS,
            is_writable,
            traits,
        });
    }
    Ok(symbols)
}

/// `bytes` are those of the 64-bit file at `path`.
pub fn symbols(path: &Path, bytes: &[u8]) -> Result<Vec<DynamicSymbol>> {
    read(bytes).map_err(|error| error!("{} is a damaged ELF file: {error}", path.display()))
}

/// What the file puts at an address, up to the end of that segment.
pub fn bytes_at(bytes: &[u8], address: u64) -> &[u8] {
    let find = || {
        let header = elf::FileHeader64::<Endianness>::parse(bytes).ok()?;
        let endian = header.endian().ok()?;
        let segments = header.program_headers(endian, bytes).ok()?.iter();
        segments.filter(|segment| segment.p_type(endian) == elf::PT_LOAD).find_map(|segment| {
            let within = address.checked_sub(segment.p_vaddr(endian))?;
            segment.data(endian, bytes).ok()?.get(within as usize..).filter(|rest| !rest.is_empty())
        })
    };
    find().unwrap_or_default()
}

/// A hash of all that a link takes from a shared library.
pub fn interface(path: &Path, bytes: &[u8], elf: &Elf) -> Result<Sha256> {
    let symbols = symbols(path, bytes)?.into_iter().map(|symbol| {
        let DynamicSymbol { name, version, is_defined, is_default, traits, .. } = symbol;
        format!("{name} {} {is_defined} {is_default} {traits}", version.unwrap_or_default())
    });
    let runpath = Vec::from_iter(elf.runpath_entries()).join(":");
    let head = [elf.soname.clone().unwrap_or_default(), elf.needed.join(" "), runpath];
    Ok(Sha256::of_parts(head.into_iter().chain(symbols)))
}

/// The loader keeps one definition of a unique symbol in a process, whatever its version. This makes each a weak one.
pub fn weaken_unique(path: &Path) -> Result<()> {
    let mut bytes = fs_err::read(path)?;
    let file = ElfFile64::<Endianness>::parse(&*bytes).map_err(Error::new)?;
    let (table, endian) = (file.elf_dynamic_symbol_table(), file.endian());
    let start =
        file.elf_section_table().section(table.section()).map_err(Error::new)?.sh_offset(endian)
            as usize;
    let unique = table.enumerate().filter(|(_, symbol)| symbol.st_bind() == elf::STB_GNU_UNIQUE);
    // The byte after a symbol's name has its binding above its type.
    let places = Vec::from_iter(
        unique.map(|(index, _)| start + index.0 * size_of::<elf::Sym64<Endianness>>() + 4),
    );
    for place in places {
        bytes[place] = bytes[place] & 0xf | elf::STB_WEAK.0 << 4;
    }
    Ok(fs_err::write(path, bytes)?)
}
