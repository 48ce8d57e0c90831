//! The lines that carry git's binary data: a letter for the length, then base 85.

const DIGITS: &[u8; 85] =
    b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";
const MAX_LINE_BYTES: usize = 52;
/// The length letters are the digits from `A`, which stands for 1.
const LENGTH_BIAS: usize = 9;

const VALUES: [Option<u8>; 256] = {
    let mut values = [None; 256];
    let mut value = 0;
    while value < DIGITS.len() {
        values[DIGITS[value] as usize] = Some(value as u8);
        value += 1;
    }
    values
};

pub(super) fn encode(bytes: &[u8], out: &mut Vec<u8>) {
    for line in bytes.chunks(MAX_LINE_BYTES) {
        out.push(DIGITS[line.len() + LENGTH_BIAS]);
        for group in line.chunks(4) {
            let mut word = [0; 4];
            word[..group.len()].copy_from_slice(group);
            let word = u32::from_be_bytes(word);
            out.extend(
                [4, 3, 2, 1, 0].map(|power| DIGITS[(word / 85u32.pow(power) % 85) as usize]),
            );
        }
        out.push(b'\n');
    }
}

pub(super) fn decode_line(line: &[u8], out: &mut Vec<u8>) -> Option<()> {
    let (&letter, digits) = line.split_first()?;
    let length = usize::from(VALUES[usize::from(letter)]?).checked_sub(LENGTH_BIAS)?;
    if !(1..=MAX_LINE_BYTES).contains(&length) || digits.len() != length.div_ceil(4) * 5 {
        return None;
    }
    let end = out.len() + length;
    for group in digits.chunks(5) {
        let word = group.iter().try_fold(0u32, |word, &digit| {
            word.checked_mul(85)?.checked_add(VALUES[usize::from(digit)]?.into())
        })?;
        out.extend(word.to_be_bytes());
    }
    out.truncate(end);
    Some(())
}
