//! Reads which functions and variables an unstripped file or a static archive defines.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use object::{Object, ObjectSection, ObjectSymbol, SymbolKind};
use serde::{Deserialize, Serialize};

use crate::elf::{damaged, members, read};
use crate::{Result, files};

/// What an unstripped file says about the code in it.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Symbols {
    /// The names of the source files, without folders.
    pub sources: HashSet<String>,
    /// The sizes of the functions of each name.
    pub functions: HashMap<String, Vec<u64>>,
    pub variables: HashSet<String>,
}

impl Symbols {
    pub fn open(path: &Path) -> Result<Self> {
        read(path)?.map_or(Ok(Self::default()), |bytes| Self::of(path, &bytes))
    }

    pub fn of(path: &Path, bytes: &[u8]) -> Result<Self> {
        let mut this = Self::default();
        for member in members(bytes).map_err(|error| damaged(path, error))? {
            let file = object::File::parse(member).map_err(|error| damaged(path, error))?;
            for symbol in file.symbols().chain(file.dynamic_symbols()) {
                match (symbol.kind(), symbol.name()) {
                    (SymbolKind::File, Ok(name)) => {
                        _ = this.sources.insert(files::name_of(name.as_ref()))
                    }
                    (SymbolKind::Text, Ok(name)) if symbol.is_definition() && symbol.size() > 0 => {
                        let unversioned = name.split('@').next().unwrap_or(name);
                        this.functions
                            .entry(unversioned.to_owned())
                            .or_default()
                            .push(symbol.size());
                    }
                    (SymbolKind::Data | SymbolKind::Tls, Ok(name)) if !symbol.is_undefined() => {
                        this.variables.insert(name.to_owned());
                    }
                    _ => {}
                }
            }
        }
        Ok(this)
    }
}

/// A variable of the static archive at `archive` that a file with these symbols has its own copy of.
pub fn copied_variable(archive: &Path, linked: &Symbols) -> Result<Option<String>> {
    let Some(bytes) = read(archive)? else { return Ok(None) };
    for member in members(&bytes).map_err(|error| damaged(archive, error))? {
        let file = object::File::parse(member).map_err(|error| damaged(archive, error))?;
        let is_linked_in = file.symbols().any(|symbol| {
            let name = symbol.name().unwrap_or_default();
            let is_own = symbol.is_global() && !symbol.is_weak() && !symbol.is_undefined();
            is_own && (linked.functions.contains_key(name) || linked.variables.contains(name))
        });
        for symbol in file.symbols().filter(|_| is_linked_in) {
            let section =
                symbol.section_index().and_then(|index| file.section_by_index(index).ok());
            let section = section.and_then(|section| section.name().ok()).unwrap_or_default();
            let is_state =
                [".data", ".bss", ".tdata", ".tbss"].iter().any(|start| section.starts_with(start))
                    && !section.starts_with(".data.rel.ro");
            let name = symbol.name().unwrap_or_default();
            // C++ gives every file that includes <iostream> a variable of its own.
            let is_shared = symbol.is_weak() || name == "_ZStL8__ioinit";
            if (is_state || symbol.is_common())
                && !is_shared
                && symbol.size() > 0
                && linked.variables.contains(name)
            {
                return Ok(Some(name.to_owned()));
            }
        }
    }
    Ok(None)
}
