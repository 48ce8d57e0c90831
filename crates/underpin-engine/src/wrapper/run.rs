//! Runs one command of a build in the role that the wrapper was started for.

use std::ffi::{OsStr, OsString};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Seek;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

use rustix::fs::{MemfdFlags, memfd_create};
use underpin_base::{Error, Host, Reporter, Result, files, process};

use super::command_line::{Action, CommandLine};
use super::diagnose::{self, Cause};
use super::harden::Invocation;
use super::launcher::Launcher;
use super::nasm;
use super::nvcc::{self, NvccCommand};
use super::record::Record;
use super::settings::{HINT, Nvcc, Role, StepSettings, VARIABLE, WrapperSettings};
use super::trace::Trace;
use crate::toolchain::{Compiler, Language};
use crate::watcher::{self, Mode};

const REFUSAL: &str = "refused-program";
const FAILURES: &str = "failed-commands";

/// Why a step ran into a program that cannot run, if it did. A build may ignore that program's failure.
pub fn refusal(work: &Path) -> Option<String> {
    fs_err::read_to_string(work.join(REFUSAL)).ok()
}

/// What the compiles and links that have failed were to make.
pub fn failed_outputs(work: &Path) -> Vec<PathBuf> {
    let links = fs_err::read_dir(work.join(FAILURES)).into_iter().flatten().flatten();
    links.flat_map(|link| fs_err::read_link(link.path())).collect()
}

pub fn forget_failures(work: &Path) -> Result<()> {
    Ok(files::remove(&work.join(FAILURES))?)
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
        let status = self.in_role(arguments)?;
        if status != 0 && !self.step.probing {
            let (work, line) = (&self.settings.work, CommandLine::parse(arguments, &self.host.cwd));
            let source =
                line.sources().next().map(|(source, _)| Path::new(source).with_extension("o"));
            let implicit = source.map(|object| files::name_of(&object));
            let output = line.output().or(implicit.as_deref()).map(|name| self.host.cwd.join(name));
            // A Makefile's own probes write to /dev/null.
            if let Some(output) = output.filter(|output| output.starts_with(work)) {
                _ = files::link(output, &work.join(FAILURES).join(std::process::id().to_string()));
            }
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
            Role::Compiler(_, compiler) => return self.compile(&compiler, &invocation),
            Role::Nvcc(nvcc) => return self.compile_cuda(&nvcc, &invocation),
            Role::NvccStage(program) => (program, nvcc::mapped(arguments, &self.settings)?),
            Role::Nasm(program) => {
                return self.assemble(&program, &invocation);
            }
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
            Role::Assembler(program) => {
                let flag = invocation.assembler_flag().map(OsString::from);
                // What a compiler has written for the assembler is no hand-written code.
                let (work, cwd) = (&self.settings.work, &self.host.cwd);
                let is_own = |file: &String| {
                    cwd.join(file).starts_with(work)
                        && !cwd.join(file).starts_with(work.join("tmp"))
                };
                let arguments: Vec<OsString> = flag.into_iter().chain(arguments.to_vec()).collect();
                if line.action() != Action::Query && line.inputs.iter().all(is_own) {
                    let input = line.inputs.is_empty().then(|| "-".into());
                    let words =
                        ["-xassembler".into()].into_iter().chain(arguments.clone()).chain(input);
                    return self.run_as_given(
                        &program,
                        arguments,
                        &CommandLine::parse(words, cwd),
                        None,
                    );
                }
                (program, arguments)
            }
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

    /// The role for a compiler that the watcher has caught. `None` is for a stranger.
    fn role_of(&self, program: &Path) -> Result<Option<Role>> {
        if let Some(Role::Skip) = self.settings.roles.get(&files::name_of(program)) {
            return Ok(Some(Role::Skip));
        }
        let (selected, named) = (self.selected_for(program), Language::of_compiler(program));
        let language = match (selected, named) {
            (None, Some(Language::Nasm)) => return Ok(Some(Role::Nasm(program.to_owned()))),
            (None, Some(Language::Cuda)) => return self.own_nvcc(program).map(Some),
            (None, Some(Language::Fortran))
                if self.settings.processor.is_none() && self.is_stranger(program) =>
            {
                let shown = program.display();
                return Err(Error::new(format!(
                    "{shown} is the host's Fortran compiler, and the toolchain is pinned"
                )));
            }
            (None, _) if self.is_stranger(program) => return Ok(None),
            (Some(Language::Hip), _) => Language::Hip,
            _ => named.or(selected).unwrap_or(Language::C),
        };
        Ok(Some(Role::Compiler(
            language,
            Compiler { program: program.to_owned(), arguments: Vec::new() },
        )))
    }

    /// To a build, any other nvcc is as good as absent, so that it goes the same way on every machine.
    fn own_nvcc(&self, program: &Path) -> Result<Role> {
        let shown = program.display();
        match self.settings.roles.values().find(|role| matches!(role, Role::Nvcc(_))) {
            Some(role @ Role::Nvcc(own))
                if program.canonicalize().is_ok_and(|real| real == own.program) =>
            {
                Ok(role.clone())
            }
            Some(_) => Err(Error::new(format!(
                "{shown} is not the nvcc of the toolkit in `needs`\n{HINT}give the project that toolkit's folder, which is `{{deps.NAME.root}}`"
            ))),
            None => Err(Error::new(format!("{shown} is not of a CUDA toolkit in `needs`"))),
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

    fn assemble(&self, program: &Path, invocation: &Invocation<'_>) -> Result<u8> {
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

    /// The real programs start others by name, which must not be the links again.
    fn command(&self, program: &OsStr) -> Command {
        let folders = self.host.search_path().filter(|folder| *folder != self.settings.bin);
        let mut command = Command::new(program);
        command.env_remove(VARIABLE).env("PATH", std::env::join_paths(folders).unwrap_or_default());
        watcher::add_modes(&mut command, self.host, &[Mode::InCompiler]);
        command
    }

    /// The language for which this program is the toolchain's compiler.
    fn selected_for(&self, program: &Path) -> Option<Language> {
        let compilers = || {
            self.settings.roles.values().filter_map(|role| match role {
                Role::Compiler(language, own) => Some((*language, &own.program)),
                _ => None,
            })
        };
        let by_file = || {
            let real = program.canonicalize().ok()?;
            compilers().find(|(_, own)| own.canonicalize().is_ok_and(|own| own == real))
        };
        compilers().find(|(_, own)| *own == program).or_else(by_file).map(|(language, _)| language)
    }

    /// Has the watcher note what a compile or link reads, so that a later build can tell whether it must run again.
    fn follow(&self, command: &mut Command, invocation: &Invocation<'_>) {
        match invocation.line.action() {
            _ if self.step.probing => {}
            Action::Compile | Action::Link => {
                let mut hasher = DefaultHasher::new();
                (invocation.folder, invocation.arguments).hash(&mut hasher);
                watcher::follow(command, self.host, hasher.finish());
            }
            // A list of headers only tells make what to compile.
            _ if invocation.line.has(&["-M", "-MM"]) => {
                watcher::add_modes(command, self.host, &[Mode::InCompiler, Mode::Following]);
            }
            _ => {}
        }
    }

    /// Whether a compiler that the project has chosen is for another machine, or is not the pinned one.
    fn is_stranger(&self, program: &Path) -> bool {
        // The pinned toolchains lie among the work folders.
        if program
            .canonicalize()
            .is_ok_and(|real| real.starts_with(files::folder_of(&self.settings.work)))
        {
            return false;
        }
        let Some(processor) = &self.settings.processor else { return true };
        let machine = process::text(self.command(program.as_ref()).arg("-dumpmachine"));
        !machine.is_ok_and(|machine| machine.starts_with(processor) && machine.contains("linux"))
    }

    /// Runs a command that is not hardened, and records it.
    fn run_as_given(
        &self,
        program: &Path,
        arguments: Vec<OsString>,
        line: &CommandLine,
        stranger: Option<&Path>,
    ) -> Result<u8> {
        let _slot = self.step.pools.acquire()?;
        let status = process::run(self.command(program.as_ref()).args(arguments))?;
        if self.step.probing && self.is_thrown_away(line) {
            return Ok(exit_code(status));
        }
        self.record(status, line, stranger)
    }

    /// Keeps a command that has passed, and returns the exit status.
    fn record(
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
    fn is_thrown_away(&self, line: &CommandLine) -> bool {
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

    fn compile(&self, compiler: &Compiler, invocation: &Invocation<'_>) -> Result<u8> {
        let (line, mut hardened) =
            (&invocation.line, invocation.in_dialect(invocation.hardened())?);
        let (whole, untraced) = (CommandLine::parse(&hardened, &self.host.cwd), hardened.clone());
        if let Some(folder) = invocation.hidden_headers(&whole) {
            return Err(Error::new(format!(
                "{folder} has headers of the host, and the toolchain is pinned\n{HINT}list the library in `needs`, as a dependency or a prebuilt SDK, or turn the feature off"
            )));
        }
        if whole.last(&["-flto", "-emit-llvm"]).is_some() {
            watcher::note_lto(&self.settings.work)?;
        }
        let trace = Trace::start(invocation, &mut hardened, false)?;
        let plain = |arguments: &[OsString]| {
            let mut command = self.command(compiler.program.as_ref());
            command.args(&compiler.arguments).args(arguments);
            self.follow(&mut command, invocation);
            command
        };
        if self.step.probing && line.action() == Action::Compile && !self.is_thrown_away(line) {
            let status = process::run(&mut plain(&hardened))?;
            return self.record(status, &whole, None);
        }
        if self.step.probing || line.action() == Action::Query {
            return Err(process::exec(&mut plain(&hardened)));
        }
        // Launchers know neither Fortran's modules nor device code.
        let is_plain = !line.compiles(Language::Fortran) && !line.compiles(Language::Hip);
        let launcher =
            self.step.launcher.as_ref().filter(|launcher| is_plain && launcher.takes(&hardened));
        let launched = |arguments: &[OsString]| match launcher {
            Some(Launcher { words, variables, defers_macros }) => {
                let mut command = self.command(words[0].as_ref());
                command
                    .args(&words[1..])
                    .arg(&compiler.program)
                    .args(&compiler.arguments)
                    .args(arguments);
                command.args(defers_macros.then_some("-fdirectives-only")).envs(variables.clone());
                watcher::set_modes(&mut command, &[Mode::InCompiler, Mode::Launched]);
                command
            }
            None => plain(arguments),
        };
        let _slot = self.step.pools.acquire()?;
        // Standard input cannot be read a second time.
        let can_repeat = !line.inputs.iter().any(|file| file == "-");
        if launcher.is_some() && can_repeat {
            // A launcher may compile elsewhere or not at all, and this shows the watcher what the compile reads.
            _ = process::text(&mut plain(&whole.without_output(&["-M", "-w"])));
        }
        // What it says is held back, because a second attempt may follow.
        let attempt = |arguments: &[OsString]| -> Result<(ExitStatus, std::fs::File)> {
            let (mut command, said) = (launched(arguments), in_memory()?);
            trace.attach(&mut command)?;
            Ok((process::run(command.stderr(said.try_clone()?))?, said))
        };
        let ((mut status, mut said), mut hint) = (attempt(&hardened)?, None);
        if status.success()
            && can_repeat
            && let Some(check) = diagnose::unsilenced(&whole)
        {
            let mut complaints = in_memory()?;
            let checked = process::run(plain(&check).stderr(complaints.try_clone()?))?;
            complaints.rewind()?;
            if diagnose::has_format_error(&complaints)? {
                (status, said) = (checked, complaints);
                hint = Some(format!(
                    "{HINT}patch it, or accept it with `waive.format-security = \"the reason\"`"
                ));
            }
        } else if status.code().is_some_and(|code| code != 0) && can_repeat {
            let passes = |arguments: &[OsString]| process::text(&mut plain(arguments)).is_ok();
            match diagnose::cause(invocation, &untraced, passes) {
                Some(Cause::Warnings) => {
                    hardened.push("-Wno-error".into());
                    (status, said) = attempt(&hardened)?;
                }
                Some(Cause::Assertions) => {
                    hint = Some(format!(
                        "{HINT}this passes with assertions on: set `cflags = [\"-UNDEBUG\"]`"
                    ));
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
        trace.finish(self.reporter)?;
        self.record(status, &whole, None)
    }
}

fn in_memory() -> std::io::Result<std::fs::File> {
    Ok(memfd_create("messages", MemfdFlags::CLOEXEC)?.into())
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
