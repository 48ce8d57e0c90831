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
    // Whether the host has a program, or a library that the manifest allows, must not decide what is built.
    for failure in
        failures.iter().filter(|text| !context.host_packages && !text.contains("_EXECUTABLE"))
    {
        let text = Vec::from_iter(failure.split_whitespace()).join(" ");
        let Some((_, rest)) = MISSING.iter().find_map(|sign| text.split_once(sign)) else {
            continue;
        };
        let library = rest.split([' ', ',', ':', '"', '\'']).next().unwrap_or_default();
        let options = options
            .iter()
            .filter_map(|option| Some(((*option).to_owned(), switches::without(library, option)?)));
        let feature = Feature { library: library.to_owned(), options: options.collect() };
        if !feature.options.is_empty()
            && !is_needed(library, context)
            && found.iter().all(|known| known.library != library)
        {
            found.push(feature);
        }
    }
    found
}

/// A user who lists the library in `needs` wants the feature, so the failure stands.
fn is_needed(library: &str, context: &Context<'_>) -> bool {
    let listing = files::list(&context.work.needs(), |_| false).unwrap_or_default();
    let library = library.to_lowercase();
    listing.iter().any(|path| path.to_string_lossy().to_lowercase().contains(&library))
}
