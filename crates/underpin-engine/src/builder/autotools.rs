//! The Autotools builder.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use underpin_base::{Result, files};

use super::context::Context;
use super::makefile_text::MakefileText;
use super::switches::{self, Feature, Wanted};
use super::system::{BuildSystem, Builder, Phase, Step, Variant, folder_arguments};
use super::work::INSTALL_PREFIX;
use super::{detect, flags, table};
use crate::manifest::builders::{BuilderName, LibraryKind};
use crate::manifest::{Manifest, raw};
use crate::store::Input;
use crate::toolchain::ToolsWanted;

#[derive(Debug, Clone)]
pub(super) struct Autotools {
    arguments: Vec<String>,
    targets: Vec<String>,
    autoreconf: bool,
}

impl Autotools {
    pub(super) fn read(raw: &raw::Dep, manifest: &Manifest, variant: Variant<'_>) -> Result<Self> {
        let own = raw.autotools.as_ref();
        let arguments = table::arguments(manifest, own.map(|own| &own.args))?;
        let targets = table::targets(manifest, own.map(|own| &own.targets), variant)?;
        Ok(Self { arguments, targets, autoreconf: own.is_some_and(|own| own.autoreconf) })
    }

    /// Makefiles that Automake did not write rarely work outside the source.
    fn folder(context: &Context<'_>) -> PathBuf {
        let is_plain = !context.project.join("Makefile.am").exists()
            && context.project.join("Makefile.in").exists();
        if is_plain && !context.takes_from_build {
            context.project.clone()
        } else {
            context.work.build()
        }
    }

    fn step(context: &Context<'_>, step: &'static str, mut command: Command) -> Vec<Step> {
        command.current_dir(Self::folder(context));
        vec![Step(step, command)]
    }

    /// Autoconf's scripts know both spellings of each option, and list only one.
    fn help(context: &Context<'_>) -> String {
        let help = detect::text_of(&context.project.join("configure"));
        let negated = help.replace("--enable-", "--disable-").replace("--with-", "--without-");
        format!("{help}\n{negated}")
    }

    fn configure(&self, context: &Context<'_>) -> Result<Command> {
        let Context { toolchain, work, flags, .. } = context;
        let mut command = context.command(Path::new("/bin/sh"));
        // A relative path keeps the work folder's name out of what the project records.
        let way = files::relative(&Self::folder(context), &context.project);
        command.arg(if way.as_os_str().is_empty() {
            "./configure".into()
        } else {
            way.join("configure")
        });
        command
            .args([format!("--prefix={INSTALL_PREFIX}"), format!("--libdir={INSTALL_PREFIX}/lib")]);
        command.args(folder_arguments(&Self::help(context), &self.arguments));
        command.arg("--disable-option-checking").args(self.chosen(context)?);
        // Manuals that have no option must not need Texinfo.
        command.envs((!context.env.contains_key("MAKEINFO")).then_some(("MAKEINFO", "true")));
        command.args(["--disable-maintainer-mode", "--disable-dependency-tracking"]);
        command.args(
            toolchain
                .target
                .is_cross()
                .then(|| format!("--host={}", toolchain.target.gnu_triple())),
        );
        command.args(self.arguments.iter().map(|argument| work.fill_fixed(argument)));

        command.envs(context.compiler_variables());
        for (variable, flags) in
            [("CFLAGS", &flags.compile), ("CXXFLAGS", &flags.compile), ("LDFLAGS", &flags.link)]
        {
            command.env(variable, flags::flag_string(flags, work)?);
        }
        command.env("AR", toolchain.archiver()).env("CONFIG_SITE", "/dev/null");
        Ok(command)
    }
}

impl BuildSystem for Autotools {
    fn name(&self) -> BuilderName {
        BuilderName::Autotools
    }

    /// The same, with `autoreconf` if the source lacks what that generates.
    fn fitted_to(&self, project: &Path) -> Option<Builder> {
        let autoreconf = self.autoreconf || detect::needs_autoreconf(project);
        Some(Arc::new(Self { autoreconf, ..self.clone() }))
    }

    /// A release tarball brings its own configure script.
    fn tools(&self) -> ToolsWanted {
        const GENERATORS: &[(&str, &str)] = &[("autoreconf", "autoconf"), ("automake", "automake")];
        ToolsWanted {
            programs: if self.autoreconf { GENERATORS } else { &[] },
            ninja: false,
            make: true,
        }
    }

    fn inputs(&self) -> Vec<Input> {
        Vec::from_iter(Input::list("autotools.args", &self.arguments))
    }

    fn sets_linkage(&self) -> bool {
        self.arguments.iter().any(|argument| switches::kind_of(argument).is_some())
    }

    fn targets(&self) -> &[String] {
        &self.targets
    }

    fn chosen(&self, context: &Context<'_>) -> Result<Vec<String>> {
        let kinds = match context.wanted.linkage {
            Some(LibraryKind::Static) => ["--disable-shared", "--enable-static"],
            _ => ["--enable-shared", "--disable-static"],
        };
        let mut chosen = Vec::from(kinds.map(str::to_owned));
        chosen.retain(|option| !switches::is_given(option, &self.arguments));
        let extras = Wanted { linkage: None, ..context.wanted.clone() };
        chosen.extend(switches::configure_arguments(
            &Self::help(context),
            &self.arguments,
            &extras,
        ));
        Ok(chosen)
    }

    fn features(&self, context: &Context<'_>) -> Vec<Feature> {
        switches::configure_features(&Self::help(context), "autotools.args", &self.arguments)
    }

    fn steps(&self, phase: Phase<'_>, context: &Context<'_>) -> Result<Vec<Step>> {
        Ok(match phase {
            Phase::Prepare if self.autoreconf => {
                let mut autoreconf = context.command(context.program());
                autoreconf.current_dir(&context.project).args(["--force", "--install"]);
                let macros = [context.work.tools(), context.work.needs()]
                    .map(|root| root.join("share/aclocal"));
                autoreconf.envs(
                    (!context.env.contains_key("ACLOCAL_PATH"))
                        .then(|| ("ACLOCAL_PATH", flags::joined(&macros, ":"))),
                );
                // By GNU's rules a missing NEWS or README file is an error.
                let lacks = |name: &&str| !context.project.join(name).exists();
                if ["NEWS", "README", "AUTHORS", "ChangeLog"].iter().any(lacks) {
                    autoreconf.env("AUTOMAKE", "automake --foreign");
                }
                vec![Step("autoreconf", autoreconf)]
            }
            Phase::Prepare => Vec::new(),
            Phase::Configure => Self::step(context, "configure", self.configure(context)?),
            Phase::Compile => Self::step(context, "compile", context.generate(&self.targets)),
            Phase::Install => {
                let mut make = context.command(context.tools.generator.program());
                let name =
                    MakefileText::read(&Self::folder(context))?.destdir().unwrap_or("DESTDIR");
                make.arg("install").arg(format!("{name}={}", context.work.destdir().display()));
                Self::step(context, "install", make)
            }

            Phase::Test(filter) => Self::step(
                context,
                "test",
                context.generate(&[if filter.takes_all() { "check" } else { "all" }]),
            ),
        })
    }
}
