//! Reads the arguments and the environment, which nothing else does, and runs the command.

mod args;
mod cache;
mod examples;
mod flags;
#[cfg(test)]
mod manual;
mod package;
mod relevance;

use std::ffi::OsString;
use std::io::IsTerminal;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches};
use underpin_base::report::Verbosity;
use underpin_base::{Host, Reporter, Result, files, guardian, process, secret};
use underpin_engine::builder::TestFilter;
use underpin_engine::plan::{Instrument, Request};
use underpin_engine::wrapper::{Wrapper, outer_jobserver};

use self::args::{Cli, Command, Patch, Shared, Toolchain};
use self::flags::{building, install};
use crate::cargo::Remap;
use crate::commands;
use crate::commands::abi::AbiFlags;
use crate::commands::deps::InstallOptions;
use crate::commands::repro::ReproFlags;
use crate::workspace::{Settings, Workspace};

pub(crate) fn main() -> ExitCode {
    let arguments: Vec<OsString> = std::env::args_os().collect();
    let plain = Reporter::new(Verbosity::Normal, false, false);
    let status = capture_host().and_then(|host| {
        // This program is also started by builds, in roles that users never ask for.
        if let Some(wrapper) = Wrapper::of_this_process(&host, &plain) {
            return wrapper.run(arguments.get(1..).unwrap_or_default());
        }
        let first = arguments.get(1).and_then(|first| first.to_str()).unwrap_or_default();
        match (first, Remap::inherited(&host, first)) {
            (guardian::ARGUMENT, _) => guardian::guard().map(|()| 0).map_err(Into::into),
            (_, Some(remap)) => Err(remap.exec(&arguments[1..])),
            _ => Ok(run(&host, &arguments)),
        }
    });
    ExitCode::from(status.inspect_err(|error| plain.error(error)).unwrap_or(1))
}

fn capture_host() -> Result<Host> {
    let program = std::env::current_exe()?;
    Ok(Host {
        variables: std::env::vars_os().collect(),
        cwd: std::env::current_dir()?,
        command: if files::name_of(&program) == "xtask" { "cargo xtask" } else { "underpin" },
        program,
    })
}

fn run(host: &Host, arguments: &[OsString]) -> u8 {
    process::guard_children();
    // Only help and errors show the examples and the choice of flags, so other runs do not prepare them.
    let matches = Cli::command().try_get_matches_from(arguments).or_else(|_| {
        let described = examples::add_to(relevance::hide_unused(Cli::command()), host.command);
        described.bin_name(host.command).try_get_matches_from(arguments)
    });
    let parsed = matches.and_then(|matches| Ok((Cli::from_arg_matches(&matches)?, matches)));
    let (Cli { command, shared }, matches) = match parsed {
        Ok(parsed) => parsed,
        Err(usage) => {
            let (text, masked) = (usage.to_string(), secret::mask(&usage.to_string()));
            if usage.use_stderr() && masked != text {
                Reporter::new(Verbosity::Normal, false, false).note(masked.trim_end());
            } else {
                _ = usage.print();
            }
            return if usage.use_stderr() { 2 } else { 0 };
        }
    };
    let verbosity = match (shared.quiet, shared.verbose) {
        (true, _) => Verbosity::Quiet,
        (_, 0) => Verbosity::Normal,
        _ => Verbosity::Verbose,
    };
    let terminal = std::io::stderr().is_terminal() && host.text("TERM") != Some("dumb");
    let colour = terminal && host.variable("NO_COLOR").is_none();
    let reporter = Reporter::new(verbosity, terminal && host.variable("CI").is_none(), colour);
    let done = relevance::refuse_harmful(&matches)
        .and_then(|()| dispatch(host, &reporter, &settings(host, shared, &command), command));
    match done {
        Ok(()) => 0,
        Err(error) => {
            reporter.error(&error);
            error.exit_status()
        }
    }
}

fn settings(host: &Host, shared: Shared, command: &Command) -> Settings {
    let deps = match command {
        Command::Deps { names, .. }
        | Command::Fetch { names, .. }
        | Command::Graph { names, .. }
        | Command::Repro(ReproFlags { names, .. })
        | Command::Abi { flags: AbiFlags { names, .. }, .. }
        | Command::Explain { names, .. } => names.clone(),
        Command::Shell { dep, .. } | Command::Log { dep } => vec![dep.clone()],
        _ => Vec::new(),
    };
    let instrument = match command {
        Command::Deps { variant, .. }
        | Command::Build { variant, .. }
        | Command::Test { variant, .. }
        | Command::Explain { variant, .. }
        | Command::Shell { variant, .. } => Instrument {
            debug: variant.debug,
            coverage: variant.coverage,
            sanitizers: variant.sanitize.iter().copied().collect(),
        },
        _ => Instrument::default(),
    };
    Settings {
        outer_jobserver: outer_jobserver(host),
        manifest: shared.manifest,
        request: Request {
            deps,
            platform: shared.platform,
            product: shared.product,
            options: shared.options,
            instrument,
            host_toolchain: shared.toolchain.is_some(),
        },
        target: shared.target,
        sysroot: shared.sysroot,
        toolchain_file: shared.toolchain_file,
        prefix: shared.prefix.or_else(|| host.path("UNDERPIN_PREFIX")),
        mirrors: shared
            .mirrors
            .into_iter()
            .chain(host.text("UNDERPIN_MIRROR").map(str::to_owned))
            .collect(),
        remote: shared.remote.settings(host),
        offline: shared.offline,
        jobs: shared.jobs.map(usize::from),
        cargo: match command {
            Command::Build { cargo, .. } | Command::Test { cargo, .. } => cargo.clone(),
            _ => Default::default(),
        },
    }
}

fn dispatch(host: &Host, reporter: &Reporter, settings: &Settings, command: Command) -> Result<()> {
    let open = || Workspace::open(host, reporter, settings);
    match command {
        Command::Deps { install: flags, .. } => {
            commands::deps::run(&open()?, &install(host, flags))
        }
        Command::Test { filter, suite, no_run, install: flags, .. } => {
            let suite =
                ["unit", "system"].into_iter().find(|known| suite.as_deref() == Some(known));
            commands::test::run(
                &open()?,
                &install(host, flags),
                &TestFilter { suite, name: filter },
                no_run,
            )
        }
        Command::Shell { dep, command, .. } => commands::shell::run(&open()?, &dep, &command),
        Command::Exec { building: flags, command } => {
            let options =
                InstallOptions { building: building(host, flags), ..InstallOptions::default() };
            commands::exec::run(&open()?, &options, &command)
        }
        Command::Log { dep } => commands::log::run(&open()?, &dep),
        Command::Build { install: flags, .. } => {
            commands::build::run(&open()?, &install(host, flags))
        }
        Command::Fetch { to, .. } => commands::fetch::run(&open()?, to.as_deref()),
        Command::Audit { paths, json } => {
            commands::audit::run(host, reporter, settings, &paths, json)
        }
        Command::Explain { json, .. } => commands::explain::run(&open()?, json),
        Command::Lock { building: flags } => commands::lock::run(&open()?, building(host, flags)),
        Command::Repro(flags) => commands::repro::run(open()?, &flags),
        Command::Sbom(flags) => commands::sbom::run(&open()?, flags),
        Command::Package(flags) => flags.run(&open()?),
        Command::Env(flags) => flags.run(&open()?),
        Command::Clean(flags) => flags.run(&open()?),
        Command::Cache(command) => command.run(host, reporter, settings),
        Command::Toolchain(Toolchain::Update) => commands::toolchain::update(&open()?),
        Command::Toolchain(Toolchain::Install) => commands::toolchain::install(&open()?),
        Command::Patch(Patch::Edit { dep }) => commands::patch::edit(&open()?, &dep),
        Command::Patch(Patch::Save { dep, name, add }) => {
            commands::patch::save(&open()?, &dep, &name, &add)
        }
        Command::Patch(Patch::Discard { dep }) => commands::patch::discard(&open()?, &dep),
        Command::Patch(Patch::Refresh { dep }) => commands::patch::refresh(&open()?, &dep),
        Command::Init(flags) => commands::init::run(host, reporter, settings, flags),
        Command::Add(flags) => commands::add::run(&open()?, flags),
        Command::Update(flags) => commands::update::run(&open()?, &flags),
        Command::Abi { flags, building: how } => {
            commands::abi::run(&open()?, &flags, building(host, how))
        }
        Command::Doctor => commands::doctor::run(&open()?),
        Command::Graph { dot, .. } => commands::graph::run(&open()?, dot),
        Command::Completions { shell } => {
            commands::completions::run(reporter, shell, Cli::command())
        }
    }
}
