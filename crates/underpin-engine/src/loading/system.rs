//! Where this machine has the libraries that a binary takes from the target system.

use std::io::Read;
use std::path::{Path, PathBuf};

use underpin_base::Target;

use crate::toolchain::Toolchain;

pub struct System {
    target: Target,
    folders: Vec<PathBuf>,
}

impl System {
    /// `first` are searched before the toolchain's sysroot, and that before the host's folders.
    pub fn new(toolchain: &Toolchain, first: Vec<PathBuf>) -> Self {
        let (triple, mut folders) = (toolchain.target.gnu_triple(), first);
        let names = toolchain.target.library_folders();
        let tops =
            ["".to_owned(), "usr".to_owned(), "usr/local".to_owned(), format!("usr/{triple}")];
        let sysroot = toolchain.sysroot();
        // A pinned compiler has its runtimes beside its sysroot.
        folders.extend(
            sysroot
                .iter()
                .filter(|_| toolchain.pins.is_some())
                .map(|root| root.with_file_name("lib")),
        );
        for root in sysroot.iter().map(PathBuf::as_path).chain([Path::new("/")]) {
            for top in &tops {
                folders.extend(names.iter().map(|name| root.join(top).join(name)));
            }
        }
        folders.retain(|folder| folder.is_dir());
        Self { target: toolchain.target, folders }
    }

    /// Whether a file with these first bytes is one that the target's loader accepts.
    pub(super) fn is_for_target(&self, head: &[u8]) -> bool {
        head.starts_with(b"\x7fELF\x02\x01")
            && head.get(18..20) == Some(&self.target.arch.machine.0.to_le_bytes())
    }

    pub fn find(&self, name: &str) -> Option<PathBuf> {
        let mut files = self.folders.iter().map(|folder| folder.join(name));
        files.find(|file| {
            let mut head = [0; 20];
            fs_err::File::open(file).and_then(|mut file| file.read_exact(&mut head)).is_ok()
                && self.is_for_target(&head)
        })
    }
}
