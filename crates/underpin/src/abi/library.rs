//! What a shared library offers to the loader, and what it needs of glibc.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::{Path, PathBuf};

use object::read::elf::{ElfFile64, Sym};
use object::{Endianness, Object, RelocationTarget, elf};
use serde::Serialize;
use underpin_base::elf::{Kind, is_shared_library};
use underpin_base::target::Arch;
use underpin_base::{Elf, Result, Sha256, error, files};
use underpin_engine::audit::glibc_release;
use underpin_engine::manifest::numbers;
use underpin_engine::store::{Artifact, METADATA};

use super::copies;

/// Some linkers export these from every library.
const LINKERS_OWN: [&str; 9] = [
    "_init",
    "_fini",
    "_edata",
    "_end",
    "__end__",
    "__bss_start",
    "__bss_start__",
    "__bss_end__",
    "_bss_end__",
];

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Symbol {
    pub(super) name: String,
    pub(super) version: Option<String>,
}

impl fmt::Display for Symbol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        self.version.iter().try_for_each(|version| write!(f, "@{version}"))
    }
}

/// What a program has built in about a symbol.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Shape {
    Function,
    /// A program keeps its own copy, of this many bytes.
    Data(u64),
    /// The library uses its own, so no program's copy stands for it.
    Protected(u64),
    ThreadLocal(u64),
}

impl Shape {
    /// Whether a program that was linked against `self` works with `new`.
    pub(super) fn fits(self, new: Self) -> bool {
        match (self, new) {
            // No program has a copy of it.
            (Self::ThreadLocal(old), Self::ThreadLocal(new)) => old <= new,
            (Self::Protected(old), Self::Data(new)) => old == new,
            _ => self == new,
        }
    }
}

#[derive(Debug)]
pub(super) struct Export {
    pub(super) shape: Shape,
    /// Whether it serves a program that names no version. Of hidden versions, only the library's first does.
    pub(super) is_default: bool,
    /// For a weak C++ symbol that the library's own code refers to, the name of its template or function.
    pub(super) copy_of: Option<String>,
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Function => f.write_str("a function"),
            Self::Data(size) => write!(f, "{size} bytes"),
            Self::Protected(size) => write!(f, "{size} protected bytes"),
            Self::ThreadLocal(size) => write!(f, "{size} bytes for each thread"),
        }
    }
}

#[derive(Debug, Serialize)]
pub(crate) struct Library {
    /// Below its prefix.
    pub(crate) path: String,
    /// The file's name for a plugin that has no SONAME.
    pub(super) soname: String,
    /// The oldest release that it runs with.
    pub(super) glibc: Option<String>,
    #[serde(skip)]
    pub(super) content: Content,
}

#[derive(Debug)]
pub(super) struct Content {
    pub(super) root: PathBuf,
    pub(super) file: PathBuf,
    pub(super) sha256: Sha256,
    pub(super) elf: Elf,
    pub(super) symbols: BTreeMap<Symbol, Export>,
    pub(super) versions: BTreeSet<String>,
}

impl Library {
    /// Those of a prefix, or of any other folder.
    pub(crate) fn all_in(root: &Path) -> Result<Vec<Self>> {
        let paths = files::list(root, |folder| folder.ends_with(METADATA))?;
        paths.iter().filter_map(|path| Self::read(root, path).transpose()).collect()
    }

    pub(crate) fn all_of<'a>(artifacts: impl Iterator<Item = &'a Artifact>) -> Result<Vec<Self>> {
        let paths = artifacts
            .flat_map(|artifact| artifact.output.files.keys().map(|path| (path, &*artifact.root)));
        BTreeMap::from_iter(paths)
            .into_iter()
            .filter_map(|(path, root)| Self::read(root, path).transpose())
            .collect()
    }

    pub(crate) fn arch(&self) -> String {
        Arch::describe(self.content.elf.machine)
    }

    fn read(root: &Path, path: &Path) -> Result<Option<Self>> {
        let file = root.join(path);
        if !is_shared_library(path) || !fs_err::symlink_metadata(&file)?.is_file() {
            return Ok(None);
        }
        let bytes = fs_err::read(&file)?;
        let Some(elf) =
            Elf::of(&file, &bytes)?.filter(|elf| elf.kind == Kind::Relocatable && elf.dynamic)
        else {
            return Ok(None);
        };
        let (symbols, versions) = exports(&bytes)
            .map_err(|why| error!("cannot read the symbols of {}: {why}", file.display()))?;
        let releases = elf.needed_versions.iter().filter_map(|(_, version)| glibc_release(version));
        Ok(Some(Self {
            path: path.display().to_string(),
            soname: elf.soname.clone().unwrap_or_else(|| files::name_of(path)),
            glibc: releases.max_by_key(|release| numbers(release)).map(str::to_owned),
            content: Content {
                root: root.to_owned(),
                file,
                sha256: Sha256::of(&bytes),
                elf,
                symbols,
                versions,
            },
        }))
    }
}

fn exports(bytes: &[u8]) -> object::Result<(BTreeMap<Symbol, Export>, BTreeSet<String>)> {
    let file = ElfFile64::<Endianness>::parse(bytes)?;
    let (endian, sections, table) =
        (file.endian(), file.elf_section_table(), file.elf_dynamic_symbol_table());
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();

    let mut versions = BTreeSet::new();
    if let Some((mut definitions, link)) = sections.gnu_verdef(endian, bytes)? {
        let strings = sections.strings(endian, bytes, link)?;
        while let Some((definition, mut names)) = definitions.next()? {
            // The base version is the library's own name.
            if let Some(name) = names
                .next()?
                .filter(|_| definition.vd_flags.get(endian).0 & elf::VER_FLG_BASE.0 == 0)
            {
                versions.insert(text(name.name(endian, strings)?));
            }
        }
    }

    // By address, because a constructor has two names, and the code uses one.
    let mut used = BTreeSet::new();
    for (_, relocation) in file.dynamic_relocations().into_iter().flatten() {
        if let RelocationTarget::Symbol(index) = relocation.target() {
            used.insert(table.symbol(index)?.st_value(endian));
        }
    }
    let (mut symbols, indexes) =
        (BTreeMap::new(), sections.versions(endian, bytes)?.unwrap_or_default());
    for (index, symbol) in
        table.enumerate().filter(|(_, symbol)| !symbol.is_undefined(endian) && !symbol.is_local())
    {
        let name = text(table.symbol_name(endian, symbol)?);
        let number = indexes.version_index(endian, index);
        let version = indexes.version(number.index())?.map(|version| text(version.name()));
        let is_weak = symbol.st_bind() != elf::STB_GLOBAL;
        if is_weak && copies::is_standard(&name)
            || versions.contains(&name)
            || LINKERS_OWN.contains(&name.as_str())
        {
            continue;
        }
        let shape = match symbol.st_type() {
            elf::STT_OBJECT if symbol.st_visibility() == elf::STV_PROTECTED => {
                Shape::Protected(symbol.st_size(endian))
            }
            elf::STT_OBJECT => Shape::Data(symbol.st_size(endian)),
            elf::STT_TLS => Shape::ThreadLocal(symbol.st_size(endian)),
            _ => Shape::Function,
        };
        let mut copy_of = None;
        if is_weak && used.contains(&symbol.st_value(endian)) {
            copy_of = copies::subject(&name, shape == Shape::Function).map(str::to_owned);
        }
        let is_default = !number.is_hidden() || number.index().0 <= 2;
        symbols.insert(Symbol { name, version }, Export { shape, is_default, copy_of });
    }
    Ok((symbols, versions))
}
