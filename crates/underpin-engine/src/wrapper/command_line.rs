//! Reads the arguments of a GCC or Clang command.

use std::ffi::{OsStr, OsString};
use std::path::Path;

/// The options whose value is the next argument.
const WITH_VALUE: &str = "-o -x -D -U -I -L -l -B -T -u -e -z -A -MF -MT -MQ -MJ -include -imacros \
    -isystem -iquote -idirafter -iprefix -isysroot -imultilib -Xlinker -Xassembler -Xpreprocessor \
    -Xclang -mllvm -target -arch --param --sysroot -aux-info -dumpbase -dumpdir -specs";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Action {
    /// It has no input, like `--version`.
    Query,
    Preprocess,
    Compile,
    /// It may compile too.
    Link,
}

/// The arguments after the program, with response files opened.
#[derive(Debug, Default)]
pub struct CommandLine {
    /// Each option is one word together with its value, such as `-oa.out`.
    pub options: Vec<String>,
    pub inputs: Vec<String>,
}

pub fn is_c_family(file: &Path) -> bool {
    let extension = file.extension().and_then(|extension| extension.to_str());
    matches!(extension, Some("c" | "C" | "cc" | "cpp" | "cxx" | "c++" | "CPP"))
}

pub(super) fn is_assembly(file: &str) -> bool {
    [".s", ".S", ".sx"].iter().any(|end| file.ends_with(end))
}

impl CommandLine {
    pub fn parse(arguments: impl IntoIterator<Item = impl AsRef<OsStr>>, folder: &Path) -> Self {
        let mut words = arguments.into_iter().flat_map(|word| {
            let word = word.as_ref().to_string_lossy().into_owned();
            let text = word
                .strip_prefix('@')
                .and_then(|file| fs_err::read_to_string(folder.join(file)).ok());
            text.map_or_else(|| vec![word], |text| shlex::Shlex::new(&text).collect())
        });
        let (mut this, mut late) = (Self::default(), Vec::new());
        while let Some(word) = words.next() {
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
            }
        }
        this.options.extend(late);
        this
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

    /// The arguments that make the compiler print this command's headers, and write nothing.
    pub(super) fn for_listing_headers(&self) -> Vec<OsString> {
        let is_dropped = |option: &&String| {
            ["-c", "-S", "-E", "-fsyntax-only"].contains(&option.as_str())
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
            .chain(["-M", "-w"])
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
        } else if self.has(&["-c", "-S"]) {
            Action::Compile
        } else {
            Action::Link
        }
    }
}
