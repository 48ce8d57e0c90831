//! Keeps three kinds of file out of a staged tree: archives of bitcode, Git LFS pointers, and secret signing keys.

use std::path::Path;

use memchr::memmem;
use underpin_base::{Result, elf, error, files};
use underpin_source::lfs;

use crate::store::signing;

/// A pointer of `source` also counts inside another file, such as a library with a compiled-in table.
pub fn screen(tree: &Path, source: Option<&Path>) -> Result<()> {
    let mut known = Vec::new();
    if let Some(source) = source {
        for path in files::list(source, |_| false)? {
            known.extend(lfs::pointer(&source.join(&path)).map(|text| (path, text)));
        }
    }
    for path in files::list(tree, |_| false)? {
        let file = tree.join(&path);
        signing::refuse_key(&file, &path)?;
        if path.extension() == Some("a".as_ref())
            && file.is_file()
            && elf::objects_in(&file, false)?.iter().any(|member| member.is_bitcode)
        {
            return Err(error!(
                "{} holds LLVM's intermediate code, which Rust's linker cannot use",
                files::name_of(&path)
            )
            .hint("turn the project's link-time optimisation off, or build a shared library"));
        }
        if lfs::is_pointer(&file) {
            return Err(lfs::refusal(&path)
                .hint("if you do not need it, name the other files in `install`"));
        }
        if known.is_empty() || file.is_symlink() {
            continue;
        }
        let bytes = fs_err::read(&file)?;
        if memmem::find(&bytes, lfs::START).is_some()
            && let Some((pointer, _)) =
                known.iter().find(|(_, text)| memmem::find(&bytes, text).is_some())
        {
            return Err(lfs::refusal(pointer)
                .detail(format!("the build has put it into {}", path.display())));
        }
    }
    Ok(())
}
