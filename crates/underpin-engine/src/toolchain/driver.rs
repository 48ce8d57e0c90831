//! Sees through a compiler that is a wrapper, whose own file stays the same when the compiler behind it changes.

use std::path::Path;

use serde::{Deserialize, Serialize};
use underpin_base::{Result, Sha256, elf, process};

use super::{Compiler, Programs};
use crate::cache::Cache;

/// What the wrappers among the compilers would run. Each run asks them again.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Wrapped {
    /// Whether their commands differ from call to call, so that only their version can be compared.
    by_version: bool,
    pub(super) answer: Sha256,
}

/// GCC and Clang print the commands of a compile and a link, and run none.
const COMMANDS: [&str; 6] = ["-###", "-x", "c", "/dev/null", "-o", "/dev/null"];

fn ask(
    programs: &Programs,
    compiler: &Compiler,
    question: &[&str],
    cache: &Cache,
) -> Result<String> {
    let scratch = cache.scratch()?;
    let mut command = programs.command(&compiler.program);
    command.args(&compiler.arguments).args(question).current_dir(scratch.path());
    command.env("TMPDIR", scratch.path()).env("HOME", scratch.path());
    let (temporary, mut words) = (scratch.path().to_string_lossy(), Vec::new());
    process::stream(command, process::Streams::Both, &mut |line| {
        let line = line.replace(&*temporary, "\0");
        let line = match &programs.sysroot {
            Some(sysroot) => line.replace(&*sysroot.to_string_lossy(), ""),
            None => line,
        };
        words.extend(line.split(' ').filter(|word| !word.contains('\0')).map(str::to_owned));
    })?;
    Ok(words.join(" "))
}

/// GCC names the program that was started, and Clang runs itself.
fn is_ordinary(compiler: &Compiler, commands: &str) -> Result<bool> {
    let own = compiler.program.canonicalize()?;
    let mut named =
        commands.split(' ').map(|word| word.trim_start_matches("COLLECT_GCC=").trim_matches('"'));
    Ok(elf::read(&own)?.is_some()
        && named.any(|word| {
            word.starts_with('/') && Path::new(word).canonicalize().is_ok_and(|real| real == own)
        }))
}

impl Wrapped {
    /// `None` if each compiler is the driver itself.
    pub(super) fn probe(programs: &Programs, cache: &Cache) -> Result<Option<Self>> {
        for compiler in [&programs.cc].into_iter().chain(&programs.cxx) {
            if !is_ordinary(compiler, &ask(programs, compiler, &COMMANDS, cache)?)? {
                let first = Self::ask(programs, false, cache)?;
                return Self::ask(programs, !first.holds(programs, cache), cache).map(Some);
            }
        }
        Ok(None)
    }

    fn ask(programs: &Programs, by_version: bool, cache: &Cache) -> Result<Self> {
        let question = if by_version { &["--version"][..] } else { &COMMANDS };
        let answers = [&programs.cc]
            .into_iter()
            .chain(&programs.cxx)
            .map(|compiler| ask(programs, compiler, question, cache));
        Ok(Self { by_version, answer: Sha256::of_parts(answers.collect::<Result<Vec<String>>>()?) })
    }

    pub(super) fn holds(self, programs: &Programs, cache: &Cache) -> bool {
        Self::ask(programs, self.by_version, cache).is_ok_and(|now| now == self)
    }
}
