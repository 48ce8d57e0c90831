//! Runs one command of a build in the role that the wrapper was started for.

use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

use underpin_base::{Error, Host, Reporter, Result, files, process};

use super::command_line::{Action, CommandLine};
use super::harden::Invocation;
use super::nvcc::{self, NvccCommand};
use super::record::Record;
use super::settings::{Nvcc, Role, StepSettings, VARIABLE, WrapperSettings};
use super::slots::Slot;
use super::trace::Trace;
use super::{failures, nasm};
use crate::toolchain::{Compiler, Language};
use crate::watcher::{self, Mode};

const REFUSAL: &str = "refused-program";

/// Why a step ran into a program that cannot run, if it did. A build may ignore that program's failure.
pub fn refusal(work: &Path) -> Option<String> {
    fs_err::read_to_string(work.join(REFUSAL)).ok()
}

pub struct Wrapper<'a> {
    pub(super) host: &'a Host,
    pub(super) reporter: &'a Reporter,
    name: String,
    pub(super) settings: WrapperSettings,
    pub(super) step: StepSettings,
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
        let status = self.in_role(arguments)?;
        if status != 0 && !self.step.probing {
            let line = CommandLine::parse(arguments, &self.host.cwd);
            failures::note_output(&self.settings.work, &self.host.cwd, &line);
        }
        Ok(status)
    }

    fn in_role(&self, arguments: &[OsString]) -> Result<u8> {
        let (role, arguments) = match (self.settings.roles.get(&self.name), arguments) {
            (Some(role), _) => (role.clone(), arguments),
            // The watcher has caught a compiler.
            (None, [program, rest @ ..]) => match self.role_of(program.as_ref())? {
                Some(role) => (role, rest),
                // It makes the build's own tools. The record shows it if its code is installed after all.
                None => {
                    let (program, given) = (program.as_ref(), self.invocation(rest, Language::C));
                    return self.run_as_given(
                        program,
                        given.mapped_if_foreign(),
                        &given.line,
                        Some(program),
                    );
                }
            },
            _ => {
                return Err(Error::new(format!(
                    "the compiler wrapper has no role named {}",
                    self.name
                )));
            }
        };
        let language = if let Role::Compiler(language, _) = role { language } else { Language::C };
        let invocation = self.invocation(arguments, language);
        let line = &invocation.line;
        let (program, arguments) = match role {
            Role::Compiler(_, Compiler { program, arguments: own })
                if Language::Hip.is_driver(&program) =>
            {
                return Err(process::exec(Command::new(program).args(own).args(arguments)));
            }
            Role::Compiler(_, compiler) => {
                let status = self.compile(&compiler, &invocation)?;
                if status != 0 && !self.step.probing {
                    failures::note_command(&self.settings.work, invocation.number())?;
                }
                return Ok(status);
            }
            Role::Nvcc(nvcc) => return self.compile_cuda(&nvcc, &invocation),
            Role::NvccStage(program) => (program, nvcc::mapped(arguments, &self.settings)?),
            Role::Nasm(program) => return self.run_nasm(&program, &invocation),
            Role::Driver(program) => {
                return Err(process::exec(Command::new(program).args(arguments)));
            }
            Role::NoLauncher(program) => match arguments {
                [first, rest @ ..] if !first.to_string_lossy().starts_with('-') => {
                    return Err(process::exec(Command::new(first).args(rest)));
                }
                _ if line.has(&["--version", "-V"]) => (program, arguments.to_vec()),
                _ => return Ok(0),
            },
            Role::Linker(program) if line.action() == Action::Link => {
                return self.link(&program, &invocation);
            }
            Role::Linker(program) => (program, invocation.for_linker()),
            Role::Assembler(program) => return self.run_assembler(&program, &invocation),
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
            // It keeps the links on PATH, so that its `strip` is the wrapper too.
            Role::Install(program) => {
                return Err(process::exec(Command::new(program).args(without_owner(arguments))));
            }
            Role::Skip => return Ok(0),
            Role::Refuse(why) => {
                fs_err::write(self.settings.work.join(REFUSAL), &why)?;
                return Err(Error::new(why));
            }
        };
        Err(process::exec(self.command(program.as_ref()).args(arguments)))
    }

    fn invocation<'s>(&'s self, arguments: &'s [OsString], language: Language) -> Invocation<'s> {
        Invocation {
            settings: &self.settings,
            arguments,
            line: CommandLine::parse(arguments, &self.host.cwd),
            folder: &self.host.cwd,
            language,
            probing: self.step.probing,
        }
    }

    fn compile_cuda(&self, nvcc: &Nvcc, invocation: &Invocation<'_>) -> Result<u8> {
        let _slot = self.step.pools.acquire()?;
        let NvccCommand { arguments, scratch } = nvcc.command(
            invocation.arguments,
            &self.settings.gpu,
            &invocation.places(),
            self.step.probing,
        )?;
        let mut command = Command::new(&nvcc.program);
        // Its host compiles run within this slot, and read files that no launcher could find again.
        StepSettings::in_one_slot(self.step.probing).pass_to(&mut command)?;
        let status = process::run(command.arg0(&nvcc.called).args(arguments))?;
        scratch.iter().try_for_each(|folder| files::remove(folder))?;
        Ok(exit_code(status))
    }

    fn run_nasm(&self, program: &Path, invocation: &Invocation<'_>) -> Result<u8> {
        let nasm::Assembly { arguments, files: made } = nasm::command(invocation)?;
        let _slot = self.step.pools.acquire()?;
        let status = process::run(self.command(program.as_ref()).args(arguments))?;
        if let Some(paths) = made.filter(|_| status.success() && !self.step.probing) {
            let [source, output] =
                [paths.0, paths.1].map(|path| files::normalise(&self.host.cwd.join(path)));
            if output.is_file() {
                Record::keep(&self.settings.work, source, output, &invocation.line, None, None)?;
            }
        }
        Ok(exit_code(status))
    }

    fn run_assembler(&self, program: &Path, invocation: &Invocation<'_>) -> Result<u8> {
        let Invocation { line, folder, .. } = invocation;
        let flag = invocation.assembler_flag().map(OsString::from);
        let arguments = Vec::from_iter(flag.into_iter().chain(invocation.arguments.to_vec()));
        // What a compiler has written for the assembler is no hand-written code.
        let work = &self.settings.work;
        let is_own = |file: PathBuf| file.starts_with(work) && !file.starts_with(work.join("tmp"));
        if line.action() == Action::Query
            || !line.inputs.iter().all(|file| is_own(folder.join(file)))
        {
            return Err(process::exec(self.command(program.as_ref()).args(arguments)));
        }
        let input = line.inputs.is_empty().then(|| "-".into());
        let words = ["-xassembler".into()].into_iter().chain(arguments.clone()).chain(input);
        self.run_as_given(program, arguments, &CommandLine::parse(words, folder), None)
    }

    /// The real programs start others by name, which must not be the links again.
    pub(super) fn command(&self, program: &OsStr) -> Command {
        let folders = self.host.search_path().filter(|folder| *folder != self.settings.bin);
        let mut command = Command::new(program);
        command.env_remove(VARIABLE).env("PATH", std::env::join_paths(folders).unwrap_or_default());
        watcher::add_modes(&mut command, self.host, &[Mode::InCompiler]);
        command
    }

    /// Has the watcher note what a compile or link reads, so that a later build can tell whether it must run again.
    pub(super) fn follow(&self, command: &mut Command, invocation: &Invocation<'_>) {
        match invocation.line.action() {
            _ if self.step.probing => {}
            Action::Compile | Action::Link => {
                watcher::follow(command, self.host, invocation.number())
            }
            // A list of headers only tells make what to compile.
            _ if invocation.line.has(&["-M", "-MM"]) => {
                watcher::add_modes(command, self.host, &[Mode::InCompiler, Mode::Following]);
            }
            _ => {}
        }
    }

    /// The end of a pipe runs in the slot of its start, for which it would otherwise wait for ever.
    pub(super) fn slot(&self, line: &CommandLine) -> Result<Option<Slot>> {
        Ok((!line.reads_input()).then(|| self.step.pools.acquire()).transpose()?)
    }

    /// Runs a command that is not hardened, and records it.
    fn run_as_given(
        &self,
        program: &Path,
        arguments: Vec<OsString>,
        line: &CommandLine,
        stranger: Option<&Path>,
    ) -> Result<u8> {
        let _slot = self.slot(line)?;
        let status = process::run(self.command(program.as_ref()).args(arguments))?;
        if self.step.probing && self.is_thrown_away(line) {
            return Ok(exit_code(status));
        }
        self.record(status, line, stranger)
    }

    /// Keeps a command that has passed, and returns the exit status.
    pub(super) fn record(
        &self,
        status: ExitStatus,
        line: &CommandLine,
        stranger: Option<&Path>,
    ) -> Result<u8> {
        if status.success() && line.action() != Action::Query {
            Record::write(&self.settings.work, &self.host.cwd, line, stranger)?;
        }
        Ok(exit_code(status))
    }

    /// Whether a command of the configure step is one of a build system's own probes. Any other's object may be linked later.
    pub(super) fn is_thrown_away(&self, line: &CommandLine) -> bool {
        let folder = self.host.cwd.strip_prefix(&self.settings.work).unwrap_or(&self.host.cwd);
        folder.iter().any(|part| part == "CMakeFiles" || part == "meson-private")
            || line.inputs.iter().any(|file| file.contains("conftest."))
    }

    fn link(&self, program: &Path, invocation: &Invocation<'_>) -> Result<u8> {
        let mut arguments = invocation.for_linker();
        let trace = Trace::start(invocation, &mut arguments, true)?;
        let mut command = self.command(program.as_ref());
        self.follow(&mut command, invocation);
        trace.attach(command.args(&arguments))?;
        let status = process::run(&mut command)?;
        trace.finish(self.reporter).map(|()| exit_code(status))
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
