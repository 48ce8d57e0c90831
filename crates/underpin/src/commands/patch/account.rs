//! Accounts for each file in an edit's tree: it is a part of the source, or a tool has left it there.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use glob::Pattern;
use underpin_base::listing::Content;
use underpin_base::{Result, Sha256, elf, error, files};

/// The names of files and folders that a build makes, and can make again.
const BUILT: &str = "*.o *.a *.so *.so.* *.lo *.la *.i *.bc *.gch *.gcda *.gcno .deps .libs __pycache__ \
    autom4te.cache config.log config.status CMakeFiles CMakeCache.txt cmake_install.cmake CTestTestfile.cmake \
    install_manifest.txt compile_commands.json build.ninja .ninja_* CACHEDIR.TAG";
/// The names of what editors and people leave behind.
const LITTER: &str = ".git *~ .*.sw? #*# .#* *.bak *.old *.save *.orig *.rej *.log *.diff .env .env.* tags TAGS \
    cscope.* nohup.out .DS_Store .idea .vscode .cache .clangd";
/// A folder with one of these has been configured for a build.
const BUILD_MARKS: [&str; 4] = ["CMakeCache.txt", "CACHEDIR.TAG", "config.status", "build.ninja"];

fn patterns(list: &str) -> Vec<Pattern> {
    list.split_whitespace().flat_map(Pattern::new).collect()
}

/// Copies the source files of `tree` to `copy`. `base` is the tree as it was opened, and the user has said
/// that what is `wanted` is source. Returns the other files, but for what a build has made in a folder of its own.
pub(super) fn copy_source(
    tree: &Path,
    base: &Path,
    wanted: &[PathBuf],
    copy: &Path,
) -> Result<Vec<PathBuf>> {
    let (built, litter, listing) =
        (patterns(BUILT), patterns(LITTER), files::list(tree, |_| false)?);
    if let Some(absent) =
        wanted.iter().find(|path| !listing.iter().any(|file| file.starts_with(path)))
    {
        return Err(
            error!("--add names {}, which is not in {}", absent.display(), tree.display()).usage()
        );
    }
    let is_new = |path: &Path| fs_err::symlink_metadata(base.join(path)).is_err();
    let marks = listing
        .iter()
        .filter(|path| BUILD_MARKS.iter().any(|mark| path.ends_with(mark)) && is_new(path));
    let builds = BTreeSet::from_iter(marks.map(|mark| files::folder_of(mark)));
    let (mut left_out, mut unclear) = (Vec::new(), Vec::new());
    fs_err::create_dir_all(copy)?;
    for path in &listing {
        let file = tree.join(path);
        let Some(content) = Content::read(&file, Sha256::of_file)? else { continue };
        if is_new(path) && !wanted.iter().any(|named| path.starts_with(named)) {
            let is_among = |names: &[Pattern]| {
                let mut parts = path.ancestors().filter(|part| is_new(part)).map(files::name_of);
                parts.any(|part| names.iter().any(|pattern| pattern.matches(&part)))
            };
            let build = path.ancestors().find(|folder| builds.contains(folder));
            let is_built = is_among(&built)
                || build.is_some() && path.ends_with("Makefile")
                || path.extension() == Some("d".as_ref()) && file.with_extension("o").exists()
                || !file.is_symlink() && elf::is_code(&file)?;
            let is_in_own_folder = build.is_some_and(is_new);
            if is_built && is_in_own_folder {
                continue;
            } else if is_built || is_in_own_folder || is_among(&litter) {
                left_out.push(path.clone());
                continue;
            } else if build.is_some() {
                unclear.push(path.display());
            }
        }
        content.copy(&file, &copy.join(path))?;
    }
    if unclear.is_empty() {
        return Ok(left_out);
    }
    Err(error!("a build has run among the source's files, so underpin cannot tell whether these new files are yours")
        .details(unclear.into_iter().take(20))
        .hint("name yours with --add, and remove the others"))
}
