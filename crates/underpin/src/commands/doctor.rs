//! `doctor`: checks what a build needs from this machine, and says how to fix what is wrong.
//! It asks the configured mirrors and remote cache, and never an upstream host.

use std::collections::BTreeSet;
use std::path::Path;

use underpin_base::report::count;
use underpin_base::{Error, Result, error, files};
use underpin_engine::fetch::Source;
use underpin_engine::install::{BuildOptions, Prefix, sdk_status};
use underpin_engine::plan::{Dep, Plan};
use underpin_engine::toolchain::Tools;
use underpin_source::Place;

use crate::cargo::graph::{Lock, Locked};
use crate::recipes::Recipe;
use crate::workspace::Workspace;

const BUILD_CRATES: [&str; 4] = ["autotools", "cc", "cmake", "nasm-rs"];

struct Doctor<'a> {
    workspace: &'a Workspace<'a>,
    /// Each subject, with what was found or what is wrong.
    findings: Vec<(String, Result<String>)>,
}

pub(crate) fn run(workspace: &Workspace<'_>) -> Result<()> {
    let selection = workspace.select(&workspace.settings.request)?;
    let mut doctor = Doctor { workspace, findings: Vec::new() };
    let cache = writable(&workspace.cache.root).and_then(|shown| {
        workspace.cache.create_work()?;
        Ok(shown)
    });
    let elsewhere = "set UNDERPIN_CACHE_DIR to a folder that you can write";
    doctor.note("cache", cache.map_err(|error| error.hint(elsewhere)));
    let prefix = Prefix::open(&workspace.prefix);
    let usable = prefix.as_ref().map_err(Error::clone).and_then(|prefix| {
        writable(files::folder_of(&prefix.path))
            .map_err(|error| error.hint("name another place with --prefix"))?;
        Ok(workspace.show(&prefix.path).to_string())
    });
    doctor.note("prefix", usable);
    for mirror in &workspace.mirrors {
        doctor.note("mirror", doctor.mirror(mirror));
    }
    if let Some(reached) = workspace.remote.prove() {
        let remedy = "check its address and credentials; `--remote-cache none` builds without it";
        doctor.note("remote cache", reached.map_err(|error| error.hint(remedy)));
    }
    doctor.programs();
    doctor.crates_with_c_code();
    match workspace.plan(selection) {
        Ok(plan) => doctor.plan(&plan, prefix.as_ref().ok()),
        Err(error) => doctor.note("build", Err(error)),
    }
    doctor.report()
}

/// Tries the nearest folder that exists, since the rest is made on first use.
fn writable(folder: &Path) -> Result<String> {
    let existing = folder.ancestors().find(|path| path.exists());
    let existing = existing.unwrap_or(folder);
    match tempfile::tempfile_in(existing) {
        Ok(_) => Ok(folder.display().to_string()),
        Err(error) => Err(error!("cannot write in {}: {}", existing.display(), error.kind())),
    }
}

impl Doctor<'_> {
    fn note(&mut self, subject: &str, finding: Result<String>) {
        self.findings.push((subject.to_owned(), finding));
    }

    fn program(&mut self, name: &str, package: &str) {
        let found = self.workspace.host.require(name, package);
        self.note(name, found.map(|path| path.display().to_string()));
    }

    fn programs(&mut self) {
        let Workspace { manifest, cargo, .. } = self.workspace;
        if cargo.root.join("Cargo.toml").exists() {
            self.program("cargo", "rustup");
        }
        if manifest.raw.project.sandbox {
            self.program("bwrap", "bubblewrap");
        }
        if manifest.raw.cargo.pkg_config.is_some() {
            self.program("pkg-config", "pkg-config");
        }
    }

    /// A crate that has a C build system among its dependencies compiles code that underpin has neither pinned nor hardened.
    fn crates_with_c_code(&mut self) {
        let Workspace { manifest, host, .. } = self.workspace;
        let lock = Lock::read(self.workspace);
        for Locked { name, version, source, dependencies, .. } in
            lock.map(|lock| lock.package).unwrap_or_default()
        {
            let recipe = Recipe::for_crate(&name);
            let compiles = dependencies
                .iter()
                .any(|need| BUILD_CRATES.contains(&need.split(' ').next().unwrap_or(need)));
            if !compiles
                || source.is_none() && recipe.is_none()
                || BUILD_CRATES.contains(&name.as_str())
            {
                continue;
            }
            let way = match recipe {
                None => "no recipe replaces it".to_owned(),
                Some(recipe) => {
                    match manifest.raw.deps.keys().find(|dep| recipe.is_called(dep.as_str())) {
                        Some(dep) => {
                            format!("`{} build` checks that it takes {dep} instead", host.command)
                        }
                        None => format!(
                            "the recipe {} replaces it: `{} add` an archive of that library",
                            recipe.name, host.command
                        ),
                    }
                }
            };
            self.note(
                &format!("crate {name} {version}"),
                Ok(format!("can compile C code of its own; {way}")),
            );
        }
    }

    fn mirror(&self, mirror: &Place) -> Result<String> {
        let workspace = self.workspace;
        match mirror {
            Place::Local(folder) if folder.is_dir() => {
                fs_err::read_dir(folder)?;
                Ok(mirror.to_string())
            }
            Place::Local(folder) => {
                let fetch =
                    format!("{} fetch --to {}", workspace.host.command, workspace.show(folder));
                Err(error!("{mirror} is not a folder")
                    .hint(format!("`{fetch}` makes it; or take it out of the mirrors")))
            }
            Place::Remote(_) if workspace.settings.offline => {
                Ok(format!("{mirror} is not tried, because of --offline"))
            }
            Place::Remote(url) => match workspace.client.reach(url.as_str()) {
                Ok(status) => Ok(format!("{mirror} answers {status}")),
                Err(error) => Err(error
                    .about(mirror)
                    .hint("check the address and any proxy, or take it out of the mirrors")),
            },
        }
    }

    fn plan(&mut self, plan: &Plan, prefix: Option<&Prefix>) {
        let tools =
            plan.units.iter().flat_map(|unit| &unit.tools).flat_map(|tools| &tools.identity);
        let tools = plan.toolchain.identity().iter().chain(tools);
        let mut seen = BTreeSet::new();
        for input in tools.filter(|input| seen.insert(input.name())) {
            self.note(&input.name().to_string(), Ok(input.shown().to_string()));
        }
        if let Some(pins) = &plan.toolchain.pins {
            let state = match pins.root.is_dir() {
                true => format!("installed in {}", pins.root.display()),
                false => "not installed yet; the first build installs it".to_owned(),
            };
            self.note("pinned toolchain", Ok(state));
        }
        let mut recipes = plan.all_deps().filter_map(Dep::compile);
        if let Some(recipe) = recipes.find(|recipe| recipe.stated().is_none()) {
            // The plan does without CMake for a source that it has not seen, and most sources need it.
            let Workspace { host, cache, .. } = self.workspace;
            if let Err(error) =
                Tools::find(recipe.builders[0].tools(), &plan.toolchain, host, cache)
            {
                self.note(
                    "build",
                    Err(error.hint("a dependency that needs no CMake can say so with `builder`")),
                );
            }
        }
        let mut sources = plan.all_deps().filter_map(Dep::source);
        if sources.any(|patched| matches!(patched.source, Source::Git(_))) {
            self.program("git", "git");
        }
        // Waivers only take flags away, so the longest list is the nearest to the defaults.
        let flags = plan.units.iter().map(|unit| &unit.flags.compile);
        if let Some(flags) = flags.max_by_key(|flags| flags.len()) {
            self.note("flags", Ok(flags.join(" ")));
        }
        let installer = self.workspace.installer(plan, &BuildOptions::default());
        for (unit, state) in plan.units.iter().zip(super::graph::states(&installer, prefix)) {
            let why = sdk_status(&unit.dep).map(|(_, why)| format!(": {why}"));
            self.note(&unit.dep.title(), Ok(format!("{state}{}", why.unwrap_or_default())));
        }
    }

    fn report(self) -> Result<()> {
        let mut problems = 0;
        for (subject, finding) in self.findings {
            problems += usize::from(finding.is_err());
            let (mark, text) = match finding {
                Ok(text) => ("ok  ", text),
                Err(error) => ("FAIL", error.to_string().replace('\n', "\n      ")),
            };
            (self.workspace.reporter).data(format!("{mark}  {subject}: {text}"))?;
        }
        match problems {
            0 => Ok(()),
            _ => Err(Error::new(count(problems, "check failed", "checks failed"))),
        }
    }
}
