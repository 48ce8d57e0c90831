//! Reuses a build tree when only the text of C and C++ files has changed.
//!
//! A configure step, a generator or a nested project may read such a file too, and would not
//! run again. The watcher's log and the compilers' reports show which, and a change to
//! one of those starts clean.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use underpin_base::digests::Stamp;
use underpin_base::listing::Content;
use underpin_base::{Result, Sha256, files};

use crate::builder::Work;
use crate::store::Reads;
use crate::watcher::{Event, Log};
use crate::wrapper::{CommandLine, Traced};

const EXTENSIONS: [&str; 13] =
    ["c", "cc", "cpp", "cxx", "c++", "h", "hh", "hpp", "hxx", "inc", "inl", "ipp", "tcc"];

/// Lies in a work folder only while its last build is complete.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Reusable {
    /// A hash of all that the build tree depends on, but for the source's text.
    settings: Sha256,
    /// A hash of the source files' stamps, which shows a build that wrote among them.
    stamps: Sha256,
    /// The code files that something reads which the build system would not run again.
    unfollowed: BTreeSet<PathBuf>,
    pub(super) reads: Reads,
}

fn is_code(path: &Path) -> bool {
    path.extension().is_some_and(|extension| EXTENSIONS.iter().any(|known| extension == *known))
}

fn stamps(source: &Path, listing: &[PathBuf]) -> Sha256 {
    Sha256::of_parts(
        listing.iter().map(|path| format!("{path:?} {:?}", Stamp::of(&source.join(path)).ok())),
    )
}

/// Call it before the build starts.
pub(super) fn source_stamps(work: &Work) -> Result<Sha256> {
    Ok(stamps(&work.source(), &files::list(&work.source(), |_| false)?))
}

/// One entry of `compile_commands.json`.
#[derive(Deserialize)]
struct CompileCommand {
    directory: PathBuf,
    command: String,
}

/// The object files whose headers the build system follows.
fn own_objects(work: &Work) -> BTreeSet<PathBuf> {
    let commands: Vec<CompileCommand> =
        files::read_json(&work.build().join("compile_commands.json")).unwrap_or_default();
    let output = |CompileCommand { directory, command }: &CompileCommand| {
        let line = CommandLine::parse(shlex::Shlex::new(command), directory);
        files::normalise(&directory.join(line.output().unwrap_or_default()))
    };
    commands.iter().map(output).collect()
}

impl Reusable {
    /// Call it before the install step, which always runs again.
    pub(super) fn new(work: &Work, settings: Sha256, stamps: Sha256, log: &Log) -> Result<Self> {
        let (objects, source) = (own_objects(work), work.source());
        let mut unfollowed = BTreeSet::from_iter(log.all(Event::Read).map(Path::to_owned));
        let mut followed = BTreeSet::new();
        for command in Traced::read_all(&work.root)? {
            match command {
                Traced::Compile { object, reported } if objects.contains(&object) => {
                    followed.extend(reported)
                }
                Traced::Compile { reported, .. } => unfollowed.extend(reported),
                Traced::Link { .. } => {}
            }
        }
        // A compile does not report all that it reads, such as the file of an `.incbin`.
        unfollowed.extend(
            log.all(Event::Followed).filter(|file| !followed.contains(*file)).map(Path::to_owned),
        );
        // The name that was read may be a link.
        let real = unfollowed.iter().flat_map(|file| file.canonicalize());
        let inner = real.filter_map(|file| Some(file.strip_prefix(&source).ok()?.to_owned()));
        Ok(Self {
            settings,
            stamps,
            unfollowed: inner.filter(|file| is_code(file)).collect(),
            reads: Reads::default(),
        })
    }

    /// Removes the state from the folder, so that a build that does not finish is never reused.
    pub(super) fn take(work: &Work) -> Result<Option<Self>> {
        let state = files::read_json(&work.state_file());
        work.forget_state()?;
        Ok(state)
    }

    pub(super) fn save(&self, work: &Work) {
        files::try_write_json(&work.state_file(), self);
    }

    /// Brings the old source up to the tree `next`. Returns whether the build tree can be reused.
    pub(super) fn update(
        &self,
        work: &Work,
        next: &Path,
        settings: Sha256,
        reuse_unchanged: bool,
    ) -> Result<bool> {
        let source = work.source();
        if self.settings != settings || !source.is_dir() || !work.build().is_dir() {
            return Ok(false);
        }
        let listing = files::list(&source, |_| false)?;
        if listing != files::list(next, |_| false)? || stamps(&source, &listing) != self.stamps {
            return Ok(false);
        }
        let mut changed = Vec::new();
        for path in &listing {
            let content = |root: &Path| Content::read(&root.join(path), Sha256::of_file);
            match (content(&source)?, content(next)?) {
                (old, new) if old == new => {}
                (
                    Some(Content::File { executable: old, .. }),
                    Some(Content::File { executable, .. }),
                ) if old == executable && is_code(path) && !self.unfollowed.contains(path) => {
                    changed.push((path, executable));
                }
                _ => return Ok(false),
            }
        }
        // That macro is the time of a file, which here is that of the edit.
        let tells_time = |path: &PathBuf| {
            is_code(path)
                && fs_err::read(next.join(path))
                    .is_ok_and(|code| memchr::memmem::find(&code, b"__TIMESTAMP__").is_some())
        };
        let is_safe =
            if changed.is_empty() { reuse_unchanged } else { !listing.iter().any(tells_time) };
        if !is_safe {
            return Ok(false);
        }
        for (path, executable) in changed {
            let file = source.join(path);
            files::remove(&file)?;
            files::copy(&next.join(path), &file, executable)?;
            // With whole-second times, an edit could look no newer than its object file.
            if fs_err::metadata(&file)?.mtime_nsec() == 0 {
                return Ok(false);
            }
        }

        Ok(true)
    }
}
