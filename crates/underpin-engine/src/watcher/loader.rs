//! Works out where the loader has looked. The hook sees only what it was asked for, and most of what it took.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use underpin_base::elf::{Wants, below_origin, is_shared_library};
use underpin_base::{Target, files};

use super::libraries::Libraries;
use super::log::{Event, Log};

/// Adds each place where a library was not found, and each library of a program that ended before the hook saw it.
pub fn add_searches(log: &mut Log, system: &Libraries) {
    let mut known = None;
    while known.replace(log.all(Event::Loaded).count()) != Some(log.all(Event::Loaded).count()) {
        log.0.extend(searches(log, system));
    }
    let of_system =
        linked(log).filter(|(file, _)| file.starts_with("/usr") || file.starts_with("/lib"));
    log.0.extend(Vec::from_iter(of_system.map(|(_, name)| (Event::Sought, name))));
}

/// The libraries that the linker has read, each with its name. A probe that wanted one is gone by now.
fn linked(log: &Log) -> impl Iterator<Item = (&Path, PathBuf)> {
    let libraries = log.all(Event::Linked).filter(|file| is_shared_library(file));
    libraries.filter_map(|file| Some((file, Wants::open(file)?.soname?)))
}

/// The paths that an entry of a RUNPATH, or an argument of `dlopen`, may stand for in `file`.
fn expand(entry: &str, file: &Path) -> Vec<PathBuf> {
    let folders = Target::host().into_iter().flat_map(Target::library_folders);
    let spellings = folders.map(|lib| entry.replace("${LIB}", &lib).replace("$LIB", &lib));
    let paths = BTreeSet::from_iter(spellings).into_iter().flat_map(|entry| {
        let Some(rest) = below_origin(&entry) else { return vec![PathBuf::from(entry)] };
        // A program starts from its real place, and a library from where it was found.
        let places = [file.to_owned(), file.canonicalize().unwrap_or_default()];
        Vec::from(places.map(|place| files::folder_of(&place).join(rest)))
    });
    paths.filter(|path| path.is_absolute()).flat_map(|path| files::resolve(&path)).collect()
}

fn searches(log: &Log, system: &Libraries) -> Vec<(Event, PathBuf)> {
    let loaded = BTreeSet::from_iter(log.all(Event::Loaded).chain(log.all(Event::Started)));
    let libraries = loaded.iter().filter(|file| is_shared_library(file));
    let found =
        BTreeSet::from_iter(libraries.filter_map(|file| file.file_name()).map(PathBuf::from));
    let is_name = |text: &PathBuf| text.iter().count() == 1;
    let (opened, relative): (BTreeSet<_>, _) =
        log.all(Event::Sought).map(Path::to_owned).partition(is_name);
    // These folders serve every library, and any file may be the one that has called `dlopen`.
    let mut common = BTreeSet::from_iter(log.all(Event::Searched).map(Path::to_owned));
    let (mut names, mut tried, mut events) = (&found | &opened, BTreeSet::new(), Vec::new());
    // The loader looks below this name first, for a library that suits the processor.
    let variants = PathBuf::from("glibc-hwcaps");
    for file in loaded {
        let Some(Wants { needed, runpath, is_inherited, .. }) = Wants::open(file) else {
            events.extend(files::interpreter(file).map(|program| (Event::Loaded, program)));
            continue;
        };
        let (needed, paths): (Vec<_>, Vec<_>) = needed.into_iter().partition(is_name);
        tried.extend(
            paths.iter().chain(&relative).flat_map(|path| expand(&path.to_string_lossy(), file)),
        );
        for folder in
            runpath.iter().flat_map(|text| text.split(':')).flat_map(|entry| expand(entry, file))
        {
            tried.extend(
                needed.iter().chain(&opened).chain([&variants]).map(|name| folder.join(name)),
            );
            common.extend(is_inherited.then_some(folder));
        }
        names.extend(needed);
    }
    let unseen = &(&names - &found) | &opened;
    names.extend(linked(log).map(|(_, name)| name).chain([variants]));
    tried.extend(common.iter().flat_map(|folder| names.iter().map(|name| folder.join(name))));
    tried.extend(unseen.iter().filter_map(|name| system.find(name.to_str()?)));
    events.extend(unseen.iter().map(|name| (Event::Sought, name.clone())));
    for file in tried {
        if !file.exists() {
            events.push((Event::Missed, file));
        } else if unseen.iter().chain(&relative).any(|name| name.file_name() == file.file_name()) {
            events.push((Event::Loaded, file));
        }
    }
    events
}
