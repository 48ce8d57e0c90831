//! Reads a CMake toolchain file. It is a program, so CMake has to say what it sets.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

use underpin_base::digests::{Stamp, changed_during_run};
use underpin_base::{Digests, Host, Result, Secret, Sha256, files, process};

use super::language::Language;
use super::variables::Variables;
use crate::cache::Cache;
use crate::store::{Input, input};

/// What a toolchain file sets, for every builder.
#[derive(Debug, Default, Clone)]
pub struct CMakeFile {
    pub path: PathBuf,
    /// Each as a command.
    pub(super) compilers: BTreeMap<Language, String>,
    pub(super) sysroot: Option<PathBuf>,
    pub compile_flags: BTreeMap<Language, Vec<String>>,
    pub ldflags: Vec<String>,
    pub(super) emulator: Vec<String>,
    /// The environment variables that it reads or sets. Any of them may be a vendor's licence token.
    pub variables: BTreeMap<String, Secret>,
    pub included: Vec<PathBuf>,
    /// Of the file and of what it includes, as they were read.
    stamps: Vec<(PathBuf, Stamp)>,
}

fn pairs(file: &Path) -> Result<BTreeMap<String, String>> {
    let text = String::from_utf8_lossy(&fs_err::read(file)?).into_owned();
    let pairs = text.lines().filter_map(|line| line.split_once('='));
    Ok(pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect())
}

impl CMakeFile {
    /// `declared` are variables from the manifest, which the file sees beside the user's own.
    pub(super) fn read(
        path: &Path,
        declared: &Variables,
        host: &Host,
        cache: &Cache,
    ) -> Result<Self> {
        files::check_size(path, 16 << 20)?;
        let (started, mut stamps) = (SystemTime::now(), vec![(path.to_owned(), Stamp::of(path)?)]);
        let (scratch, program) = (cache.scratch()?, host.require("cmake", "cmake")?);
        let folder = scratch.path();
        fs_err::write(folder.join("CMakeLists.txt"), include_str!("read.cmake"))?;
        let mut cmake = Command::new(&program);
        cmake.current_dir(folder).envs(declared).args([".", "-G", "Unix Makefiles"]);
        // Nothing is built, so any program will do.
        cmake.arg(format!("-DCMAKE_MAKE_PROGRAM={}", program.display()));
        process::text(cmake.arg(format!("-DCMAKE_TOOLCHAIN_FILE={}", path.display())))
            .map_err(|error| error.about(format!("the toolchain file {}", path.display())))?;

        let settings = Settings(pairs(&folder.join("settings"))?);
        let depends = fs_err::read_to_string(folder.join("CMakeFiles/Makefile.cmake"))?;
        let included = depends.split('"').map(PathBuf::from).filter(|file| {
            let is_own = [folder, path, settings.text("CMAKE_ROOT").as_ref()]
                .iter()
                .any(|own| file.starts_with(own));
            file.is_absolute() && file.is_file() && !is_own
        });
        let included: Vec<PathBuf> = included.collect();
        for file in &included {
            let stamp = Stamp::of(file)?;
            if stamp.is_after(started) {
                return Err(changed_during_run(file.display()));
            }
            stamps.push((file.clone(), stamp));
        }
        let mut code = Vec::new();
        for file in included.iter().map(PathBuf::as_path).chain([path]) {
            code.extend(files::read_limited(file, files::MAX_TEXT_BYTES)?);
        }
        let code = String::from_utf8_lossy(&code);
        let mut variables = pairs(&folder.join("environment"))?;
        // Every build has these of its own.
        let is_ours = |name: &str| {
            ["PATH", "HOME", "TMPDIR"].contains(&name) || name.starts_with("PKG_CONFIG_")
        };
        variables.retain(|name, _| code.contains(&format!("ENV{{{name}}}")) && !is_ours(name));

        let cflags = settings.compile_flags("C");
        let compiler =
            |language: Language| Some((language, settings.compiler(language.row().cmake)?));
        let flags = |language: Language| (language, settings.compile_flags(language.row().cmake));
        let in_flags = cflags.iter().find_map(|flag| flag.strip_prefix("--sysroot="));
        Ok(Self {
            path: path.to_owned(),
            compilers: Language::SELECTED.into_iter().filter_map(compiler).collect(),
            sysroot: settings.list("CMAKE_SYSROOT").next().or(in_flags).map(PathBuf::from),
            compile_flags: Language::SELECTED.map(flags).into(),
            ldflags: settings.link_flags(),
            emulator: settings.list("CMAKE_CROSSCOMPILING_EMULATOR").map(str::to_owned).collect(),
            variables: variables
                .into_iter()
                .map(|(name, value)| (name, Secret::new(value)))
                .collect(),
            included,
            stamps,
        })
    }

    /// Builds read the files where they lie, since those may refer to their own folder.
    pub(super) fn check_unchanged(&self) -> Result<()> {
        self.stamps.iter().try_for_each(|(path, stamp)| stamp.check(path))
    }

    /// Its part of a key. The flags follow from these, and may hold the file's own folder.
    pub fn inputs(&self, digests: &Digests) -> Result<Vec<Input>> {
        let mut inputs = vec![Input::new("toolchain-file", digests.of(&self.path)?)];
        for file in &self.included {
            inputs.push(Input::new(
                format!("toolchain-file include {}", files::name_of(file)),
                digests.of(file)?,
            ));
        }
        inputs.extend(
            self.variables.iter().map(|(name, value)| {
                Input::new(format!("toolchain-file env {name}"), value.digest())
            }),
        );
        let flags = self.compile_flags.values().flatten().chain(&self.ldflags);
        let flags = input::words(&Vec::from_iter(flags));
        let mut flags = flags.replace(&*files::folder_of(&self.path).to_string_lossy(), ".");
        if self.variables.values().any(|value| flags.contains(value.expose()) && !flags.is_empty())
        {
            flags = Sha256::of(flags).to_string();
        }
        inputs.extend((!flags.is_empty()).then(|| Input::new("toolchain-file flags", flags)));
        self.check_unchanged().map(|()| inputs)
    }
}

/// CMake's variables and folder properties, by name.
struct Settings(BTreeMap<String, String>);

impl Settings {
    fn text(&self, name: &str) -> &str {
        self.0.get(name).map_or("", String::as_str)
    }

    /// Only CMake can evaluate a generator expression, and it does so in its own builds.
    fn list(&self, name: &str) -> impl Iterator<Item = &str> + use<'_> {
        let mut depth = 0;
        self.text(name).split(';').filter(move |item| {
            let is_inside = depth > 0 || item.contains("$<");
            depth = (depth + item.matches("$<").count()).saturating_sub(item.matches('>').count());
            !item.is_empty() && !is_inside
        })
    }

    /// A variable such as `CMAKE_C_FLAGS`, or else the value that CMake would start it with.
    fn flags(&self, name: &str) -> Vec<String> {
        let set = Some(self.text(name)).filter(|text| !text.is_empty());
        shlex::split(set.unwrap_or(self.text(&format!("{name}_INIT")))).unwrap_or_default()
    }

    fn options(&self, name: &str) -> Vec<String> {
        let words = self.list(name).flat_map(|option| match option.split_once(':') {
            Some(("SHELL", words)) => shlex::split(words).unwrap_or_default(),
            Some(("LINKER", words)) => vec![format!("-Wl,{words}")],
            _ => vec![option.to_owned()],
        });
        words.collect()
    }

    fn each(&self, option: &str, name: &str) -> Vec<String> {
        self.list(name).map(|value| format!("{option}{value}")).collect()
    }

    fn compiler(&self, language: &str) -> Option<String> {
        let name = format!("CMAKE_{language}_COMPILER");
        let mut words = self.each("", &name);
        if files::name_of(words.first()?.as_ref()).contains("clang") {
            words.extend(self.each("--target=", &format!("{name}_TARGET")));
            words.extend(self.each("--gcc-toolchain=", &format!("{name}_EXTERNAL_TOOLCHAIN")));
        }
        words.extend(self.flags(&format!("{name}_ARG1")));
        Some(Vec::from_iter(words.iter().map(|word| process::quote(word))).join(" "))
    }

    fn compile_flags(&self, language: &str) -> Vec<String> {
        [
            self.flags(&format!("CMAKE_{language}_FLAGS")),
            self.options("COMPILE_OPTIONS"),
            self.each("-D", "COMPILE_DEFINITIONS"),
            self.each("-I", "INCLUDE_DIRECTORIES"),
            self.each("-isystem", &format!("CMAKE_{language}_STANDARD_INCLUDE_DIRECTORIES")),
        ]
        .concat()
    }

    fn link_flags(&self) -> Vec<String> {
        // Many files set only the flags of programs, and mean every link. A few of those fit no library.
        let mut flags = self.flags("CMAKE_SHARED_LINKER_FLAGS");
        if flags.is_empty() {
            flags = self.flags("CMAKE_EXE_LINKER_FLAGS");
            flags.retain(|flag| {
                !["-static", "-static-pie", "-pie", "-no-pie"].contains(&flag.as_str())
            });
        }
        [flags, self.options("LINK_OPTIONS"), self.each("-L", "LINK_DIRECTORIES")].concat()
    }
}
