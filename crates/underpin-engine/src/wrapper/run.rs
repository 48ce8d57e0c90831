//! Runs one command of a build in the role that the wrapper was started for.

use std::ffi::{OsStr, OsString};
use std::io::Seek;
use std::path::Path;
use std::process::{Command, ExitStatus};

use underpin_base::{Error, Host, Reporter, Result, files, process};

use super::command_line::{Action, CommandLine};
use super::diagnose::{self, Cause};
use super::harden::Invocation;
use super::helpers;
use super::launcher::Launcher;
use super::record::Record;
use super::settings::{HINT, Role, StepSettings, VARIABLE, WRAPPER, WrapperSettings};
use super::trace::Trace;
use crate::toolchain::Compiler;

const REFUSAL: &str = "refused-program";

/// Why a step ran into a program that cannot run, if it did. A build may ignore that program's failure.
pub fn refusal(work: &Path) -> Option<String> {
    fs_err::read_to_string(work.join(REFUSAL)).ok()
}

pub struct Wrapper<'a> {
    host: &'a Host,
    reporter: &'a Reporter,
    name: String,
    settings: WrapperSettings,
    step: StepSettings,
}

impl<'a> Wrapper<'a> {
    /// `None` unless this process was started through one of a build's links.
    pub fn of_this_process(host: &'a Host, reporter: &'a Reporter) -> Option<Self> {
        let link = Path::new(rustix::param::linux_execfn().to_str().ok()?);
        let settings = files::read_json(&link.with_file_name(WrapperSettings::FILE))?;
        let step = host.text(VARIABLE).and_then(|json| serde_json::from_str(json).ok());
        Some(Self {
            host,
            reporter,
            name: files::name_of(link),
            settings,
            step: step.unwrap_or_default(),
        })
    }

    /// Returns the exit status.
    pub fn run(&self, arguments: &[OsString]) -> Result<u8> {
        let (role, arguments) = match (self.settings.roles.get(&self.name), arguments) {
            (Some(role), _) => (role.clone(), arguments),
            (None, [mark, language, program, rest @ ..]) if mark == WRAPPER => {
                let own = Path::new(program).strip_prefix(&self.settings.bin).ok();
                let compiler = Compiler { program: program.into(), arguments: Vec::new() };
                let role = match own.and_then(|name| self.settings.roles.get(name.to_str()?)) {
                    // A nested project has found one of the links as its compiler.
                    Some(role) => role.clone(),
                    None if language == "CXX" => Role::Cxx(compiler),
                    None => Role::C(compiler),
                };
                (role, rest)
            }
            _ => {
                return Err(Error::new(format!(
                    "the compiler wrapper has no role named {}",
                    self.name
                )));
            }
        };
        let invocation = Invocation {
            settings: &self.settings,
            arguments,
            line: CommandLine::parse(arguments, &self.host.cwd),
            folder: &self.host.cwd,
            is_cxx: matches!(role, Role::Cxx(_)),
            probing: self.step.probing,
        };
        let line = &invocation.line;
        let (program, arguments) = match role {
            Role::C(compiler) | Role::Cxx(compiler) => return self.compile(&compiler, &invocation),
            Role::Linker(program) if line.action() == Action::Link => {
                return self.link(&program, &invocation);
            }
            Role::Linker(program) => (program, invocation.for_linker()),
            Role::Assembler(program) => (
                program,
                invocation
                    .assembler_flag()
                    .map(OsString::from)
                    .into_iter()
                    .chain(arguments.to_vec())
                    .collect(),
            ),
            Role::Date(program, epoch)
                if line.last(&["-d", "--date", "-r", "--ref", "-f", "-ud"]).is_none() =>
            {
                (program, [&[format!("--date=@{epoch}").into()], arguments].concat())
            }
            Role::Strip(_) if line.action() != Action::Query && line.output().is_none() => {
                return Ok(0);
            }
            Role::Alias(program) | Role::Strip(program) | Role::Date(program, _) => {
                (program, arguments.to_vec())
            }
            Role::Install(program) => (program, without_owner(arguments)),
            Role::Skip => return Ok(0),
            Role::Refuse(why) => {
                fs_err::write(self.settings.work.join(REFUSAL), &why)?;
                return Err(Error::new(why));
            }
        };
        Err(process::exec(self.command(program.as_ref()).args(arguments)))
    }

    /// The real programs start others by name, which must not be the links again.
    fn command(&self, program: &OsStr) -> Command {
        let folders = self.host.search_path().filter(|folder| *folder != self.settings.bin);
        let mut command = Command::new(program);
        command.env_remove(VARIABLE).env("PATH", std::env::join_paths(folders).unwrap_or_default());
        command
    }

    fn link(&self, program: &Path, invocation: &Invocation<'_>) -> Result<u8> {
        let mut arguments = invocation.for_linker();
        let trace = Trace::start(invocation, &mut arguments, true)?;
        let linker = |arguments: &[OsString]| {
            let mut command = self.command(program.as_ref());
            command.args(arguments);
            command
        };
        let mut command = linker(&arguments);
        trace.attach(&mut command)?;
        let status = process::run(&mut command)?;
        trace.finish(&arguments, Vec::new(), linker, self.reporter).map(|()| exit_code(status))
    }

    fn compile(&self, compiler: &Compiler, invocation: &Invocation<'_>) -> Result<u8> {
        if let Some(name) = invocation.hidden_library() {
            return Err(Error::new(format!(
                "cannot find -l{name}: the host's libraries are hidden from this build"
            )));
        }
        if let Some(folder) = invocation.hidden_headers() {
            return Err(Error::new(format!(
                "{folder} has headers of the host, and the toolchain is pinned\n{HINT}list the library in `needs`, as a dependency or a prebuilt SDK, or turn the feature off"
            )));
        }
        if self.settings.hide_library_folders && invocation.line.has(&["--print-search-dirs"]) {
            let folders = std::env::join_paths(&self.settings.flags.lib_dirs).unwrap_or_default();
            return self.reporter.data(format!("libraries: ={}", folders.display())).map(|()| 0);
        }
        let (line, mut hardened) = (&invocation.line, invocation.hardened());
        let plain = |arguments: &[OsString]| {
            let mut command = self.command(compiler.program.as_ref());
            command.args(&compiler.arguments).args(arguments);
            command
        };
        if line.action() == Action::Query && line.inputs.is_empty() {
            return Err(process::exec(&mut plain(&hardened)));
        }
        let (whole, untraced) = (CommandLine::parse(&hardened, &self.host.cwd), hardened.clone());
        let trace = Trace::start(invocation, &mut hardened, false)?;
        let mut helpers = helpers::of(&whole, &self.settings, self.host, plain);
        // A nested project may bring a compiler of its own.
        let is_keyed = |role: &Role| matches!(role, Role::C(keyed) | Role::Cxx(keyed) if keyed.program == compiler.program);
        helpers.extend(
            (!self.settings.roles.values().any(is_keyed)).then(|| compiler.program.clone()),
        );
        if self.step.probing || line.is_foreign() {
            let mut command = plain(&hardened);
            trace.attach(&mut command)?;
            let status = process::run(&mut command)?;
            return trace
                .finish(&untraced, helpers, plain, self.reporter)
                .map(|()| exit_code(status));
        }
        let launched = |arguments: &[OsString]| match self
            .step
            .launcher
            .as_ref()
            .filter(|launcher| launcher.takes(arguments))
        {
            Some(Launcher { words, variables, defers_macros }) => {
                let mut command = self.command(words[0].as_ref());
                command
                    .args(&words[1..])
                    .arg(&compiler.program)
                    .args(&compiler.arguments)
                    .args(arguments);
                command.args(defers_macros.then_some("-fdirectives-only")).envs(variables.clone());
                command
            }
            None => plain(arguments),
        };
        let _slot = self.step.pools.acquire()?;
        // What it says is held back, because a second attempt may follow.
        let attempt = |arguments: &[OsString]| -> Result<(ExitStatus, std::fs::File)> {
            let (mut command, said) =
                (launched(arguments), tempfile::tempfile_in(&self.settings.work)?);
            trace.attach(&mut command)?;
            Ok((process::run(command.stderr(said.try_clone()?))?, said))
        };
        let ((mut status, mut said), mut hint) = (attempt(&hardened)?, None);
        // Standard input cannot be read a second time.
        if status.code().is_some_and(|code| code != 0)
            && !line.inputs.iter().any(|file| file == "-")
        {
            let passes = |arguments: &[OsString]| process::text(&mut plain(arguments)).is_ok();
            match diagnose::cause(invocation, &untraced, passes) {
                Some(Cause::Warnings) => {
                    hardened.push("-Wno-error".into());
                    (status, said) = attempt(&hardened)?;
                }
                Some(Cause::Rules(rules)) => {
                    let waivers = Vec::from_iter(
                        rules.iter().map(|rule| format!("`waive.{rule} = \"the reason\"`")),
                    );
                    hint = Some(format!(
                        "{HINT}this passes without underpin's flags: patch it, or drop them with {}",
                        waivers.join(" and ")
                    ));
                }
                None => {}
            }
        }
        said.rewind()?;
        process::lines(said, &mut |text| self.reporter.note(text))?;
        hint.iter().for_each(|hint| self.reporter.note(hint));
        trace.finish(&untraced, helpers, plain, self.reporter)?;
        if status.success() {
            Record::write(&self.settings.work, &self.host.cwd, &whole)?;
        }
        Ok(exit_code(status))
    }
}

fn exit_code(status: ExitStatus) -> u8 {
    status.code().map_or(1, |code| code as u8)
}

/// The arguments of `install`, but for those that only root may give.
fn without_owner(arguments: &[OsString]) -> Vec<OsString> {
    let (mut words, mut kept) = (arguments.iter(), Vec::new());
    while let Some(word) = words.next() {
        let text = word.to_string_lossy();
        match ["--owner", "--group", "-o", "-g"].iter().find_map(|option| text.strip_prefix(option))
        {
            Some("") => _ = words.next(),
            Some(_) => {}
            None => kept.push(word.clone()),
        }
    }
    kept
}
