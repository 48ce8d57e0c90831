//! Pairs each old library with its successor, and says what differs.

use std::collections::BTreeSet;
use std::fmt;
use std::path::Path;

use serde::Serialize;
use underpin_base::files;
use underpin_base::report::count;

use super::copies;
use super::library::{Content, Library, Shape, Symbol};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Status {
    Unchanged,
    Compatible,
    /// Something has vanished, or changed its kind or size, under the same SONAME.
    Broken,
    /// It has a new SONAME, by which it declares that its users must be linked again.
    Renamed,
    Added,
    Removed,
}

#[derive(Debug, Default, PartialEq, Eq, Serialize)]
struct Difference {
    removed: Vec<String>,
    added: Vec<String>,
}

#[derive(Debug, PartialEq, Eq, Serialize)]
struct Reshaped {
    symbol: String,
    old: String,
    new: String,
}

#[derive(Debug, Serialize)]
pub(crate) struct Comparison<'a> {
    /// The old SONAME, if there is one.
    pub(crate) name: &'a str,
    pub(crate) status: Status,
    pub(super) old: Option<&'a Library>,
    pub(super) new: Option<&'a Library>,
    symbols: Difference,
    versions: Difference,
    changed: Vec<Reshaped>,
    /// What abidiff has reported.
    pub(super) types: Option<String>,
}

/// `libz` of `libz.so.1`, and `libssh` of `libssh-4.2.so`.
fn stem(soname: &str) -> &str {
    let name = soname.split(".so").next().unwrap_or(soname);
    name.trim_end_matches(|c: char| c.is_ascii_digit() || ".-_".contains(c))
}

pub(crate) fn compare<'a>(old: &'a [Library], new: &'a [Library]) -> Vec<Comparison<'a>> {
    fn folder(library: &Library) -> &Path {
        files::folder_of(library.path.as_ref())
    }
    // The best likeness is tried for all libraries before the next is.
    let likenesses: [fn(&Library, &Library) -> bool; 4] = [
        |old, new| old.soname == new.soname && folder(old) == folder(new),
        |old, new| old.soname == new.soname,
        |old, new| old.soname.split(".so").next() == new.soname.split(".so").next(),
        |old, new| stem(&old.soname) == stem(&new.soname),
    ];
    let (mut unpaired, mut spare, mut all) = (Vec::from_iter(old), Vec::from_iter(new), Vec::new());
    for is_like in likenesses {
        unpaired.retain(|old| {
            // Bundles can hold several copies of a library of which a prefix has one.
            let copy = new.iter().find(|new| new.soname == old.soname && is_like(old, new));
            let successor =
                spare.iter().position(|new| is_like(old, new)).map(|at| spare.remove(at)).or(copy);
            all.extend(successor.map(|successor| Comparison::of_both(old, successor, new)));
            successor.is_none()
        });
    }
    all.extend(
        unpaired
            .into_iter()
            .map(|old| Comparison { old: Some(old), ..Comparison::bare(old, Status::Removed) }),
    );
    all.extend(
        spare
            .into_iter()
            .map(|new| Comparison { new: Some(new), ..Comparison::bare(new, Status::Added) }),
    );
    all.sort_by_key(|comparison| comparison.name);
    all
}

/// What the loader finds in one library for a program that asks for `symbol`.
fn bound(library: &Content, symbol: &Symbol) -> Option<Shape> {
    let first = Symbol { name: symbol.name.clone(), version: None };
    let mut named =
        library.symbols.range(first..).take_while(|(found, _)| found.name == symbol.name);
    let found = named.find(|(found, export)| match (&symbol.version, &found.version) {
        (Some(wanted), Some(version)) => wanted == version,
        _ => export.is_default,
    });
    found.map(|(_, export)| export.shape)
}

/// `library`, and those of `all` that it loads, in the loader's order.
fn with_needed<'a>(library: &'a Library, all: &'a [Library]) -> Vec<&'a Library> {
    let (mut loaded, mut next) = (vec![library], 0);
    while let Some(current) = loaded.get(next).copied() {
        for name in &current.content.elf.needed {
            if loaded.iter().all(|other| other.soname != *name) {
                loaded.extend(all.iter().find(|other| other.soname == *name));
            }
        }
        next += 1;
    }
    loaded
}

impl<'a> Comparison<'a> {
    fn bare(library: &'a Library, status: Status) -> Self {
        let (symbols, versions, changed) = Default::default();
        Self {
            name: &library.soname,
            status,
            old: None,
            new: None,
            symbols,
            versions,
            changed,
            types: None,
        }
    }

    fn of_both(old: &'a Library, new: &'a Library, all_new: &[Library]) -> Self {
        let (before, after) = (&old.content, &new.content);
        let mut this =
            Self { old: Some(old), new: Some(new), ..Self::bare(old, Status::Unchanged) };
        let (loaded, mut is_retyped, mut lost) = (with_needed(new, all_new), false, Vec::new());
        for (symbol, export) in &before.symbols {
            match loaded.iter().find_map(|library| bound(&library.content, symbol)) {
                None => lost.push((symbol, export.copy_of.as_deref())),
                Some(now) if now != export.shape => {
                    is_retyped |= !export.shape.fits(now);
                    this.changed.push(Reshaped {
                        symbol: symbol.to_string(),
                        old: export.shape.to_string(),
                        new: now.to_string(),
                    });
                }
                Some(_) => {}
            }
        }
        let copied = BTreeSet::from_iter(lost.iter().filter_map(|(_, name)| *name));
        let private = copies::private(copied, &before.root);
        lost.retain(|(_, name)| !name.is_some_and(|name| private.contains(name)));
        this.symbols.removed = lost.iter().map(|(symbol, _)| symbol.to_string()).collect();
        let added = after.symbols.keys().filter(|symbol| !before.symbols.contains_key(symbol));
        this.symbols.added = added.map(Symbol::to_string).collect();
        this.versions = Difference {
            removed: before.versions.difference(&after.versions).cloned().collect(),
            added: after.versions.difference(&before.versions).cloned().collect(),
        };
        if old.soname != new.soname {
            this.status = Status::Renamed;
        } else if is_retyped
            || !this.symbols.removed.is_empty()
            || !this.versions.removed.is_empty()
        {
            this.status = Status::Broken;
        } else if this.symbols.added.len() + this.versions.added.len() + this.changed.len() > 0
            || old.glibc != new.glibc
        {
            this.status = Status::Compatible;
        }
        this
    }

    pub(crate) fn breaks(&self) -> bool {
        matches!(self.status, Status::Broken | Status::Removed)
    }
}

impl fmt::Display for Comparison<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: ", self.name)?;
        match (self.status, self.new) {
            (Status::Renamed, Some(new)) => {
                write!(f, "is now {}, so its users must be linked again", new.soname)
            }
            (Status::Unchanged, _) => f.write_str("unchanged"),
            (Status::Compatible, _) => f.write_str("compatible"),
            (Status::Broken, _) => f.write_str("BROKEN"),
            (Status::Added, _) => f.write_str("added"),
            _ => f.write_str("REMOVED"),
        }?;
        let glibc = |library: &Library| library.glibc.clone().unwrap_or("any".to_owned());
        if let Some((old, new)) = self.old.zip(self.new).filter(|(old, new)| old.glibc != new.glibc)
        {
            write!(f, "\n  oldest glibc: {} -> {}", glibc(old), glibc(new))?;
        }
        self.versions
            .removed
            .iter()
            .try_for_each(|version| write!(f, "\n  removed version {version}"))?;
        self.symbols.removed.iter().try_for_each(|symbol| write!(f, "\n  removed {symbol}"))?;
        for Reshaped { symbol, old, new } in &self.changed {
            write!(f, "\n  changed {symbol}: {old} -> {new}")?;
        }
        self.versions
            .added
            .iter()
            .try_for_each(|version| write!(f, "\n  added version {version}"))?;
        match &self.symbols.added[..] {
            [] => {}
            few if few.len() <= 3 => write!(f, "\n  added {}", few.join(", "))?,
            many => write!(f, "\n  added {}", count(many.len(), "symbol", "symbols"))?,
        }
        let report = self.types.iter().flat_map(|report| report.lines());
        report.filter(|line| !line.trim().is_empty()).try_for_each(|line| write!(f, "\n  {line}"))
    }
}
