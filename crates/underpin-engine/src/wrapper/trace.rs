//! Makes a compiler or linker report the files that it reads, and keeps the report.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io::Seek;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::{Deserialize, Serialize};
use underpin_base::{Elf, Error, Reporter, Result, Sha256, files, process};

use super::command_line::{Action, CommandLine, is_c_family};
use super::harden::Invocation;
use super::reported;

const FOLDER: &str = "reads";

/// What one command has read.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Traced {
    pub files: BTreeSet<PathBuf>,
    /// The object file of a compile whose build system asks for its headers, and so follows them.
    pub followed: Option<PathBuf>,
    /// The archives from outside the work folder whose members a link has taken, and the object files from there.
    pub archives: BTreeSet<PathBuf>,
    /// If there are any, the name and the build id of what it made.
    pub linked: Option<(String, Option<String>)>,
    pub probe: bool,
}

impl Traced {
    pub fn read_all(work: &Path) -> Result<Vec<Self>> {
        let folder = work.join(FOLDER);
        let names = if folder.is_dir() { files::list(&folder, |_| false)? } else { Vec::new() };
        let names = names.iter().filter(|name| name.extension() == Some("json".as_ref()));
        names
            .map(|name| {
                serde_json::from_slice(&fs_err::read(folder.join(name))?).map_err(Error::new)
            })
            .collect()
    }
}

/// The object files that the compiler adds to a link by itself.
fn is_start_file(name: &str) -> bool {
    name.contains("crt") || name.ends_with("_preinit.o")
}

/// How the headers of a command become known.
enum Headers {
    None,
    Ours(PathBuf),
    Projects(PathBuf),
    /// One dependency file cannot serve several sources, and some options hide where it goes.
    SecondPass,
}

pub(super) struct Trace<'a> {
    invocation: &'a Invocation<'a>,
    headers: Headers,
    /// Takes the linker's standard output.
    linker_output: Option<std::fs::File>,
    scratch: tempfile::TempDir,
}

impl<'a> Trace<'a> {
    /// Adds the options that ask for the report. With `is_linker`, the command is the linker's own.
    pub(super) fn start(
        invocation: &'a Invocation<'a>,
        arguments: &mut Vec<OsString>,
        is_linker: bool,
    ) -> Result<Self> {
        let (line, folder) = (&invocation.line, invocation.folder);
        let reads = invocation.settings.work.join(FOLDER);
        fs_err::create_dir_all(&reads)?;
        let scratch = tempfile::tempdir_in(reads)?;
        // With -MMD a compiler leaves the system's headers out.
        arguments
            .iter_mut()
            .filter(|word| *word == "-MMD" && !is_linker)
            .for_each(|word| *word = "-MD".into());
        let given = CommandLine::parse(arguments.iter(), folder);
        let is_preprocessed =
            |file: &&String| match line.values("-x").find(|language| *language != "none") {
                Some(language) => language != "assembler" && !language.ends_with("cpp-output"),
                None => {
                    is_c_family(file.as_ref())
                        || *file == "-"
                        || [".S", ".sx", ".h", ".hh", ".hpp", ".cu", ".hip"]
                            .iter()
                            .any(|end| file.ends_with(end))
                }
            };
        let sources = line.inputs.iter().filter(is_preprocessed).count();
        let by_preprocessor =
            arguments.iter().any(|word| word.to_string_lossy().starts_with("-Wp,-M"));
        let implicit = line
            .output()
            .filter(|_| line.action() == Action::Compile)
            .map(|output| Path::new(output).with_extension("d"));
        let headers = match (
            given.has(&["-MD"]),
            line.values("-MF").last().map(PathBuf::from).or(implicit),
        ) {
            _ if is_linker || sources == 0 || line.has(&["-M", "-MM", "-###"]) => Headers::None,
            _ if sources > 1 || by_preprocessor || given.has(&["-MMD"]) => Headers::SecondPass,
            (true, Some(file)) => Headers::Projects(folder.join(file)),
            _ if given.last(&["-M"]).is_some() => Headers::SecondPass,
            _ => {
                let file = scratch.path().join("headers");
                arguments.extend(["-MD".into(), "-MF".into(), file.clone().into()]);
                Headers::Ours(file)
            }
        };
        let links =
            line.action() == Action::Link && !matches!(line.output(), Some("-" | "/dev/stdout"));
        // The second -t makes GNU ld name the members of archives.
        let options = if is_linker { &["-t", "-t"][..] } else { &["-Wl,-t,-t"] };
        arguments.extend(options.iter().filter(|_| links).map(OsString::from));
        let linker_output = links.then(|| tempfile::tempfile_in(scratch.path())).transpose()?;
        Ok(Self { invocation, headers, linker_output, scratch })
    }

    pub(super) fn attach(&self, command: &mut Command) -> Result<()> {
        if let Some(file) = &self.linker_output {
            command.stdout(file.try_clone()?);
        }
        Ok(())
    }

    /// Keeps the report of a command that has run, with `helpers` added. `compiler` starts the real one.
    pub(super) fn finish(
        mut self,
        arguments: &[OsString],
        helpers: Vec<PathBuf>,
        compiler: impl Fn(&[OsString]) -> Command,
        reporter: &Reporter,
    ) -> Result<()> {
        let Invocation { line, folder, settings, probing, .. } = self.invocation;
        let rules = match &self.headers {
            Headers::None => Vec::new(),
            // A compiler that stops at a missing header writes none.
            Headers::Ours(file) | Headers::Projects(file) => fs_err::read(file).unwrap_or_default(),
            Headers::SecondPass => {
                let options = CommandLine::parse(arguments, folder).for_listing_headers();
                process::output(&mut compiler(&options), std::process::Stdio::null())
                    .unwrap_or_default()
            }
        };
        let mut traced =
            Traced { files: helpers.into_iter().collect(), probe: *probing, ..Traced::default() };
        traced.files.extend(
            reported::prerequisites(&String::from_utf8_lossy(&rules))
                .iter()
                .map(|file| folder.join(file)),
        );
        // No report names the files that only hold options.
        let lists =
            ["--version-script", "--dynamic-list", "--retain-symbols-file", "--script", "-T"];
        let words = Vec::from_iter(
            line.for_linker()
                .chain(line.options.iter().map(String::as_str))
                .flat_map(|word| word.splitn(2, '=')),
        );
        traced.files.extend(
            words
                .windows(2)
                .filter(|pair| lists.contains(&pair[0]))
                .map(|pair| folder.join(pair[1])),
        );
        traced.files.extend(
            arguments
                .iter()
                .filter_map(|word| Some(folder.join(word.to_str()?.strip_prefix('@')?))),
        );
        let output = files::normalise(&folder.join(line.output().unwrap_or("a.out")));
        if let Some(mut said) = self.linker_output.take() {
            said.rewind()?;
            let is_asked = line
                .for_linker()
                .chain(line.options.iter().map(String::as_str))
                .any(|word| word == "-t" || word == "--trace");
            process::lines(said, &mut |text| {
                let (name, is_member) = reported::linker_input(text);
                let file = folder.join(name);
                // The object files that the driver has compiled for this link are gone by now.
                let is_trace = file.is_file() || !name.contains(' ') && name.ends_with(".o");
                if is_asked || !is_trace {
                    _ = reporter.data(text);
                }
                if is_trace
                    && !file.canonicalize().is_ok_and(|real| real.starts_with(&settings.work))
                    && file.is_file()
                {
                    let is_code =
                        is_member || name.ends_with(".o") && !is_start_file(&files::name_of(&file));
                    traced.archives.extend(is_code.then(|| file.clone()).filter(|_| !probing));
                    traced.files.insert(file);
                }
            })?;
            if !traced.archives.is_empty()
                && let Ok(Some(elf)) = Elf::open(&output)
            {
                traced.linked = Some((files::name_of(&output), elf.build_id));
            }
        }
        let is_followed = matches!(self.headers, Headers::Projects(_)) && !probing;
        traced.followed = is_followed.then_some(output);
        let json = serde_json::to_vec(&traced).map_err(Error::new)?;
        // A recompile replaces its earlier report. All others add up, as one command may serve many probes.
        let name = if is_followed {
            Sha256::of(format!("{folder:?} {line:?}"))
        } else {
            Sha256::of(&json)
        };
        let new = self.scratch.path().join("report");
        fs_err::write(&new, json)?;
        Ok(fs_err::rename(new, settings.work.join(FOLDER).join(format!("{name}.json")))?)
    }
}
