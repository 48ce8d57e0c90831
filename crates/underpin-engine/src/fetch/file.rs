//! Finds a pinned file: in the cache, then in each mirror, then in the remote cache, then upstream.

use std::cmp::Reverse;
use std::io::Read;
use std::path::{Path, PathBuf};

use underpin_base::digests::Stamp;
use underpin_base::{Digests, Error, Host, Reporter, Result, Secret, Sha256, Task, error, files};
use underpin_source::{Pinned, Place, archive, http};

use crate::cache::Cache;
use crate::remote::Remote;

/// A file whose hash has matched. Only this module makes one.
#[derive(Debug, Clone)]
pub struct Verified(PathBuf, Option<Stamp>);

impl Verified {
    /// A file in the cache, which only ever gets the same bytes again.
    fn cached(path: &Path) -> Self {
        Self(path.to_owned(), None)
    }

    /// Has `read` use the file. That fails if somebody has changed the file since it was hashed.
    pub fn read<T>(&self, read: impl FnOnce(&Path) -> Result<T>) -> Result<T> {
        let result = read(&self.0);
        self.1.iter().try_for_each(|stamp| stamp.check(&self.0)).and(result)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }
}

pub struct Fetcher<'a> {
    pub host: &'a Host,
    pub cache: &'a Cache,
    pub digests: &'a Digests,
    pub reporter: &'a Reporter,
    pub client: &'a http::Client,
    pub mirrors: &'a [Place],
    pub remote: &'a Remote<'a>,
    pub offline: bool,
    /// The folder to name when a file must be fetched by hand.
    pub checkout: &'a Path,
}

/// Why one place did not give the file.
pub(super) enum Miss {
    Absent(String),
    /// It has a file, and that file is wrong.
    BadCopy(String),
}

impl Miss {
    pub(super) fn absent(why: impl ToString) -> Self {
        Self::Absent(why.to_string())
    }

    pub(super) fn offline() -> Self {
        Self::absent("not tried, because of --offline")
    }
}

/// The places tried for one file, with what was wrong at each.
#[derive(Default)]
pub(super) struct Attempts(Vec<(String, Miss)>);

impl Attempts {
    pub(super) fn note<T>(&mut self, place: impl ToString, result: Result<T, Miss>) -> Option<T> {
        result.map_err(|miss| self.0.push((place.to_string(), miss))).ok()
    }

    pub(super) fn found_other_bytes(&self) -> bool {
        self.0.iter().any(|(_, miss)| matches!(miss, Miss::BadCopy(_)))
    }

    /// A later place had the file, but somebody should fix the bad copies.
    pub(super) fn warn(&self, reporter: &Reporter) {
        for (place, miss) in &self.0 {
            if let Miss::BadCopy(why) = miss {
                reporter.warn(format!("skipped {place}: {why}"));
            }
        }
    }

    pub(super) fn explain(&self, error: Error) -> Error {
        let lines = self
            .0
            .iter()
            .map(|(place, Miss::Absent(why) | Miss::BadCopy(why))| format!("tried {place}: {why}"));
        error.details(lines)
    }
}

/// The version in `name`, if that is the pinned file's name with another version.
fn other_version_in(name: &str, pinned: &Pinned) -> Option<String> {
    let (own, version) = (pinned.file_name(), pinned.version.as_ref()?);
    let (start, end) = own.rsplit_once(version)?;
    let other = name.strip_prefix(start)?.strip_suffix(end)?;
    (other != version && other.starts_with(|c: char| c.is_ascii_digit())).then(|| other.to_owned())
}

impl Fetcher<'_> {
    /// The outer error is a fault of this machine. A missing file is explained in it too.
    pub fn file(&self, pinned: &Pinned, task: &Task<'_>) -> Result<Verified> {
        self.check_version(pinned, None, task)?;
        let file = self.find(pinned, task)?;
        let named = other_version_in(&files::name_of(file.path()), pinned);
        self.check_version(pinned, named.or(pinned.version.clone()).as_deref(), task)?;
        self.cache.note_use(file.path());
        if pinned.may_push {
            self.remote.push_source(file.path(), pinned, task);
        }
        Ok(file)
    }

    pub(super) fn token(&self, pinned: &Pinned) -> Option<Secret> {
        self.host.secret(pinned.token_env.as_ref()?)
    }

    fn find(&self, pinned: &Pinned, task: &Task<'_>) -> Result<Verified> {
        let name = pinned.file_name();
        let cached = self.cache.downloads().join(pinned.sha256.to_string());
        let _lock = self.cache.lock(&pinned.sha256.to_string(), &name, self.reporter)?;
        match self.local(&cached, pinned) {
            Ok(file) => return Ok(file),
            Err(Miss::BadCopy(_)) => {
                self.reporter
                    .warn(format!("the cached copy of {name} is damaged, and is fetched again"));
                files::remove(&cached)?;
            }
            Err(Miss::Absent(_)) => {}
        }
        let mut attempts = Attempts::default();
        let mut found = self.mirrors.iter().find_map(|mirror| match mirror {
            Place::Local(folder) => self.in_folder(folder, pinned, &mut attempts),
            Place::Remote(_) => pinned.file_names().iter().find_map(|name| {
                let place = mirror.join(name);
                attempts.note(&place, self.at(&place, pinned, None, &cached, task))
            }),
        });
        if found.is_none() {
            let token = self.token(pinned);
            let upstream = |places: &[Place], attempts: &mut Attempts| {
                places.iter().find_map(|place| {
                    attempts.note(place, self.at(place, pinned, token.as_ref(), &cached, task))
                })
            };
            // A file on this machine is nearer than the remote cache.
            let near = pinned.places.iter();
            let near = near.take_while(|place| matches!(place, Place::Local(_)));
            let (near, far) = pinned.places.split_at(near.count());
            let download = || {
                let found =
                    self.remote.download_source(pinned.sha256, &cached, self.cache, task)?;
                if found && self.remote.has_other_version(pinned, task) {
                    files::remove(&cached)?;
                    return Err(error!("it has this hash under another version"));
                }
                Ok(found)
            };
            found = upstream(near, &mut attempts)
                .or_else(|| {
                    self.in_remote_cache(&name, download, &mut attempts, task)
                        .map(|()| Verified::cached(&cached))
                })
                .or_else(|| upstream(far, &mut attempts));
        }
        found
            .inspect(|_| attempts.warn(self.reporter))
            .ok_or_else(|| self.missing(pinned, &attempts))
    }

    fn missing(&self, pinned: &Pinned, attempts: &Attempts) -> Error {
        let name = pinned.file_name();
        let wrong = attempts.found_other_bytes();
        let error = match wrong {
            true => error!("no copy of {name} has the pinned SHA-256"),
            false => error!("cannot get {name}"),
        };
        let mut error =
            attempts.explain(error.detail(format!("expected SHA-256 {}", pinned.sha256)));
        if let Some(variable) =
            pinned.token_env.as_deref().filter(|name| self.host.text(name).is_none())
        {
            error = error.hint(format!("{variable}, which `token-env` names, is not set"));
        }
        let is_for_browsers = |place: &Place| place.to_string().contains("/releases/download/");
        if pinned.token_env.is_some() && !wrong && pinned.places.iter().any(is_for_browsers) {
            error = error.hint(
                "GitHub takes a token only at its API's address, which ends in /releases/assets/ID",
            );
        }
        error.hint(self.mirror_hint("put the file, under any name,"))
    }

    pub(super) fn mirror_hint(&self, action: &str) -> String {
        match self.mirrors.iter().find(|mirror| matches!(mirror, Place::Local(_))) {
            Some(folder) => format!("{action} in the mirror folder {folder}"),
            None => {
                let folder = self.checkout.join("mirror");
                format!(
                    "{action} in a mirror folder such as {}, and name that with --mirror",
                    folder.display()
                )
            }
        }
    }

    /// `download` says whether the remote cache has the file `name`.
    pub(super) fn in_remote_cache(
        &self,
        name: &str,
        download: impl FnOnce() -> Result<bool>,
        attempts: &mut Attempts,
        task: &Task<'_>,
    ) -> Option<()> {
        let place = self.remote.name(self.offline)?;
        task.step(&format!("look for {name} in {place}"));
        let found = match download() {
            Ok(true) => Ok(()),
            Ok(false) => Err(Miss::absent("it gave no such file")),
            Err(error) => Err(Miss::BadCopy(error.headline().to_owned())),
        };
        attempts.note(place, found)
    }

    /// Looks by name first, and then at the hash of every file.
    fn in_folder(
        &self,
        folder: &Path,
        pinned: &Pinned,
        attempts: &mut Attempts,
    ) -> Option<Verified> {
        let mut named: Vec<PathBuf> =
            pinned.file_names().iter().map(|name| folder.join(name)).collect();
        // `fetch --to` uses the hash as the name where two files share a name.
        named.rotate_right(1);
        let mut present = named.iter().filter(|path| path.is_file());
        if let Some(file) =
            present.find_map(|path| attempts.note(path.display(), self.local(path, pinned)))
        {
            return Some(file);
        }
        // Deep enough for folders by name and version, and not for a whole unpacked tree.
        let walk = walkdir::WalkDir::new(folder).max_depth(3).into_iter().flatten();
        let mut others = Vec::from_iter(walk.map(|entry| entry.into_path()));
        // A large mirror takes long to hash, and a renamed file is mostly named alike.
        let wanted = pinned.file_name();
        others.sort_by_cached_key(|path| {
            let name = files::name_of(path);
            Reverse(name.bytes().zip(wanted.bytes()).take_while(|(a, b)| a == b).count())
        });
        let found = others.iter().find_map(|path| self.local(path, pinned).ok());
        let why = if folder.is_dir() { "no file there has this hash" } else { "no such folder" };
        attempts.note(folder.display(), found.ok_or(Miss::absent(why)))
    }

    fn local(&self, path: &Path, pinned: &Pinned) -> Result<Verified, Miss> {
        match fs_err::metadata(path) {
            Ok(file) if file.len() > archive::MAX_BYTES => Err(Miss::Absent(format!(
                "it is larger than the limit of {} GiB",
                archive::MAX_BYTES >> 30
            ))),
            Ok(file) if file.is_file() => {
                let hash = self.digests.of(path).map_err(Miss::absent)?;
                let stamp = (!path.starts_with(self.cache.downloads())).then(|| Stamp::from(&file));
                check(path, hash, pinned).map(|()| Verified(path.to_owned(), stamp))
            }
            Ok(_) => Err(Miss::absent("it is not a file; a folder is a `path` source")),
            Err(error) => Err(Miss::Absent(
                error.kind().to_string().replace("entity not found", "no such file"),
            )),
        }
    }

    pub(super) fn at(
        &self,
        place: &Place,
        pinned: &Pinned,
        token: Option<&Secret>,
        cached: &Path,
        task: &Task<'_>,
    ) -> Result<Verified, Miss> {
        let url = match place {
            Place::Local(path) => return self.local(path, pinned),
            Place::Remote(url) => url,
        };
        let partial = cached.with_extension("partial");
        let hash = self.download(url, pinned.sha256, token, &partial, task)?;
        let checked = check(&partial, hash, pinned);
        let placed = match checked {
            Ok(()) => fs_err::rename(&partial, cached),
            Err(_) => files::remove(&partial),
        };
        placed.map_err(Miss::absent)?;
        checked.map(|()| Verified::cached(cached))
    }

    pub(super) fn download(
        &self,
        url: &reqwest::Url,
        expected: Sha256,
        token: Option<&Secret>,
        to: &Path,
        task: &Task<'_>,
    ) -> Result<Sha256, Miss> {
        if self.offline {
            return Err(Miss::offline());
        }
        files::create_parent(to).map_err(Miss::absent)?;
        task.step(&format!("download {}", http::redact(url.as_str())));
        let progress = |progress: http::Progress| match progress {
            http::Progress::Bytes { done, total } => task.bytes(done, total),
            http::Progress::Retrying(why) => task.note(format!("retrying: {why}")),
        };
        self.client.download(url.as_str(), expected, token, to, &progress).map_err(Miss::absent)
    }
}

fn check(path: &Path, found: Sha256, pinned: &Pinned) -> Result<(), Miss> {
    if found == pinned.sha256 {
        return Ok(());
    }
    let mut head = Vec::new();
    let read = fs_err::File::open(path)
        .and_then(|file| file.take(archive::HEAD_BYTES).read_to_end(&mut head));
    Err(Miss::BadCopy(match read.ok().and_then(|_| archive::describe(&head)) {
        Some(kind) => format!("it is {kind}, with SHA-256 {found}"),
        None => format!("its SHA-256 is {found}"),
    }))
}
