//! The library that this machine's loader takes for a name, when no folder of the program's own has it.

use std::collections::HashMap;
use std::ffi::CStr;
use std::path::{Path, PathBuf};

use underpin_base::Target;
use underpin_base::elf::Wants;

const CACHE: &str = "/etc/ld.so.cache";

/// What `ldconfig` has found, by name.
pub struct Libraries(HashMap<String, PathBuf>);

/// The loader looks here for what `ldconfig` has not found.
fn default_folders() -> impl Iterator<Item = PathBuf> {
    let names = Target::host().into_iter().flat_map(Target::library_folders);
    names.flat_map(|name| ["/", "/usr"].map(|top| Path::new(top).join(&name)))
}

/// After a header of 48 bytes, each entry has 24: its kind, and where its name and its path start.
fn entries(file: &[u8]) -> Option<HashMap<String, PathBuf>> {
    /// Those of x86-64 and AArch64.
    const KIND: usize = if cfg!(target_arch = "x86_64") { 0x303 } else { 0xa03 };
    let cache = &file[memchr::memmem::find(file, b"glibc-ld.so.cache1.1")?..];
    let number = |at: usize| Some(u32::from_le_bytes(*cache.get(at..)?.first_chunk()?) as usize);
    let text = |at| CStr::from_bytes_until_nul(cache.get(number(at)?..)?).ok()?.to_str().ok();
    // Of two entries for one name, the first counts.
    let places = (0..number(20)?.min(cache.len())).rev().map(|index| 48 + 24 * index);
    let own = places.filter(|at| number(*at) == Some(KIND));
    Some(own.filter_map(|at| Some((text(at + 4)?.to_owned(), text(at + 8)?.into()))).collect())
}

impl Libraries {
    /// The answers of [`Self::find`] change only with one of these.
    pub fn places() -> impl Iterator<Item = PathBuf> {
        default_folders().chain([CACHE.into()])
    }

    pub fn read() -> Self {
        Self(fs_err::read(CACHE).ok().and_then(|file| entries(&file)).unwrap_or_default())
    }

    pub fn find(&self, name: &str) -> Option<PathBuf> {
        let cached = self.0.get(name).filter(|file| file.exists()).cloned();
        // Some distributions keep their 32-bit libraries in `lib`.
        let mut others = default_folders().map(|folder| folder.join(name));
        cached.or_else(|| others.find(|file| Wants::open(file).is_some()))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_c_library_is_the_one_that_this_program_has_loaded() {
        let cached = &super::Libraries::read().0["libc.so.6"];
        let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
        assert!(maps.contains(cached.canonicalize().unwrap().to_str().unwrap()), "{cached:?}");
    }
}
