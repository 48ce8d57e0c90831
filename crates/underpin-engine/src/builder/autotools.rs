//! The Autotools builder.

use std::path::Path;
use std::process::Command;

use underpin_base::{Error, Result, files, process};

use super::context::Context;
use super::system::{BuildSystem, Phase, Step, Variant};
use super::work::{INSTALL_PREFIX, WRAPPER};
use super::{flags, table};
use crate::manifest::{Manifest, raw};
use crate::store::{Input, input};
use crate::toolchain::ToolsWanted;

#[derive(Debug, Clone)]
pub struct Autotools {
    arguments: Vec<String>,
    targets: Vec<String>,
    autoreconf: bool,
}

impl Autotools {
    pub(super) fn read(raw: &raw::Dep, manifest: &Manifest, variant: Variant<'_>) -> Result<Self> {
        let own = raw.autotools.as_ref();
        let mut arguments = Vec::new();
        for argument in own.iter().flat_map(|own| &own.args) {
            let name = argument.get_ref().split('=').next().unwrap_or_default();
            table::check_variable(manifest, name, argument)?;
            arguments.push(argument.get_ref().clone());
        }
        let targets = table::targets(manifest, own.map(|own| &own.targets), variant)?;
        Ok(Self { arguments, targets, autoreconf: own.is_some_and(|own| own.autoreconf) })
    }

    fn configure(&self, context: &Context<'_>) -> Result<Command> {
        let Context { toolchain, work, flags, .. } = context;
        let mut command = context.command(Path::new("/bin/sh"));
        // A relative path keeps the work folder's name out of what the project records.
        command.arg(files::relative(&work.build(), &context.project).join("configure"));
        command
            .args([format!("--prefix={INSTALL_PREFIX}"), format!("--libdir={INSTALL_PREFIX}/lib")]);
        command.args(["--disable-option-checking", "--enable-shared", "--disable-static"]);
        command.args(["--disable-maintainer-mode", "--disable-dependency-tracking"]);
        command.args(
            toolchain
                .target
                .is_cross()
                .then(|| format!("--host={}", toolchain.target.gnu_triple())),
        );
        command.args(self.arguments.iter().map(|argument| work.fill(argument)));

        // The wrapper is found on PATH, and the scripts split CC at spaces.
        for (variable, compiler) in
            [("CC", Some(&toolchain.programs.cc)), ("CXX", toolchain.programs.cxx.as_ref())]
        {
            let Some(compiler) = compiler else { continue };
            let program = compiler.program.display().to_string();
            if !process::is_plain(&program) {
                return Err(Error::new(format!(
                    "configure scripts cannot run a compiler at a path like {program}"
                ))
                .hint("link it to a plainer one"));
            }
            let arguments = flags::flag_string(&compiler.arguments, work)?;
            let wrapped =
                format!("{} {WRAPPER} {program} {arguments}", files::name_of(&work.wrapper()));
            command.env(variable, wrapped.trim_end());
        }
        for (variable, flags) in
            [("CFLAGS", &flags.c), ("CXXFLAGS", &flags.cxx), ("LDFLAGS", &flags.link)]
        {
            command.env(variable, flags::flag_string(flags, work)?);
        }
        let includes =
            context.search.includes.iter().map(|folder| format!("-isystem{}", folder.display()));
        command.env("CPPFLAGS", includes.collect::<Vec<String>>().join(" "));
        command.env("AR", toolchain.archiver()).env("CONFIG_SITE", "/dev/null");
        Ok(command)
    }
}

impl BuildSystem for Autotools {
    fn name(&self) -> &'static str {
        "autotools"
    }

    fn project_file(&self) -> &'static str {
        if self.autoreconf { "configure.ac" } else { "configure" }
    }

    /// A release tarball brings its own configure script.
    fn tools(&self) -> ToolsWanted {
        const AUTORECONF: &[(&str, &str)] = &[("autoreconf", "autoconf"), ("automake", "automake")];
        ToolsWanted {
            programs: if self.autoreconf { AUTORECONF } else { &[] },
            ninja: false,
            make: true,
        }
    }

    fn inputs(&self) -> Vec<Input> {
        let arguments = Input::new("autotools.args", input::words(&self.arguments));
        Vec::from_iter((!self.arguments.is_empty()).then_some(arguments))
    }

    fn targets(&self) -> &[String] {
        &self.targets
    }

    fn steps(&self, phase: Phase<'_>, context: &Context<'_>) -> Result<Vec<Step>> {
        Ok(match phase {
            Phase::Configure => {
                let mut autoreconf = context.command(context.program());
                autoreconf.current_dir(&context.project).args(["--force", "--install"]);
                let first = self.autoreconf.then_some(Step("autoreconf", autoreconf));
                first.into_iter().chain([Step("configure", self.configure(context)?)]).collect()
            }
            Phase::Compile => vec![Step("compile", context.generate(&self.targets))],
            Phase::Install => {
                let mut make = context.command(context.tools.generator.program());
                make.arg("install").arg(format!("DESTDIR={}", context.work.destdir().display()));
                vec![Step("install", make)]
            }
            // `make check` has no way to pick tests that all projects share.
            Phase::Test(filter) => {
                let wanted = filter.name.is_none() && filter.suite != Some("system");
                vec![Step("test", context.generate(&[if wanted { "check" } else { "all" }]))]
            }
        })
    }

    fn tracks_commands(&self) -> bool {
        false
    }
}
