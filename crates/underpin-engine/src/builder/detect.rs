//! Reads from an unpacked source how it is built, and in which of its folders.

use std::collections::BTreeSet;
use std::fmt;
use std::path::{Path, PathBuf};

use underpin_base::{Error, Result, bail, error, files};

use super::switches;
use crate::manifest::builders::BuilderName;
use crate::toolchain::{Language, is_header};

/// How the names of foreign code start: other people's, old code, and that for other systems. Folders of tests and examples are left out too.
const FOREIGN: [&str; 14] = [
    ".",
    "3rd",
    "contrib",
    "debian",
    "deprecated",
    "external",
    "subprojects",
    "third",
    "vendor",
    "msvc",
    "vcnet",
    "win32",
    "windows",
    "xcode",
];
const MAX_DEPTH: usize = 3;
pub(super) const INCLUDE_FOLDERS: [&str; 3] = ["include", "single_include", "inc"];
pub(super) const MAKEFILES: [&str; 3] = ["GNUmakefile", "makefile", "Makefile"];

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Layout {
    pub builder: BuilderName,
    pub subdir: PathBuf,
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.builder {
            BuilderName::Cmake => "builds with CMake",
            BuilderName::Meson => "builds with Meson",
            BuilderName::Autotools => "builds with Autotools",
            BuilderName::Make => "builds with make",
            BuilderName::Script => "builds with a script",
            BuilderName::None => "has only headers",
        })?;
        if self.subdir == Path::new("") {
            Ok(())
        } else {
            write!(f, " in {}", self.subdir.display())
        }
    }
}

/// Whether a folder below `root` holds something other than the library. Below `include`, names mean nothing.
pub(super) fn is_aside(root: &Path, folder: &Path) -> bool {
    if is_among_headers(root, folder) {
        return false;
    }
    let name = files::name_of(folder).to_lowercase();
    FOREIGN.iter().any(|start| name.starts_with(start))
        || switches::words(&name).first().is_some_and(|word| switches::is_extra(word))
}

fn is_among_headers(root: &Path, folder: &Path) -> bool {
    files::relative(root, folder)
        .iter()
        .any(|part| INCLUDE_FOLDERS.iter().any(|name| part == *name))
}

/// A build file's text. One that cannot be read declares nothing.
pub fn text_of(path: &Path) -> String {
    String::from_utf8_lossy(&files::read_limited(path, 64 << 20).unwrap_or_default()).into_owned()
}

/// Whether an Autotools project lacks some of the files that `autoreconf` generates.
pub fn needs_autoreconf(project: &Path) -> bool {
    let has = |name: &str| project.join(name).exists();
    let lacks_helpers = || {
        let listing =
            files::list(project, |folder| files::relative(project, folder).iter().count() > 2);
        !listing.unwrap_or_default().iter().any(|path| path.ends_with("install-sh"))
            && !has("../install-sh")
    };
    (has("configure.ac") || has("configure.in"))
        && (!has("configure") || has("Makefile.am") && (!has("Makefile.in") || lacks_helpers()))
}

/// The script that may write a project's Makefile.
pub(super) fn configure_script(folder: &Path) -> Option<&'static str> {
    let names = ["configure", "Configure", "configure.sh", "configure.pl", "configure.py"];
    names.into_iter().find(|name| folder.join(name).is_file())
}

/// Whether a freshly unpacked project has to run its script. One of a less usual name runs only where the Makefile is missing.
pub(super) fn needs_configuring(folder: &Path) -> bool {
    let has_makefile = MAKEFILES.iter().any(|name| folder.join(name).is_file());
    configure_script(folder).is_some_and(|name| name == "configure" || !has_makefile)
}

/// The builders that a folder has files for, in order of preference.
fn builders(folder: &Path) -> impl Iterator<Item = BuilderName> {
    let has = |name: &str| folder.join(name).is_file();
    let configure = has("configure");
    let autoconf = has("configure.ac")
        || has("configure.in")
        || configure && text_of(&folder.join("configure")).contains("GNU Autoconf");
    let found = [
        (has("CMakeLists.txt"), BuilderName::Cmake),
        (has("meson.build"), BuilderName::Meson),
        (autoconf, BuilderName::Autotools),
        (configure_script(folder).is_some() || MAKEFILES.into_iter().any(has), BuilderName::Make),
        // A script of any origin may take Autoconf's options.
        (configure, BuilderName::Autotools),
    ];
    found.into_iter().filter(|(there, _)| *there).map(|(_, builder)| builder)
}

/// Takes the build file nearest to the root. `chosen` and `subdir` are what the user has said already.
pub fn detect(tree: &Path, chosen: Option<BuilderName>, subdir: Option<&Path>) -> Result<Layout> {
    let (start, here) = (subdir.unwrap_or(Path::new("")), |builder, subdir: &Path| Layout {
        builder,
        subdir: subdir.to_owned(),
    });
    if !tree.join(start).is_dir() {
        bail!("the source has no folder {}", start.display());
    }
    let first = |folder: &Path| {
        builders(&tree.join(folder)).find(|found| chosen.is_none_or(|chosen| chosen == *found))
    };
    match (chosen, first(start)) {
        (Some(builder @ (BuilderName::Script | BuilderName::None)), _) => {
            return Ok(here(builder, start));
        }
        (_, Some(builder))
            if builder != BuilderName::Make || chosen.is_some() || subdir.is_some() =>
        {
            return Ok(here(builder, start));
        }
        _ => {}
    }
    let listing = files::list(tree, |folder| {
        let is_deep = files::relative(tree, folder).iter().count() > MAX_DEPTH;
        is_aside(tree, folder) || is_deep && !is_among_headers(tree, folder)
    })?;
    let mut folders: BTreeSet<&Path> = listing.iter().map(|path| files::folder_of(path)).collect();
    folders.retain(|folder| !is_among_headers(tree, &tree.join(files::folder_of(folder))));
    let mut found = Vec::from_iter(folders.into_iter().filter_map(|folder| {
        let builder = first(folder)?;
        // A CMake or Meson build in a folder made for it is for the whole source, like one at the root.
        let top = folder.iter().next().unwrap_or_default().to_string_lossy();
        let whole = builder < BuilderName::Autotools
            && ["build", "cmake", "meson"].iter().any(|start| top.starts_with(start));
        Some((
            (if whole { 0 } else { folder.iter().count() }, builder, folder.iter().count()),
            folder,
        ))
    }));
    found.sort();
    let best = found.first().map(|(rank, _)| *rank);
    found.retain(|(rank, _)| Some(*rank) == best);
    let place =
        subdir.map_or("the source".into(), |subdir| format!("the folder {}", subdir.display()));
    match (&found[..], chosen) {
        ([((_, builder, _), folder)], _) if subdir.is_none() => Ok(here(*builder, folder)),
        ([_, _, ..], _) if subdir.is_none() => Err(error!("the source has several builds")
            .details(found.iter().map(|(_, folder)| folder.display()))
            .hint("choose one with `subdir` in the manifest, or `--subdir` for `add`")),
        (_, None) if listing.iter().any(|path| path.starts_with(start) && is_header(path)) && !has_code(&tree.join(start))? => Ok(here(BuilderName::None, start)),
        (_, None) => Err(error!("{place} has no CMake, Meson or Autotools build, and no Makefile")
            .hint("name its folder with `subdir`, give its commands as `script.steps`, or set `builder = \"none\"` to take only its headers")),
        (_, Some(chosen)) => {
            let other = detect(tree, None, None).ok().map(|layout| format!("it {layout}, which underpin chooses if the entry has no `builder`, `subdir` or settings for a builder"));
            Err(other.into_iter().fold(error!("{place} has no build files for {}", chosen.name()), Error::hint))
        }
    }
}

/// Whether a library has to be compiled. Header-only ones often come with a few source files too, such as programs.
pub fn has_code(project: &Path) -> Result<bool> {
    let listing = files::list(project, |folder| is_aside(project, folder))?;
    let headers =
        Vec::from_iter(listing.iter().filter(|path| is_header(path)).map(|path| path.file_stem()));
    let is_library = |path: &&PathBuf| {
        Language::of_source(path).is_some_and(|language| Language::SELECTED.contains(&language))
            && !text_of(&project.join(path)).contains("main(")
    };
    let sources = Vec::from_iter(listing.iter().filter(is_library));
    Ok(4 * sources.len() > headers.len()
        || sources.iter().any(|path| headers.contains(&path.file_stem())))
}
