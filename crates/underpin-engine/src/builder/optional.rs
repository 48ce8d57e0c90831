//! Turns off an optional feature that is on by default, when its library is hidden from the build.

use underpin_base::files;

use super::context::Context;
use super::switches;

/// What CMake, Meson and pkg-config print before the name of a library that they cannot find.
const MISSING: [&str; 7] = [
    "Could NOT find ",
    "configuration file provided by \"",
    "cannot find -l",
    "No package '",
    "Package '",
    "Dependency \"",
    "static library '",
];

pub(super) struct Feature {
    library: String,
    /// The options that turn it off, each with its value.
    pub(super) options: Vec<(String, bool)>,
}

impl Feature {
    /// `key` is the manifest's key for the project's own options.
    pub(super) fn note(&self, key: &str) -> String {
        let Self { library, options } = self;
        let settings =
            Vec::from_iter(options.iter().map(|(name, on)| format!("`{key}.{name} = {on}`")));
        format!(
            "builds without {library}, as with {}; to use {library}, list it in `needs` or `system-libs`",
            settings.join(" and ")
        )
    }
}

/// One feature for each of `failures` that names a further library for which there is an option.
pub(super) fn features(
    failures: &[String],
    options: &[&str],
    context: &Context<'_>,
) -> Vec<Feature> {
    let mut found: Vec<Feature> = Vec::new();
    // Whether the host has a library that the manifest allows must not decide what is built.
    for failure in failures.iter().filter(|_| !context.host_packages) {
        let mut libraries = missing(failure);
        libraries.retain(|library| !is_needed(library, context));
        let feature = |library: &String, subjects: &[&str]| {
            let value = |option: &str| {
                subjects.iter().find_map(|subject| switches::without(subject, option))
            };
            let options =
                options.iter().filter_map(|option| Some(((*option).to_owned(), value(option)?)));
            Feature { library: library.clone(), options: options.collect() }
        };
        let own = libraries.iter().map(|library| feature(library, &[library]));
        // A library with no option of its own is often needed only by the project's programs.
        let programs = libraries
            .first()
            .map(|library| feature(library, &["tools", "utils", "utilities", "cli"]));
        let is_new = |new: &Feature| {
            !new.options.is_empty() && found.iter().all(|known| known.options != new.options)
        };
        let new = own.chain(programs).find(is_new);
        found.extend(new);
    }
    found
}

/// The libraries that a configure step has not found, the last one first.
fn missing(output: &str) -> Vec<String> {
    let text = Vec::from_iter(output.split_whitespace()).join(" ");
    let mut starts = Vec::from_iter(
        MISSING.iter().flat_map(|sign| text.match_indices(sign)).map(|(at, sign)| at + sign.len()),
    );
    starts.sort_unstable();
    // Nor must it matter whether the host has a program.
    let is_program =
        |rest: &str| rest.split(')').next().is_some_and(|report| report.contains("_EXECUTABLE"));
    let reports =
        starts.into_iter().rev().map(|start| &text[start..]).filter(|rest| !is_program(rest));
    reports
        .filter_map(|rest| rest.split([' ', ',', ':', '"', '\'']).next())
        .map(str::to_owned)
        .collect()
}

/// A user who lists the library in `needs` wants the feature, so the failure stands.
fn is_needed(library: &str, context: &Context<'_>) -> bool {
    let listing = files::list(&context.work.needs(), |_| false).unwrap_or_default();
    let library = library.to_lowercase();
    listing.iter().any(|path| path.to_string_lossy().to_lowercase().contains(&library))
}
