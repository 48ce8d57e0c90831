//! The programs that build: which they are, what they support, and their part of every key.

mod cmake_file;
mod flags;
mod language;
mod nvcc;
mod pinned;
mod probe;
mod setup;
mod tools;
mod variables;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use underpin_base::digests::changed_during_run;
use underpin_base::{Host, Result, Sha256, Target, error, files, process};

pub use self::flags::Flags;
pub use self::language::{Language, is_assembly, is_header};
pub use self::nvcc::cuda_version;
use self::probe::Probe;
pub use self::setup::TargetSetup;
pub use self::tools::{Generator, Tools, ToolsWanted};
pub use self::variables::Variables;
use crate::cache::Cache;
use crate::pins::Pins;
use crate::store::Input;

/// Programs that people put before the compiler in `CC`, and that change nothing it makes.
pub const KNOWN_LAUNCHERS: [&str; 3] = ["ccache", "sccache", "distcc"];

/// A compiler with the arguments that `CC` or `CXX` gave it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Compiler {
    pub program: PathBuf,
    pub arguments: Vec<String>,
}

/// The compilers that a dependency names for itself, each as a command.
pub type OwnCompilers = BTreeMap<Language, String>;

/// What can be found without starting a process.
#[derive(Debug, Clone)]
pub struct Programs {
    /// It always has one for C. A host without one for C++ can still build that.
    pub compilers: BTreeMap<Language, Compiler>,
    search_path: Vec<PathBuf>,
    sysroot: Option<PathBuf>,
    /// The user's variables without which the compiler does not start. Usually there are none.
    pub variables: Variables,
    /// A toolchain file's variables.
    pub secrets: BTreeMap<String, underpin_base::Secret>,
}

#[derive(Debug, Clone)]
pub struct Toolchain {
    pub target: Target,
    pub programs: Programs,
    pub setup: TargetSetup,
    /// The launcher that `CC` or `CXX` began with. It is no part of the compiler, nor of any key.
    pub launcher: Option<String>,
    /// `None` for the host's compilers.
    pub pins: Option<Arc<Pins>>,
    /// The user's settings that have no effect.
    pub notes: Vec<String>,
    probe: Probe,
}

impl Toolchain {
    /// This starts no process while the files that were probed last time are unchanged.
    pub fn detect(
        host: &Host,
        target: Target,
        setup: &TargetSetup,
        own: &OwnCompilers,
        cache: &Cache,
    ) -> Result<Self> {
        let mut programs = Programs::find(host, target, setup, own)?;
        let secrets =
            Sha256::of_parts(programs.secrets.values().map(|secret| secret.digest().to_string()));
        let name =
            Sha256::of(format!("{} {target} {programs:?} {secrets}", env!("CARGO_PKG_VERSION")));
        let memo = cache.memo("compilers", name);
        let is_current = |probe: &Probe| probe.changed(host).is_none();
        let probe = match files::read_json(&memo).filter(is_current) {
            Some(probe) => probe,
            None => {
                let run = |more: Variables| {
                    let mut programs = programs.clone();
                    programs.variables.extend(more);
                    Probe::run(&programs, target, host, cache)
                };
                let (probe, needs_variables) = variables::retry(host, run)?;
                let probe = Probe { needs_variables, ..probe };
                files::try_write_json(&memo, &probe);
                probe
            }
        };
        if probe.needs_variables {
            programs.variables.extend(variables::of(host));
        }
        Ok(Self {
            target,
            programs,
            setup: setup.clone(),
            launcher: Self::launcher_of(host, target),
            pins: None,
            notes: probe
                .outside_sysroot
                .iter()
                .map(|file| {
                    format!(
                        "the sysroot is not used for the C library: the compiler takes {}",
                        file.display()
                    )
                })
                .collect(),
            probe,
        })
    }

    /// Fails if a program or the toolchain file is no longer what the plan has hashed.
    pub fn check_unchanged(&self, host: &Host) -> Result<()> {
        self.setup.toolchain_file.iter().try_for_each(|file| file.check_unchanged())?;
        self.probe.changed(host).map_or(Ok(()), |name| Err(changed_during_run(name)))
    }

    fn launcher_of(host: &Host, target: Target) -> Option<String> {
        Language::SELECTED.into_iter().find_map(|language| {
            let (launcher, _) = split_launcher(setting(host, language, target)?.1);
            launcher.map(|program| process::quote(&program))
        })
    }

    /// The folder that stands for the target's `/`, if the host's own does not.
    pub fn sysroot(&self) -> Option<PathBuf> {
        self.pins.as_ref().map(|pins| pins.sysroot()).or(self.setup.sysroot.clone())
    }

    /// Whether builds are for this very machine, and may use what is installed on it.
    pub fn is_for_host(&self) -> bool {
        !self.target.is_cross() && self.sysroot().is_none()
    }

    /// The command that runs the target's programs here. It is empty if they run by themselves.
    pub fn emulator(&self, host: &Host) -> Result<Vec<String>> {
        let named = self
            .setup
            .toolchain_file
            .as_ref()
            .map(|file| file.emulator.clone())
            .unwrap_or_default();
        if !self.target.is_cross() || !named.is_empty() {
            return Ok(named);
        }
        let name = format!("qemu-{}", self.target.arch.name);
        let qemu = host
            .find(&format!("{name}-static"))
            .map_or_else(|| host.require(&name, "qemu-user"), Ok)?;
        let root = match self.sysroot() {
            Some(sysroot) => sysroot,
            None => files::resolve(&Path::new(&self.library("libc.so.6")?).with_file_name(".."))?,
        };
        Ok(vec![qemu.display().to_string(), "-L".to_owned(), root.display().to_string()])
    }

    pub fn identity(&self) -> &[Input] {
        &self.probe.identity
    }

    pub fn archiver(&self) -> &Path {
        &self.probe.archiver
    }

    /// The target's `ld`, `ranlib` or the like, which lies beside its `ar`.
    pub fn binutil(&self, name: &str) -> Option<PathBuf> {
        let archiver = files::name_of(self.archiver());
        let (start, end) = archiver.rsplit_once("ar")?;
        Some(self.archiver().with_file_name(format!("{start}{name}{end}")))
            .filter(|path| path.is_file())
    }

    /// The path of one of the compiler's own libraries.
    pub fn library(&self, name: &str) -> Result<String> {
        let Compiler { program, arguments } = self.programs.cc();
        process::text(
            self.programs.command(program).args(arguments).arg(format!("-print-file-name={name}")),
        )
    }

    /// Only the gcov of the same GCC reads its counters.
    pub fn gcov(&self, host: &Host) -> Result<PathBuf> {
        if let Some(pins) = &self.pins {
            return Ok(pins.program("gcov"));
        }
        let name = files::name_of(&self.programs.cc().program);
        let twin = name.contains("gcc").then(|| name.replacen("gcc", "gcov", 1));
        host.require(twin.as_deref().unwrap_or("gcov"), "gcc")
    }

    /// The Fortran compiler that belongs to the C compiler.
    pub fn fortran(&self, host: &Host) -> Option<PathBuf> {
        if let Some(pins) = &self.pins {
            return Some(pins.program("gfortran")).filter(|program| program.is_file());
        }
        let cc = &self.programs.cc().program;
        let name = files::name_of(cc);
        let twin = cc.with_file_name(name.replacen("gcc", "gfortran", 1));
        if name.contains("gcc") && twin.is_file() {
            return Some(twin);
        }
        if self.target.is_cross() {
            return host.find(&format!("{}-gfortran", self.target.gnu_triple()));
        }
        host.find("gfortran")
    }

    pub fn is_clang(&self) -> bool {
        let mut notes = self.identity().iter().map(|input| &input.note);
        notes.any(|version| version.contains("Clang"))
    }

    pub fn objcopy(&self) -> Command {
        self.programs.command(&self.probe.objcopy)
    }

    pub fn strip(&self) -> Command {
        self.programs.command(&self.probe.strip)
    }
}

impl Programs {
    pub fn cc(&self) -> &Compiler {
        &self.compilers[&Language::C]
    }

    fn find(host: &Host, target: Target, setup: &TargetSetup, own: &OwnCompilers) -> Result<Self> {
        let (gnu, file) = (target.gnu_triple(), setup.toolchain_file.clone().unwrap_or_default());
        let named = |language: Language| {
            let written = match (own.get(&language), file.compilers.get(&language)) {
                (Some(own), _) => Some(("the manifest's compiler".to_owned(), own.as_str())),
                (None, Some(set)) => Some(("the toolchain file's compiler".to_owned(), &**set)),
                (None, None) => setting(host, language, target),
            };
            written.map(|(name, value)| Compiler::parse(host, &name, value)).transpose()
        };
        let cc = match named(Language::C)? {
            Some(compiler) => compiler,
            None if target.is_cross() => {
                let package = format!("gcc-{}", gnu.replace('_', "-"));
                Compiler::plain(host.require(&format!("{gnu}-gcc"), &package)?)
            }
            None => Compiler::plain(match host.find("cc") {
                Some(cc) => cc,
                None => host.require("gcc", "gcc")?,
            }),
        };
        let cxx = named(Language::Cxx)?.or_else(|| cc.cxx_twin(host, target));
        let mut compilers = BTreeMap::from([(Language::C, cc)]);
        compilers.extend(cxx.map(|cxx| (Language::Cxx, cxx)));
        for compiler in compilers.values_mut() {
            compiler.arguments.extend(setup.sysroot_flags(target));
        }
        Ok(Self {
            compilers,
            search_path: host.search_path().collect(),
            sysroot: setup.sysroot.clone(),
            variables: Variables::new(),
            secrets: file.variables,
        })
    }

    /// A command with the cleared environment that every tool of a build starts from.
    pub fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs([("LC_ALL", "C.UTF-8"), ("TZ", "UTC")]);
        command.envs(self.secrets.iter().map(|(name, secret)| (name, secret.expose())));
        command.env("PATH", self.path_with(&[])).envs(&self.variables);
        command
    }

    /// The program of that name on a build's `PATH`.
    pub fn locate(&self, name: &str) -> Option<PathBuf> {
        self.search_path.iter().map(|folder| folder.join(name)).find(|file| file.is_file())
    }

    /// `PATH`, with more folders in front.
    pub fn path_with(&self, first: &[PathBuf]) -> std::ffi::OsString {
        std::env::join_paths(first.iter().chain(&self.search_path)).unwrap_or_default()
    }
}

/// Reads `CC_<triple>` or `CC`, as the `cc` crate does. Plain `CC` is the host's compiler.
fn setting(host: &Host, language: Language, target: Target) -> Option<(String, &str)> {
    let variable = language.row().variable;
    let mut names = vec![format!("{variable}_{}", target.to_string().replace('-', "_"))];
    names.push(if target.is_cross() { format!("TARGET_{variable}") } else { variable.to_owned() });
    names.into_iter().find_map(|name| host.text(&name).map(|value| (name, value)))
}

/// Parts `ccache gcc -m64` into the launcher and the compiler's words.
fn split_launcher(value: &str) -> (Option<String>, Vec<String>) {
    let mut words = shlex::split(value).unwrap_or_default();
    let launches = matches!(&words[..], [first, second, ..]
        if KNOWN_LAUNCHERS.contains(&files::name_of(first.as_ref()).as_str()) && !second.starts_with('-'));
    (launches.then(|| words.remove(0)), words)
}

impl Compiler {
    /// Whether each start of its program is a compile, as is not so for `env`. Builds call it `name`.
    pub fn is_known_by_path(&self, name: &str) -> bool {
        self.program.ends_with(name) || self.arguments.is_empty()
    }

    fn plain(program: PathBuf) -> Self {
        Self { program, arguments: Vec::new() }
    }

    /// `value` is a path, or a program with arguments. `name` is what set it.
    fn parse(host: &Host, name: &str, value: &str) -> Result<Self> {
        if let Some(program) = host.find(value) {
            return Ok(Self::plain(program));
        }
        let (_, words) = split_launcher(value);
        let found = words.split_first().and_then(|(program, arguments)| {
            Some(Self { program: host.find(program)?, arguments: arguments.to_vec() })
        });
        found.ok_or_else(|| {
            error!("{name} is `{value}`, and there is no such program")
                .hint("install that compiler, or name another")
        })
    }

    /// The C++ compiler that belongs to this C compiler, else the host's default.
    fn cxx_twin(&self, host: &Host, target: Target) -> Option<Self> {
        let name = files::name_of(&self.program);
        let twin = [("clang", "clang++"), ("gcc", "g++")]
            .into_iter()
            .find(|(c, _)| name.contains(c))
            .map(|(c, cxx)| self.program.with_file_name(name.replacen(c, cxx, 1)))
            .and_then(|path| host.find(path.to_str()?));
        match twin {
            Some(program) => Some(Self { program, arguments: self.arguments.clone() }),
            None if target.is_cross() => None,
            None => host.find("c++").map(Self::plain),
        }
    }
}
