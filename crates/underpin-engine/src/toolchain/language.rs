//! The table of languages: how each is named by compilers, build systems and files.

use std::path::Path;

use serde::{Deserialize, Serialize};
use underpin_base::files;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Language {
    C,
    Cxx,
}

pub struct Row {
    pub title: &'static str,
    /// The variable that names its compiler.
    pub variable: &'static str,
    pub cmake: &'static str,
    pub meson: &'static str,
    /// The usual names of its compilers. A target may come before them, and a version after.
    pub programs: &'static [&'static str],
    /// Its names for the option `-x`.
    pub names: &'static [&'static str],
    pub endings: &'static [&'static str],
    /// GCC's program that compiles it, and the library that its code calls.
    pub backend: &'static str,
    pub runtime: &'static str,
}

impl Language {
    pub const ALL: [Self; 2] = [Self::C, Self::Cxx];
    /// Those for which every toolchain chooses a compiler.
    pub const SELECTED: [Self; 2] = [Self::C, Self::Cxx];

    pub fn row(self) -> &'static Row {
        match self {
            Self::C => &Row {
                title: "C",
                variable: "CC",
                cmake: "C",
                meson: "c",
                programs: &["cc", "gcc", "clang"],
                names: &["c"],
                endings: &["c"],
                backend: "cc1",
                runtime: "libgcc.a",
            },
            Self::Cxx => &Row {
                title: "C++",
                variable: "CXX",
                cmake: "CXX",
                meson: "cpp",
                programs: &["c++", "g++", "clang++"],
                names: &["c++"],
                endings: &["C", "cc", "cpp", "cxx", "c++", "CPP"],
                backend: "cc1plus",
                runtime: "libstdc++.so",
            },
        }
    }

    fn find(wanted: &str, column: impl Fn(&Row) -> &[&str]) -> Option<Self> {
        Self::ALL.into_iter().find(|language| column(language.row()).contains(&wanted))
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::find(name, |row| row.names)
    }

    pub fn of_source(file: &Path) -> Option<Self> {
        Self::find(file.extension()?.to_str()?, |row| row.endings)
    }

    /// `C++` for `x86_64-linux-gnu-g++-12`.
    pub fn of_compiler(program: &Path) -> Option<Self> {
        files::name_of(program).rsplit('-').find_map(|part| Self::find(part, |row| row.programs))
    }
}
