//! Asks a toolchain what it is made of and which flags it takes, by compiling and linking.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, PoisonError};

use serde::{Deserialize, Serialize};
use underpin_base::digests::Stamp;
use underpin_base::target::Arch;
use underpin_base::{Elf, Host, Result, Sha256, Target, error, files, process, threads};

use super::flags::{PROBED, compile_flags};
use super::{Compiler, Language, Programs};
use crate::cache::Cache;
use crate::manifest::Rule;
use crate::store::Input;

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub(super) struct Probe {
    pub(super) identity: Vec<Input>,
    pub(super) unsupported: Vec<Rule>,
    pub(super) fortify_level: u8,
    pub(super) objcopy: PathBuf,
    pub(super) strip: PathBuf,
    pub(super) archiver: PathBuf,
    pub(super) needs_variables: bool,
    /// Files of the C library that the compiler takes from elsewhere, although it has a sysroot.
    pub(super) outside_sysroot: Vec<PathBuf>,
    /// Each file behind `identity`, by the name that the compiler gave for it:
    /// a path, or a program to look up on `PATH`.
    pub(super) stamps: BTreeMap<String, Stamp>,
}

fn locate(host: &Host, name: &str) -> Option<PathBuf> {
    match Path::new(name) {
        path if path.is_absolute() => path.is_file().then(|| path.to_owned()),
        _ => host.find(name),
    }
}

impl Probe {
    /// The first program or library that is no longer as it was probed.
    pub(super) fn changed(&self, host: &Host) -> Option<&String> {
        let stamp_of = |name: &str| Stamp::of(&locate(host, name)?).ok();
        let mut stamps = self.stamps.iter();
        stamps.find(|(name, stamp)| stamp_of(name) != Some(**stamp)).map(|(name, _)| name)
    }

    /// The name of a compiler among a key's inputs.
    pub(super) fn kind_of(language: Language) -> String {
        format!("{} compiler", language.row().title)
    }

    pub(super) fn run(
        programs: &Programs,
        target: Target,
        host: &Host,
        cache: &Cache,
    ) -> Result<Self> {
        let scratch = cache.scratch()?;
        let prober =
            Prober { programs, target, host, folder: scratch.path(), stamps: Mutex::default() };
        let (support, compilers, rest) = std::thread::scope(|scope| {
            let (prober, support) = (&prober, scope.spawn(|| prober.support()));
            let start =
                |(language, compiler)| scope.spawn(move || prober.compiler(language, compiler));
            let compilers = Vec::from_iter(programs.compilers.iter().map(start));
            let rest = prober.binutils_and_libc();
            (
                threads::join(support),
                Result::<Vec<Input>>::from_iter(compilers.into_iter().map(threads::join)),
                rest,
            )
        });
        let ((unsupported, fortify_level), mut identity, rest) = (support?, compilers?, rest?);
        let outside_sysroot = prober.outside_sysroot()?;
        let stamps = prober.stamps.into_inner().unwrap_or_else(PoisonError::into_inner);
        identity.extend(rest.identity);
        Ok(Self { identity, unsupported, fortify_level, outside_sysroot, stamps, ..rest })
    }
}

struct Prober<'a> {
    stamps: Mutex<BTreeMap<String, Stamp>>,
    programs: &'a Programs,
    target: Target,
    host: &'a Host,
    folder: &'a Path,
}

impl Prober<'_> {
    fn command(&self, compiler: &Compiler) -> Command {
        let mut command = self.programs.command(&compiler.program);
        command.args(&compiler.arguments).current_dir(self.folder);
        command.env("TMPDIR", self.folder).env("HOME", self.folder);
        command
    }

    fn ask(&self, compiler: &Compiler, arguments: &[&str]) -> Result<String> {
        process::text(self.command(compiler).args(arguments))
    }

    /// The protections that the C compiler lacks, and the fortification level that it reaches.
    fn support(&self) -> Result<(Vec<Rule>, u8)> {
        const PROGRAM: &str = "#include <string.h>\n\
            #if _FORTIFY_SOURCE == 3 && __USE_FORTIFY_LEVEL < 3\n#error\n#endif\n\
            int main(void) { return 0; }\n";
        const LEVEL_3: [&str; 2] = ["-U_FORTIFY_SOURCE", "-D_FORTIFY_SOURCE=3"];
        fs_err::write(self.folder.join("probe.c"), PROGRAM)?;
        let cc = self.programs.cc();
        let links = |flags: &[&str]| {
            self.ask(cc, &[&["-O2", "-Werror", "probe.c", "-o", "probe"], flags].concat())
        };
        let flags_of = |rule: Rule| compile_flags(rule, self.target);

        let mut support = (Vec::new(), 3);
        if links(&[PROBED.map(flags_of).concat(), LEVEL_3.into()].concat()).is_err() {
            links(&[]).map_err(|error| {
                error.about("the C compiler cannot build a program").hint(
                    "the C library's headers come with the package `libc6-dev` or `glibc-devel`",
                )
            })?;
            support.0 =
                PROBED.into_iter().filter(|rule| links(&flags_of(*rule)).is_err()).collect();
            support.1 = if links(&LEVEL_3).is_ok() { 3 } else { 2 };
            links(&[])?;
        }
        let machine = Elf::open(&self.folder.join("probe"))?.map(|elf| elf.machine);
        if machine != Some(self.target.arch.machine) {
            let made = machine.map_or("something other than ELF".to_owned(), Arch::describe);
            return Err(error!(
                "{} builds for {made}, not for {}",
                cc.program.display(),
                self.target
            ));
        }
        Ok(support)
    }

    fn outside_sysroot(&self) -> Result<Vec<PathBuf>> {
        let (cc, Some(sysroot)) = (self.programs.cc(), &self.programs.sysroot) else {
            return Ok(Vec::new());
        };
        let text = self.ask(cc, &["-E", "probe.c"])?;
        let header = text.split('"').find(|word| word.ends_with("/features.h")).map(str::to_owned);
        let used = header.into_iter().chain([self.ask(cc, &["-print-file-name=libc.so"])?]);
        let used = used.map(|file| files::normalise(file.as_ref()));
        let is_inside = |file: &PathBuf| {
            file.starts_with(sysroot)
                || files::resolve(file).is_ok_and(|real| real.starts_with(sysroot))
        };
        Ok(used.filter(|file| !is_inside(file)).collect())
    }

    /// A hash of `extra`, and of those of the files and programs in `names` that exist.
    fn content(&self, names: Vec<String>, extra: &[&str]) -> Result<Sha256> {
        let mut parts: Vec<String> = extra.iter().map(|text| (*text).to_owned()).collect();
        for name in names {
            if let Some(path) = locate(self.host, &name) {
                let stamp = Stamp::of(&path)?;
                self.stamps.lock().unwrap_or_else(PoisonError::into_inner).insert(name, stamp);
                parts.push(Sha256::of_file(&path)?.to_string());
            }
        }
        Ok(Sha256::of_parts(parts))
    }

    fn compiler(&self, language: &Language, compiler: &Compiler) -> Result<Input> {
        let row = language.row();
        // The predefined macros show the version and defaults even behind a wrapper script.
        let macros = self.ask(compiler, &["-x", row.names[0], "-dM", "-E", "/dev/null"])?;
        let mut macros: Vec<&str> = macros.lines().collect();
        macros.sort_unstable();
        let version = macros.iter().find_map(|line| line.strip_prefix("#define __VERSION__ "));
        let version = version.unwrap_or_default().trim_matches('"');
        // A sysroot counts by its C library, not by its place.
        let names_sysroot = |argument: &str| {
            let folder = argument.strip_prefix("-B").zip(self.programs.sysroot.as_ref());
            argument.starts_with("--sysroot=")
                || folder.is_some_and(|(folder, sysroot)| Path::new(folder).starts_with(sysroot))
        };
        let arguments = compiler.arguments.iter().map(String::as_str);
        macros.extend(arguments.filter(|argument| !names_sysroot(argument)));
        let names = vec![
            compiler.program.display().to_string(),
            self.ask(compiler, &[&format!("-print-prog-name={}", row.backend)])?,
            self.ask(compiler, &[&format!("-print-file-name={}", row.runtime)])?,
        ];
        Ok(Input::new(Probe::kind_of(*language), self.content(names, &macros)?).noted(version))
    }

    fn binutils_and_libc(&self) -> Result<Probe> {
        let cc = self.programs.cc();
        let program = |name: &str| self.ask(cc, &[&format!("-print-prog-name={name}")]);
        let file = |name: &str| self.ask(cc, &[&format!("-print-file-name={name}")]);
        let binutil = |name: &str| -> Result<(String, PathBuf)> {
            let mut named = program(name)?;
            if self.target.is_cross() && named == name {
                named = format!("{}-{name}", self.target.gnu_triple());
            }
            let path = self.host.require(&named, "binutils")?;
            Ok((named, path))
        };
        let (ld, strip, objcopy) = (binutil("ld")?, binutil("strip")?, binutil("objcopy")?);
        // The version stands in for the shared libraries that hold most of these programs' code.
        let said = process::text(self.programs.command(&ld.1).arg("--version"))?;
        let (version, archiver) = (said.lines().next().unwrap_or_default(), binutil("ar")?);
        let libc = ["libc.so.6", "libc_nonshared.a", "Scrt1.o", "crti.o"].map(file);
        let identity = vec![
            Input::new("linker", self.content(vec![ld.0], &[version])?).noted(version),
            Input::new(
                "binutils",
                self.content(vec![program("as")?, archiver.0, strip.0, objcopy.0], &[])?,
            ),
            Input::new("libc", self.content(Result::from_iter(libc)?, &[])?),
        ];
        let (objcopy, strip, archiver) = (objcopy.1, strip.1, archiver.1);
        Ok(Probe { identity, objcopy, strip, archiver, ..Probe::default() })
    }
}
