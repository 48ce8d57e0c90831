//! What getting a plan's artifacts starts from, and what it ends in.

use std::path::{Path, PathBuf};

use serde::Serialize;
use underpin_base::digests::changed_during_run;
use underpin_base::{Error, Name, Result, Sha256, Task};

use crate::audit::{self, Audit, Verdict};
use crate::fetch::{Fetched, Fetcher};
use crate::host_files::HostFiles;
use crate::plan::{Machine, Plan, Unit};
use crate::runner::{Runner, Sandbox};
use crate::store::{Artifact, Entry, Store};
use crate::toolchain::Toolchain;
use crate::wrapper::{Launcher, Slots};

pub(super) const TRANSFERS_AT_ONCE: usize = 4;

#[derive(Debug, Default, Clone)]
pub struct BuildOptions {
    pub sandbox: bool,
    pub keep_going: bool,
    /// Reuse no build tree, and no result that came from one.
    pub only_clean: bool,
    /// Take nothing from the remote cache, because the results must be this machine's own work.
    pub only_own: bool,
    /// The dependencies to build from scratch, whatever is stored.
    pub rebuild: Vec<Name>,
    pub launcher: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Fresh,
    Restored,
    Built,
    /// These two are for prebuilt SDKs.
    Found,
    Absent,
}

#[derive(Debug)]
pub struct Outcome {
    pub artifact: Artifact,
    pub status: Status,
    pub reason: String,
    pub(super) digest: Sha256,
}

impl Outcome {
    pub(super) fn new(artifact: Artifact, status: Status, reason: String) -> Self {
        Self { digest: artifact.output.digest(), artifact, status, reason }
    }
}

pub struct Installer<'a> {
    pub plan: &'a Plan,
    /// With the caches, the host and the reporter.
    pub fetcher: Fetcher<'a>,
    pub options: BuildOptions,
    pub jobs: usize,
    pub outer_jobserver: Option<&'a Path>,
    /// The manifest's path, which tells checkouts apart.
    pub manifest: &'a Path,
    /// The folders of this machine that no installed file may mention.
    pub private_paths: Vec<PathBuf>,
    pub host_files: HostFiles<'a>,
}

impl<'a> Installer<'a> {
    pub(super) fn store(&self) -> Store<'a> {
        Store(self.fetcher.cache)
    }

    pub(super) fn title(&self, unit: &Unit) -> String {
        unit.dep.title() + if unit.machine == Machine::Build { " (tool)" } else { "" }
    }

    pub(super) fn task(&self, unit: &Unit) -> Task<'a> {
        self.fetcher.reporter.task(self.title(unit))
    }

    pub fn fetch(&self, unit: &Unit, task: &Task<'_>) -> Result<Fetched> {
        let source = unit.dep.source().ok_or_else(|| Error::new("a prebuilt SDK has no source"))?;
        let fetched = self.fetcher.source(source, unit.hashes.folder.as_ref(), task)?;
        let mut patches = fetched.patches.iter().zip(&unit.hashes.patches);
        match patches.find(|(loaded, planned)| Sha256::of(&loaded.bytes) != **planned) {
            Some((loaded, _)) => Err(changed_during_run(&loaded.patch.name)),
            None => Ok(fetched),
        }
    }

    /// Fails if the entry was built as another version, and the manifest's address has other bytes.
    pub(super) fn check_version(&self, unit: &Unit, entry: &Entry, task: &Task<'_>) -> Result<()> {
        let Some(pinned) = unit.dep.archive() else { return Ok(()) };
        self.fetcher.check_version(pinned, entry.version.as_deref(), task)
    }

    /// Fails if the unit is an SDK whose files are no longer those that the plan has hashed.
    pub(super) fn check_sdk(&self, unit: &Unit) -> Result<()> {
        match unit.dep.sdk() {
            Some(sdk) if Some(sdk.sha256(self.fetcher.digests)?) != unit.hashes.sdk => {
                Err(changed_during_run(format!("the SDK in {}", sdk.root.display())))
            }
            _ => Ok(()),
        }
    }

    /// Makes sure that the programs of a toolchain are on this machine.
    pub fn provide(&self, toolchain: &Toolchain) -> Result<()> {
        toolchain.pins.iter().try_for_each(|pins| pins.install(&self.fetcher))
    }

    pub fn runner(&self) -> Result<Runner<'_>> {
        let (Fetcher { host, cache, reporter, .. }, options) = (&self.fetcher, &self.options);
        let launcher = options.launcher.as_ref().or(self.plan.toolchain.launcher.as_ref());
        if options.sandbox && launcher.is_some() {
            return Err(Error::new(
                "a compiler launcher cannot reach its cache or servers from the sandbox",
            )
            .hint("use one or the other"));
        }
        Ok(Runner {
            host,
            cache,
            reporter,
            epoch: self.plan.epoch,
            launcher: launcher
                .map(|setting| Launcher::new(setting, host, &self.plan.toolchain))
                .transpose()?,
            slots: Slots::new(self.jobs, self.outer_jobserver, cache)?,
            sandbox: options.sandbox.then(|| Sandbox::start(host)).transpose()?,
            host_files: &self.host_files,
        })
    }

    pub(super) fn audit(
        &self,
        unit: &Unit,
        artifact: &Artifact,
        needs: &[(&Name, &Artifact)],
        task: &Task<'_>,
    ) -> Result<()> {
        let outputs = needs.iter().map(|(_, need)| &need.output).chain([&artifact.output]);
        let audit = Audit {
            policy: &unit.dep.policy,
            target: unit.toolchain.target,
            provided: &audit::provided_by(outputs),
            private_paths: &self.private_paths,
        };
        let reports = audit.artifact(artifact)?;
        for (rule, reason) in &unit.dep.policy.waivers {
            task.note(format!("{rule} is waived: {}", reason.0));
        }
        for report in &reports {
            for (rule, verdict) in &report.checks {
                if let Verdict::Warned(cause) = verdict {
                    task.warn(format!("{}: {rule}: {cause}", report.path));
                }
            }
        }
        audit::enforce(&reports, &format!("deps.{}", unit.dep.name))
    }
}
