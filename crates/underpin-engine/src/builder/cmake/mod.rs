//! The CMake builder.

pub mod exports;
mod gpu;
mod source;

use underpin_base::{Result, files};

use self::source::{CMakeSource, is_library_type};
use super::context::Context;
use super::switches::Feature;
use super::system::{BuildSystem, Phase, Retry, Step, Variant};
use super::table::{self, Defines};
use super::{INSTALL_PREFIX, SYSTEM_FOLDERS, detect, flags, switches};
use crate::manifest::builders::BuilderName;
use crate::manifest::forms::on_or_off;
use crate::manifest::{Manifest, raw};
use crate::store::Input;
use crate::toolchain::{Compiler, Language, Toolchain, ToolsWanted};

/// Keeps CMake from looking for packages beside the programs on `PATH`.
pub(super) const SEARCH_RULES: &str = include_str!("search.cmake");

/// Lies in a build folder in which the kind of library that is not wanted stays as the project has it.
const BOTH_KINDS: &str = ".underpin-both-kinds";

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

#[derive(Debug)]
pub(super) struct CMake {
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

    /// The values for the project's options that turn its extras off and choose the kind of library.
    fn choose(&self, context: &Context<'_>) -> Result<Vec<(String, String)>> {
        let (source, wanted) = (CMakeSource::read(&context.project)?, &context.wanted);
        let mut options = source.options();
        options.extend(["BUILD_TESTING", "BUILD_SHARED_LIBS"]);
        if context.work.build().join(BOTH_KINDS).exists() {
            options.retain(|option| {
                switches::kind_of(option).is_none_or(|kind| Some(kind) == wanted.linkage)
            });
        }
        let mut chosen = Vec::new();
        for name in options {
            chosen.extend(wanted.value(name).map(|on| (name.to_owned(), on_or_off(on).to_owned())));
        }
        for name in source.library_types() {
            chosen.extend(wanted.linkage.map(|kind| (name.clone(), kind.name().to_uppercase())));
        }
        chosen
            .retain(|(name, _)| self.defines.keys().all(|set| set.split(':').next() != Some(name)));
        Ok(chosen)
    }

    fn configure(&self, context: &Context<'_>) -> Result<Step> {
        let work = context.work;
        let mut command = context.command(context.program());
        command.arg("-S").arg(&context.project).arg("-B").arg(work.build());
        command.args(["-G", context.tools.generator.name(), "--no-warn-unused-cli"]);
        let mut all = [defines(context)?, target_defines(context)?, self.choose(context)?].concat();
        // FetchContent then takes a package from `needs` where there is one, and a download fails.
        all.push(("FETCHCONTENT_TRY_FIND_PACKAGE_MODE".into(), "ALWAYS".into()));
        // Of two definitions CMake takes the later, so the manifest's come last.
        for (name, value) in all.into_iter().chain(self.defines.clone()) {
            // CMake drops spaces at the end of a value, and then one pair of single quotes.
            let quote = if value.ends_with(['\'', ' ', '\t', '\r']) { "'" } else { "" };
            command.arg(format!("-D{name}={quote}{}{quote}", work.fill_fixed(&value)));
        }

        Ok(Step("configure", command))
    }
}

impl BuildSystem for CMake {
    fn name(&self) -> BuilderName {
        BuilderName::Cmake
    }

    fn tools(&self) -> ToolsWanted {
        ToolsWanted { programs: &[("cmake", "cmake")], ninja: true, make: true }
    }

    fn inputs(&self) -> Vec<Input> {
        table::define_inputs(&self.defines)
    }

    fn sets_linkage(&self) -> bool {
        self.defines.keys().any(|name| switches::kind_of(name).is_some() || is_library_type(name))
    }

    fn targets(&self) -> &[String] {
        &self.targets
    }

    fn steps(&self, phase: Phase<'_>, context: &Context<'_>) -> Result<Vec<Step>> {
        let work = context.work;
        Ok(vec![match phase {
            Phase::Prepare => return Ok(Vec::new()),
            Phase::Configure => self.configure(context)?,
            Phase::Compile => Step("compile", context.generate(&self.targets)),
            Phase::Install => {
                let mut command = context.command(context.program());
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

    /// The project's programs may link the kind of library that underpin has turned off.
    fn retry(&self, phase: Phase<'_>, context: &Context<'_>) -> Result<Option<Retry>> {
        let (Phase::Configure, build) = (phase, context.work.build()) else { return Ok(None) };
        let before = self.choose(context)?;
        fs_err::write(build.join(BOTH_KINDS), "")?;
        if self.choose(context)? == before {
            return Ok(None);
        }
        files::remove(&build.join("CMakeCache.txt"))?;
        let note = "configuring has failed, and is tried again without turning off the other kind of library";
        Ok(Some(Retry { steps: vec![self.configure(context)?], note }))
    }

    fn chosen(&self, context: &Context<'_>) -> Result<Vec<String>> {
        Ok(self.choose(context)?.iter().map(|(name, value)| format!("{name}={value}")).collect())
    }

    /// CMake writes its cache also when it fails.
    fn features(&self, context: &Context<'_>) -> Vec<Feature> {
        let cache = detect::text_of(&context.work.build().join("CMakeCache.txt"));
        let options = cache.lines().filter_map(|line| line.split_once(":BOOL="));
        let features = options.filter_map(|(name, value)| {
            let is_true = ["ON", "TRUE", "YES", "Y", "1"].contains(&&*value.to_uppercase());
            let off = switches::off_value(name);
            (is_true != off && !name.starts_with("CMAKE_"))
                .then(|| Feature::in_table("cmake.defines", name, off))
        });
        features.collect()
    }
}

/// CMake would not quote the sysroot's flags. It has a variable for them, and the wrapper adds the rest.
fn compiler_list(compiler: &Compiler, toolchain: &Toolchain) -> String {
    let (program, sysroot) =
        (compiler.program.display().to_string(), toolchain.setup.sysroot_flags(toolchain.target));
    let arguments = compiler.arguments.iter().filter(|argument| {
        toolchain.pins.is_some()
            || !argument.starts_with("--sysroot=") && !sysroot.contains(argument)
    });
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
        ("CMAKE_INSTALL_SYSCONFDIR:PATH", SYSTEM_FOLDERS[0].1),
        ("CMAKE_INSTALL_LOCALSTATEDIR:PATH", SYSTEM_FOLDERS[1].1),
        ("CMAKE_INSTALL_LOCALEDIR:PATH", SYSTEM_FOLDERS[2].1),
        ("CMAKE_PREFIX_PATH", &flags::joined(&prefixes, ";")),
        (
            "CMAKE_LIBRARY_PATH",
            &flags::joined(&[&search.libs[..], &search.link_only].concat(), ";"),
        ),
        ("CMAKE_INCLUDE_PATH", &flags::joined(&search.includes, ";")),
        ("CMAKE_EXPORT_COMPILE_COMMANDS", "ON"),
        // The build tree's RUNPATH is linked into every file, so it must hold no folder's name.
        ("CMAKE_BUILD_RPATH_USE_ORIGIN", "ON"),
        ("CMAKE_FIND_USE_PACKAGE_REGISTRY", "OFF"),
        ("CMAKE_EXPORT_NO_PACKAGE_REGISTRY", "ON"),
        ("CMAKE_PROGRAM_PATH", &work.tools().join("bin").display().to_string()),
        ("CMAKE_MAKE_PROGRAM", &tools.generator.program().display().to_string()),
    ]
    .map(|(name, value)| (name.to_owned(), value.to_owned()))
    .into();
    defines.extend(flag_defines(context)?);
    defines.extend(gpu::defines(context)?);
    let link = |name: &String| work.bin().join(name).display().to_string();
    defines.push(("CMAKE_ASM_COMPILER".to_owned(), link(&context.compilers[&Language::C])));
    for (language, name) in &context.compilers {
        let (compiler, language) = (&toolchain.programs.compilers[language], language.row().cmake);
        // The default here is -O3, which would come after our flags and the manifest's.
        defines.push((format!("CMAKE_{language}_FLAGS_RELEASE"), String::new()));
        let is_caught = compiler.is_known_by_path(name);
        let command = if is_caught { compiler_list(compiler, toolchain) } else { link(name) };
        defines.push((format!("CMAKE_{language}_COMPILER"), command));
    }
    Ok(defines)
}

fn flag_defines(context: &Context<'_>) -> Result<Vec<(String, String)>> {
    let Context { flags, work, .. } = context;
    let mut defines = Vec::new();
    for (kind, flags) in [
        ("C", &flags.compile),
        ("CXX", &flags.compile),
        ("ASM", &flags.compile),
        ("SHARED_LINKER", &flags.link),
        ("MODULE_LINKER", &flags.link),
        ("EXE_LINKER", &flags.link_executable),
    ] {
        defines.push((format!("CMAKE_{kind}_FLAGS"), flags::flag_string(flags, work)?));
    }
    let needs = format!("set(_underpin_needs [====[{}]====])\n", work.needs().display());
    let file = work.root.join("project.cmake");
    fs_err::write(
        &file,
        needs + &gpu::variables(context) + include_str!("project.cmake") + SEARCH_RULES,
    )?;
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
    if !context.emulator.is_empty() {
        defines.push(("CMAKE_CROSSCOMPILING_EMULATOR", context.emulator.join(";")));
    }
    // A compiler of the host may not work with the pinned sysroot, and a pinned one knows it.
    let is_shared = toolchain.pins.is_none() || toolchain.is_all_pinned();
    let (setup, sysroot) = (&toolchain.setup, toolchain.sysroot().filter(|_| is_shared));
    if sysroot.is_some() || setup.toolchain_file.is_some() {
        // A bracket argument takes any text as it is.
        let literal = |path: &std::path::Path| format!("[====[{}]====]", path.display());
        let mut script = String::new();
        if let Some(file) = &setup.toolchain_file {
            script += &format!("include({})\n", literal(&file.path));
        }
        if let Some(sysroot) = &sysroot {
            script += &format!(
                "set(CMAKE_SYSROOT {})\nset(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)\n",
                literal(sysroot)
            );
            for kind in ["LIBRARY", "INCLUDE", "PACKAGE"] {
                script += &format!("set(CMAKE_FIND_ROOT_PATH_MODE_{kind} ONLY)\n");
            }
        }
        // Searches that are confined to the target's root must still reach what the dependency needs.
        let needs = literal(&context.work.needs());
        script +=
            &format!("list(APPEND CMAKE_FIND_ROOT_PATH {needs} {})\n", super::work::NEEDS_ALIAS);
        let file = context.work.root.join("toolchain.cmake");
        fs_err::write(&file, script)?;
        defines.push(("CMAKE_TOOLCHAIN_FILE", file.display().to_string()));
    }
    Ok(defines.into_iter().map(|(name, value)| (name.to_owned(), value)).collect())
}
