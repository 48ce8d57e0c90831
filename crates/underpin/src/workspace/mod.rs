//! Everything that a command starts from: the manifest, this machine's settings, and the places to write.

mod cargo_layout;
mod cfg;
mod settings;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, Once, OnceLock, PoisonError};

use underpin_base::{
    Changes, Digests, Error, Flock, Host, Name, Reporter, Result, Sha256, Target, error, files,
};
use underpin_engine::cache::Cache;
use underpin_engine::fetch::Fetcher;
use underpin_engine::host_files::HostFiles;
use underpin_engine::install::{BuildOptions, Installer, lock_file, prefix};
use underpin_engine::manifest::local::Local;
use underpin_engine::manifest::{self, Manifest};
use underpin_engine::pins;
use underpin_engine::plan::{Dep, Plan, Planner, Request, Selection, edit};
use underpin_engine::remote::Remote;
use underpin_engine::toolchain::TargetSetup;
use underpin_source::{Place, http};

pub(crate) use self::cargo_layout::{
    CargoLayout, ENV_FILE, UsersSetting, read_toml, target_variable,
};
pub(crate) use self::settings::{CargoChoices, Settings};

/// The start of 1980, the earliest time that every archive format can hold.
const DEFAULT_EPOCH: u64 = 315_532_800;

pub(crate) struct Workspace<'a> {
    pub(crate) host: &'a Host,
    pub(crate) reporter: &'a Reporter,
    pub(crate) settings: &'a Settings,
    pub(crate) manifest: Manifest,
    pub(crate) local: Local,
    pub(crate) target: Target,
    pub(crate) cargo: CargoLayout,
    pub(crate) prefix: PathBuf,
    pub(crate) digests: Digests,
    pub(crate) cache: Cache,
    pub(crate) client: http::Client,
    pub(crate) mirrors: Vec<Place>,
    setup: OnceLock<Result<TargetSetup>>,
    /// The overrides that this run has named.
    announced: Mutex<BTreeSet<Name>>,
    /// Whether this run has said which of the toolchain's settings have no effect.
    noted: Once,
    pub(crate) remote: Remote<'a>,
}

impl<'a> Workspace<'a> {
    pub(crate) fn open(
        host: &'a Host,
        reporter: &'a Reporter,
        settings: &'a Settings,
    ) -> Result<Self> {
        let path = settings.find_manifest(host).ok_or_else(|| {
            error!("no {} in {} or any folder above it", manifest::FILE_NAME, host.cwd.display())
                .hint("name the manifest with --manifest, or make one with `underpin init`")
        })?;
        let path =
            files::resolve(files::folder_of(&path))?.join(path.file_name().unwrap_or_default());
        Changes::recover(files::folder_of(&path), reporter)?;
        let manifest = Manifest::read(&path)?;
        edit::Edit::sweep(&manifest);
        let local = Local::read(&manifest, host)?;
        let cargo = CargoLayout::find(manifest.folder(), host)?;
        let target = match cargo.target.as_deref().filter(|triple| settings.target.is_none() && *triple != "host-tuple") {
            Some(triple) => Target::parse(triple).or_else(|_| {
                reporter.warn(format!("Cargo's `build.target` is {triple}, which underpin cannot build for; it builds for this machine"));
                Target::host()
            })?,
            None => settings.target()?,
        };
        let default_prefix = || cargo.target_dir.join("third_party").join(target.to_string());
        let prefix = files::resolve(&settings.prefix.clone().unwrap_or_else(default_prefix))?;
        let cache = Cache::find(host, local.cache_dir.as_deref())?;
        if cache.root.starts_with(&prefix) || manifest.folder().starts_with(&prefix) {
            return Err(error!(
                "{} holds the manifest or the cache, so it cannot be the prefix",
                prefix.display()
            )
            .hint("a prefix is replaced as a whole: give --prefix a new or empty folder"));
        }

        let typed = settings.mirrors.iter().map(|mirror| Place::parse(&host.cwd, mirror));
        let written = local.mirrors.iter().chain(&manifest.raw.project.mirrors.0);
        let mirrors = typed
            .chain(written.map(|mirror| Place::parse(manifest.folder(), mirror)))
            .collect::<Result<_>>()?;
        let netrc = host.path("NETRC").or_else(|| Some(host.path("HOME")?.join(".netrc")));
        let mut this = Self {
            digests: Digests::load(
                cache.memo("digests", Sha256::of(path.as_os_str().as_encoded_bytes())),
            ),
            remote: Remote::open(
                host,
                reporter,
                &settings.remote,
                settings.offline,
                &local,
                netrc.clone(),
            )?,
            client: http::Client::new(http::Config { netrc, ..http::Config::default() }),
            host,
            reporter,
            settings,
            manifest,
            local,
            target,
            cargo,
            prefix,
            cache,
            mirrors,
            setup: OnceLock::new(),
            announced: Mutex::default(),
            noted: Once::new(),
        };
        // An included file comes through the mirrors and caches, which the manifest's own part has named.
        if !this.manifest.is_whole() {
            let whole = this.with_includes(&this.manifest)?;
            this.local = Local::read(&whole, host)?;
            this.manifest = whole;
        }
        Ok(this)
    }

    /// The whole of a manifest that has `include`.
    pub(crate) fn with_includes(&self, manifest: &Manifest) -> Result<Manifest> {
        manifest.with_includes(&|pinned| {
            let file = self.fetcher().file(pinned, &self.reporter.task("include".to_owned()))?;
            file.read(|path| files::read_limited(path, files::MAX_TEXT_BYTES))
        })
    }

    /// Changes the user's files, and returns a line for each. `edit` must read what it builds on afresh.
    pub(crate) fn change(
        &self,
        edit: impl FnMut(&mut Changes) -> Result<()>,
    ) -> Result<Vec<String>> {
        Changes::apply(self.manifest.folder(), &self.host.cwd, self.reporter, edit)
    }

    pub(crate) fn select(&self, request: &Request) -> Result<Selection> {
        let selection = Selection::new(&self.manifest, request, self.target)?;
        selection.check_options(&self.manifest).map(|()| selection)
    }

    /// The target's sysroot and toolchain file, from the flags or else the manifest.
    fn setup(&self) -> Result<&TargetSetup> {
        let detect = || {
            let written =
                self.manifest.raw.target.get(&self.target.to_string()).map(toml::Spanned::get_ref);
            let path = |flag: &Option<PathBuf>, key: Option<&String>| {
                flag.clone().or(key.map(|path| self.manifest.folder().join(path)))
            };
            let sysroot =
                path(&self.settings.sysroot, written.and_then(|target| target.sysroot.as_ref()));
            let file = path(
                &self.settings.toolchain_file,
                written.and_then(|target| target.toolchain_file.as_ref()),
            );
            // The file is read once for all dependencies, so it sees the `env` of each.
            let declared = self.manifest.raw.deps.values().flat_map(|dep| &dep.env);
            let declared = declared.filter(|(name, value)| {
                !value.get_ref().contains('{')
                    && !["PATH", "LD_LIBRARY_PATH"].contains(&name.as_str())
            });
            let declared =
                declared.map(|(name, value)| (name.clone(), value.get_ref().clone())).collect();
            TargetSetup::new(sysroot.as_deref(), file.as_deref(), &declared, self.host, &self.cache)
        };
        self.setup.get_or_init(detect).as_ref().map_err(Error::clone)
    }

    pub(crate) fn planner(&self) -> Result<Planner<'_>> {
        let Self { manifest, local, host, cache, digests, .. } = self;
        let (setup, epoch, outputs) = (self.setup()?, self.epoch()?, self.outputs());
        Ok(Planner { manifest, local, host, cache, digests, setup, epoch, outputs })
    }

    pub(crate) fn plan(&self, selection: Selection) -> Result<Plan> {
        let plan = self.planner()?.plan(selection)?;
        self.announce_overrides(plan.all_deps());
        self.noted
            .call_once(|| plan.toolchain.notes.iter().for_each(|note| self.reporter.warn(note)));
        Ok(plan)
    }

    /// Names each local override, once in a run.
    pub(crate) fn announce_overrides<'d>(&self, deps: impl Iterator<Item = &'d Dep>) {
        let mut announced = self.announced.lock().unwrap_or_else(PoisonError::into_inner);
        for dep in deps {
            let tree = dep
                .local_override()
                .map(|tree| format!("is built from {} ({})", tree.path.display(), tree.origin));
            let debug = self
                .local
                .debug
                .contains(&dep.name)
                .then(|| format!("is a debug build ({})", manifest::local::FILE_NAME));
            if (tree.is_some() || debug.is_some()) && announced.insert(dep.name.clone()) {
                tree.into_iter().chain(debug).for_each(|what| {
                    self.reporter.warn(format!("override in force: {} {what}", dep.name))
                });
            }
        }
    }

    /// The manifest and the local file add to `options`.
    pub(crate) fn installer<'p>(&'p self, plan: &'p Plan, options: &BuildOptions) -> Installer<'p> {
        Installer {
            plan,
            fetcher: self.fetcher(),
            options: BuildOptions {
                sandbox: options.sandbox || self.manifest.raw.project.sandbox,
                launcher: options.launcher.clone().or(self.local.launcher.clone()),
                ..options.clone()
            },
            jobs: self.jobs(),
            outer_jobserver: self.settings.outer_jobserver.as_deref(),
            manifest: &self.manifest.document.path,
            private_paths: self.private_paths(),
            host_files: HostFiles::new(self.host, &self.cache, plan.sdk_roots()),
        }
    }

    /// Keeps other runs from replacing the crates' binaries. It is taken after the prefix's lock.
    pub(crate) fn lock_binaries(&self) -> Result<Flock> {
        let folder = &self.cargo.target_dir;
        Flock::acquire(
            &folder.join("third_party/.binaries.underpin-lock"),
            &format!("the crates in {}", folder.display()),
            self.reporter,
        )
    }

    pub(crate) fn epoch(&self) -> Result<u64> {
        self.host.text("SOURCE_DATE_EPOCH").map_or(Ok(DEFAULT_EPOCH), |text| {
            text.trim()
                .parse()
                .map_err(|_| error!("SOURCE_DATE_EPOCH is `{text}`, not a number of seconds"))
        })
    }

    /// What underpin writes, or reads for itself. A `path` source may contain these, and they are no part of it.
    pub(crate) fn outputs(&self) -> Vec<PathBuf> {
        let own = [
            manifest::FILE_NAME,
            manifest::local::FILE_NAME,
            lock_file::FILE_NAME,
            pins::FILE_NAME,
            edit::FOLDER,
        ];
        let mut outputs = own.map(|name| self.manifest.folder().join(name)).to_vec();
        outputs.push(self.cargo.root.join(ENV_FILE));
        outputs.extend(Changes::own_paths(self.manifest.folder()));
        outputs.extend(prefix::own_paths(&self.prefix));
        outputs.extend([self.cargo.target_dir.clone(), self.cache.root.clone()]);
        outputs
    }

    /// The folders of this machine that no installed file may mention.
    pub(crate) fn private_paths(&self) -> Vec<PathBuf> {
        let folders =
            [&self.cache.work, &self.cache.root, &self.cargo.target_dir, self.manifest.folder()];
        folders.map(Path::to_owned).to_vec()
    }

    pub(crate) fn fetcher(&self) -> Fetcher<'_> {
        Fetcher {
            host: self.host,
            cache: &self.cache,
            digests: &self.digests,
            reporter: self.reporter,
            client: &self.client,
            mirrors: &self.mirrors,
            remote: &self.remote,
            offline: self.settings.offline,
            checkout: self.manifest.folder(),
        }
    }

    pub(crate) fn jobs(&self) -> usize {
        self.settings
            .jobs
            .unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from))
    }

    /// A path as short as it can be shown.
    pub(crate) fn show<'p>(&self, path: &'p Path) -> std::path::Display<'p> {
        path.strip_prefix(&self.host.cwd).unwrap_or(path).display()
    }
}
