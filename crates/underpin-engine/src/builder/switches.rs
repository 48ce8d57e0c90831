//! Tells from an option's name whether it builds extras, such as tests, or chooses a kind of library.

use std::collections::BTreeSet;
use std::fmt::Display;

use super::provided::plain_name;
use crate::manifest::builders::LibraryKind;

/// What a project builds besides its libraries and programs.
const TESTS: &str = "test tests testing testsuite unittest unittests regress regression selftests";
const EXTRAS: &str = "example examples sample samples demo demos tutorial tutorials bench benches \
    benchmark benchmarks benchmarking doc docs documentation doxygen man manual manuals manpage \
    manpages fuzz fuzzer fuzzers fuzzing";
/// Words that may follow the one that says what the option is about.
const FILLERS: &str = "app apps build enable enabled lib libraries library libs only page pages \
    program programs suite support target targets";
const NEGATIONS: &str = "disable disabled exclude no omit skip without";
/// With one of these, the option is about something that the project uses or contains.
const OTHER_SUBJECT: &str = "and bundled crt external link override prefer runtime self system use";

/// A part of a project that is on, and that one of its options turns off.
pub struct Feature {
    pub option: String,
    /// What to do in the manifest, as the end of a hint.
    pub off: String,
}

impl Feature {
    /// `key` is the manifest's table for such options, and `value` is in TOML.
    pub(super) fn in_table(key: &str, option: &str, value: impl Display) -> Self {
        Self { option: option.to_owned(), off: format!("set `{key}.{option} = {value}`") }
    }
}

fn is_in(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|known| known == word)
}

/// `JSON_BuildTests` gives `json`, `build` and `tests`.
pub(super) fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for c in name.chars() {
        if c.is_ascii_uppercase() && spaced.ends_with(|last: char| last.is_ascii_lowercase()) {
            spaced.push(' ');
        }
        spaced.push(if c.is_ascii_alphanumeric() { c } else { ' ' });
    }
    spaced.split_whitespace().map(str::to_ascii_lowercase).collect()
}

/// Whether a target or folder of this name is for tests, examples, benchmarks or manuals.
pub(super) fn is_extra(word: &str) -> bool {
    is_in(TESTS, word) || is_in(EXTRAS, word)
}

/// The defaults that one build wants of a project's options.
#[derive(Debug, Default, Clone)]
pub struct Wanted {
    pub tests: bool,
    pub linkage: Option<LibraryKind>,
    /// The dependency's name. A library named `benchmark` is no extra of its own project.
    pub name: String,
}

impl Wanted {
    /// The value for a boolean option, if its name is one that these defaults are about.
    pub(super) fn value(&self, option: &str) -> Option<bool> {
        let (subject, negated) = subject(option)?;
        let on = match kind(&subject) {
            Some(kind) => self.linkage? == kind,
            None if !is_extra(&subject) || words(&self.name).contains(&subject) => {
                return None;
            }
            None => self.tests && is_in(TESTS, &subject),
        };
        Some(on != negated)
    }
}

/// The kind of library that an option is about.
pub(super) fn kind_of(option: &str) -> Option<LibraryKind> {
    kind(&subject(option)?.0)
}

fn kind(subject: &str) -> Option<LibraryKind> {
    match subject {
        "shared" | "dynamic" => Some(LibraryKind::Shared),
        "static" => Some(LibraryKind::Static),
        _ => None,
    }
}

fn subject(option: &str) -> Option<(String, bool)> {
    let words = words(option);
    if words.iter().any(|word| is_in(OTHER_SUBJECT, word)) {
        return None;
    }
    let place = words.iter().rposition(|word| !is_in(FILLERS, word) && !is_in(NEGATIONS, word))?;
    // `WITH_ZLIB_STATIC` is about zlib.
    let about_another = kind(&words[place]).is_some() && place >= 2 && words[place - 2] == "with";
    (!about_another)
        .then(|| (words[place].clone(), words.iter().any(|word| is_in(NEGATIONS, word))))
}

/// The value of a boolean option with which its subject is off.
pub(super) fn off_value(option: &str) -> bool {
    words(option).iter().any(|word| is_in(NEGATIONS, word))
}

/// Whether `option` decides if the project uses `library`.
pub fn is_about(option: &str, library: &str) -> bool {
    let all = words(option);
    // Such an option chooses between two copies of the library.
    if all.iter().any(|word| is_in("bundled external internal system vendored", word)) {
        return false;
    }
    let end = all.iter().rposition(|word| !is_in(FILLERS, word) && !is_in(NEGATIONS, word));
    let library = plain_name(library);
    end.is_some_and(|end| (0..=end).any(|start| plain_name(&all[start..=end].concat()) == library))
}

/// The options that a configure script's help lists, without their dashes.
fn listed(help: &str) -> BTreeSet<&str> {
    let mut offered = BTreeSet::new();
    for line in help.lines() {
        let line = line.trim_start().trim_start_matches(['[', '"']);
        let end = line.find(|c: char| !c.is_ascii_alphanumeric() && !"-_".contains(c));
        offered.extend(line[..end.unwrap_or(line.len())].strip_prefix("--"));
    }
    offered
}

/// What a configure script can be told to leave out, with the manifest's list `key`, which has `given`.
pub(super) fn configure_features(help: &str, key: &str, given: &[String]) -> Vec<Feature> {
    let mut offered = listed(help);
    offered.retain(|option| off_value(option) && !given.contains(&format!("--{option}")));
    let feature = |option: &str| Feature {
        option: option.to_owned(),
        off: format!("add `\"--{option}\"` to `{key}`"),
    };
    offered.into_iter().map(feature).collect()
}

/// Whether one of a configure script's arguments sets the same as `option`, to whichever value.
pub(super) fn is_given(option: &str, given: &[String]) -> bool {
    let subject = |option: &str| {
        let option = option.trim_start_matches('-').split('=').next().unwrap_or_default();
        let starts = ["enable-", "disable-", "with-", "without-", "no-"];
        starts.iter().find_map(|start| option.strip_prefix(start)).unwrap_or(option).to_owned()
    };
    given.iter().any(|other| subject(other) == subject(option))
}

/// The arguments for a configure script whose help is `help`, but for the options in `given`.
pub(super) fn configure_arguments(help: &str, given: &[String], wanted: &Wanted) -> Vec<String> {
    let mut offered = listed(help);
    offered.retain(|option| !is_given(option, given));
    // A script is sure to know only the spellings that it lists.
    let arguments = offered.into_iter().filter(|option| wanted.value(option) == Some(true));
    arguments.map(|option| format!("--{option}")).collect()
}

#[cfg(test)]
mod tests {
    use super::{LibraryKind, Wanted, configure_arguments, is_about, off_value};

    fn wanted() -> Wanted {
        Wanted { tests: false, linkage: Some(LibraryKind::Shared), name: "benchmark".into() }
    }

    #[test]
    fn an_option_is_known_by_its_last_telling_word() {
        for (option, value) in [
            ("JSON_BuildTests", Some(false)),
            ("EVENT__DISABLE_SAMPLES", Some(true)),
            ("X_WITHOUT_TESTS", Some(true)),
            ("X_BUILD_MAN_PAGES", Some(false)),
            ("X_BUILD_SHARED_LIBS", Some(true)),
            ("ENABLE_STATIC", Some(false)),
            ("BENCHMARK_ENABLE_TESTING", Some(false)),
            ("BENCHMARK_ENABLE_INSTALL", None),
            ("BUILD_BENCHMARK", None),
            ("X_USE_SHARED_LIB", None),
            ("WITH_ZLIB_STATIC", None),
            ("FIPS_SELF_TEST", None),
            ("SHARED_MEMORY", None),
        ] {
            assert_eq!(wanted().value(option), value, "{option}");
        }
    }

    #[test]
    fn the_option_for_a_library_ends_with_its_name() {
        for (library, option, value) in [
            ("OpenSSL", "EVENT__DISABLE_OPENSSL", Some(true)),
            ("Libpsl", "X_USE_PSL", Some(false)),
            ("ZLIB", "zlib-support", Some(false)),
            ("ZLIB", "USE_SYSTEM_ZLIB", None),
            ("ZLIB", "ZLIB_COMPAT", None),
            ("ssl", "WITH_WOLFSSL", None),
        ] {
            assert_eq!(is_about(option, library).then(|| off_value(option)), value, "{option}");
        }
    }

    #[test]
    fn a_script_gets_only_options_that_it_lists() {
        let help = "  --prefix=DIR\n  --disable-docs  none\n  --enable-tests\n  [--shared]\n  --disable-examples";
        let given = ["--enable-examples".to_owned()];
        assert_eq!(configure_arguments(help, &given, &wanted()), ["--disable-docs", "--shared"]);
    }
}
