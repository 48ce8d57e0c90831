//! The CMake builder.

use underpin_base::Result;

use super::context::Context;
use super::system::{BuildSystem, Phase, Step, Variant};
use super::table::{self, Defines};
use super::work::WRAPPER;
use super::{INSTALL_PREFIX, flags};
use crate::manifest::{Manifest, raw};
use crate::store::Input;
use crate::toolchain::{Compiler, ToolsWanted};

/// For a variable that a manifest must not define, what to do instead.
fn reserved(name: &str) -> Option<&'static str> {
    match name.split(':').next()? {
        "CMAKE_C_FLAGS" => Some("use `cflags`, which adds to the hardening flags"),
        "CMAKE_CXX_FLAGS" => Some("use `cxxflags`, which adds to the hardening flags"),
        "CMAKE_EXE_LINKER_FLAGS" | "CMAKE_SHARED_LINKER_FLAGS" | "CMAKE_MODULE_LINKER_FLAGS" => {
            Some("use `ldflags`, which adds to the hardening flags")
        }
        "CMAKE_PROJECT_INCLUDE" => Some("use `CMAKE_PROJECT_<name>_INCLUDE`"),
        "CMAKE_INSTALL_PREFIX" => Some(table::FIXED_PREFIX),
        "CMAKE_C_COMPILER" | "CMAKE_CXX_COMPILER" => {
            Some("use `cc` and `cxx`, or set CC and CXX, so that the compiler is part of the key")
        }
        "CMAKE_C_COMPILER_LAUNCHER" | "CMAKE_CXX_COMPILER_LAUNCHER" => Some("use `--launcher`"),
        "CMAKE_TOOLCHAIN_FILE" | "CMAKE_SYSROOT" => {
            Some("use `toolchain-file` or `sysroot` in `[target.TRIPLE]`")
        }
        _ => None,
    }
}

#[derive(Debug, Clone)]
pub struct CMake {
    defines: Defines,
    targets: Vec<String>,
}

impl CMake {
    pub(super) fn read(raw: &raw::Dep, manifest: &Manifest, variant: Variant<'_>) -> Result<Self> {
        let own = raw.cmake.as_ref();
        let mut defines = table::defines(manifest, own.map(|own| &own.defines), reserved)?;
        defines.extend(variant.debug.then(|| ("CMAKE_BUILD_TYPE".into(), "Debug".into())));
        defines.extend(variant.tests.map(|_| ("BUILD_TESTING".into(), "ON".into())));
        defines.extend(table::defines(
            manifest,
            variant.tests.map(|tests| &tests.defines),
            reserved,
        )?);
        Ok(Self {
            defines,
            targets: table::targets(manifest, own.map(|own| &own.targets), variant)?,
        })
    }
}

impl BuildSystem for CMake {
    fn name(&self) -> &'static str {
        "cmake"
    }

    fn project_file(&self) -> &'static str {
        "CMakeLists.txt"
    }

    fn tools(&self) -> ToolsWanted {
        ToolsWanted { programs: &[("cmake", "cmake")], ninja: true, make: true }
    }

    fn inputs(&self) -> Vec<Input> {
        table::define_inputs(&self.defines)
    }

    fn targets(&self) -> &[String] {
        &self.targets
    }

    fn steps(&self, phase: Phase<'_>, context: &Context<'_>) -> Result<Vec<Step>> {
        let (work, mut command) = (context.work, context.command(context.program()));
        Ok(vec![match phase {
            Phase::Configure => {
                command.arg("-S").arg(&context.project).arg("-B").arg(work.build());
                command.args(["-G", context.tools.generator.name(), "--no-warn-unused-cli"]);
                // Of two definitions CMake takes the later, so the manifest's come last.
                let ours = defines(context)?.into_iter().chain(target_defines(context)?);
                for (name, value) in ours.chain(self.defines.clone()) {
                    command.arg(format!("-D{name}={}", work.fill(&value)));
                }
                Step("configure", command)
            }
            Phase::Compile => Step("compile", context.generate(&self.targets)),
            Phase::Install => {
                command.arg("--install").arg(work.build());
                Step("install", command)
            }
            Phase::Test(filter) => {
                let mut ctest = context.command(&context.program().with_file_name("ctest"));
                ctest.arg("--output-on-failure").arg(format!("-j{}", context.jobs));
                ctest.args(filter.suite.iter().flat_map(|suite| ["-L", suite]));
                ctest.args(filter.name.iter().flat_map(|name| ["-R", name]));
                // A project that asks for tests and has none has a fault; a filter may rightly match none.
                let unfiltered = filter.suite.is_none() && filter.name.is_none();
                ctest.args(unfiltered.then_some("--no-tests=error"));
                Step("test", ctest)
            }
        }])
    }
}

fn compiler_list(compiler: &Compiler) -> String {
    let program = compiler.program.display().to_string();
    let arguments =
        compiler.arguments.iter().filter(|argument| !argument.starts_with("--sysroot="));
    [&program].into_iter().chain(arguments).cloned().collect::<Vec<String>>().join(";")
}

fn defines(context: &Context<'_>) -> Result<Vec<(String, String)>> {
    let Context { toolchain, work, tools, search, .. } = context;

    // Debian's CMake does not look in lib64, where many SDKs keep their packages.
    let prefixes =
        [search.prefixes.clone(), search.libs.iter().map(|folder| folder.join("cmake")).collect()]
            .concat();
    let mut defines: Vec<(String, String)> = [
        ("CMAKE_BUILD_TYPE", "Release"),
        ("BUILD_SHARED_LIBS", "ON"),
        ("CMAKE_POSITION_INDEPENDENT_CODE", "ON"),
        ("CMAKE_INSTALL_PREFIX", INSTALL_PREFIX),
        ("CMAKE_INSTALL_LIBDIR:PATH", "lib"),
        ("CMAKE_PREFIX_PATH", &flags::joined(&prefixes, ";")),
        ("CMAKE_LIBRARY_PATH", &flags::joined(&search.libs, ";")),
        ("CMAKE_INCLUDE_PATH", &flags::joined(&search.includes, ";")),
        ("CMAKE_EXPORT_COMPILE_COMMANDS", "ON"),
        // The build tree's RUNPATH is linked into every file, so it must hold no folder's name.
        ("CMAKE_BUILD_RPATH_USE_ORIGIN", "ON"),
        ("CMAKE_SKIP_INSTALL_RPATH", "ON"),
        ("CMAKE_FIND_USE_PACKAGE_REGISTRY", "OFF"),
        ("CMAKE_EXPORT_NO_PACKAGE_REGISTRY", "ON"),
        // A download inside the build would be pinned by nothing in the manifest.
        ("FETCHCONTENT_FULLY_DISCONNECTED", "ON"),
        ("CMAKE_MAKE_PROGRAM", &tools.generator.program().display().to_string()),
    ]
    .map(|(name, value)| (name.to_owned(), value.to_owned()))
    .into();
    defines.extend(flag_defines(context)?);
    let wrapper = format!("{};{}", work.wrapper().display(), WRAPPER);
    let programs = &toolchain.programs;
    for (language, compiler) in [("C", Some(&programs.cc)), ("CXX", programs.cxx.as_ref())] {
        // The default here is -O3, which would come after our flags and the manifest's.
        defines.push((format!("CMAKE_{language}_FLAGS_RELEASE"), "-DNDEBUG".to_owned()));
        defines.push((format!("CMAKE_{language}_COMPILER_LAUNCHER"), wrapper.clone()));
        defines.push((format!("CMAKE_{language}_LINKER_LAUNCHER"), wrapper.clone()));
        defines.extend(
            compiler
                .map(|compiler| (format!("CMAKE_{language}_COMPILER"), compiler_list(compiler))),
        );
    }
    Ok(defines)
}

/// CMake learns the system's library folders from a first link with our flags. It would take a `-L`
/// folder for one of those, and leave it out of the build tree's RUNPATH. So the link flags from
/// the first `-L` on are added only after `project()`.
fn flag_defines(context: &Context<'_>) -> Result<Vec<(String, String)>> {
    let Context { flags, work, .. } = context;
    let mut defines = Vec::new();
    for (language, flags) in [("C", &flags.c), ("CXX", &flags.cxx), ("ASM", &flags.c)] {
        defines.push((format!("CMAKE_{language}_FLAGS"), flags::flag_string(flags, work)?));
    }
    let mut script = "if(NOT _underpin_flags)\n  set(_underpin_flags TRUE)\n".to_owned();
    for (kind, flags) in [
        ("SHARED_LINKER", &flags.link),
        ("MODULE_LINKER", &flags.link),
        ("EXE_LINKER", &flags.link_executable),
    ] {
        let flags = flags::flag_string(flags, work)?;
        let (early, late) = flags.split_at(flags.find(" -L").unwrap_or(flags.len()));
        defines.push((format!("CMAKE_{kind}_FLAGS"), early.to_owned()));
        script += &format!("  string(APPEND CMAKE_{kind}_FLAGS \"{late}\")\n");
    }
    let file = context.work.root.join("flags.cmake");
    fs_err::write(&file, script + "endif()\n")?;
    defines.push(("CMAKE_PROJECT_INCLUDE".to_owned(), file.display().to_string()));
    Ok(defines)
}

/// What a cross build, a sysroot or a toolchain file adds.
fn target_defines(context: &Context<'_>) -> Result<Vec<(String, String)>> {
    let toolchain = context.toolchain;
    let mut defines: Vec<(&str, String)> = Vec::new();
    if toolchain.target.is_cross() {
        defines.extend([
            ("CMAKE_SYSTEM_NAME", "Linux".to_owned()),
            ("CMAKE_SYSTEM_PROCESSOR", toolchain.target.arch.name.to_owned()),
        ]);
    }
    let setup = &toolchain.setup;
    if setup.sysroot.is_some() || setup.toolchain_file.is_some() {
        // A bracket argument takes any text as it is.
        let literal = |path: &std::path::Path| format!("[====[{}]====]", path.display());
        let mut script = String::new();
        if let Some(file) = &setup.toolchain_file {
            script += &format!("include({})\n", literal(file));
        }
        if let Some(sysroot) = &setup.sysroot {
            script += &format!(
                "set(CMAKE_SYSROOT {})\nset(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)\n",
                literal(sysroot)
            );
            for kind in ["LIBRARY", "INCLUDE", "PACKAGE"] {
                script += &format!("set(CMAKE_FIND_ROOT_PATH_MODE_{kind} ONLY)\n");
            }
        }
        // Searches that are confined to the target's root must still reach what the dependency needs.
        script +=
            &format!("list(APPEND CMAKE_FIND_ROOT_PATH {})\n", literal(&context.work.needs()));
        let file = context.work.root.join("toolchain.cmake");
        fs_err::write(&file, script)?;
        defines.push(("CMAKE_TOOLCHAIN_FILE", file.display().to_string()));
    }
    Ok(defines.into_iter().map(|(name, value)| (name.to_owned(), value)).collect())
}
