//! Keeps the work folder's name from compilers that have no prefix maps.

use std::ffi::OsString;
use std::path::Path;

use underpin_base::{Sha256, files};

pub(super) struct Places<'a> {
    pub(super) work: &'a Path,
    /// The command's own folder.
    pub(super) folder: &'a Path,
}

impl Places<'_> {
    /// A name for a command with these files, which is the same wherever the work folder lies.
    pub(super) fn identity(&self, paths: &[impl AsRef<Path>]) -> String {
        let parts = paths.iter().map(|path| {
            let full = files::normalise(&self.folder.join(path));
            match full.strip_prefix(self.work) {
                Ok(inner) => inner.display().to_string(),
                Err(_) => files::name_of(&full),
            }
        });
        Sha256::of_parts(parts).to_string()[..16].to_owned()
    }

    /// The same argument with a relative path, if it is a file or an include folder of the build.
    pub(super) fn relative(&self, word: &OsString) -> OsString {
        let Some(text) = word.to_str() else { return word.clone() };
        let option =
            ["-I", "-i", "-P"].into_iter().find(|option| text.starts_with(option)).unwrap_or("");
        let path = Path::new(&text[option.len()..]);
        if !path.starts_with(self.work) || !self.folder.starts_with(self.work) {
            return word.clone();
        }
        let way = files::relative(self.folder, path);
        let way = if way.as_os_str().is_empty() { Path::new(".") } else { &way };
        format!("{option}{}{}", way.display(), if text.ends_with('/') { "/" } else { "" }).into()
    }
}
