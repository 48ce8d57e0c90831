//! Code for processors other than the target's: images that are installed as data, and the GPU code inside a library.

use std::collections::BTreeSet;
use std::path::Path;

use memchr::memmem;
use underpin_base::elf::{ARCHIVE_MAGIC, is_shared_library};
use underpin_base::{Elf, Target, files};

/// The ELF machines of NVIDIA's, Intel's and AMD's GPUs, and of BPF. No program links their code.
const DEVICES: [u16; 4] = [190, 205, 224, 247];

fn number<const N: usize>(bytes: &[u8], at: usize) -> Option<usize> {
    let part = bytes.get(at..)?.first_chunk::<N>()?;
    Some(part.iter().rev().fold(0, |value, byte| value << 8 | usize::from(*byte)))
}

/// Whether an installed file is an image that a program loads into a device, and so stays as it is.
/// `target` is `None` where that is not known.
pub fn is_image(path: &Path, bytes: &[u8], target: Option<Target>) -> bool {
    if !bytes.starts_with(b"\x7fELF") && !bytes.starts_with(ARCHIVE_MAGIC) {
        return false;
    }
    let is_device = |machine: usize| DEVICES.iter().any(|known| usize::from(*known) == machine);
    if bytes.starts_with(b"\x7fELF") && number::<2>(bytes, 18).is_some_and(is_device) {
        return true;
    }
    let is_firmware = files::folder_of(path).iter().any(|part| part == "firmware");
    let Ok(Some(elf)) = Elf::of(path, bytes) else { return is_firmware };
    // What has a loader or needs a library is a part of a Linux system.
    if elf.interpreter || !elf.needed.is_empty() {
        return false;
    }
    if is_firmware || is_device(elf.machine.0.into()) {
        return true;
    }
    let is_for_links = is_shared_library(path) || path.extension() == Some("a".as_ref());
    let is_program = ["bin", "sbin"].iter().any(|name| files::folder_of(path).ends_with(name));
    let is_foreign = target.is_some_and(|target| elf.machine != target.arch.machine);
    is_foreign && (path.starts_with("share") || !is_for_links && !is_program)
}

/// The architectures of the fat binaries and offload bundles in a file.
pub(super) fn gpu_archs(bytes: &[u8]) -> BTreeSet<String> {
    let mut found = BTreeSet::new();
    for start in memmem::find_iter(bytes, b"\x50\xed\x55\xba\x01\x00\x10\x00") {
        let size = number::<8>(bytes, start + 8).unwrap_or(0);
        let mut rest =
            bytes.get(start + 16..).and_then(|rest| rest.get(..size)).unwrap_or_default();
        while let Some((name, length)) = fatbin_entry(rest) {
            found.extend(name);
            rest = rest.get(length..).unwrap_or_default();
        }
    }
    for start in ["hip-amdgcn-amd-amdhsa-", "hipv4-amdgcn-amd-amdhsa-"] {
        for at in memmem::find_iter(bytes, start) {
            // A bundle gives the length of each name before it, and an object file ends the name with a zero.
            let length = at.checked_sub(8).and_then(|before| number::<8>(bytes, before));
            let length = length.filter(|length| (start.len()..128).contains(length)).unwrap_or(128);
            let name = bytes[at..].iter().take(length).skip(start.len());
            let name = String::from_iter(
                name.take_while(|byte| byte.is_ascii_graphic()).map(|byte| char::from(*byte)),
            );
            found.extend(
                Some(name.trim_start_matches('-').to_owned())
                    .filter(|name| name.starts_with("gfx")),
            );
        }
    }
    found
}

/// The architecture of the image at the start of `bytes`, and that image's length.
fn fatbin_entry(bytes: &[u8]) -> Option<(Option<String>, usize)> {
    let (header, payload) =
        (number::<4>(bytes, 4).filter(|size| *size >= 48)?, number::<8>(bytes, 8)?);
    let (arch, flags) = (number::<4>(bytes, 28)?, number::<8>(bytes, 40)?);
    let suffix = if flags & 0x10_0000 != 0 {
        "a"
    } else if flags & 0x20_0000 != 0 {
        "f"
    } else {
        ""
    };
    let name = match number::<2>(bytes, 0)? {
        1 => Some(format!("compute_{arch}{suffix}")),
        2 => Some(format!("sm_{arch}{suffix}")),
        _ => None,
    };
    Some((name, header.checked_add(payload)?))
}
