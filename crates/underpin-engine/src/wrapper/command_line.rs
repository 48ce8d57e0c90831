//! Reads the arguments of a GCC or Clang command.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use crate::toolchain::{Language, is_assembly, is_header};

/// The options whose value is the next argument.
const WITH_VALUE: &str = "-o -x -D -U -I -L -l -B -T -u -e -z -A -MF -MT -MQ -MJ -include -imacros \
    -isystem -iquote -idirafter -iprefix -isysroot -imultilib -Xlinker -Xassembler -Xpreprocessor \
    -Xclang -Xarch_device -J -mllvm -target -arch --param --sysroot -aux-info -dumpbase -dumpdir -specs";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Action {
    /// It has no input, like `--version`.
    Query,
    Preprocess,
    Compile,
    /// It may compile too.
    Link,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Source {
    /// In a language of the table.
    Code,
    Header,
    Assembly,
    Other,
}

/// Compilers refuse response files that name each other without end, and this only has to stop.
const MAX_RESPONSE_FILES: usize = 2000;

/// The arguments after the program, with response files opened.
#[derive(Debug, Default)]
pub struct CommandLine {
    /// Each option is one word together with its value, such as `-oa.out`.
    pub options: Vec<String>,
    pub inputs: Vec<String>,
    /// For each input, the language that an `-x` before it has named.
    languages: Vec<Option<String>>,
}

pub(super) fn with_response_files(
    arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
    folder: &Path,
) -> Vec<String> {
    let mut pending = Vec::from_iter(
        arguments.into_iter().map(|word| word.as_ref().to_string_lossy().into_owned()),
    );
    let (mut words, mut opened) = (Vec::new(), 0);
    pending.reverse();
    while let Some(word) = pending.pop() {
        match word.strip_prefix('@').map(|file| fs_err::read_to_string(folder.join(file))) {
            Some(Ok(text)) if opened < MAX_RESPONSE_FILES => {
                opened += 1;
                pending.extend(Vec::from_iter(shlex::Shlex::new(&text)).into_iter().rev());
            }
            _ => words.push(word),
        }
    }
    words
}

/// GCC has a second name for the options that matter here.
fn usual_spelling(word: String) -> String {
    const STARTS: [(&str, &str); 9] = [
        ("--no-warnings", "-w"),
        ("--optimize=", "-O"),
        ("--no-stack-", "-fno-stack-"),
        ("--stack-protector", "-fstack-protector"),
        ("--cf-protection", "-fcf-protection"),
        ("--define-macro=", "-D"),
        ("--define-macro", "-D"),
        ("--undefine-macro=", "-U"),
        ("--undefine-macro", "-U"),
    ];
    match word.strip_prefix("-O0") {
        Some(zeros) if zeros.bytes().all(|digit| digit == b'0') => "-O0".to_owned(),
        _ => STARTS
            .iter()
            .find_map(|(long, usual)| Some(format!("{usual}{}", word.strip_prefix(long)?)))
            .unwrap_or(word),
    }
}

impl CommandLine {
    pub fn parse(arguments: impl IntoIterator<Item = impl AsRef<OsStr>>, folder: &Path) -> Self {
        let mut words = with_response_files(arguments, folder).into_iter();
        let mut language = None;
        let (mut this, mut late) = (Self::default(), Vec::new());
        while let Some(word) = words.next().map(usual_spelling) {
            if let Some(list) = word.strip_prefix("-Wp,") {
                // The driver puts these after its own -D and -U options.
                late.extend(
                    list.split(',').filter(|part| part.starts_with('-')).map(str::to_owned),
                );
            } else if WITH_VALUE.split(' ').any(|option| option == word) {
                this.options.push(word + &words.next().unwrap_or_default());
            } else if word.starts_with('-') && word != "-" {
                this.options.push(word);
            } else {
                this.inputs.push(word);
                this.languages.push(language.clone());
            }
            if let Some(named) = this.options.last().and_then(|option| option.strip_prefix("-x")) {
                language = (named != "none").then(|| named.to_owned());
            }
        }
        this.options.extend(late);
        this
    }

    /// Each input, with what the compiler takes it for.
    pub(super) fn sources(&self) -> impl Iterator<Item = (&str, Source)> {
        self.inputs.iter().zip(&self.languages).map(|(file, language)| {
            let kind = match language.as_deref() {
                Some(name) if Language::named(name).is_some() => Source::Code,
                Some("c-header" | "c++-header") => Source::Header,
                Some("assembler" | "assembler-with-cpp") => Source::Assembly,
                None if Language::of_source(file.as_ref())
                    .is_some_and(|own| own != Language::Nasm) =>
                {
                    Source::Code
                }
                None if is_header(file.as_ref()) => Source::Header,
                None if is_assembly(file.as_ref()) => Source::Assembly,
                _ => Source::Other,
            };
            (file.as_str(), kind)
        })
    }

    /// Whether one of its inputs is a source in this language.
    pub(super) fn compiles(&self, language: Language) -> bool {
        self.inputs.iter().any(|file| self.language_of(file) == Some(language))
    }

    pub(super) fn language_of(&self, input: &str) -> Option<Language> {
        match &self.languages[self.inputs.iter().position(|file| file == input)?] {
            Some(name) => Language::named(name),
            None => Language::of_source(input.as_ref()),
        }
    }

    pub(super) fn reads_input(&self) -> bool {
        self.inputs.iter().any(|file| file == "-" || file == "/dev/stdin")
    }

    pub(super) fn has(&self, options: &[&str]) -> bool {
        self.options.iter().any(|option| options.contains(&option.as_str()))
    }

    pub(super) fn values<'a>(&'a self, option: &'a str) -> impl Iterator<Item = &'a str> {
        self.options.iter().filter_map(move |word| word.strip_prefix(option))
    }

    /// Of contradicting options the last one wins.
    pub(super) fn last(&self, starts: &[&str]) -> Option<&str> {
        let mut options = self.options.iter().rev().map(String::as_str);
        options.find(|option| starts.iter().any(|start| option.starts_with(start)))
    }

    pub fn output(&self) -> Option<&str> {
        self.values("-o").last()
    }

    /// The arguments that go to the linker as they are.
    pub(super) fn for_linker(&self) -> impl Iterator<Item = &str> {
        self.values("-Wl,").flat_map(|list| list.split(',')).chain(self.values("-Xlinker"))
    }

    /// The arguments that make the compiler read what this command reads, write no file, and do `instead`.
    pub(super) fn without_output(&self, instead: &[&str]) -> Vec<OsString> {
        let is_dropped = |option: &&String| {
            ["-c", "-S", "-E", "-w", "-fsyntax-only"].contains(&option.as_str())
                || ["-o", "-M", "-l", "-Wl,", "-Xlinker", "-save-temps"]
                    .iter()
                    .any(|start| option.starts_with(start))
        };
        let options = self.options.iter().filter(|option| !is_dropped(option)).flat_map(|option| {
            // These take their value only as a word of its own.
            let apart = [
                "-Xassembler",
                "-Xpreprocessor",
                "-Xclang",
                "-Xarch_device",
                "-mllvm",
                "-target",
                "--param",
                "--sysroot",
            ]
            .into_iter()
            .find_map(|name| {
                Some(vec![name, option.strip_prefix(name).filter(|value| !value.starts_with('='))?])
            });
            apart.unwrap_or(vec![option])
        });
        options
            .chain(self.inputs.iter().map(String::as_str))
            .chain(instead.iter().copied())
            .map(OsString::from)
            .collect()
    }

    pub(super) fn is_shared(&self) -> bool {
        self.has(&["-shared", "--shared"])
            || self.for_linker().any(|word| word.ends_with("-shared"))
    }

    /// Code for another kind of processor, such as eBPF, takes none of the target's flags.
    pub(super) fn is_foreign(&self) -> bool {
        self.last(&["-target", "--target="]).is_some_and(|target| !target.contains("linux"))
    }

    pub(super) fn action(&self) -> Action {
        if self.is_foreign() || self.inputs.is_empty() && self.last(&["-l", "-o"]).is_none() {
            Action::Query
        } else if self.has(&["-E", "-M", "-MM", "-fsyntax-only"]) {
            Action::Preprocess
        } else if self.has(&["-c", "-S"])
            || !self.inputs.is_empty() && self.sources().all(|(_, kind)| kind == Source::Header)
        {
            Action::Compile
        } else {
            Action::Link
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Action, CommandLine};

    #[test]
    fn a_command_has_its_action_inputs_and_output() {
        for (words, action, inputs, output) in [
            ("--version", Action::Query, "", None),
            ("-target bpf -c a.c", Action::Query, "a.c", None),
            ("-E -x c -", Action::Preprocess, "-", None),
            ("-MD -MF a.d -MT a.o -c a.c -o a.o", Action::Compile, "a.c", Some("a.o")),
            ("-include b.h -I inc -S a.c -ofirst -o last", Action::Compile, "a.c", Some("last")),
            ("-x c++-header all -o all.gch", Action::Compile, "all", Some("all.gch")),
            ("-x c-header a -x none b.c", Action::Link, "a b.c", None),
            ("-shared -Xlinker map a.o -l m", Action::Link, "a.o", None),
        ] {
            let line = CommandLine::parse(words.split(' '), "/".as_ref());
            let found = (line.action(), &*line.inputs.join(" "), line.output());
            assert_eq!(found, (action, inputs, output), "{words}");
        }
    }
}
