//! Adds underpin's flags to one command, and leaves the project's own as they are.

use std::ffi::{OsStr, OsString};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use underpin_base::{files, runpath};

use super::command_line::{Action, CommandLine, Source, with_response_files};
use super::places::Places;
use super::protections::{PROCESSOR, PROTECTIONS, Protection, rule_of, weaknesses};
use super::settings::WrapperSettings;
use crate::manifest::Rule;
use crate::toolchain::Language;

/// One command of a project, before anything is added.
pub(super) struct Invocation<'a> {
    pub(super) settings: &'a WrapperSettings,
    pub(super) arguments: &'a [OsString],
    pub(super) line: CommandLine,
    pub(super) folder: &'a Path,
    pub(super) language: Language,
    pub(super) probing: bool,
}

impl Invocation<'_> {
    pub(super) fn hardened(&self) -> Vec<OsString> {
        let (flags, action) = (&self.settings.flags, self.line.action());
        let mut own = self.with_fixed_runpaths();
        if action == Action::Query {
            return self.mapped_if_foreign();
        }
        // nvcc preprocesses each source once more for the GPU, whose code has none of the protections.
        if action == Action::Preprocess && self.line.last(&["-D__CUDA_ARCH__="]).is_some() {
            let manifest = flags.manifest.get(&self.language).into_iter().flatten();
            let added = flags.prefix_maps.iter().chain(&flags.includes).chain(manifest);
            own.extend(added.map(OsString::from));
            return own;
        }
        let links = action == Action::Link && !self.line.has(&["-r"]);
        let mut manifest = flags.manifest.get(&self.language).cloned().unwrap_or_default();
        let (mut before, mut after) = (self.missing(&flags.defaults), flags.includes.clone());
        before.extend(
            flags.target.get(&self.language).into_iter().flat_map(|flags| self.missing(flags)),
        );
        before.extend(flags.prefix_maps.clone());
        if links {
            before.extend(self.missing(&flags.target_link));
            before.extend(self.missing(&flags.link_defaults));
            if !self.line.is_shared() && !self.line.has(&["-static", "-static-pie", "-no-pie"]) {
                before.extend(self.missing(&flags.executable));
            }
            manifest.extend(flags.link.clone());
            let place = self.first_host_folder();
            own.splice(place..place, self.search_flags().into_iter().map(OsString::from));
            after.extend(self.soname());
        }
        if self.line.sources().any(|(_, kind)| kind == Source::Assembly) {
            after.extend(self.assembler_flag().map(|flag| format!("-Wa,{flag}")));
        }
        // Probes run one at a time, so the assembler can start on another core meanwhile.
        if self.probing && self.line.last(&["-save-temps", "--save-temps"]).is_none() {
            before.push("-pipe".to_owned());
        }
        after.extend(manifest.clone());
        let words = |flags: Vec<String>| flags.into_iter().map(OsString::from);
        let mut all: Vec<OsString> = words(before).chain(own).chain(words(after)).collect();
        all.extend(words(self.repairs(&CommandLine::parse(&all, self.folder), &manifest)));
        if let Some(folder) = &flags.fortifier
            && !self.probing
            && !self.line.has(&["-nostdinc"])
            && !weaknesses(&CommandLine::parse(&all, self.folder)).contains_key(&Rule::Fortify)
        {
            // GCC would resolve the path of each header that it tries in a folder of `-isystem`.
            all.push(format!("-I{}", folder.display()).into());
        }
        // Defining the macro a second time is a warning, so each definition gets an -U before it.
        let all = all.into_iter().flat_map(|word| {
            let defines = word
                .as_bytes()
                .strip_prefix(b"-Wp,")
                .unwrap_or(word.as_bytes())
                .starts_with(b"-D_FORTIFY_SOURCE");
            defines.then(|| "-U_FORTIFY_SOURCE".into()).into_iter().chain([word])
        });
        all.collect()
    }

    /// The project's arguments. Code for another kind of processor may be installed, so it gets the prefix maps.
    pub(super) fn mapped_if_foreign(&self) -> Vec<OsString> {
        let is_foreign = self.line.is_foreign() && !self.line.inputs.is_empty();
        let maps = self.settings.flags.prefix_maps.iter().filter(|_| is_foreign);
        maps.map(OsString::from).chain(self.arguments.to_vec()).collect()
    }

    /// The same for each run of the command.
    pub(super) fn number(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        (self.folder, self.arguments).hash(&mut hasher);
        hasher.finish()
    }

    pub(super) fn places(&self) -> Places<'_> {
        Places { work: &self.settings.work, folder: self.folder }
    }

    /// The first of the host's folders of headers that this command names, if it may not and that has any.
    pub(super) fn hidden_headers<'l>(&self, line: &'l CommandLine) -> Option<&'l str> {
        let options = ["-I", "-isystem", "-iquote", "-idirafter"];
        options.into_iter().flat_map(|option| line.values(option)).find(|folder| {
            let is_hosts = ["/usr/include", "/usr/lib", "/usr/lib64", "/usr/local/include"]
                .iter()
                .any(|top| Path::new(folder).starts_with(top));
            self.settings.hide_headers
                && is_hosts
                && fs_err::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some())
        })
    }

    /// The arguments for a project that runs the linker itself.
    pub(super) fn for_linker(&self) -> Vec<OsString> {
        let flags = &self.settings.flags;
        if self.line.action() == Action::Query || self.line.has(&["-r", "-i", "--relocatable"]) {
            return self.arguments.to_vec();
        }
        let plain = |flags: Vec<String>| {
            let words = flags.into_iter().flat_map(|flag| match flag.strip_prefix("-Wl,") {
                Some(list) => list.split(',').map(OsString::from).collect(),
                None => Vec::from_iter(
                    (flag.starts_with("-L") || flag.starts_with("-l")).then(|| flag.into()),
                ),
            });
            words.collect::<Vec<OsString>>()
        };
        let after = [self.search_flags(), flags.link.clone()].concat();
        [plain(flags.link_defaults.clone()), self.with_fixed_runpaths(), plain(after)].concat()
    }

    /// The project's arguments. Staging removes a RUNPATH into the work folder, but its length and the build id would stay.
    fn with_fixed_runpaths(&self) -> Vec<OsString> {
        const OPTIONS: [&str; 3] = ["-rpath", "--rpath", "-R"];
        let (work, mut is_value) = (self.settings.work.to_string_lossy(), false);
        let mut fix = |part: &str| {
            let is_joined =
                ["-rpath=", "--rpath=", "-R/"].iter().any(|start| part.starts_with(start));
            let is_runpath = std::mem::replace(&mut is_value, OPTIONS.contains(&part)) || is_joined;
            // CMake ends its own list with a colon, and must find that list again when it installs.
            match is_runpath && !part.ends_with(':') {
                true => part.replace(&*work, &self.settings.work_alias),
                false => part.to_owned(),
            }
        };
        let mut fixed = |word: &OsString| match word.to_str() {
            Some(text) if !self.probing && text != "-Xlinker" => match text.strip_prefix("-Wl,") {
                Some(list) => {
                    format!("-Wl,{}", Vec::from_iter(list.split(',').map(&mut fix)).join(","))
                        .into()
                }
                None => fix(text).into(),
            },
            _ => word.clone(),
        };
        // A response file is opened only for this, since it may be too long for a command line.
        let words = self.arguments.iter().flat_map(|word| {
            let opened = match word.as_bytes() {
                [b'@', ..] => Vec::from_iter(
                    with_response_files([word], self.folder).into_iter().map(OsString::from),
                ),
                _ => vec![word.clone()],
            };
            let new = Vec::from_iter(opened.iter().map(&mut fixed));
            if new == opened { vec![word.clone()] } else { new }
        });
        words.collect()
    }

    /// Assembly asks for an executable stack unless it says otherwise, which an archive would pass on.
    pub(super) fn assembler_flag(&self) -> Option<&'static str> {
        let mut defaults = self.settings.flags.link_defaults.iter();
        let wanted = defaults.any(|flag| rule_of(flag) == Some(Rule::NoExecStack));
        wanted.then_some("--noexecstack")
    }

    /// All of `flags`, unless the build system has passed them on already.
    fn missing(&self, flags: &[String]) -> Vec<String> {
        let wanted = CommandLine::parse(flags, self.folder);
        // libtool gives each word for the linker a `-Wl,` of its own.
        let mut own = wanted
            .options
            .iter()
            .filter(|flag| !flag.starts_with("-Wl,") && !flag.starts_with("-Xlinker"));
        let present = own.all(|flag| self.line.options.contains(flag))
            && wanted.for_linker().all(|word| self.line.for_linker().any(|given| given == word))
            && wanted.inputs.iter().all(|file| self.line.inputs.contains(file));
        if present { Vec::new() } else { flags.to_vec() }
    }

    /// What has to come last: the defaults that the project has weakened, and the protections that the manifest forces.
    fn repairs(&self, line: &CommandLine, manifest: &[String]) -> Vec<String> {
        let (defaults, asked) =
            (&self.settings.flags.defaults, CommandLine::parse(manifest, self.folder));
        let mut repairs = Vec::new();
        for Protection { rule, family, strong, lesser } in PROTECTIONS {
            let found = line.last(family).unwrap_or_default();
            let default =
                defaults.iter().find(|flag| rule_of(flag) == Some(rule)).map(String::as_str);
            repairs.extend(match asked.last(family) {
                _ if strong.contains(&found) => None,
                Some(forced) => Some(forced),
                None => default.filter(|_| lesser.contains(&found)),
            });
        }
        for family in PROCESSOR.into_iter().chain(["-O"]) {
            let is_bad =
                line.last(&[family]).is_some_and(|flag| flag == "-O0" || flag.ends_with("=native"));
            // A build without fortification has no need of optimisation.
            let matters =
                family != "-O" || defaults.iter().any(|flag| rule_of(flag) == Some(Rule::Fortify));
            repairs.extend(asked.last(&[family]).filter(|_| is_bad && matters));
        }
        let forced =
            asked.options.iter().filter(|flag| flag.starts_with("-Wl,") && rule_of(flag).is_some());
        repairs.extend(forced.map(String::as_str));
        // GCC refuses -Werror=format-security without -Wformat.
        let format = line
            .options
            .iter()
            .rfind(|flag| ["-Wformat", "-Wno-format", "-Wformat=0"].contains(&flag.as_str()));
        if format.is_some_and(|flag| flag != "-Wformat") && line.has(&["-Werror=format-security"]) {
            repairs.push("-Wformat");
        }
        repairs.into_iter().map(str::to_owned).collect()
    }

    /// The needed libraries are searched after the project's own folders, and before the host's.
    fn first_host_folder(&self) -> usize {
        let is_host = |index: &usize| {
            let folder = match self.arguments[*index].as_bytes().strip_prefix(b"-L") {
                Some([]) => self.arguments.get(index + 1).map(OsString::as_os_str),
                folder => folder.map(OsStr::from_bytes),
            };
            folder.is_some_and(|folder| !self.folder.join(folder).starts_with(&self.settings.work))
        };
        (0..self.arguments.len()).find(is_host).unwrap_or(self.arguments.len())
    }

    fn search_flags(&self) -> Vec<String> {
        // CMake learns the system's library folders from a verbose link, and leaves those out of every RUNPATH.
        if self.probing && self.line.has(&["-v"]) {
            return Vec::new();
        }
        let output = files::normalise(&self.folder.join(self.line.output().unwrap_or("a.out")));
        let flags = self.settings.flags.lib_dirs.iter().flat_map(|folder| {
            // A probe is thrown away. Any other file may be installed, so it must hold no absolute path.
            let runpath = match self.probing {
                true => Some(folder.display().to_string()),
                false => (self.settings.run_in_tree && output.starts_with(&self.settings.work))
                    .then(|| runpath::entries(&output, [folder.as_path()])),
            };
            let search =
                ["-L", "-Wl,-rpath-link,"].map(|option| format!("{option}{}", folder.display()));
            search.into_iter().chain(runpath.map(|entry| format!("-Wl,-rpath,{entry}")))
        });
        let for_link = self.settings.flags.link_dirs.iter().flat_map(|folder| {
            ["-L", "-Wl,-rpath-link,"].map(|option| format!("{option}{}", folder.display()))
        });
        flags.chain(for_link).collect()
    }

    fn soname(&self) -> Option<String> {
        let name = files::name_of(self.line.output()?.as_ref());
        let named =
            self.line.for_linker().any(|word| word.contains("-soname") || word.starts_with("-h"));
        let is_library = self.line.is_shared() && name.starts_with("lib") && name.contains(".so");
        (self.settings.name_libraries && is_library && !named)
            .then(|| format!("-Wl,-soname,{name}"))
    }
}
