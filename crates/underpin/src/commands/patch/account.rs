//! Accounts for each file in an edit's tree: it is a part of the source, or a tool has left it there.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use glob::Pattern;
use underpin_base::listing::Content;
use underpin_base::{Result, Sha256, elf, error, files};

/// The names of what editors, compilers and build systems leave behind, files and folders alike.
const LITTER: &str = ".git *~ .*.sw? #*# .#* *.bak *.orig *.rej .DS_Store .idea .vscode .cache .clangd \
    compile_commands.json __pycache__ *.o *.d *.a *.so *.so.* *.lo *.la *.gch *.gcda *.gcno .deps .libs \
    autom4te.cache config.log config.status CMakeFiles CMakeCache.txt cmake_install.cmake CTestTestfile.cmake \
    install_manifest.txt build.ninja .ninja_*";
/// A folder with one of these has been configured for a build.
const BUILD_MARKS: [&str; 4] = ["CMakeCache.txt", "CACHEDIR.TAG", "config.status", "build.ninja"];

/// Copies the source files of `tree` to `copy`, and returns the others. `base` is the tree as it was opened.
pub(super) fn copy_source(tree: &Path, base: &Path, copy: &Path) -> Result<Vec<PathBuf>> {
    let litter = Vec::from_iter(LITTER.split_whitespace().flat_map(Pattern::new));
    let is_new = |path: &Path| fs_err::symlink_metadata(base.join(path)).is_err();
    let listing = files::list(tree, |_| false)?;
    let marks = listing
        .iter()
        .filter(|path| BUILD_MARKS.iter().any(|mark| path.ends_with(mark)) && is_new(path));
    let builds = BTreeSet::from_iter(marks.map(|mark| files::folder_of(mark)));
    let (mut left_out, mut unclear) = (Vec::new(), Vec::new());
    fs_err::create_dir_all(copy)?;
    for path in &listing {
        let file = tree.join(path);
        let content = Content::read(&file, Sha256::of_file)?;
        let is_litter = |part: &Path| {
            let name = files::name_of(part);
            // `rules.d` is a usual name for a folder of sources.
            let is_ending = name.ends_with(".d") && part != path;
            let is_generated = name == "Makefile" && builds.contains(files::folder_of(part));
            is_new(part)
                && (is_generated
                    || builds.contains(part)
                    || !is_ending && litter.iter().any(|pattern| pattern.matches(&name)))
        };
        let is_compiled =
            is_new(path) && matches!(content, Some(Content::File { .. })) && elf::is_code(&file)?;
        match content {
            Some(content) if !is_compiled && !path.ancestors().any(is_litter) => {
                if is_new(path) && path.ancestors().any(|folder| builds.contains(folder)) {
                    unclear.push(path.display());
                }
                content.copy(&file, &copy.join(path))?;
            }
            _ => left_out.push(path.clone()),
        }
    }
    if unclear.is_empty() {
        return Ok(left_out);
    }
    Err(error!("a build has run among the source's files, so underpin cannot tell whether these new files are yours")
        .details(unclear.into_iter().take(20))
        .hint(format!("remove what the build has made, with its {}, and save again", BUILD_MARKS.join(" or "))))
}
