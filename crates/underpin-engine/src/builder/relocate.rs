//! Makes .pc files, CMake files and shell scripts find the prefix from their own place.

use std::path::{Path, PathBuf};

use underpin_base::{Result, files};

use super::work::{FORMER_NEEDS, INSTALL_PREFIX, NEEDS_ALIAS, Work};

/// Where an installed file goes: the same place, but that `lib64` is `lib`.
pub fn place_of(path: &Path) -> PathBuf {
    path.strip_prefix("lib64").map_or_else(|_| path.to_owned(), |rest| Path::new("lib").join(rest))
}

/// Rewrites `path` below `tree`, if it is such a file. What a dependency
/// `needs` ends up in the same prefix, so that folder's name is replaced too.
pub fn file(tree: &Path, path: &Path, work: &Work) -> Result<()> {
    let here = match path.extension().and_then(|extension| extension.to_str()) {
        Some("pc") => "${pcfiledir}",
        Some("cmake") => "${CMAKE_CURRENT_LIST_DIR}",
        _ => return script(tree, path, work),
    };
    let up = files::relative(files::folder_of(path), Path::new(""));
    let root = format!("{here}/{}", up.display());
    let mut bytes = fs_err::read(tree.join(path))?;
    for (old, new) in [
        (work.needs().display().to_string(), root.as_str()),
        (NEEDS_ALIAS.to_owned(), &root),
        (work.installed().display().to_string(), &root),
        (INSTALL_PREFIX.to_owned(), &root),
        // The public headers of the source and of the build tree are installed together.
        (format!("{}/include", work.source().display()), &format!("{root}/include")),
        (format!("{}/include", work.build().display()), &format!("{root}/include")),
        // Staging moves lib64 into lib.
        (format!("{root}/lib64"), &format!("{root}/lib")),
        ("prefix}/lib64".to_owned(), "prefix}/lib"),
        ("PREFIX}/lib64".to_owned(), "PREFIX}/lib"),
        ("PREFIX_DIR}/lib64".to_owned(), "PREFIX_DIR}/lib"),
        // This would give every consumer an absolute RUNPATH.
        (" -Wl,-rpath,${libdir}".to_owned(), ""),
    ] {
        bytes = replace(&bytes, &old, new);
    }
    Ok(fs_err::write(tree.join(path), bytes)?)
}

/// Gives a shell script such as `xml2-config` a variable for the prefix, in the place of its name.
fn script(tree: &Path, path: &Path, work: &Work) -> Result<()> {
    const VARIABLE: &str = "underpin_prefix";
    let file = tree.join(path);
    if !files::is_executable(&fs_err::metadata(&file)?) {
        return Ok(());
    }
    let text = fs_err::read_to_string(&file).unwrap_or_default();
    let (first, body) = text.split_once('\n').unwrap_or_default();
    let is_shell = |word: &str| {
        ["sh", "bash", "dash", "ksh"].contains(&files::name_of(word.as_ref()).as_str())
    };
    let body = [work.needs(), NEEDS_ALIAS.into(), work.installed()]
        .iter()
        .fold(body.to_owned(), |body, root| body.replace(&*root.to_string_lossy(), INSTALL_PREFIX));
    if !first.starts_with("#!")
        || !first.split_whitespace().any(is_shell)
        || !body.contains(INSTALL_PREFIX)
    {
        return Ok(());
    }
    let up = files::relative(files::folder_of(path), Path::new(""));
    let mut new = format!(
        "{first}\n{VARIABLE}=$(CDPATH= cd -- \"$(dirname -- \"$(readlink -f -- \"$0\")\")/{}\" && pwd)\n",
        up.display()
    );
    for line in body
        .replace(&format!("{INSTALL_PREFIX}/lib64"), &format!("{INSTALL_PREFIX}/lib"))
        .split_inclusive('\n')
    {
        let (mut quote, mut parts) = (None, line.split(INSTALL_PREFIX).peekable());
        while let Some(part) = parts.next() {
            new += part;
            for c in part.chars().filter(|c| "'\"".contains(*c)) {
                quote = if quote == Some(c) { None } else { quote.or(Some(c)) };
            }
            match (parts.peek(), quote) {
                (None, _) => {}
                (_, Some('\'')) => new += &format!("'\"${{{VARIABLE}}}\"'"),
                _ => new += &format!("${{{VARIABLE}}}"),
            }
        }
    }
    Ok(fs_err::write(file, new)?)
}

/// Whether a path is the folder of the needs under its fixed name, or lies below it.
pub fn is_in_needs(path: &Path) -> bool {
    path.starts_with(NEEDS_ALIAS)
}

/// Takes that name out of any file. In another process it would stand for whatever that has open.
pub fn forget_needs(file: &Path) -> Result<()> {
    let bytes = fs_err::read(file)?;
    if memchr::memmem::find(&bytes, NEEDS_ALIAS.as_bytes()).is_some() {
        fs_err::write(file, replace(&bytes, NEEDS_ALIAS, FORMER_NEEDS))?;
    }
    Ok(())
}

/// The reverse, for the .pc files of a tree that stays where it is.
pub fn anchor(tree: &Path) -> Result<()> {
    for path in
        files::list(tree, |_| false)?.iter().filter(|path| path.extension() == Some("pc".as_ref()))
    {
        let (file, up) = (tree.join(path), files::relative(files::folder_of(path), Path::new("")));
        let root = format!("${{pcfiledir}}/{}", up.display());
        fs_err::write(&file, replace(&fs_err::read(&file)?, &root, &tree.to_string_lossy()))?;
    }
    Ok(())
}

fn replace(bytes: &[u8], old: &str, new: &str) -> Vec<u8> {
    files::replace_bytes(bytes, old.as_bytes(), new.as_bytes())
}
