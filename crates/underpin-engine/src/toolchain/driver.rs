//! Sees through a compiler that is a wrapper, whose own file stays the same when the compiler behind it changes.

use std::path::{Path, PathBuf};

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

/// The driver that has printed these commands. GCC names itself, and Clang runs itself.
fn driver(commands: &str) -> Option<PathBuf> {
    let words = Vec::from_iter(commands.split(' ').map(|word| word.trim_matches('"')));
    let gcc = words.iter().find_map(|word| word.strip_prefix("COLLECT_GCC="));
    let named = gcc.or_else(|| words.windows(2).find(|pair| pair[1] == "-cc1").map(|pair| pair[0]));
    named.filter(|path| path.starts_with('/')).and_then(|path| Path::new(path).canonicalize().ok())
}

impl Wrapped {
    /// `None` if each compiler is the driver itself. Else the drivers that they run come with it.
    pub(super) fn probe(
        programs: &Programs,
        cache: &Cache,
    ) -> Result<Option<(Self, Vec<PathBuf>)>> {
        let (mut drivers, mut is_ordinary) = (Vec::new(), true);
        for compiler in [&programs.cc].into_iter().chain(&programs.cxx) {
            let (own, found) = (
                compiler.program.canonicalize()?,
                driver(&ask(programs, compiler, &COMMANDS, cache)?),
            );
            is_ordinary &= found.as_ref() == Some(&own) && elf::read(&own)?.is_some();
            drivers.extend(found);
        }
        if is_ordinary {
            return Ok(None);
        }
        let first = Self::ask(programs, false, cache)?;
        Ok(Some((Self::ask(programs, !first.holds(programs, cache), cache)?, drivers)))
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
