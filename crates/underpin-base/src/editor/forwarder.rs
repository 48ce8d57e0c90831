//! Writes a library that does nothing but load another, for archives that cannot hold a link.

use object::elf::Machine;

use super::image::{DYNAMIC, LOAD, SEGMENT, Strings, push, tag};

const STACK: u64 = 0x6474_e551;
const BIND_NOW: u64 = 8;

/// `dlsym` on its handle finds the symbols of `needed`, which lies in a folder of `runpath`.
pub fn forwarder(machine: Machine, needed: &str, runpath: &str) -> Vec<u8> {
    // After the headers come the dynamic section, an empty hash table, the null symbol and the strings.
    const ENTRIES: u64 = 64 + 3 * 56;
    const ENTRIES_SIZE: u64 = 9 * 16;
    const HASH: u64 = ENTRIES + ENTRIES_SIZE;
    const SYMBOLS: u64 = HASH + 16;
    const STRINGS: u64 = SYMBOLS + 24;
    let mut strings = Strings::new(vec![0]);
    let (needed, runpath) = (strings.add(needed), strings.add(runpath));
    let strings_size = strings.bytes.len() as u64;
    let (size, names) = (STRINGS + strings_size, b"\0.dynamic\0.dynsym\0.dynstr\0.shstrtab\0");
    let sections = (size + names.len() as u64).next_multiple_of(8);

    let mut bytes = b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0".to_vec();
    push(&mut bytes, [2, 2, 4, 8, 8, 8, 4], [3, machine.0.into(), 1, 0, 64, sections, 0]);
    push(&mut bytes, [2; 6], [64, 56, 3, 64, 5, 4]);
    push(&mut bytes, SEGMENT, [LOAD, 6, 0, 0, 0, size, size, 1 << 16]);
    push(
        &mut bytes,
        SEGMENT,
        [DYNAMIC, 6, ENTRIES, ENTRIES, ENTRIES, ENTRIES_SIZE, ENTRIES_SIZE, 8],
    );
    push(&mut bytes, SEGMENT, [STACK, 6, 0, 0, 0, 0, 0, 16]);
    for entry in [
        [tag::NEEDED, needed.into()],
        [tag::RUNPATH, runpath.into()],
        [tag::HASH, HASH],
        [tag::SYMTAB, SYMBOLS],
        [tag::SYMENT, 24],
        [tag::STRTAB, STRINGS],
        [tag::STRSZ, strings_size],
        [tag::FLAGS, BIND_NOW],
        [0, 0],
    ] {
        push(&mut bytes, [8, 8], entry);
    }
    push(&mut bytes, [4; 4], [1, 1, 0, 0]);
    bytes.extend([0; 24].iter().chain(&strings.bytes).chain(names));
    bytes.resize(sections as usize + 64, 0);
    // Tools that check a wheel go by the sections.
    for section in [
        [1, 6, 3, ENTRIES, ENTRIES, ENTRIES_SIZE, 3, 0, 8, 16],
        [10, 11, 2, SYMBOLS, SYMBOLS, 24, 3, 1, 8, 24],
        [18, 3, 2, STRINGS, STRINGS, strings_size, 0, 0, 1, 0],
        [26, 3, 0, 0, size, names.len() as u64, 0, 0, 1, 0],
    ] {
        push(&mut bytes, super::image::SECTION, section);
    }
    bytes
}
