//! The build system's own programs, and their part of a key.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use underpin_base::digests::Stamp;
use underpin_base::{Host, Result, Sha256, files, process};

use super::Toolchain;
use crate::cache::Cache;
use crate::store::Input;

#[derive(Debug, Clone)]
pub enum Generator {
    Ninja(PathBuf),
    Make(PathBuf),
}

impl Generator {
    /// CMake's name for it.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Ninja(_) => "Ninja",
            Self::Make(_) => "Unix Makefiles",
        }
    }

    pub fn program(&self) -> &Path {
        match self {
            Self::Ninja(program) | Self::Make(program) => program,
        }
    }
}

/// The programs that a builder asks for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct ToolsWanted {
    /// Each with the package that has it. Their versions are part of the key.
    pub programs: &'static [(&'static str, &'static str)],
    /// Which of the two generators it can use. Ninja is preferred.
    pub ninja: bool,
    pub make: bool,
}

#[derive(Debug, Clone)]
pub struct Tools {
    /// The first of the wanted programs.
    pub program: Option<PathBuf>,
    pub generator: Generator,
    pub identity: Vec<Input>,
}

#[derive(Serialize, Deserialize)]
struct Memo {
    stamp: Stamp,
    input: Input,
}

impl Tools {
    pub fn find(
        wanted: ToolsWanted,
        toolchain: &Toolchain,
        host: &Host,
        cache: &Cache,
    ) -> Result<Self> {
        let generator = match (wanted.ninja, wanted.make) {
            (true, true) if host.find("ninja").is_none() => {
                Generator::Make(host.require("make", "ninja-build` or `make")?)
            }
            (true, _) => Generator::Ninja(host.require("ninja", "ninja-build")?),
            (false, _) => Generator::Make(host.require("make", "make")?),
        };
        let (mut program, mut identity) = (None, Vec::new());
        for (name, package) in wanted.programs {
            let path = host.require(name, package)?;
            identity.push(identify(name, &path, toolchain, cache)?);
            program.get_or_insert(path);
        }
        identity.push(Input::new("generator", generator.name()));
        Ok(Self { program, generator, identity })
    }
}

fn identify(name: &str, path: &Path, toolchain: &Toolchain, cache: &Cache) -> Result<Input> {
    let file = cache.memo(name, Sha256::of(path.as_os_str().as_encoded_bytes()));
    let stamp = Stamp::of(path)?;
    if let Some(memo) = files::read_json::<Memo>(&file).filter(|memo| memo.stamp == stamp) {
        return Ok(memo.input);
    }
    let answer = process::text(toolchain.programs.command(path).arg("--version"))?;
    let version = answer.lines().next().unwrap_or_default();
    let content = Sha256::of_parts([version, &Sha256::of_file(path)?.to_string()]);
    let memo = Memo { stamp, input: Input::new(name, content).noted(version) };
    files::try_write_json(&file, &memo);
    Ok(memo.input)
}
