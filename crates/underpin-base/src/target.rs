//! The machine that the libraries are built for.

use std::fmt;

use object::elf;

use crate::{Result, error, name};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Arch {
    pub name: &'static str,
    pub machine: elf::Machine,
    /// The flag that turns on control-flow protection, where there is one.
    pub control_flow: &'static str,
}

const ARCHES: [Arch; 2] = [
    Arch { name: "x86_64", machine: elf::EM_X86_64, control_flow: "-fcf-protection=full" },
    Arch {
        name: "aarch64",
        machine: elf::EM_AARCH64,
        control_flow: "-mbranch-protection=standard",
    },
];

impl Arch {
    pub fn named(typed: &str) -> Result<Self> {
        let found = ARCHES.into_iter().find(|arch| arch.name == typed);
        found.ok_or_else(|| name::unknown("architecture", typed, ARCHES.map(|arch| arch.name)))
    }

    pub fn describe(machine: elf::Machine) -> String {
        match ARCHES.iter().find(|arch| arch.machine == machine) {
            Some(arch) => arch.name.to_owned(),
            None => format!("{machine:?}"),
        }
    }
}

/// A Rust target triple. All supported ones are ELF on Linux with glibc.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Target {
    pub arch: Arch,
}

impl Target {
    pub fn host() -> Result<Self> {
        Arch::named(std::env::consts::ARCH).map(|arch| Self { arch })
    }

    pub fn all() -> impl Iterator<Item = Self> {
        ARCHES.into_iter().map(|arch| Self { arch })
    }

    pub fn parse(triple: &str) -> Result<Self> {
        let valid: Vec<String> = Self::all().map(|target| target.to_string()).collect();
        let found = Self::all().find(|target| target.to_string() == triple);
        let why = "underpin builds ELF libraries for Linux with glibc";
        found.ok_or_else(|| {
            error!("target `{triple}` is not supported: {why}")
                .detail(format!("valid: {}", valid.join(", ")))
        })
    }

    pub fn is_cross(self) -> bool {
        self.arch.name != std::env::consts::ARCH
    }

    /// The folders below a root in which distributions keep the target's libraries, in the order of a search.
    pub fn library_folders(self) -> [String; 3] {
        [format!("lib/{}", self.gnu_triple()), "lib64".to_owned(), "lib".to_owned()]
    }

    /// The spelling that GNU tools and Debian's library folders use.
    pub fn gnu_triple(self) -> String {
        format!("{}-linux-gnu", self.arch.name)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-unknown-linux-gnu", self.arch.name)
    }
}
