//! Gives the error of a failed step its hints: for a package to install, or a line of the manifest.

use std::path::Path;

use underpin_base::elf::library_name;
use underpin_base::{Error, Host, files};

use super::excerpt::Excerpt;
use super::{missing, source_faults, watching};
use crate::builder::{Builder, Context, is_about, plain_name};
use crate::plan::{Compile, Unit};
use crate::toolchain::Language;
use crate::watcher::{Event, Log};
use crate::wrapper::Gpu;

/// What build tools say when a program is missing, and the program, whose package has the same name.
const MISSING_TOOLS: [(&str, &str); 10] = [
    ("Unknown compiler(s): [['c++", "g++"),
    ("pkg-config script could not be found", "pkg-config"),
    ("No CMAKE_CXX_COMPILER could be found", "g++"),
    ("CMAKE_CXX_COMPILER not set", "g++"),
    ("Could NOT find PkgConfig", "pkg-config"),
    ("pkg-config tool not found", "pkg-config"),
    ("Could NOT find Python", "python3"),
    ("Could NOT find Perl", "perl"),
    ("Could NOT find BISON", "bison"),
    ("Could NOT find FLEX", "flex"),
];

const NO_PROGRAM: [&str; 6] = [
    "command not found",
    ": not found",
    "Program '",
    "Program(s) ",
    "_EXECUTABLE",
    "Command not found",
];

struct Advice {
    signs: &'static [&'static str],
    /// `{options}` stands for the builder's key for the project's own options.
    hint: &'static str,
    /// The word among a build's inputs which shows that the hint has been followed already.
    followed: Option<&'static str>,
}

/// The most specific comes first.
const ADVICE: [Advice; 10] = [
    Advice {
        signs: &[
            "No version is set",
            ".tool-versions",
            "not a valid shim",
            "no default is configured",
        ],
        hint: "a build has a HOME of its own, where a version manager finds no settings: put the real \
            program on PATH, before its shim",
        followed: None,
    },
    Advice {
        signs: &["error while loading shared libraries"],
        hint: "install that library, or name its folder in `env.LD_LIBRARY_PATH`, which for one of the `needs` is `{deps.NAME.root}/lib`",
        followed: Some("LD_LIBRARY_PATH"),
    },
    Advice {
        signs: &NO_PROGRAM,
        hint: "if it lacks a program, install that, list a dependency that has it in `tools`, or turn \
            the feature off in `{options}`",
        followed: None,
    },
    Advice {
        signs: &[
            ".h: No such file",
            ".h' file not found",
            "library '",
            "package was not found",
            "set to NOTFOUND",
            "not be found",
            " not found",
            " is required",
            "were not met",
        ],
        hint: "if it lacks a library, list one that is built here in `needs`, allow the host's in \
            `system-libs`, or turn the feature off in `{options}`",
        followed: None,
    },
    Advice {
        signs: &["[-Werror=", "[-Werror,", "[-Werror]"],
        hint: "`cflags = [\"-Wno-error\"]` keeps warnings from failing the build",
        followed: Some("-Wno-error"),
    },
    Advice {
        signs: &["multiple definition of"],
        hint: "older C code may need `cflags = [\"-fcommon\"]`",
        followed: Some("-fcommon"),
    },
    Advice {
        signs: &["No rule to make target", "unknown target"],
        hint: "`targets` in the builder's table chooses what is built, and `make.install-targets` what is installed",
        followed: None,
    },
    Advice {
        signs: &["auxiliary files", "is missing on your system"],
        hint: "`autotools.autoreconf = true` generates the build files anew",
        followed: Some("autoreconf"),
    },
    Advice {
        signs: &[
            "nknown option",
            "nrecognized option",
            "--disable-",
            "--without-",
            "--with-",
            "--enable-",
            "=OFF",
            "=ON",
        ],
        hint: "the project's own options go in `{options}`",
        followed: None,
    },
    Advice {
        signs: &[
            "Cannot find source file",
            "does not contain a CMakeLists.txt",
            "is not an existing directory",
        ],
        hint: "if the missing part is optional, turn it off in `{options}`; `builder` can also choose another build system",
        followed: None,
    },
];

#[derive(Clone, Copy)]
pub(super) struct Adviser<'a> {
    pub(super) host: &'a Host,
    pub(super) unit: &'a Unit,
    pub(super) recipe: &'a Compile,
    pub(super) builder: &'a Builder,
    pub(super) context: &'a Context<'a>,
}

impl Adviser<'_> {
    /// `headline` says which step has failed.
    pub(super) fn explain(&self, headline: String, excerpt: &Excerpt, log: &Log) -> Error {
        let (text, lines) = (excerpt.error_text(), excerpt.lines());
        if let Some(cause) = source_faults::cause(excerpt, &self.recipe.source.source, self.context)
        {
            let ways =
                missing::ways_out("", excerpt, &self.builder.features(self.context), self.context);
            let hints = ways.iter().map(|way| format!("to build without that part, {way}"));
            return hints.fold(cause.detail(headline).details(lines), Error::hint);
        }
        let mut error = Error::new(headline).details(lines);
        let hints = if let Some(hint) = &excerpt.wrapper_hint {
            vec![hint.clone()]
        } else if let Some((attempt, hint)) = watching::trespass(log) {
            error =
                match excerpt.url.as_ref().filter(|_| log.all(Event::Connected).next().is_some()) {
                    Some(url) => error.detail(format!("it tried to download {url}")),
                    None => error.detail(attempt),
                };
            vec![hint.to_owned()]
        } else if let Some(program) = watching::unwatched_denied(log, &text) {
            error = error.detail(format!(
                "the kernel lets {program} neither write outside the build nor connect"
            ));
            vec![watching::WRITE.to_owned()]
        } else {
            let is_named = |file: &&Path| text.contains(&files::name_of(file)) && file.is_file();
            let hidden = log.all(Event::Withheld).find(is_named);
            error = error.details(
                hidden
                    .map(|file| format!("the host's {} is hidden from the build", file.display())),
            );
            self.hints(&text, excerpt)
        };
        hints
            .iter()
            .fold(error, |error, hint| error.hint(watching::with_options(hint, self.builder)))
    }

    /// For a step that has passed: each feature that is on, and that the project leaves out for want of its library.
    pub(super) fn losses(&self, excerpt: &Excerpt) -> Vec<Error> {
        if excerpt.not_found.is_empty() {
            return Vec::new();
        }
        let mut losses = Vec::new();
        for feature in self.builder.features(self.context) {
            let mut missed =
                excerpt.not_found.iter().filter(|name| self.context.provided.by(name).is_none());
            if let Some(name) = missed.find(|name| is_about(&feature.option, name)) {
                losses.push(
                    Error::new(format!("the project has not found {name}, and builds without it"))
                        .hint(self.for_library(name))
                        .hint(format!("if that is intended, {}", feature.off)),
                );
            }
        }
        losses
    }

    /// How to get the compiler that the error is about, if the build has none for that language.
    fn for_language(&self, text: &str) -> Option<&'static str> {
        const LACKS: [&str; 15] = [
            "CMakeTest",
            "toolchain is pinned",
            "CMakeDetermine",
            "not found",
            "NOT find",
            "not find",
            "not be found",
            "could be found",
            "o such file",
            "Failed to find",
            "not set",
            "Unknown compiler",
            "cannot find",
            "in `needs`",
            "Specify CUDA",
        ];
        if text.contains("ARCHITECTURES") && text.contains("native") {
            return Some(Gpu::NATIVE_HINT);
        }
        let mut absent = Language::ALL.into_iter().filter(|language| {
            let is_installed = language.row().toolkit.is_none()
                && self.unit.toolchain.pins.is_none()
                && language.row().programs.iter().any(|name| self.host.find(name).is_some());
            !is_installed && !self.context.more_compilers.contains_key(language)
        });
        let lacks = LACKS.iter().any(|sign| text.contains(sign));
        let wanted = absent
            .find(|language| lacks && language.row().signs.iter().any(|sign| text.contains(sign)));
        wanted.map(|language| language.row().remedy)
    }

    fn hints(&self, text: &str, excerpt: &Excerpt) -> Vec<String> {
        let said = if text.contains("nvcc") {
            format!("{text} {}", excerpt.recent_text())
        } else {
            text.to_owned()
        };
        if let Some(hint) = self.for_language(&said) {
            return vec![hint.to_owned()];
        }
        let tool = MISSING_TOOLS
            .iter()
            .find(|(sign, program)| text.contains(sign) && self.host.find(program).is_none())
            .map(|(_, package)| format!("install the package `{package}`"));
        let Some(name) = missing::blamed(excerpt) else {
            return Vec::from_iter(tool.or_else(|| self.general(text)));
        };
        let ways =
            missing::ways_out(&name, excerpt, &self.builder.features(self.context), self.context);
        // A header may as well be one of the project's own.
        let is_library = !NO_PROGRAM.iter().any(|sign| text.contains(sign))
            && (!name.ends_with(".h") || !ways.is_empty());
        let first = match tool {
            None if is_library => Some(self.for_library(&name)),
            None => self.general(text),
            tool => tool,
        };
        let second = match &ways[..] {
            [] if !is_library => None,
            [] => Some(format!("if {name} is optional, turn it off in `{{options}}`")),
            ways => Some(format!("to build without {name}, {}", ways.join(" or "))),
        };
        first.into_iter().chain(second).collect()
    }

    fn for_library(&self, name: &str) -> String {
        if let Some(need) = self.context.provided.by(name) {
            return format!(
                "{need} is in `needs`, but the project wants another version of it, or files that it does not install"
            );
        }
        let mut allowed = self.unit.dep.policy.system_libs.iter();
        match allowed
            .find(|file| library_name(file).is_some_and(|own| plain_name(own) == plain_name(name)))
        {
            Some(file) => format!(
                "`system-libs` has {file}, but the project wants another version of it, or the host lacks its development files"
            ),
            None => format!(
                "to build with {name}, make it a dependency and list that in `needs`, or allow the host's in `system-libs`"
            ),
        }
    }

    fn general(&self, text: &str) -> Option<String> {
        let inputs = self.unit.inputs.iter().chain(&self.context.tools.identity);
        let given = Vec::from_iter(
            inputs.flat_map(|input| input.kind.split(' ').chain(input.value.split(' '))),
        );
        let advice = ADVICE.iter().find(|advice| {
            advice.signs.iter().any(|sign| text.contains(sign))
                && advice.followed.is_none_or(|word| !given.contains(&word))
        });
        advice.map(|advice| advice.hint.to_owned())
    }
}
