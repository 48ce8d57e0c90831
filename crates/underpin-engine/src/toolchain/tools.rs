//! The build system's own programs, and their part of a key.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use underpin_base::digests::Stamp;
use underpin_base::{Host, Result, Sha256, error, files, process};

use super::Toolchain;
use super::variables::{self, Variables};
use crate::cache::Cache;
use crate::pins::Pins;
use crate::store::Input;

#[derive(Debug, Clone)]
pub enum Generator {
    Ninja(PathBuf),
    Make(PathBuf),
    /// For a builder that runs neither.
    None,
}

impl Generator {
    /// CMake's name for it.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Ninja(_) => "Ninja",
            Self::Make(_) => "Unix Makefiles",
            Self::None => "none",
        }
    }

    pub fn program(&self) -> &Path {
        match self {
            Self::Ninja(program) | Self::Make(program) => program,
            Self::None => Path::new(""),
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

impl ToolsWanted {
    pub const NONE: Self = Self { programs: &[], ninja: false, make: false };
}

#[derive(Debug, Clone)]
pub struct Tools {
    /// The first of the wanted programs.
    pub program: Option<PathBuf>,
    pub generator: Generator,
    pub identity: Vec<Input>,
    /// The user's variables without which one of these programs does not start.
    pub variables: Variables,
}

#[derive(Serialize, Deserialize)]
struct Identified {
    stamp: Stamp,
    input: Input,
    needs_variables: bool,
}

impl Tools {
    pub fn find(
        wanted: ToolsWanted,
        toolchain: &Toolchain,
        host: &Host,
        cache: &Cache,
    ) -> Result<Self> {
        if let Some(pins) = &toolchain.pins {
            return Self::pinned(wanted, pins, host);
        }
        let generator = match (wanted.ninja, wanted.make) {
            (true, true) if host.find("ninja").is_none() => {
                Generator::Make(host.require("make", "ninja-build` or `make")?)
            }
            (true, _) => Generator::Ninja(host.require("ninja", "ninja-build")?),
            (false, true) => Generator::Make(host.require("make", "make")?),
            (false, false) => Generator::None,
        };
        let (mut program, mut identity, mut needs_variables) = (None, Vec::new(), false);
        for (name, package) in wanted.programs {
            let path = host.require(name, package)?;
            let memo = identify(name, &path, toolchain, host, cache)?;
            identity.push(memo.input);
            needs_variables |= memo.needs_variables;
            program.get_or_insert(path);
        }
        if let Generator::Ninja(path) = &generator {
            needs_variables |= identify("ninja", path, toolchain, host, cache)?.needs_variables;
        }
        identity.push(Input::new("generator", generator.name()));
        let variables = if needs_variables { variables::of(host) } else { Variables::new() };
        Ok(Self { program, generator, identity, variables })
    }

    /// The pins are in the key already.
    fn pinned(wanted: ToolsWanted, pins: &Pins, host: &Host) -> Result<Self> {
        let path = |name: &str| pins.root.join("bin").join(name);
        if let Some((name, package)) =
            wanted.programs.iter().find(|(_, package)| pins.version_of(package).is_none())
        {
            return Err(error!("the pinned toolchain has no `{name}`")
                .hint(format!("`{} toolchain update` adds {package} if a source needs it, or if `[toolchain]` lists it in `tools`", host.command)));
        }
        let generator = match (wanted.ninja, wanted.make) {
            (true, _) => Generator::Ninja(path("ninja")),
            (false, true) => Generator::Make(path("make")),
            (false, false) => Generator::None,
        };
        let program = wanted.programs.first().map(|(name, _)| path(name));
        Ok(Self { program, generator, identity: Vec::new(), variables: Variables::new() })
    }
}

fn identify(
    name: &str,
    path: &Path,
    toolchain: &Toolchain,
    host: &Host,
    cache: &Cache,
) -> Result<Identified> {
    let file = cache.memo(name, Sha256::of(path.as_os_str().as_encoded_bytes()));
    let stamp = Stamp::of(path)?;
    if let Some(memo) = files::read_json::<Identified>(&file).filter(|memo| memo.stamp == stamp) {
        return Ok(memo);
    }
    let (answer, needs_variables) = variables::retry(host, |variables| {
        // Without HOME, Python would ask the user database for it.
        let mut command = toolchain.programs.command(path);
        process::text(command.env("HOME", "/nonexistent").envs(variables).arg("--version"))
    }).map_err(|error| {
        error.hint(format!("a build has a HOME of its own, where a version manager finds no settings: put the real {name} on PATH, before its shim"))
    })?;
    let version = answer.lines().next().unwrap_or_default();
    let content = Sha256::of_parts([version, &Sha256::of_file(path)?.to_string()]);
    let memo =
        Identified { stamp, input: Input::new(name, content).noted(version), needs_variables };
    files::try_write_json(&file, &memo);
    Ok(memo)
}
