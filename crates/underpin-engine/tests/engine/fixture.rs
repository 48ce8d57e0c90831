//! Every value of the engine that these tests put together, so that a new field is added once.

use std::collections::BTreeSet;
use std::path::PathBuf;

use underpin_base::elf::Kind;
use underpin_base::{Digests, Elf, Host, Result, Target, files};
use underpin_engine::audit::Audit;
use underpin_engine::cache::Cache;
use underpin_engine::manifest::local::Local;
use underpin_engine::manifest::{FILE_NAME, Manifest, Policy};
use underpin_engine::plan::{Dep, Plan, Planner, Request, Selection};
use underpin_engine::toolchain::TargetSetup;

/// A checkout and a cache in a temporary folder, and what a command line would add to them.
pub(crate) struct Project {
    _folder: tempfile::TempDir,
    pub(crate) host: Host,
    pub(crate) request: Request,
    pub(crate) epoch: u64,
}

impl Project {
    pub(crate) fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = files::resolve(folder.path()).unwrap();
        let variables = [("HOME".into(), root.clone().into())].into();
        let host = Host { variables, cwd: root, program: "underpin".into(), command: "underpin" };
        let mut project = Self { _folder: folder, host, request: Request::default(), epoch: 1 };
        project.set("PATH", &std::env::var("PATH").unwrap());
        project
    }

    pub(crate) fn set(&mut self, variable: &str, value: &str) {
        self.host.variables.insert(variable.into(), value.into());
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.host.cwd.join(name)
    }

    pub(crate) fn write(&self, name: &str, text: &str) -> PathBuf {
        files::replace(&self.path(name), text.as_bytes()).unwrap();
        self.path(name)
    }

    /// Needs no compiler.
    pub(crate) fn deps(&self, manifest: &str) -> Result<Vec<Dep>> {
        self.with_planner(manifest, |planner, selection| planner.deps(&selection))
    }

    /// Asks the host's compiler and build tools what they are, and builds nothing with them.
    pub(crate) fn plan(&self, manifest: &str) -> Plan {
        let plan = self.with_planner(manifest, |planner, selection| planner.plan(selection));
        plan.unwrap_or_else(|error| panic!("{error}\nin:\n{manifest}"))
    }

    fn with_planner<T>(
        &self,
        text: &str,
        work: impl FnOnce(&Planner<'_>, Selection) -> Result<T>,
    ) -> Result<T> {
        let manifest = Manifest::parse(&self.path(FILE_NAME), text)?;
        let planner = Planner {
            manifest: &manifest,
            local: &Local::read(&manifest, &self.host)?,
            host: &self.host,
            cache: &Cache::find(&self.host, None)?,
            digests: &Digests::load(self.path("digests.json")),
            setup: &TargetSetup::default(),
            epoch: self.epoch,
            outputs: Vec::new(),
        };
        work(&planner, Selection::new(&manifest, &self.request, Target::host()?)?)
    }
}

/// The keys that pin an archive, which no test fetches. Each digit is another archive.
pub(crate) fn archive(digit: char) -> String {
    let hash = digit.to_string().repeat(64);
    format!("version = '1.2.3'\nurl = 'demo-{{version}}.tar.gz'\nsha256 = '{hash}'\n")
}

/// What an [`Audit`] borrows.
#[derive(Default)]
pub(crate) struct Auditor {
    pub(crate) policy: Policy,
    pub(crate) provided: BTreeSet<String>,
    pub(crate) private_paths: Vec<PathBuf>,
}

impl Auditor {
    pub(crate) fn audit(&self) -> Audit<'_> {
        let Self { policy, provided, private_paths } = self;
        Audit { policy, target: Target::host().unwrap(), provided, private_paths }
    }
}

/// A shared library that passes every rule.
pub(crate) fn hardened_library() -> Elf {
    let import = |name: &str| (name.to_owned(), Some("GLIBC_2.17".to_owned()));
    Elf {
        machine: Target::host().unwrap().arch.machine,
        kind: Kind::Relocatable,
        dynamic: true,
        needed: vec!["libc.so.6".to_owned()],
        runpath: runpath("$ORIGIN:${ORIGIN}/../lib"),
        relro: true,
        bind_now: true,
        control_flow: true,
        imports: vec![import("__stack_chk_fail"), import("__memcpy_chk")],
        ..Elf::default()
    }
}

pub(crate) fn runpath(text: &str) -> Option<underpin_base::elf::Runpath> {
    let text = text.to_owned();
    Some(underpin_base::elf::Runpath { text, offset: 0, is_inherited: false })
}
