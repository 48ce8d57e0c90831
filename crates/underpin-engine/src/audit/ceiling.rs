//! The rule `max-glibc`: whether the loader of an old system accepts a binary.

use underpin_base::Elf;

use super::Verdict;
use crate::manifest::{GlibcVersion, numbers};

const RUNTIMES: [&str; 3] = ["GLIBCXX_", "CXXABI_", "GCC_"];

/// From which glibc on the usual distributions have which versions of libstdc++ and libgcc, in the order of [`RUNTIMES`].
const SHIPPED: [(&str, [&str; 3]); 8] = [
    ("0", ["3.4.19", "1.3.7", "4.8.0"]),      // RHEL 7
    ("2.24", ["3.4.22", "1.3.10", "4.8.0"]),  // Debian 9
    ("2.26", ["3.4.24", "1.3.11", "7.0.0"]),  // Amazon Linux 2
    ("2.28", ["3.4.25", "1.3.11", "7.0.0"]),  // RHEL 8, Debian 10
    ("2.31", ["3.4.28", "1.3.12", "7.0.0"]),  // Debian 11, Ubuntu 20.04
    ("2.34", ["3.4.29", "1.3.13", "11.0"]),   // RHEL 9
    ("2.35", ["3.4.30", "1.3.13", "12.0.0"]), // Ubuntu 22.04, Debian 12
    ("2.39", ["3.4.33", "1.3.15", "14.0.0"]), // Ubuntu 24.04, RHEL 10
];

/// glibc's versions that stand for a feature, each with the release that brought it.
const FEATURES: [(&str, &str); 3] = [
    ("GLIBC_ABI_DT_RELR", "2.36"),
    ("GLIBC_ABI_GNU2_TLS", "2.42"),
    ("GLIBC_ABI_DT_X86_64_PLT", "2.42"),
];

/// The release of glibc that brought a symbol version. `None` for `GLIBC_PRIVATE`, and for another library's version.
pub fn glibc_release(version: &str) -> Option<&str> {
    let feature = FEATURES.iter().find(|(name, _)| *name == version).map(|(_, release)| *release);
    feature
        .or(version.strip_prefix("GLIBC_"))
        .filter(|release| release.starts_with(char::is_numeric))
}

fn is_too_new(version: &str, glibc: &str) -> bool {
    let exceeds = |number: &str, limit: &str| {
        number.starts_with(char::is_numeric) && numbers(number) > numbers(limit)
    };
    if let Some(release) = glibc_release(version) {
        return exceeds(release, glibc);
    }
    let shipped = SHIPPED.iter().rfind(|(since, _)| !exceeds(since, glibc));
    let mut limits = shipped.into_iter().flat_map(|(_, limits)| RUNTIMES.iter().zip(limits));
    limits.any(|(start, limit)| {
        version.strip_prefix(start).is_some_and(|number| exceeds(number, limit))
    })
}

pub(super) fn check(elf: &Elf, limit: &GlibcVersion) -> Verdict {
    let glibc = limit.to_string();
    let mut newer: Vec<String> = Vec::new();
    for (_, version) in
        elf.needed_versions.iter().filter(|(_, version)| is_too_new(version, &glibc))
    {
        let users = elf.imports.iter().filter(|(_, wanted)| wanted.as_ref() == Some(version));
        let users = Vec::from_iter(users.map(|(name, _)| format!("{name}@{version}")));
        newer.extend(if users.is_empty() { vec![version.clone()] } else { users });
    }
    newer.sort();
    newer.dedup();
    if newer.is_empty() {
        return Verdict::Pass;
    }
    Verdict::Fail(format!(
        "it needs a system newer than one with glibc {glibc} for {}: pin that glibc in `[toolchain]`, or build on an older system",
        newer.join(", ")
    ))
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_version_that_the_loader_insists_on_counts() {
        for (version, glibc, too_new) in [
            ("GLIBC_2.28", "2.28", false),
            ("GLIBC_2.3.4", "2.17", false),
            ("GLIBC_2.34", "2.28", true),
            ("GLIBC_ABI_DT_RELR", "2.34", true),
            ("GLIBC_ABI_DT_RELR", "2.36", false),
            ("GLIBCXX_3.4.25", "2.28", false),
            ("GLIBCXX_3.4.26", "2.28", true),
            ("GLIBCXX_3.4.30", "2.36", false),
            ("CXXABI_1.3.13", "2.31", true),
            ("CXXABI_TM_1", "2.17", false),
            ("GCC_12.0.0", "2.34", true),
            ("IBVERBS_1.14", "2.17", false),
        ] {
            assert_eq!(super::is_too_new(version, glibc), too_new, "{version} on {glibc}");
        }
    }
}
