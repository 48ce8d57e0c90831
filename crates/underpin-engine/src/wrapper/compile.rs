//! Runs one hardened command of GCC or Clang, and says why it has failed if underpin's flags are the cause.

use std::ffi::OsString;
use std::io::Seek;
use std::process::ExitStatus;

use rustix::fs::{MemfdFlags, memfd_create};
use underpin_base::{Error, Result, process};

use super::command_line::{Action, CommandLine};
use super::diagnose::{self, Cause};
use super::harden::Invocation;
use super::launcher::Launcher;
use super::run::Wrapper;
use super::settings::HINT;
use super::trace::Trace;
use crate::toolchain::{Compiler, Language};
use crate::watcher::{self, Mode};

/// With these, the assembler reads files of which the preprocessor knows nothing.
const READS_OF_ASSEMBLER: [&str; 3] = [".incbin", ".include \"", ".include \\\""];

fn in_memory() -> std::io::Result<std::fs::File> {
    Ok(memfd_create("messages", MemfdFlags::CLOEXEC)?.into())
}

impl Wrapper<'_> {
    pub(super) fn compile(&self, compiler: &Compiler, invocation: &Invocation<'_>) -> Result<u8> {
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
        let _slot = self.slot(line)?;
        // Standard input cannot be read a second time.
        let can_repeat = !line.reads_input();
        // Launchers know neither Fortran's modules nor device code.
        let is_plain = !line.compiles(Language::Fortran) && !line.compiles(Language::Hip);
        // A launcher may compile elsewhere or not at all, and this shows the watcher what the compile reads.
        let shows_reads = || {
            process::text(&mut plain(&whole.without_output(&["-E", "-P", "-w"]))).is_ok_and(
                |code| {
                    !code.is_empty() && !READS_OF_ASSEMBLER.iter().any(|word| code.contains(word))
                },
            )
        };
        let launcher = self.step.launcher.as_ref();
        let launcher = launcher.filter(|launcher| {
            is_plain && can_repeat && launcher.takes(&hardened) && shows_reads()
        });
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
