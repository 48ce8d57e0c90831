//! Tells whether two libraries define a symbol alike. The same code differs in its distances to other things.

use underpin_base::dynamic::{DynamicSymbol, SymbolKind, bytes_at};
use underpin_base::target::Arch;

use super::objects::Object;

/// One definition, in the bytes of its file.
#[derive(Clone, Copy)]
struct Code<'a> {
    file: &'a [u8],
    address: u64,
    bytes: &'a [u8],
}

impl<'a> Code<'a> {
    fn of(object: &'a Object<'_>, symbol: &DynamicSymbol) -> Self {
        let rest = bytes_at(&object.bytes, symbol.address);
        Self {
            file: &object.bytes,
            address: symbol.address,
            bytes: rest.get(..symbol.size as usize).unwrap_or_default(),
        }
    }

    fn word(self, at: usize) -> Option<u32> {
        Some(u32::from_le_bytes(*self.bytes.get(at..)?.first_chunk()?))
    }

    /// The text that the code points at, if it is one. Two copies may differ in nothing but a version string.
    fn text(self, address: u64) -> Option<&'a [u8]> {
        let rest = bytes_at(self.file, address);
        let text = &rest[..memchr::memchr(0, rest)?];
        let is_text = text.iter().all(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace());
        // The name of a source file, as in an assertion, has its dependency's name in it.
        (is_text && !text.is_empty() && !text.contains(&b'/')).then_some(text)
    }
}

pub(super) fn is_same(
    first: &Object<'_>,
    one: &DynamicSymbol,
    second: &Object<'_>,
    other: &DynamicSymbol,
) -> bool {
    if one.kind != other.kind
        || one.size != other.size
        || one.is_thread_local != other.is_thread_local
    {
        return false;
    }
    let pair = [Code::of(first, one), Code::of(second, other)];
    match one.kind {
        SymbolKind::Function if Arch::describe(first.elf.machine) == "aarch64" => {
            is_same_aarch64(pair)
        }
        SymbolKind::Function => is_same_x86(pair),
        _ => one.is_thread_local || is_same_data(pair),
    }
}

fn is_same_text([one, other]: [Code<'_>; 2], addresses: [u64; 2]) -> bool {
    one.text(addresses[0]).zip(other.text(addresses[1])).is_none_or(|(one, other)| one == other)
}

fn is_same_data(pair @ [one, other]: [Code<'_>; 2]) -> bool {
    // What starts as zero has no bytes in the file.
    if one.bytes.is_empty() || other.bytes.is_empty() {
        return one.bytes.iter().chain(other.bytes).all(|byte| *byte == 0);
    }
    one.bytes.chunks(8).zip(other.bytes.chunks(8)).all(|(first, second)| {
        let address = |code: Code<'_>, bytes: &[u8]| {
            let address = u64::from_le_bytes(bytes.try_into().ok()?);
            (address >= 512 && !bytes_at(code.file, address).is_empty()).then_some(address)
        };
        match address(one, first).zip(address(other, second)) {
            Some(addresses) => is_same_text(pair, addresses.into()),
            None => first == second,
        }
    })
}

fn is_same_x86(pair @ [one, other]: [Code<'_>; 2]) -> bool {
    // Where the last four bytes that may be a distance end.
    let mut free_until = 0;
    for (at, (first, second)) in one.bytes.iter().zip(other.bytes).enumerate() {
        if first != second && at >= free_until {
            return false;
        }
        let before = at.checked_sub(1).map(|index| one.bytes[index]);
        let is_jump = matches!((before, first), (_, 0xe8 | 0xe9) | (Some(0x0f), 0x80..=0x8f));
        let is_operand = first & 0xc7 == 0x05;
        if first != second || !(is_jump || is_operand) {
            continue;
        }
        let targets = pair.map(|code| {
            let end = code.address + at as u64 + 5;
            Some(end.wrapping_add_signed(code.word(at + 1)?.cast_signed().into()))
        });
        // Variables that start as zero lie past the file's end, but not far.
        let [Some(first), Some(second)] = targets else { continue };
        if first.max(second) < (one.file.len().max(other.file.len()) as u64) + (1 << 24) {
            free_until = at + 5;
            if before == Some(0x8d) && !is_same_text(pair, [first, second]) {
                return false;
            }
        }
    }
    true
}

fn is_same_aarch64(pair @ [one, other]: [Code<'_>; 2]) -> bool {
    // The page that each register has been given in each copy.
    let mut pages = [None; 32];
    for at in (0..one.bytes.len()).step_by(4) {
        let (Some(first), Some(second)) = (one.word(at), other.word(at)) else { break };
        let base = pages[(first >> 5 & 31) as usize];
        let distance = if first & 0x7c00_0000 == 0x1400_0000 {
            0x03ff_ffff
        } else if first & 0x1f00_0000 == 0x1000_0000 {
            let page = |code: Code<'_>, word: u32| {
                let pages = ((word >> 5 & 0x7ffff) << 2 | word >> 29 & 3) << 11;
                ((code.address + at as u64) & !0xfff)
                    .wrapping_add_signed(i64::from(pages.cast_signed()) << 1)
            };
            pages[(first & 31) as usize] = Some([page(one, first), page(other, second)]);
            0x60ff_ffe0
        } else if let Some([one, other]) = base {
            let is_add = first & 0xffc0_0000 == 0x9100_0000;
            let within = |word: u32| u64::from(word >> 10 & 0xfff);
            if is_add
                && !is_same_text(
                    pair,
                    [one.wrapping_add(within(first)), other.wrapping_add(within(second))],
                )
            {
                return false;
            }
            if is_add || first & 0x3b00_0000 == 0x3900_0000 { 0x003f_fc00 } else { 0 }
        } else {
            0
        };
        if (first ^ second) & !distance != 0 {
            return false;
        }
    }
    true
}
