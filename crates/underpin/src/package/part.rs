//! Sorts files into components, and components into packages.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use underpin_base::elf::is_shared_library;
use underpin_base::files;
use underpin_engine::manifest::package::Component;

use super::contents::{self, Contents};
use super::tree::{FOLDER_MODE, Item, LICENSES, Requirements, Tree};

/// Where an archive has debug information. In `/usr`, gdb looks there by itself.
pub(super) const DEBUG_FOLDER: &str = "lib/debug";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub(crate) enum Format {
    Tar,
    #[value(name = "tar.gz")]
    TarGz,
    #[value(name = "tar.xz")]
    TarXz,
    Rpm,
    Deb,
    Wheel,
    Src,
}

/// The files of one package.
pub(super) struct Part<'a> {
    /// `None` is the main package.
    pub(super) component: Option<Component>,
    /// The parts that it must be installed with.
    pub(super) needs: Vec<Option<Component>>,
    /// An SPDX expression for all that it ships.
    pub(super) license: String,
    tree: &'a Tree,
    entries: Vec<(&'a PathBuf, &'a Item)>,
}

/// A file, link or folder, as every format takes it.
pub(super) struct Member {
    pub(super) mode: u16,
    pub(super) content: Content,
}

pub(super) enum Content {
    Folder,
    File(PathBuf),
    Link(PathBuf),
}

pub(super) type Members = BTreeMap<PathBuf, Member>;

/// Gives each file of the bundles its component.
pub(super) fn classify(tree: &mut Tree) {
    let binaries = tree.entries.values().filter_map(|entry| entry.elf.as_ref());
    let loaded: BTreeSet<&String> =
        binaries.flat_map(|elf| elf.needed.iter().chain(&elf.soname)).collect();
    let component = |(place, entry): (&PathBuf, &Item)| {
        let inner = place.strip_prefix(&entry.bundle).unwrap_or(place);
        let is_in = |folder: &str| {
            entry.source.name.starts_with(folder)
                || files::folder_of(inner).iter().any(|part| part == folder)
        };
        let name = files::name_of(place);
        let soname = tree.resolve(place).and_then(|(_, file)| file.elf.as_ref()?.soname.as_ref());
        // An alias of a plugin is a link too, but not the start of its target's SONAME.
        let is_for_linker = entry.link.is_some()
            && name.ends_with(".so")
            && !loaded.contains(&name)
            && soname.is_some_and(|soname| soname.starts_with(&name));
        let is_description = [".a", ".pc", ".cmake"].iter().any(|end| name.ends_with(end));
        if is_for_linker || is_description || is_in("include") {
            Some(Component::Dev)
        } else if is_shared_library(place) || entry.source.name.starts_with(LICENSES) {
            Some(Component::Lib)
        } else {
            (is_in("bin") || is_in("sbin")).then_some(Component::Bin)
        }
    };
    let components: Vec<Option<Component>> = tree.entries.iter().map(component).collect();
    for (entry, component) in tree.entries.values_mut().zip(components) {
        entry.component = component;
    }
}

/// The main package, then one for each component in `split` that has files.
pub(super) fn split<'a>(
    tree: &'a Tree,
    split: &[Component],
    contents: &Contents<'_>,
) -> Vec<Part<'a>> {
    let home = |entry: &Item| entry.component.filter(|component| split.contains(component));
    let homes: BTreeSet<Option<Component>> = tree.entries.values().map(home).collect();
    // Debug information is made from the sources of all the binaries, and an empty main package stands for the whole.
    let license = |component: Option<Component>| {
        let is_own = |entry: &&Item| home(entry) == component && contents::is_content(entry);
        match tree.entries.values().any(|entry| is_own(&entry)) {
            true => contents.license(tree.entries.values().filter(is_own)),
            false => contents.license(tree.entries.values()),
        }
    };
    let lib = Some(Component::Lib);
    let parts = homes.iter().map(|&component| Part {
        needs: match component {
            Some(Component::Lib) => Vec::new(),
            None => Vec::from_iter(homes.get(&lib).copied()),
            // An upstream CMake config checks that the programs which it exports exist.
            Some(Component::Dev) => {
                let programs = homes.get(&Some(Component::Bin)).copied();
                [None].into_iter().chain(programs).collect()
            }
            Some(_) => vec![None],
        },
        component,
        license: license(component),
        tree,
        entries: tree.entries.iter().filter(|(_, entry)| home(entry) == component).collect(),
    });
    parts.collect()
}

/// What follows the package's name, by each format's custom.
pub(super) fn suffix(component: Option<Component>, format: Format) -> &'static str {
    match (component, format) {
        (None, _) => "",
        (Some(Component::Lib), Format::Rpm) => "-libs",
        (Some(Component::Lib), _) => "-lib",
        (Some(Component::Dev), Format::Rpm) => "-devel",
        (Some(Component::Dev), _) => "-dev",
        (Some(Component::Bin), _) => "-bin",
        (Some(Component::Debug), Format::Rpm) => "-debuginfo",
        (Some(Component::Debug), Format::Deb) => "-dbg",
        (Some(Component::Debug), _) => "-debug",
    }
}

impl<'a> Part<'a> {
    /// All but the debug information.
    pub(super) fn whole(tree: &'a Tree) -> Self {
        let entries =
            tree.entries.iter().filter(|(_, entry)| entry.component != Some(Component::Debug));
        Self {
            component: None,
            needs: Vec::new(),
            license: String::new(),
            tree,
            entries: entries.collect(),
        }
    }

    pub(super) fn summary(&self, main: &str) -> String {
        let kind = match self.component {
            None => return main.to_owned(),
            Some(Component::Lib) => "libraries",
            Some(Component::Dev) => "development files",
            Some(Component::Bin) => "programs",
            Some(Component::Debug) => "debug information",
        };
        format!("{main} ({kind})")
    }

    /// Each file that is not a link, with its path on this machine.
    pub(super) fn files(&self) -> impl Iterator<Item = (PathBuf, &Item)> {
        let files = self.entries.iter().filter(|(_, entry)| entry.link.is_none());
        files.map(|(place, entry)| (self.tree.root.join(place), *entry))
    }

    pub(super) fn requirements(&self) -> Requirements {
        let mut all = Requirements::new();
        for (soname, versions) in self.entries.iter().flat_map(|(_, entry)| &entry.requires) {
            all.entry(soname.clone()).or_default().extend(versions.clone());
        }
        all
    }

    /// Where a package manager puts its files.
    pub(super) fn installed_in<'p>(&self, install_dir: &'p Path) -> &'p Path {
        match self.component {
            Some(Component::Debug) => Path::new("/usr"),
            _ => install_dir,
        }
    }

    /// Its files below `root`, with every folder above them, each folder before its content.
    pub(super) fn members(&self, root: &Path) -> Members {
        let mut members = Members::new();
        for (place, entry) in &self.entries {
            let content = match &entry.link {
                Some(target) => Content::Link(target.clone()),
                None => Content::File(self.tree.root.join(place)),
            };
            add(&mut members, &root.join(place), entry.mode, content);
        }
        for (folder, mode) in &self.tree.folder_modes {
            if let Some(member) = members.get_mut(&root.join(folder)) {
                member.mode = *mode;
            }
        }
        members
    }
}

/// Adds a member, and the folders above it that are missing.
pub(super) fn add(members: &mut Members, path: &Path, mode: u16, content: Content) {
    members.insert(path.to_owned(), Member { mode, content });
    for folder in path.ancestors().filter(|folder| folder.file_name().is_some()) {
        members
            .entry(folder.to_owned())
            .or_insert(Member { mode: FOLDER_MODE, content: Content::Folder });
    }
}
