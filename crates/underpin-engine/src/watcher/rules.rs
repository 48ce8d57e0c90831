//! The patterns that tell the hook what to do with a path.

use std::collections::BTreeSet;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[repr(u8)]
pub enum Kind {
    /// These three are one path each: the work folder, the needed files in it, and the compiler wrapper.
    Work = b'W',
    Needs = b'N',
    Wrapper = b'P',
    /// A program in which the hook does nothing.
    Passive = b'p',
    Writable = b'O',
    HiddenHeader = b'H',
    Hidden = b'L',
    /// An exception from the two before.
    Shown = b'+',
    /// The same, unless the file is also a stray in the C library's folders.
    OfLibc = b'=',
    Stray = b'-',
    /// Hidden until the build has used link-time optimisation.
    ForLto = b'T',
    /// A program that finds hidden libraries in a listing, so that its next question shows which it wants.
    AsksAfterListing = b'A',
    /// A program that lists a folder of libraries and opens one, only to learn their word size.
    SamplesLibraries = b'S',
    Compiler = b'C',
    Linker = b'K',
}

#[derive(Debug, Default)]
pub struct Rules(BTreeSet<(Kind, Vec<u8>)>);

impl Rules {
    /// Matches `start` as it is, and then `pattern`, in which `*` is any part of a name, `**` any text, and `#` a version.
    pub fn add(&mut self, kind: Kind, start: impl AsRef<Path>, pattern: &str) {
        let pattern = pattern.replace("**", "\x02").replace('*', "\x01").replace('#', "\x03");
        self.0.insert((kind, [start.as_ref().as_os_str().as_bytes(), pattern.as_bytes()].concat()));
    }

    /// Matches a folder and all that is in it.
    pub fn add_tree(&mut self, kind: Kind, folder: impl AsRef<Path>) {
        self.add(kind, &folder, "");
        self.add(kind, &folder, "/**");
    }

    pub(super) fn to_bytes(&self) -> Vec<u8> {
        let rules =
            self.0.iter().flat_map(|(kind, text)| [&[*kind as u8], &text[..], &[0]].concat());
        rules.chain([0]).collect()
    }
}
