//! The packages of one record of the lock file, and how they get into the cache.

use std::cmp::Reverse;
use std::path::Path;
use std::sync::{Mutex, OnceLock, PoisonError};

use underpin_base::{Result, files, threads};
use underpin_source::{Pinned, Place, archive};

use super::channel::{self, Channel};
use super::lock::{Package, Record};
use super::{package, seal};
use crate::fetch::{Fetcher, Verified};

const AT_ONCE: usize = 4;

#[derive(Debug)]
pub(super) struct Packages {
    pub(super) title: String,
    pub(super) list: Vec<Package>,
    channel: Channel,
    locked_channel: String,
    may_push: bool,
    installed: OnceLock<Result<()>>,
}

impl Packages {
    pub(super) fn new(title: String, record: &Record, channel: Channel, may_push: bool) -> Self {
        let (list, locked_channel) = (record.packages.clone(), record.channel.clone());
        Self { title, list, channel, locked_channel, may_push, installed: OnceLock::new() }
    }

    pub(super) fn version_of(&self, name: &str) -> Option<&str> {
        self.list
            .iter()
            .find(|package| package.name == name)
            .map(|package| package.version.as_str())
    }

    /// The packages, on this machine and checked.
    pub(super) fn files(&self, fetcher: &Fetcher<'_>) -> Result<Vec<(Pinned, Verified)>> {
        let files = Mutex::new(Vec::new());
        self.fetch(fetcher, |_, pinned, file| {
            files.lock().unwrap_or_else(PoisonError::into_inner).push((pinned.clone(), file));
            Ok(())
        })?;
        Ok(files.into_inner().unwrap_or_else(PoisonError::into_inner))
    }

    /// Gets each package and hands it to `take`, with its position. The largest go first.
    fn fetch(
        &self,
        fetcher: &Fetcher<'_>,
        take: impl Fn(usize, &Pinned, Verified) -> Result<()> + Sync,
    ) -> Result<()> {
        let place = self.channel.place(fetcher.host, &self.locked_channel)?;
        let is_known = place.is_some();
        // Without an address, mirrors and caches still know a package by its name.
        let place = place.unwrap_or_else(|| Place::Local(fetcher.checkout.join(channel::NAME)));
        let mut pending = Vec::from_iter(self.list.iter().enumerate());
        pending.sort_by_key(|(_, package)| Reverse(package.size));
        let pending = Mutex::new(pending.into_iter());
        let next = || pending.lock().unwrap_or_else(PoisonError::into_inner).next();
        let by_client = OnceLock::new();
        let one = |(index, package): (usize, &Package)| {
            let title = format!("{} {}", package.name, package.version);
            let mut pinned = Pinned::new(vec![place.join(&package.file)], package.sha256, None)?;
            pinned.may_push = self.may_push;
            let task = fetcher.reporter.task(title.clone());
            let mut file = fetcher.file(&pinned, &task);
            if let (Err(error), false) = (&file, fetcher.offline) {
                match by_client.get_or_init(|| self.download_by_client(fetcher)) {
                    Ok(()) => file = fetcher.file(&pinned, &task),
                    Err(other) => {
                        let hint =
                            "UNDERPIN_CONDA_CHANNEL sets the channel's address, with any token";
                        file = Err(error.clone().detail(other).hint(hint));
                    }
                }
            }
            if !is_known {
                file = file.map_err(channel::unknown_address);
            }
            file.and_then(|file| take(index, &pinned, file)).map_err(|error| error.about(title))
        };
        std::thread::scope(|scope| {
            let workers = [(); AT_ONCE].map(|()| {
                // After a failure, the others stop too.
                scope.spawn(|| {
                    std::iter::from_fn(&next)
                        .try_for_each(&one)
                        .inspect_err(|_| while next().is_some() {})
                })
            });
            workers.map(threads::join).into_iter().collect()
        })
    }

    /// Puts the packages among the cache's downloads, each under the hash that it turns out to have.
    fn download_by_client(&self, fetcher: &Fetcher<'_>) -> Result<()> {
        let (scratch, task) = (fetcher.cache.scratch()?, fetcher.reporter.task(self.title.clone()));
        let names =
            Vec::from_iter(self.list.iter().map(|package| files::name_of(package.file.as_ref())));
        let Some(folder) = self.channel.download(fetcher.host, &names, scratch.path())? else {
            return Ok(());
        };
        for path in files::list(&folder, |inner| inner.join("info").is_dir())? {
            if names.contains(&files::name_of(&path)) {
                fetcher.pin(&[Place::Local(folder.join(path))], None, &task)?;
            }
        }
        Ok(())
    }

    /// Unpacks them and has `adapt` finish the tree, unless the cache has it whole at `root`.
    pub(super) fn install(
        &self,
        root: &Path,
        fetcher: &Fetcher<'_>,
        adapt: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<()> {
        let install = || {
            seal::provide(root, &self.title, fetcher, |tree, task| {
                let megabytes =
                    self.list.iter().map(|package| package.size).sum::<u64>() / 1_000_000;
                task.step(&format!("install {} packages, {megabytes} MB", self.list.len()));
                let folder = |index: usize| tree.with_file_name(index.to_string());
                self.fetch(fetcher, |index, _, file| {
                    file.read(|path| archive::unpack_conda(path, &folder(index)))?;
                    let (package, licences) =
                        (&self.list[index], folder(index).join("info/licenses"));
                    // Only an SDK's packages state a licence, and a copy of it needs the texts.
                    if package.license.is_some() && licences.is_dir() {
                        let place = folder(index).join(format!(
                            "licenses/license-{}",
                            files::name_of(package.name.as_ref())
                        ));
                        files::create_parent(&place)?;
                        package::merge(&licences, &place)?;
                    }
                    package::prepare(&folder(index), root, self.version_of("python"))
                })?;
                // In the lock file's order, so that it is always the same one that wins if two have one file.
                (0..self.list.len()).try_for_each(|index| package::merge(&folder(index), tree))?;
                adapt(tree)
            })
        };
        self.installed.get_or_init(install).clone()
    }
}
