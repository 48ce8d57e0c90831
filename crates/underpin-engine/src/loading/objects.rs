//! Finds and reads the files that a process loads, in the loader's order.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use underpin_base::dynamic::{self, DynamicSymbol};
use underpin_base::elf::{self, is_shared_library};
use underpin_base::{Elf, Result, files};

use super::{Layout, Member, System};

/// What a program that opens a library has most likely loaded already.
const USUAL: [&str; 5] = ["libc.so.6", "libm.so.6", "libpthread.so.0", "libdl.so.2", "librt.so.1"];

pub(super) struct Object<'a> {
    pub(super) place: PathBuf,
    /// `None` for a library of the system, or of an SDK that stays where it is.
    pub(super) member: Option<&'a Member<'a>>,
    pub(super) elf: Elf,
    pub(super) bytes: Vec<u8>,
    pub(super) symbols: Vec<DynamicSymbol>,
    /// The positions of the definitions of each name.
    defined: HashMap<String, Vec<usize>>,
}

/// The members that are loaded with the first of them.
pub(super) struct Process<'a> {
    pub(super) objects: Vec<Rc<Object<'a>>>,
    /// The other libraries by name, each with its file if this machine has one. They are read only if it matters.
    others: HashMap<String, Option<PathBuf>>,
}

impl Object<'_> {
    pub(super) fn is_program(&self) -> bool {
        self.elf.interpreter && !is_shared_library(&self.place)
    }

    /// The interpreter gives such a module its whole interface.
    pub(super) fn is_python_module(&self) -> bool {
        self.defined
            .keys()
            .any(|name| name.starts_with("PyInit_") || name.starts_with("PyModExport_"))
    }

    /// Its definitions that the loader would take for `wanted`.
    pub(super) fn definitions(
        &self,
        wanted: &DynamicSymbol,
    ) -> impl Iterator<Item = &DynamicSymbol> {
        let named =
            self.defined.get(&wanted.name).into_iter().flatten().map(|index| &self.symbols[*index]);
        named.filter(|own| match (&wanted.version, &own.version) {
            (Some(wanted), Some(own)) => wanted == own,
            _ => own.is_default,
        })
    }

    pub(super) fn defines(&self, wanted: &DynamicSymbol) -> bool {
        self.definitions(wanted).next().is_some()
    }

    /// What it must have and gets from no member. The link has seen each symbol that has a version of another library.
    pub(super) fn open_imports(&self, process: &Process<'_>) -> Vec<&DynamicSymbol> {
        let versions = self
            .elf
            .needed_versions
            .iter()
            .filter(|(library, _)| process.others.contains_key(library));
        let versions = BTreeSet::from_iter(versions.map(|(_, version)| version));
        let open = self.symbols.iter().filter(|symbol| {
            !symbol.is_defined
                && !symbol.is_weak
                && !symbol.version.as_ref().is_some_and(|version| versions.contains(version))
                && !process.objects.iter().any(|object| object.defines(symbol))
        });
        open.collect()
    }
}

pub(super) struct Loader<'a> {
    layout: &'a Layout<'a>,
    system: &'a System,
    read: HashMap<PathBuf, Option<Rc<Object<'a>>>>,
}

impl<'a> Loader<'a> {
    pub(super) fn new(layout: &'a Layout<'a>, system: &'a System) -> Self {
        Self { layout, system, read: HashMap::new() }
    }

    /// `None` for a file that the target's loader does not read.
    fn open(&mut self, place: &Path) -> Result<Option<Rc<Object<'a>>>> {
        if let Some(known) = self.read.get(place) {
            return Ok(known.clone());
        }
        let member = self.layout.members.get(place);
        let file = member.map_or(place, |member| &member.file);
        let mut object = None;
        if let Some(bytes) = elf::read(file)?
            && let Some(elf) = Elf::of(file, &bytes)?
            && self.system.is_for_target(&bytes)
            && !elf.is_static()
        {
            let symbols = dynamic::symbols(file, &bytes)?;
            let mut defined: HashMap<String, Vec<usize>> = HashMap::new();
            for (index, symbol) in
                symbols.iter().enumerate().filter(|(_, symbol)| symbol.is_defined)
            {
                defined.entry(symbol.name.clone()).or_default().push(index);
            }
            object = Some(Rc::new(Object {
                place: place.to_owned(),
                member,
                elf,
                bytes,
                symbols,
                defined,
            }));
        }
        self.read.insert(place.to_owned(), object.clone());
        Ok(object)
    }

    pub(super) fn all(&mut self) -> Result<Vec<Rc<Object<'a>>>> {
        self.layout.members.keys().filter_map(|place| self.open(place).transpose()).collect()
    }

    /// The member, or the file of this machine, that a path leads to.
    fn resolve(&self, path: &Path) -> Option<PathBuf> {
        const MOST_LINKS: usize = 40;
        let Layout { members, links, replaced } = self.layout;
        let mut path = path.to_owned();
        for _ in 0..MOST_LINKS {
            let Some((link, target)) = path.ancestors().find_map(|part| links.get_key_value(part))
            else {
                break;
            };
            path = files::normalise(
                &files::folder_of(link).join(target).join(files::relative(link, &path)),
            );
        }
        if members.contains_key(&path) {
            return Some(path);
        }
        if replaced.as_ref().is_some_and(|root| path.starts_with(root)) {
            return None;
        }
        path.canonicalize().ok()
    }

    fn find(&self, name: &str, user: &Object<'_>, first: &Object<'_>) -> Option<PathBuf> {
        let mut folders = user.elf.searched(&user.place);
        folders.extend(
            user.elf.runpath_entries().filter(|entry| entry.starts_with('/')).map(PathBuf::from),
        );
        let has_own = user.elf.runpath.as_ref().is_some_and(|runpath| !runpath.is_inherited);
        if !has_own && first.elf.runpath.as_ref().is_some_and(|runpath| runpath.is_inherited) {
            folders.extend(first.elf.searched(&first.place));
        }
        let found = folders.iter().find_map(|folder| self.resolve(&folder.join(name)));
        // A file without a RUNPATH counts on LD_LIBRARY_PATH.
        let found = found.or_else(|| {
            let places = self.layout.members.keys().chain(self.layout.links.keys());
            places.filter(|place| place.ends_with(name)).find_map(|place| self.resolve(place))
        });
        found.or_else(|| self.system.find(name))
    }

    /// Goes breadth first, and takes a name that is loaded already for that library.
    pub(super) fn start(&mut self, place: &Path) -> Result<Option<Process<'a>>> {
        let Some(first) = self.open(place)? else { return Ok(None) };
        let mut names = BTreeSet::from_iter(first.elf.soname.clone());
        let mut process = Process { objects: vec![first.clone()], others: HashMap::new() };
        let mut next = 0;
        while let Some(user) = process.objects.get(next).cloned() {
            next += 1;
            for name in user.elf.needed.iter().filter(|name| names.insert((*name).clone())) {
                match self.find(name, &user, &first) {
                    Some(place) if self.layout.members.contains_key(&place) => {
                        if !process.objects.iter().any(|object| object.place == place) {
                            process.objects.extend(self.open(&place)?);
                        }
                    }
                    file => _ = process.others.insert(name.clone(), file),
                }
            }
        }
        Ok(Some(process))
    }

    /// The libraries of a process that are no members. `None` if this machine lacks one.
    pub(super) fn outside(
        &mut self,
        process: &Process<'a>,
        has_host: bool,
    ) -> Result<Option<Vec<Rc<Object<'a>>>>> {
        let mut pending = Vec::from_iter(process.others.values().cloned());
        let mut names = BTreeSet::from_iter(process.others.keys().cloned());
        names.extend(process.objects.iter().filter_map(|object| object.elf.soname.clone()));
        if has_host {
            pending.extend(USUAL.iter().map(|name| self.system.find(name)));
        }
        let mut objects = Vec::new();
        while let Some(file) = pending.pop() {
            let Some(object) = file.map(|file| self.open(&file)).transpose()?.flatten() else {
                return Ok(None);
            };
            for name in object.elf.needed.iter().filter(|name| names.insert((*name).clone())) {
                pending.push(self.find(name, &object, &process.objects[0]));
            }
            objects.push(object);
        }
        Ok(Some(objects))
    }
}
