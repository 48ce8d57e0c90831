//! The files of a package: on disk in a scratch folder, with a record of each.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use underpin_base::elf::is_shared_library;
use underpin_base::{Elf, Result, Target, bail, error, files};
use underpin_engine::loading::System;
use underpin_engine::manifest::package::Component;
use underpin_engine::plan::{Dep, Plan};
use underpin_engine::sdk::is_stubs;
use underpin_engine::store::Output;

pub(super) const FOLDER_MODE: u16 = 0o755;
pub(super) const LICENSES: &str = "share/licenses";

/// What `build` has made. The prefix is locked while this is used.
pub(crate) struct Made<'a> {
    pub(crate) plan: &'a Plan,
    /// One for each unit of the plan.
    pub(crate) outputs: Vec<&'a Output>,
    pub(crate) binaries: &'a [PathBuf],
    /// Whether `Cargo.lock` must stay as it is.
    pub(crate) locked: bool,
}

impl Made<'_> {
    /// The names of the libraries that the target system has, or an SDK there, for the dependencies that `counts` accepts.
    pub(super) fn left_to_system(&self, counts: impl Fn(&Dep) -> bool) -> BTreeSet<String> {
        let mut names = BTreeSet::new();
        for (unit, output) in
            self.plan.units.iter().zip(&self.outputs).filter(|(unit, _)| counts(&unit.dep))
        {
            names.extend(output.sdk.iter().flat_map(|sdk| sdk.names.clone()));
            for path in output.files.keys().filter(|path| is_shared_library(path)) {
                if !unit.dep.ship || is_stubs(files::folder_of(path)) {
                    names.insert(files::name_of(path));
                }
            }
        }
        names
    }

    /// Where this machine has those libraries, and the system's own.
    pub(super) fn system(&self, prefix: &Path) -> System {
        let sdks = self.outputs.iter().filter_map(|output| output.sdk.as_ref());
        let folders = sdks.flat_map(|sdk| &sdk.lib_dirs).map(|folder| prefix.join(folder));
        System::new(&self.plan.toolchain, folders.chain([prefix.join("lib")]).collect())
    }
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub(super) enum Owner {
    /// A position in the plan.
    Dep(usize),
    Crate,
    Repository,
    #[default]
    Generated,
}

/// A file or link that can be put in a package.
#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub(super) struct Candidate {
    pub(super) owner: Owner,
    /// What patterns match: its path in the prefix or the repository, or `bin/NAME` for a crate's.
    pub(super) name: PathBuf,
    pub(super) path: PathBuf,
}

#[derive(Debug, Default, Clone)]
pub(super) struct Item {
    pub(super) source: Candidate,
    /// The folder of its bundle, which must work without the rest of the package.
    pub(super) bundle: PathBuf,
    pub(super) mode: u16,
    pub(super) link: Option<PathBuf>,
    pub(super) elf: Option<Elf>,
    /// `None` for what always stays in the main package.
    pub(super) component: Option<Component>,
    /// The libraries that it takes from the system, each with the symbol versions that it needs.
    pub(super) requires: Requirements,
}

pub(super) type Requirements = BTreeMap<String, BTreeSet<String>>;

#[derive(Debug)]
pub(super) struct Tree {
    pub(super) root: PathBuf,
    target: Target,
    pub(super) entries: BTreeMap<PathBuf, Item>,
    /// The folders whose mode a bundle sets.
    pub(super) folder_modes: BTreeMap<PathBuf, u16>,
}

impl Tree {
    pub(super) fn new(root: PathBuf, target: Target) -> Self {
        Self { root, target, entries: BTreeMap::new(), folder_modes: BTreeMap::new() }
    }

    /// Copies a file or link in. Taking one file for one place twice, as when two dependencies install it, is no clash.
    pub(super) fn add(
        &mut self,
        place: &Path,
        source: &Candidate,
        bundle: &Path,
    ) -> Result<&mut Item> {
        if self.entries.get(place).is_none_or(|old| old.source.path != source.path) {
            self.check_free(place, &source.name)?;
            let metadata = fs_err::symlink_metadata(&source.path)?;
            let mut entry =
                Item { source: source.clone(), bundle: bundle.into(), ..Item::default() };
            if metadata.is_symlink() {
                entry.mode = 0o777;
                entry.link = Some(fs_err::read_link(&source.path)?);
            } else if metadata.is_file() {
                files::copy(&source.path, &self.root.join(place), false)?;
                entry.mode = if files::is_executable(&metadata) { 0o755 } else { 0o644 };
                entry.elf =
                    Elf::open(&source.path)?.filter(|elf| !elf.is_data(&source.name, self.target));
            } else {
                let shown = source.name.display();
                bail!("{shown} is not a file or a link");
            }
            self.entries.insert(place.to_owned(), entry);
        }
        Ok(self.entries.entry(place.to_owned()).or_default())
    }

    /// Adds a file that underpin makes.
    pub(super) fn write(
        &mut self,
        place: &Path,
        content: impl AsRef<[u8]>,
        component: Option<Component>,
    ) -> Result<()> {
        let source = Candidate {
            owner: Owner::Generated,
            name: "a file that underpin writes".into(),
            path: self.root.join(place),
        };
        self.check_free(place, &source.name)?;
        files::create_parent(&source.path)?;
        fs_err::write(&source.path, content)?;
        let entry = Item { source, mode: 0o644, component, ..Item::default() };
        self.entries.insert(place.to_owned(), entry);
        Ok(())
    }

    /// Moves a file to `new`, in the same folder, and leaves a link in its place.
    pub(super) fn rename(&mut self, place: &Path, new: &Path) -> Result<()> {
        self.check_free(new, place)?;
        let Some(file) = self.entries.remove(place) else { return Ok(()) };
        let (path, target) = (self.root.join(place), PathBuf::from(files::name_of(new)));
        fs_err::rename(&path, self.root.join(new))?;
        files::link(&target, &path)?;
        let source = Candidate { path, ..file.source.clone() };
        let (bundle, component) = (file.bundle.clone(), file.component);
        let link =
            Item { source, bundle, component, mode: 0o777, link: Some(target), ..Item::default() };
        self.entries.extend([(place.to_owned(), link), (new.to_owned(), file)]);
        Ok(())
    }

    fn check_free(&self, place: &Path, wanted_for: &Path) -> Result<()> {
        if place.to_str().is_none_or(|text| text.contains(char::is_control)) {
            bail!("{place:?} cannot be packaged: a name must be UTF-8, without control characters");
        }
        let mut above = place.ancestors();
        let taken = above.find_map(|path| self.entries.get_key_value(path));
        match taken.or_else(|| self.below(place).next()) {
            Some((other, entry)) => {
                Err(error!("two files go to {}", other.as_path().min(place).display())
                    .details([entry.source.name.display(), wanted_for.display()]))
            }
            None => Ok(()),
        }
    }

    /// The entries at or below `folder`.
    pub(super) fn below<'a>(
        &'a self,
        folder: &'a Path,
    ) -> impl Iterator<Item = (&'a PathBuf, &'a Item)> {
        let from_here = self.entries.range(folder.to_owned()..);
        from_here.take_while(move |(place, _)| place.starts_with(folder))
    }

    /// The file that `place` is or links to.
    pub(super) fn resolve(&self, place: &Path) -> Option<(&PathBuf, &Item)> {
        const MOST_LINKS: usize = 40;
        let mut place = place.to_owned();
        for _ in 0..MOST_LINKS {
            let (found, entry) = self.entries.get_key_value(&place)?;
            match &entry.link {
                Some(target) => place = files::normalise(&files::folder_of(found).join(target)),
                None => return Some((found, entry)),
            }
        }
        None
    }
}
