//! The builder `make`, for plain Makefiles and hand-written configure scripts.

mod database;

use std::path::Path;
use std::process::Command;

use underpin_base::{Error, Result, files};

use self::database::Makefile;
use super::context::{Context, NO_LEFTOVERS};
use super::makefile_text::MakefileText;
use super::switches::Feature;
use super::system::{BuildSystem, Phase, Retry, Step, Variant, folder_arguments};
use super::table::{self, Defines};
use super::work::INSTALL_PREFIX;
use super::{detect, switches};
use crate::manifest::builders::{BuilderName, LibraryKind};
use crate::manifest::{Manifest, raw};
use crate::store::{Input, input};
use crate::toolchain::ToolsWanted;

#[derive(Debug)]
pub(super) struct Make {
    configure: Vec<String>,
    vars: Defines,
    targets: Vec<String>,
    install_targets: Option<Vec<String>>,
}

fn reserved(name: &str) -> Option<&'static str> {
    match name {
        "CC" | "CXX" => Some("use `cc` and `cxx`, so that the compiler is part of the key"),
        "DESTDIR" | "PREFIX" | "prefix" => Some(table::FIXED_PREFIX),
        _ => None,
    }
}

impl Make {
    pub(super) fn read(raw: &raw::Dep, manifest: &Manifest, variant: Variant<'_>) -> Result<Self> {
        let own = raw.make.as_ref();
        let mut vars = table::defines(manifest, own.map(|own| &own.vars), reserved)?;
        vars.extend(table::defines(manifest, variant.tests.map(|tests| &tests.defines), reserved)?);
        let install_targets = own.and_then(|own| own.install_targets.as_ref());
        Ok(Self {
            configure: table::arguments(manifest, own.map(|own| &own.configure))?,
            vars,
            targets: table::targets(manifest, own.map(|own| &own.targets), variant)?,
            install_targets: install_targets
                .map(|list| table::targets(manifest, Some(list), Variant::default()))
                .transpose()?,
        })
    }

    /// Through a shell, which also runs a script that has no `#!` line or is not executable.
    fn script(context: &Context<'_>, rest: &str) -> Command {
        let mut command = context.in_source(Path::new("/bin/sh"));
        let name = detect::configure_script(&context.project).unwrap_or_default();
        command.arg("-c").arg(format!("chmod +x {name} && ./{name} {rest}")).arg(name);
        command
    }

    fn configure(&self, context: &Context<'_>) -> Step {
        let help = help(context);
        let mut command = Self::script(context, "\"$@\"");
        command.arg(format!("--prefix={INSTALL_PREFIX}"));
        let target = context.toolchain.target;
        command.args(
            (target.is_cross() && help.contains("--host"))
                .then(|| format!("--host={}", target.gnu_triple())),
        );
        command.args(folder_arguments(&help, &self.configure));
        command.args(switches::configure_arguments(&help, &self.configure, &context.wanted));
        command.args(self.configure.iter().map(|argument| context.work.fill_fixed(argument)));
        Step("configure", command)
    }

    /// make, with the prefix under each name that the Makefiles know it by.
    fn make(&self, context: &Context<'_>, makefile: &Makefile, prefix: &Path) -> Command {
        let mut command = context.in_source(context.tools.generator.program());
        command.args(makefile.prefixes().map(|name| format!("{name}={}", prefix.display())));
        command.args(makefile.fixed_folders().map(|(name, folder)| {
            format!("{name}={}", files::normalise(&prefix.join(folder)).display())
        }));
        command.args(
            makefile.switches(&context.wanted).map(|(name, value)| format!("{name}={value}")),
        );
        // make expands what it is given, and the manifest's text is meant as it is.
        command.args(self.vars.iter().map(|(name, value)| {
            format!("{name}={}", context.work.fill_fixed(value).replace('$', "$$"))
        }));
        command
    }

    /// Adds to make's database. Asking about a goal that does not exist runs only the recipes of included files.
    /// These may configure the project, so they wait until its switches are `known`.
    fn describe(&self, context: &Context<'_>, known: Option<&Makefile>) -> Step {
        let make =
            self.make(context, known.unwrap_or(&Makefile::default()), INSTALL_PREFIX.as_ref());
        let mut command = context.in_source(Path::new("/bin/sh"));
        command
            .args(["-c", "\"$@\" -pqrR underpin-no-goal >>\"$0\" 2>&1; :"])
            .arg(context.work.root.join("database.txt"));
        command.arg(make.get_program()).args(make.get_args());
        command.args(known.is_none().then_some("--eval=%: SHELL = false"));
        Step(if known.is_some() { "read the Makefile" } else { "read the options" }, command)
    }

    fn install_goals(&self, context: &Context<'_>, makefile: &Makefile) -> Vec<String> {
        let mut goals = makefile.present(&[
            "install",
            "install-dev",
            "install-headers",
            "install-lib",
            "install_lib",
        ]);
        if context.wanted.linkage != Some(LibraryKind::Static) {
            goals.extend(makefile.present(&["install-shared", "install-sharedlib"]));
        }
        self.install_targets.clone().unwrap_or(goals)
    }

    fn install(&self, context: &Context<'_>, makefile: &Makefile) -> Result<Vec<Step>> {
        let goals = self.install_goals(context, makefile);
        let (work, text) = (context.work, MakefileText::read(&context.work.source())?);
        let destdir = text.destdir();
        // An install target that takes no prefix would write into this machine's own folders.
        let is_confined = destdir.is_some() || makefile.prefixes().any(|name| text.uses(name));
        if goals.is_empty() || !is_confined && self.install_targets.is_none() {
            return Ok(Vec::new());
        }
        // Many install targets expect these.
        ["bin", "include", "lib"]
            .iter()
            .try_for_each(|name| fs_err::create_dir_all(work.installed().join(name)))?;
        let prefix = if destdir.is_some() { INSTALL_PREFIX.into() } else { work.installed() };
        let mut command = self.make(context, makefile, &prefix);
        command.args(destdir.map(|name| format!("{name}={}", work.destdir().display())));
        match self.goals(context, makefile) {
            // Install targets are rarely safe in parallel, so that is only for one that also compiles.
            None => command.arg(format!("-j{}", context.jobs)),
            Some(_) => {
                command.args(makefile.replaced_goal().map(|goal| format!("--old-file={goal}")))
            }
        };
        command.args(goals);
        Ok(vec![Step("install", command)])
    }

    /// `None` leaves compiling to the install target.
    fn goals(&self, context: &Context<'_>, makefile: &Makefile) -> Option<Vec<String>> {
        if self.targets.is_empty() {
            makefile.goals(&context.wanted)
        } else {
            Some(self.targets.clone())
        }
    }

    fn compile(
        &self,
        context: &Context<'_>,
        makefile: &Makefile,
        goals: &[String],
        jobs: usize,
    ) -> Step {
        let mut command = self.make(context, makefile, INSTALL_PREFIX.as_ref());
        command.arg(NO_LEFTOVERS).arg(format!("-j{jobs}")).args(goals);
        Step("compile", command)
    }
}

fn help(context: &Context<'_>) -> String {
    detect::text_of(&context.work.root.join("help.txt"))
}

fn makefile(context: &Context<'_>) -> Makefile {
    Makefile::parse(&detect::text_of(&context.work.root.join("database.txt")))
}

impl BuildSystem for Make {
    fn name(&self) -> BuilderName {
        BuilderName::Make
    }

    fn tools(&self) -> ToolsWanted {
        ToolsWanted { programs: &[], ninja: false, make: true }
    }

    fn inputs(&self) -> Vec<Input> {
        let mut inputs = Vec::from_iter(
            self.vars.iter().map(|(name, value)| Input::new(format!("make.vars {name}"), value)),
        );
        inputs.extend(Input::list("make.configure", &self.configure));
        inputs.extend(
            self.install_targets
                .iter()
                .map(|list| Input::new("make.install-targets", input::words(list))),
        );
        inputs
    }

    fn sets_linkage(&self) -> bool {
        self.vars.keys().chain(&self.configure).any(|name| switches::kind_of(name).is_some())
    }

    fn targets(&self) -> &[String] {
        &self.targets
    }

    fn steps(&self, phase: Phase<'_>, context: &Context<'_>) -> Result<Vec<Step>> {
        // Some scripts write their Makefile even when asked for help, so the source can tell only the first time.
        let configures = context.work.root.join("help.txt").exists()
            || detect::needs_configuring(&context.project);
        Ok(match phase {
            Phase::Prepare if configures => {
                let mut command = Self::script(context, "--help >\"$1\" 2>&1; :");
                command.arg(context.work.root.join("help.txt"));
                vec![Step("read the options", command)]
            }
            Phase::Prepare => vec![self.describe(context, None)],
            Phase::Configure => configures
                .then(|| self.configure(context))
                .into_iter()
                .chain([self.describe(context, Some(&makefile(context)))])
                .collect(),
            Phase::Compile => {
                let makefile = makefile(context);
                let goals = self.goals(context, &makefile);
                let goals = goals.or_else(|| context.takes_from_build.then(Vec::new));
                Vec::from_iter(
                    goals.map(|goals| self.compile(context, &makefile, &goals, context.jobs)),
                )
            }
            Phase::Install => self.install(context, &makefile(context))?,
            Phase::Test(filter) => {
                let makefile = makefile(context);
                let goal = makefile.present(&["check", "test"]).into_iter().next();
                let goal =
                    goal.ok_or_else(|| Error::new("the Makefile has no target `check` or `test`"))?;
                let Step(_, command) = self.compile(context, &makefile, &[goal], 1);
                Vec::from_iter(filter.takes_all().then_some(Step("test", command)))
            }
        })
    }

    /// Many Makefiles leave prerequisites out, and work only one job at a time or after the default goal.
    fn retry(&self, phase: Phase<'_>, context: &Context<'_>) -> Result<Option<Retry>> {
        let makefile = makefile(context);
        Ok(match (phase, self.goals(context, &makefile)) {
            (Phase::Compile, Some(goals)) if context.jobs > 1 => Some(Retry {
                steps: vec![self.compile(context, &makefile, &goals, 1)],
                note: "make has failed, and is run again with one job",
            }),
            (Phase::Install, None) => {
                let mut steps = vec![self.compile(context, &makefile, &[], context.jobs)];
                steps.extend(self.install(context, &makefile)?);
                let note = "installing has failed, and is tried again after the default goal";
                Some(Retry { steps, note })
            }
            _ => None,
        })
    }

    fn chosen(&self, context: &Context<'_>) -> Result<Vec<String>> {
        let mut chosen =
            switches::configure_arguments(&help(context), &self.configure, &context.wanted);
        for (name, value) in makefile(context).switches(&context.wanted) {
            if !self.vars.contains_key(name) {
                chosen.push(format!("{name}={value}"));
            }
        }
        Ok(chosen)
    }

    fn features(&self, context: &Context<'_>) -> Vec<Feature> {
        let mut features =
            switches::configure_features(&help(context), "make.configure", &self.configure);
        for (name, off) in makefile(context).features() {
            if self.vars.get(name).is_none_or(|given| given != off) {
                features.push(Feature::in_table("make.vars", name, format!("{off:?}")));
            }
        }
        features
    }

    fn install_hint(&self, context: &Context<'_>) -> Option<String> {
        let goals = self.install_goals(context, &makefile(context));
        (self.install_targets.is_none() && goals.len() > 1).then(|| {
            format!(
                "underpin chose `make {}`; `make.install-targets` names other goals",
                goals.join(" ")
            )
        })
    }
}
