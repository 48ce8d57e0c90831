//! The table of languages: how each is named by compilers, build systems and files.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use underpin_base::files;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Language {
    C,
    Cxx,
    Cuda,
    Hip,
    Fortran,
    Nasm,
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
    /// How the names start that its code imports, and the libraries that have them, as for `-l`.
    pub imports: &'static [&'static str],
    pub libraries: &'static [&'static str],
    /// What build tools say when they lack its compiler, and how a manifest gets one.
    pub signs: &'static [&'static str],
    pub remedy: &'static str,
    /// `None` unless its compiler comes with an SDK.
    pub toolkit: Option<ToolkitRow>,
}

pub struct ToolkitRow {
    /// The compiler, in the SDK's `bin`.
    pub driver: &'static str,
    /// The variables in which projects look for the SDK's root.
    pub variables: &'static [&'static str],
    /// The shared runtime, and how its headers' names start. They tell a toolkit among the system's own files.
    pub library: &'static str,
    pub headers: &'static str,
    /// How the names of that runtime's functions start, before a capital.
    pub api: &'static str,
    /// The static runtime, and a function that only it defines.
    pub static_runtime: Option<(&'static str, &'static str)>,
    pub license: &'static str,
}

const BLANK: Row = Row {
    title: "",
    variable: "",
    cmake: "",
    meson: "",
    programs: &[],
    names: &[],
    endings: &[],
    backend: "",
    runtime: "",
    imports: &[],
    libraries: &[],
    signs: &[],
    remedy: "",
    toolkit: None,
};

fn has_ending(file: &Path, endings: &str) -> bool {
    file.extension().is_some_and(|own| endings.split(' ').any(|ending| own == ending))
}

pub fn is_header(file: &Path) -> bool {
    has_ending(file, "h hh hpp hxx h++ inl ipp tcc inc cuh")
}

/// Whether the file is for the assembler that GCC and Clang run.
pub fn is_assembly(file: &Path) -> bool {
    has_ending(file, "s S sx")
}

impl Language {
    pub const ALL: [Self; 6] =
        [Self::C, Self::Cxx, Self::Cuda, Self::Hip, Self::Fortran, Self::Nasm];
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
                names: &["c", "cpp-output"],
                endings: &["c", "i"],
                backend: "cc1",
                runtime: "libgcc.a",
                ..BLANK
            },
            Self::Cxx => &Row {
                title: "C++",
                variable: "CXX",
                cmake: "CXX",
                meson: "cpp",
                programs: &["c++", "g++", "clang++"],
                names: &["c++", "c++-cpp-output", "c++-module"],
                endings: &[
                    "C", "cc", "cpp", "cxx", "c++", "CPP", "cp", "ii", "cppm", "ccm", "cxxm",
                    "c++m",
                ],
                backend: "cc1plus",
                runtime: "libstdc++.so",
                imports: &["_Z", "__cxa_", "__gxx_"],
                libraries: &["stdc++"],
                ..BLANK
            },
            Self::Cuda => &Row {
                title: "CUDA",
                variable: "CUDACXX",
                cmake: "CUDA",
                meson: "cuda",
                programs: &["nvcc"],
                names: &["cuda"],
                endings: &["cu"],
                imports: &["__cudaRegister", "__cudaPushCall"],
                libraries: &["cudadevrt", "cudart_static", "dl", "rt", "pthread"],
                signs: &[
                    "nvcc",
                    "CMAKE_CUDA_COMPILER",
                    "CUDA compiler",
                    "CUDACompiler",
                    "CUDAToolkit",
                    "find CUDA",
                    "CUDA_TOOLKIT_ROOT_DIR",
                    "Dependency \"cuda\"",
                    "CUDA Toolkit",
                    "cuda.h",
                    "cuda_runtime",
                    "-lcuda",
                ],
                remedy: "the project wants the CUDA toolkit: add `[deps.cuda]` with \
                    `prebuilt.conda = [\"cuda-nvcc-impl\", \"cuda-driver-dev\", \"cuda-version=12.9\"]`, \
                    add `needs = [\"cuda\"]` to this dependency, and run `toolchain update`; for an \
                    installed toolkit, write `prebuilt = { root = \"/usr/local/cuda\", headers = [\"cuda.h\"] }`",
                toolkit: Some(ToolkitRow {
                    driver: "nvcc",
                    variables: &["CUDA_HOME", "CUDA_PATH", "CUDAToolkit_ROOT"],
                    library: "cudart",
                    headers: "cuda",
                    api: "cuda",
                    static_runtime: Some(("libcudart_static.a", "__cudaRegisterFatBinary")),
                    license: "LicenseRef-NVIDIA-End-User-License-Agreement",
                }),
                ..BLANK
            },
            // hipcc is a script around Clang, so it is that Clang which the wrapper stands in for.
            Self::Hip => &Row {
                title: "HIP",
                variable: "HIPCXX",
                cmake: "HIP",
                names: &["hip"],
                endings: &["hip"],
                imports: &["__hipRegister", "__hipPushCall"],
                libraries: &["amdhip64"],
                signs: &[
                    "hipcc",
                    "CMAKE_HIP_COMPILER",
                    "HIPCompiler",
                    "ROCm root",
                    "hip_runtime",
                    "hip-config.cmake",
                    "-lamdhip64",
                ],
                remedy: "the project wants ROCm: add `[deps.rocm]` with \
                    `prebuilt = { root-command = [\"hipconfig\", \"--rocmpath\"], libs = [\"amdhip64\"] }`, \
                    and add `needs = [\"rocm\"]` to this dependency",
                toolkit: Some(ToolkitRow {
                    driver: "hipcc",
                    variables: &["ROCM_PATH"],
                    library: "amdhip64",
                    headers: "hip/",
                    api: "hip",
                    static_runtime: None,
                    license: "MIT",
                }),
                ..BLANK
            },
            Self::Fortran => &Row {
                title: "Fortran",
                variable: "FC",
                cmake: "Fortran",
                meson: "fortran",
                programs: &["gfortran", "f95", "f77"],
                names: &["f77", "f77-cpp-input", "f95", "f95-cpp-input"],
                endings: &[
                    "f", "for", "ftn", "f90", "f95", "f03", "f08", "F", "FOR", "FTN", "fpp", "F90",
                    "F95", "F03", "F08",
                ],
                imports: &["_gfortran_"],
                libraries: &["gfortran", "m"],
                signs: &[
                    "CMAKE_Fortran_COMPILER",
                    "gfortran",
                    "Fortran compiler",
                    "FortranCompiler",
                ],
                remedy: "the project wants a Fortran compiler: install `gfortran`, or with a pinned \
                    toolchain add \"gfortran\" to `tools` in `[toolchain]` and run `toolchain update`",
                ..BLANK
            },
            Self::Nasm => &Row {
                title: "NASM",
                variable: "ASM_NASM",
                cmake: "ASM_NASM",
                meson: "nasm",
                programs: &["nasm", "yasm"],
                endings: &["asm", "nasm"],
                signs: &["CMAKE_ASM_NASM_COMPILER", "nasm"],
                remedy: "the project wants NASM: install `nasm`, or with a pinned toolchain add \
                    \"nasm\" to `tools` in `[toolchain]` and run `toolchain update`",
                ..BLANK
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

    /// The system's libraries, as for `-l` and in order, that static code with these `imports` needs.
    /// Where a language `has_toolkit`, a call of its runtime counts too.
    pub fn runtimes_for(imports: &[&str], has_toolkit: impl Fn(Self) -> bool) -> Vec<&'static str> {
        let calls = |start: &str| imports.iter().any(|name| name.starts_with(start));
        let calls_api = |toolkit: &ToolkitRow| {
            let mut rests = imports.iter().filter_map(|name| name.strip_prefix(toolkit.api));
            rests.any(|rest| rest.starts_with(char::is_uppercase))
        };
        let mut libraries = Vec::new();
        // The runtimes of the other languages call that of C++.
        for language in Self::ALL.into_iter().rev() {
            let row = language.row();
            if row.imports.iter().any(|start| calls(start))
                || row.toolkit.as_ref().is_some_and(calls_api) && has_toolkit(language)
            {
                libraries.extend(row.libraries);
            }
        }
        libraries.extend(calls("GOMP_").then_some("gomp"));
        libraries.extend(calls("__atomic_").then_some("atomic"));
        libraries
    }

    /// The compiler of a toolkit at `root`, if that has one for this language.
    pub fn driver_in(self, root: &Path) -> Option<PathBuf> {
        let driver = root.join("bin").join(self.row().toolkit.as_ref()?.driver);
        driver.is_file().then_some(driver)
    }

    /// Whether `program` is named as this language's toolkit names its compiler.
    pub fn is_driver(self, program: &Path) -> bool {
        self.row().toolkit.as_ref().is_some_and(|toolkit| program.ends_with(toolkit.driver))
    }

    /// `C++` for `x86_64-linux-gnu-g++-12`.
    pub fn of_compiler(program: &Path) -> Option<Self> {
        files::name_of(program).rsplit('-').find_map(|part| Self::find(part, |row| row.programs))
    }
}
