//! The user's compiler launcher, such as ccache, sccache or distcc.

use std::ffi::OsString;

use serde::{Deserialize, Serialize};
use underpin_base::{Error, Host, Result, files};

use crate::toolchain::Toolchain;

/// A launcher's command, with the variables that it reads.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Launcher {
    pub(super) words: Vec<String>,
    pub(super) variables: Vec<(String, String)>,
    /// distcc sends preprocessed text, in which expanded macros have shifted every column.
    /// That changes the debug information and the build id, so GCC is told to leave them to the server.
    pub(super) defers_macros: bool,
}

impl Launcher {
    pub fn new(setting: &str, host: &Host, toolchain: &Toolchain) -> Result<Self> {
        let mut words = shlex::split(setting).unwrap_or_default();
        let Some(program) = words.first_mut() else {
            return Err(Error::new(format!("the compiler launcher `{setting}` is not a command")));
        };
        *program = host.require(program, &files::name_of(program.as_ref()))?.display().to_string();
        // A base folder makes ccache rewrite paths, and so change the debug information.
        let is_read = |name: &str| {
            !matches!(name, "CCACHE_BASEDIR" | "CCACHE_CPP2" | "CCACHE_NOCPP2")
                && (name == "HOME"
                    || ["CCACHE_", "SCCACHE_", "DISTCC_", "XDG_"]
                        .iter()
                        .any(|prefix| name.starts_with(prefix)))
        };
        let variables = host.variables.iter().filter_map(|(name, value)| {
            Some((name.to_str()?.to_owned(), value.to_str()?.to_owned()))
        });
        let mut variables: Vec<(String, String)> =
            variables.filter(|(name, _)| is_read(name)).collect();
        variables.push(("CCACHE_BASEDIR".to_owned(), String::new()));
        let behind = host.text("CCACHE_PREFIX").unwrap_or_default().split(' ');
        let mut programs = words.iter().map(String::as_str).chain(behind);
        let distributes = programs.any(|word| files::name_of(word.as_ref()) == "distcc");
        let defers_macros = distributes && !toolchain.is_clang();
        // For the same reason ccache must compile the source as written, but in that mode it drops the flag for distcc.
        let second_pass = if defers_macros { "CCACHE_NOCPP2" } else { "CCACHE_CPP2" };
        variables.push((second_pass.to_owned(), "1".to_owned()));
        Ok(Self { defers_macros, words, variables })
    }

    pub(super) fn takes(&self, command_line: &[OsString]) -> bool {
        let has = |flag: &str| command_line.iter().any(|argument| argument == flag);
        // GCC refuses these together with -fdirectives-only.
        let clashes = ["-Wunused-macros", "-Werror=unused-macros", "-traditional-cpp"];
        // These name files that the run of the preprocessor does not show to the watcher.
        let reads_more = |word: &OsString| {
            let starts = [
                "@",
                "-B",
                "-fprofile-use",
                "-fprofile-sample-use",
                "-fprofile-instr-use",
                "-fauto-profile",
            ];
            starts.iter().any(|start| word.as_encoded_bytes().starts_with(start.as_bytes()))
        };
        has("-c")
            && !command_line.iter().any(reads_more)
            && !(self.defers_macros && clashes.into_iter().any(has))
    }
}
