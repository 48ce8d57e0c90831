//! Applies each section to the overlay: picks its file, then creates, deletes,
//! renames, copies or edits it.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::PatchOptions;
use super::header::{Action, Header};
use super::hunk::Hunk;
use super::name::{Name, shown};
use super::overlay::{Entry, Mode, Overlay};
use super::parse::{Body, Patch, Section};
use super::place::{self, Place};
use super::refusal::{Checked, Refusal};

#[derive(Default)]
pub(super) struct Report {
    pub(super) notes: Vec<String>,
    /// The line numbers in hunk headers, in order, and what each should be.
    pub(super) renumbered: Vec<(Range<usize>, usize)>,
}

struct Patcher<'a> {
    overlay: Overlay<'a>,
    options: PatchOptions,
    report: Report,
    commit: Commit,
}

/// Git's renames and copies name files as they were before the commit, in whatever order.
#[derive(Default)]
struct Commit {
    originals: HashMap<PathBuf, Entry>,
    /// Files yet to be renamed, whose names are therefore free.
    leaving: HashSet<PathBuf>,
    /// Those of them whose name has been taken.
    replaced: HashSet<PathBuf>,
}

pub(super) fn apply<'a>(
    tree: &'a Path,
    patch: &Patch,
    options: PatchOptions,
) -> Checked<(Overlay<'a>, Report)> {
    let mut patcher = Patcher::new(tree, options);
    for line in &patch.quoted_diffs {
        let note =
            format!("the diff at line {line} is part of a commit message and was not applied");
        patcher.report.notes.push(note);
    }
    for sections in &patch.commits {
        patcher.apply_commit(sections)?;
    }
    patcher.overlay.check()?;
    Ok((patcher.overlay, patcher.report))
}

/// Whether the tree already has the change of every section, and not only of the first that is refused.
pub(super) fn is_redundant(tree: &Path, patch: &Patch, options: PatchOptions) -> bool {
    patch.commits.iter().flatten().all(|section| {
        let outcome = Patcher::new(tree, options).apply_commit(std::slice::from_ref(section));
        outcome.is_err_and(|refusal| refusal.redundant)
    })
}

impl<'a> Patcher<'a> {
    fn new(tree: &'a Path, options: PatchOptions) -> Self {
        Self {
            overlay: Overlay::new(tree),
            options,
            report: Report::default(),
            commit: Commit::default(),
        }
    }

    fn apply_commit(&mut self, sections: &[Section]) -> Checked<()> {
        self.start_commit(sections)?;
        sections.iter().try_for_each(|section| match section.header.action {
            Action::Rename | Action::Copy => self.transfer(section),
            _ => self.change(section),
        })
    }

    fn start_commit(&mut self, sections: &[Section]) -> Checked<()> {
        self.commit = Commit::default();
        for Section { header, .. } in sections {
            if matches!(header.action, Action::Rename | Action::Copy) {
                let path = self.resolve(header.old.as_ref(), header)?;
                if !self.commit.originals.contains_key(&path)
                    && let Some(entry) = self.overlay.get(&path)?
                {
                    self.commit.originals.insert(path.clone(), entry);
                }
                if header.action == Action::Rename && self.commit.originals.contains_key(&path) {
                    self.commit.leaving.insert(path);
                }
            }
        }
        Ok(())
    }

    fn change(&mut self, section: &Section) -> Checked<()> {
        let header = &section.header;
        let path = self.choose(header)?;
        let file = shown(&path);
        let current = self.overlay.get(&path)?;
        // Without its timestamps, `diff -N` shows a new file only by the hunk.
        let from_nothing = matches!(section.hunks(), [hunk] if hunk.old.is_empty_file());
        if header.action == Action::Create || current.is_none() && from_nothing {
            let empty =
                Entry { mode: header.new_mode.unwrap_or(Mode::Regular), content: Rc::default() };
            let entry = self.edit(section, &empty, &file)?;
            return self.create(&path, entry);
        }
        let current = current.ok_or_else(|| self.missing(&path, header))?;
        let entry = self.edit(section, &current, &file)?;
        if header.action != Action::Delete {
            return self.overlay.set(&path, Some(entry));
        }
        if !entry.content.is_empty() {
            return Err(Refusal::new(format!(
                "the patch deletes {file}, which holds more than the patch removes"
            )));
        }
        self.overlay.set(&path, None)
    }

    fn transfer(&mut self, section: &Section) -> Checked<()> {
        let header = &section.header;
        let from = self.resolve(header.old.as_ref(), header)?;
        let to = self.resolve(header.new.as_ref(), header)?;
        let renames = header.action == Action::Rename;
        let replaced = renames && self.commit.replaced.remove(&from);
        let original = self.commit.originals.get(&from).cloned();
        // Diffs that were joined into one file can edit a file and then rename it.
        let source = match original {
            Some(entry) if replaced || !renames => Some(entry),
            _ => self.overlay.get(&from)?.or(original),
        };
        let Some(source) = source else {
            if renames && self.overlay.exists(&to)? {
                let evidence = format!("{} is gone and {} exists", shown(&from), shown(&to));
                return Err(Refusal::already_applied(evidence));
            }
            return Err(self.missing(&from, header));
        };
        let entry = self.edit(section, &source, &shown(&from))?;
        if renames {
            self.commit.leaving.remove(&from);
            if !replaced {
                self.overlay.set(&from, None)?;
            }
        }
        self.create(&to, entry)
    }

    fn create(&mut self, path: &Path, entry: Entry) -> Checked<()> {
        if let Some(existing) = self.overlay.get(path)? {
            if !self.commit.leaving.remove(path) {
                let reason = format!("the patch creates {}, which already exists", shown(path));
                return Err(if existing == entry {
                    Refusal::already_applied(format!("{reason} with that content"))
                } else {
                    Refusal::new(reason)
                });
            }
            self.commit.originals.insert(path.to_owned(), existing);
            self.commit.replaced.insert(path.to_owned());
        }
        self.overlay.set(path, Some(entry))
    }

    fn edit(&mut self, section: &Section, entry: &Entry, file: &str) -> Checked<Entry> {
        let header = &section.header;
        let is_link = entry.mode == Mode::Link;
        let has_body = !matches!(&section.body, Body::Text { hunks, .. } if hunks.is_empty());
        let mut stated = header.old_mode.iter().chain(&header.new_mode).peekable();
        let edits_link_as_file = is_link && has_body && stated.peek().is_none();
        if edits_link_as_file || stated.any(|&mode| (mode == Mode::Link) != is_link) {
            return Err(Refusal::new(if is_link {
                format!("{file} is a symbolic link, the patch expects a regular file")
            } else {
                format!("{file} is a regular file, the patch expects a symbolic link")
            }));
        }
        let content = match &section.body {
            _ if !has_body => Rc::clone(&entry.content),
            Body::Binary(binary) => Rc::new(binary.apply(&entry.content, file)?),
            Body::Text { hunks, crlf } => {
                let (content, places) =
                    place::apply(&entry.content, hunks, *crlf, self.options.fuzz, file)?;
                self.report.record(hunks, &places, file);
                Rc::new(content)
            }
        };
        Ok(Entry { mode: header.new_mode.unwrap_or(entry.mode), content })
    }

    /// A plain diff names two files, such as `io.c.orig` and `io.c`. Like GNU
    /// patch, this takes the one that exists, and the shorter if both or neither do.
    fn choose(&self, header: &Header) -> Checked<PathBuf> {
        let (Some(old), Some(new)) = (&header.old, &header.new) else {
            return self.resolve(header.new.as_ref().or(header.old.as_ref()), header);
        };
        let strip = self.options.strip;
        // The old file is often a backup that was kept elsewhere.
        let (Some(new), Ok(Some(old))) = (new.resolve(strip)?, old.resolve(strip)) else {
            return self
                .resolve(Some(new), header)
                .or_else(|refusal| old.resolve(strip).ok().flatten().ok_or(refusal));
        };
        let rank = |path: &Path| -> Checked<_> {
            Ok((!self.overlay.exists(path)?, path.iter().count(), path.as_os_str().len()))
        };
        let creates = header.action == Action::Create;
        Ok(if !creates && old != new && rank(&old)? < rank(&new)? { old } else { new })
    }

    fn resolve(&self, name: Option<&Name>, header: &Header) -> Checked<PathBuf> {
        let name = name.ok_or_else(|| Refusal::new("a rename or copy lacks one of its names"))?;
        let strip = self.options.strip;
        name.resolve(strip)?.ok_or_else(|| {
            let reason =
                format!("`strip = {strip}` leaves nothing of the name {}", name.shown(strip));
            self.suggest_strip(
                Refusal::new(reason).hint("set a lower `strip` on this patch"),
                header,
            )
        })
    }

    fn missing(&self, path: &Path, header: &Header) -> Refusal {
        let file = shown(path);
        let refusal = Refusal::new(if header.action == Action::Delete {
            format!(
                "the patch deletes {file}, which does not exist: the change may be already applied"
            )
        } else {
            format!("the file {file} does not exist")
        });
        self.suggest_strip(refusal.redundant(header.action == Action::Delete), header)
    }

    fn suggest_strip(&self, refusal: Refusal, header: &Header) -> Refusal {
        for name in header.new.iter().chain(&header.old) {
            for strip in (0..=name.depth()).filter(|&strip| strip != self.options.strip) {
                if let Ok(Some(path)) = name.resolve(strip)
                    && self.overlay.exists(&path).unwrap_or(false)
                {
                    return refusal.hint(format!(
                        "`strip = {strip}` on this patch would find {}",
                        shown(&path)
                    ));
                }
            }
        }
        refusal
    }
}

impl Report {
    fn record(&mut self, hunks: &[Hunk], places: &[Place], file: &str) {
        let mut growth = 0;
        for (number, (hunk, place)) in (1..).zip(hunks.iter().zip(places)) {
            let line = hunk.old.start_at(place.index);
            let new_line = hunk.new.start_at(place.index.saturating_add_signed(growth));
            self.renumbered.push((hunk.old.digits.clone(), line));
            self.renumbered.push((hunk.new.digits.clone(), new_line));
            growth += hunk.new.count as isize - hunk.old.count as isize;

            let how = match (place.offset, place.fuzz) {
                (0, 0) => continue,
                (offset, 0) => format!("offset {offset:+}"),
                (0, fuzz) => format!("fuzz {fuzz}"),
                (offset, fuzz) => format!("offset {offset:+}, fuzz {fuzz}"),
            };
            self.notes.push(format!("hunk {number} of {file} applied at line {line} ({how})"));
        }
    }
}
