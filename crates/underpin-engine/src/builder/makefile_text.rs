//! Finds out which variables a project's Makefiles use. make's database lacks those of the other folders.

use std::path::Path;

use underpin_base::{Result, files};

use super::detect;

pub(super) struct MakefileText(String);

impl MakefileText {
    pub(super) fn read(folder: &Path) -> Result<Self> {
        const OTHER_SYSTEMS: [&str; 8] =
            ["bsd", "cmake", "mingw", "msc", "msvc", "nmake", "os2", "win"];
        let mut listing = files::list(folder, |inner| detect::is_aside(folder, inner))?;
        listing.retain(|path| {
            let name = files::name_of(path).to_lowercase();
            let is_makefile =
                name.contains("make") || name.ends_with(".mk") || name.ends_with(".mak");
            is_makefile && !OTHER_SYSTEMS.iter().any(|system| name.contains(system))
        });
        let text = String::from_iter(
            listing.iter().map(|path| detect::text_of(&folder.join(path)) + "\n"),
        );
        Ok(Self(text.lines().filter(|line| !line.trim_start().starts_with('#')).collect()))
    }

    pub(super) fn uses(&self, name: &str) -> bool {
        self.0.contains(&format!("$({name})")) || self.0.contains(&format!("${{{name}}}"))
    }

    /// The project's name for `DESTDIR`.
    pub(super) fn destdir(&self) -> Option<&'static str> {
        ["DESTDIR", "DSTROOT", "DEST_DIR", "INSTALL_ROOT", "INSTALLROOT", "BUILDROOT"]
            .into_iter()
            .find(|name| self.uses(name))
    }
}
