//! Goes on from the work folder's last build, where the watcher's logs show that this gives what a clean build would.
//!
//! An edited file must have been read only by compiles, by the install step, or by nobody. The build system
//! then decides what to run, and [`Edit::objection`] checks that it has run all that the edit has outdated.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use underpin_base::digests::Stamp;
use underpin_base::files::RealPaths;
use underpin_base::listing::{Content, Listing};
use underpin_base::{Result, Sha256, elf, files};

use super::job::Job;
use super::reads;
use crate::builder::Work;
use crate::store::Reads;
use crate::toolchain::{Language, is_assembly, is_header};
use crate::watcher::{Event, Logs, Position};
use crate::wrapper::failed_outputs;

/// Lies in a work folder only while no step runs in it.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct State {
    /// A hash of all that the build tree depends on, but for the source.
    pub(super) settings: Sha256,
    /// As it was unpacked and patched.
    pub(super) source: Listing,
    pub(super) reads: Reads,
    /// Whether every step has passed.
    pub(super) finished: bool,
    pub(super) clean: bool,
    /// From [`stamps`].
    pub(super) stamps: Sha256,
    /// Where the logs ended when the tree was first finished.
    pub(super) first_end: Option<Position>,
    /// An edit that has not compiled, and is checked together with the next one.
    pub(super) unchecked: Option<Changes>,
}

/// A hash that changes with any file of the source, the build or the install step.
pub(super) fn stamps(work: &Work) -> Result<Sha256> {
    let mut parts = Vec::new();
    for root in [work.source(), work.build(), work.destdir()].iter().filter(|root| root.is_dir()) {
        for path in files::list(root, |_| false)? {
            let stamp = Stamp::from(&root.join(&path).symlink_metadata()?);
            // Running a program that is built for coverage writes these.
            if path.extension() != Some("gcda".as_ref()) {
                parts.extend([path.into_os_string().into_encoded_bytes(), stamp.to_bytes()]);
            }
        }
    }
    Ok(Sha256::of_parts(parts))
}

fn set_modified(file: &Path, time: SystemTime) -> Result<()> {
    Ok(std::fs::File::open(file)?.set_modified(time)?)
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Changes {
    files: HashSet<PathBuf>,
    /// The sources that were given a new time, for a make that does not know their headers.
    touched: HashSet<PathBuf>,
    start: Position,
    started: SystemTime,
}

/// The files of a reused tree that have been replaced.
pub(super) struct Edit {
    changes: Changes,
    pub(super) first_end: Option<Position>,
}

impl State {
    /// Removes the state from the folder, so that a build that is killed is never reused.
    pub(super) fn take(work: &Work) -> Result<Option<Self>> {
        let state = files::read_json(&work.state_file());
        work.forget_state()?;
        Ok(state)
    }

    pub(super) fn save(&self, work: &Work) {
        files::try_write_json(&work.state_file(), self);
    }

    /// Takes what a build's own tests have written for a part of the tree.
    pub(super) fn restamp(work: &Work) -> Result<()> {
        if let Some(state) = Self::take(work)? {
            Self { stamps: stamps(work)?, ..state }.save(work);
        }
        Ok(())
    }

    /// The files whose text differs in `source`. `None` if anything else does.
    fn edited<'a>(&self, source: &'a Listing) -> Option<Vec<(&'a PathBuf, bool)>> {
        let mut edited = Vec::new();
        for (path, new) in source {
            match (self.source.get(path)?, new) {
                (old, new) if old == new => {}
                (Content::File { executable: old, .. }, Content::File { executable, .. })
                    if old == executable =>
                {
                    edited.push((path, *executable))
                }
                _ => return None,
            }
        }
        (source.len() == self.source.len()).then_some(edited)
    }

    /// Brings the work folder's source up to the tree `next`, which `source` lists. `None` means that it must start clean.
    pub(super) fn edit(
        &self,
        job: &Job<'_>,
        next: &Path,
        source: &Listing,
        whole_rules: bool,
    ) -> Result<Option<Edit>> {
        let (root, logs) = (job.work.source(), Logs::of(&job.work.root));
        let (Some(edited), Ok(before)) =
            (self.edited(source), logs.events_from(Position::default()))
        else {
            return Ok(None);
        };
        let files = HashSet::from_iter(edited.iter().map(|(path, _)| root.join(path)));
        let (mut real, mut followed) = (RealPaths::default(), HashSet::new());
        // The hook follows the build's own links only after it has seen such a one being made.
        if before.all(Event::Pointed).next().is_some() {
            return Ok(None);
        }
        // A test tells the size too. Of code, which every rule tests, no build asks that.
        let is_resized_data = |file: &Path| {
            let size = |file: &Path| file.metadata().ok().map(|file| file.len());
            let is_code =
                Language::of_source(file).is_some() || is_header(file) || is_assembly(file);
            !is_code && size(file) != size(&next.join(files::relative(&root, file)))
        };
        for (event, path) in before.0.iter().filter(|(_, path)| path.starts_with(&job.work.root)) {
            match event {
                _ if !files.contains(real.of(path)) => {}
                Event::Tested if is_resized_data(real.of(path)) => return Ok(None),
                Event::Followed | Event::Tested | Event::LinkRead => {}
                _ => return Ok(None),
            }
        }
        // A build that writes among its sources may not write the same a second time.
        let is_as_unpacked = |(path, old): (&PathBuf, &Content)| {
            let is_code = Language::of_source(path).is_some() || files.contains(&root.join(path));
            !(whole_rules || is_code)
                || Content::read(&root.join(path), Sha256::of_file)
                    .is_ok_and(|now| now.as_ref() == Some(old))
        };
        // That macro is the time of a file, which here is that of the edit.
        let tells_time = |file: &Path| {
            fs_err::read(file)
                .is_ok_and(|code| memchr::memmem::find(&code, b"__TIMESTAMP__").is_some())
        };
        let compiled = || before.all(Event::Followed).filter(|file| file.starts_with(&root));
        if !self.source.iter().all(is_as_unpacked)
            || !edited.is_empty()
                && (!reads::unwatched(&before, job).is_empty()
                    || compiled().any(tells_time)
                    || edited.iter().any(|(path, _)| tells_time(&next.join(path))))
        {
            return Ok(None);
        }

        let (start, mut first_reads, mut touched) =
            (logs.position(), HashMap::new(), HashSet::new());
        logs.command_reads(Position::default()..start, |read| {
            if read.event != Event::Followed {
                return;
            }
            let main =
                first_reads.entry(read.command).or_insert_with(|| real.of(read.file).clone());
            if files.contains(real.of(read.file)) {
                followed.insert(real.of(read.file).clone());
                touched.extend((!whole_rules && !files.contains(main)).then(|| main.clone()));
            }
        })?;
        for (path, executable) in edited {
            let (file, time) = (root.join(path), fs_err::metadata(root.join(path))?.modified()?);
            files::remove(&file)?;
            files::copy(&next.join(path), &file, executable)?;
            // With whole-second times, an edit could look no newer than its object file.
            if fs_err::metadata(&file)?.mtime_nsec() == 0 {
                return Ok(None);
            }
            // A new time is only for compiles. It could set off a rule that a clean build does not run, or be installed.
            if !followed.contains(&file) {
                set_modified(&file, time)?;
            }
        }
        for file in touched.iter().filter(|file| file.is_file()) {
            set_modified(file, SystemTime::now())?;
        }
        let started = fs_err::metadata(files::folder_of(next))?.modified()?;
        let mut changes = Changes { files, touched, start, started };
        if let Some(earlier) = self.unchecked.clone() {
            changes.files.extend(earlier.files);
            changes.touched.extend(earlier.touched);
            (changes.start, changes.started) = (earlier.start, earlier.started);
        }
        Ok(Some(Edit { changes, first_end: self.first_end }))
    }
}

impl Edit {
    pub(super) fn unchecked(&self) -> Changes {
        self.changes.clone()
    }

    /// Why the steps that have now run may not have given what a clean build would.
    /// With `whole_rules`, a compiler may read what has been generated again.
    /// The `probes` are the commands that may fail, and whose answer may then change any other.
    pub(super) fn objection(
        &self,
        work: &Work,
        whole_rules: bool,
        probes: &HashSet<u64>,
    ) -> Result<Option<String>> {
        let (logs, mut real) = (Logs::of(&work.root), RealPaths::default());
        let (Changes { files, touched, start, started }, mut verdicts) =
            (&self.changes, HashMap::new());
        let not_made = [work.destdir(), work.bin(), work.root.join("watch")];
        let mut is_made_anew = |file: &PathBuf| {
            *verdicts.entry(file.clone()).or_insert_with(|| {
                file.starts_with(&work.root)
                    && !not_made.iter().any(|folder| file.starts_with(folder))
                    && !files::name_of(file).starts_with(".ninja_")
                    && !files.contains(file)
                    && !touched.contains(file)
                    && file.metadata().is_ok_and(|file| {
                        file.is_file() && file.modified().is_ok_and(|time| time > *started)
                    })
            })
        };
        let mut changed_reads = |range: Range<Position>| -> Result<BTreeMap<_, usize>> {
            let mut counts = BTreeMap::new();
            logs.command_reads(range, |read| {
                let file = real.of(read.file);
                if files.contains(file) || is_made_anew(file) {
                    *counts.entry((read.command, read.event, file.clone())).or_default() += 1;
                }
            })?;
            Ok(counts)
        };
        let now = changed_reads(*start..logs.position())?;
        let again = BTreeSet::from_iter(now.keys().map(|(command, ..)| *command));
        let first = changed_reads(Position::default()..self.first_end.unwrap_or(*start))?;
        let mut stale = None;
        for read in changed_reads(Position::default()..*start)?.into_keys() {
            let (command, event, file) = &read;
            let is_outdated = match event {
                _ if probes.contains(command) => true,
                // Two commands can have the same arguments, and differ in where their output goes.
                Event::Read => now.get(&read).is_none_or(|count| Some(count) < first.get(&read)),
                // With link-time optimisation, a compiler reads the objects for the linker.
                Event::Followed if now.contains_key(&(*command, Event::Linked, file.clone())) => {
                    false
                }
                // What a build generates a second time, such as a counter, can differ from the first.
                Event::Followed if !whole_rules && !files.contains(file) => true,
                _ => !again.contains(command),
            };
            stale = stale.or(is_outdated.then_some(read.2));
        }
        // `ar q` adds a second member of the same name.
        let read = now.keys().map(|(.., file)| file);
        for archive in
            BTreeSet::from_iter(read.filter(|file| file.extension() == Some("a".as_ref())))
        {
            let names = elf::member_names(archive)?;
            if !whole_rules && BTreeSet::from_iter(&names).len() < names.len() {
                stale = Some(archive.clone());
            }
        }
        let events = logs.events_from(*start)?;
        // So may what a program prints.
        let started_anew = events
            .all(Event::Started)
            .map(|file| real.of(file).clone())
            .find(|file| is_made_anew(file));
        stale = stale.or(started_anew.filter(|_| !whole_rules));
        let mut grown =
            events.all(Event::Appended).filter(|file| !files::name_of(file).starts_with(".ninja_"));
        if let Some(file) = grown.next() {
            return Ok(Some(format!(
                "the project's rules would change {} a second time",
                files::name_of(file)
            )));
        }
        // A project that ignores a failure goes on with what the last build has made.
        let is_old = |file: &PathBuf| {
            file.metadata().is_ok_and(|file| file.modified().is_ok_and(|time| time <= *started))
        };
        stale = stale.or(failed_outputs(&work.root).into_iter().find(is_old));
        Ok(stale.map(|file| {
            format!("the project's rules do not follow a change to {}", files::name_of(&file))
        }))
    }
}
