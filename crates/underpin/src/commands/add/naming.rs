//! Reads a library's name and version from the address of its archive.

use underpin_base::{Error, Name, Result};
use underpin_source::Place;

/// What may follow the version in a file's name, from the outside in.
const ENDINGS: [&str; 16] = [
    ".gz", ".xz", ".bz2", ".zst", ".tar", ".tgz", ".txz", ".tbz2", ".tbz", ".tzst", ".zip",
    ".orig", ".src", "-src", "_src", "-source",
];

/// What was typed comes before what is inferred.
pub(super) fn choose(
    place: &Place,
    name: Option<Name>,
    version: Option<String>,
) -> Result<(Name, String)> {
    let path = match place {
        Place::Local(path) => path.to_string_lossy(),
        Place::Remote(url) => percent_encoding::percent_decode_str(url.path()).decode_utf8_lossy(),
    };
    let (seen_name, seen_version) = infer(&path);
    let name = name.or_else(|| Name::try_from(seen_name?.to_owned()).ok());
    let version = version.or(seen_version.map(str::to_owned));
    let (what, flags) = match (name, version) {
        (Some(name), Some(version)) => return Ok((name, version)),
        (None, Some(_)) => ("name", "--name"),
        (Some(_), None) => ("version", "--version"),
        (None, None) => ("name and version", "--name and --version"),
    };
    Err(Error::new(format!("cannot tell the {what} from {place}"))
        .hint(format!("give {flags}"))
        .usage())
}

pub(super) fn without_endings(file: &str) -> &str {
    ENDINGS.iter().fold(file, |stem, ending| stem.strip_suffix(ending).unwrap_or(stem))
}

fn infer(path: &str) -> (Option<&str>, Option<&str>) {
    if let Some((name, version)) = super::vendor::named_by(path) {
        return (Some(name), version_in(version));
    }
    let mut segments = path.rsplit('/').skip_while(|last| *last == "download");
    let stem = without_endings(segments.next().unwrap_or_default());
    let folders: Vec<&str> = segments.filter(|folder| *folder != "-").collect();
    // Forges serve a tag as REPOSITORY/archive/…/TAG.tar.gz.
    let repository = (folders.windows(2))
        .find(|pair| ["archive", "releases", "tarball"].contains(&pair[0]))
        .map(|pair| pair[1]);
    // GitHub's API knows a release's file by a number that is no version.
    if folders.starts_with(&["assets", "releases"]) {
        return (repository, None);
    }

    // Debian's names may have numbers, as in `libusb-1.0_1.0.28.orig.tar.gz`, and never an underscore.
    if path.contains(".orig.")
        && let Some((name, version)) = stem.split_once('_')
        && let Some(version) = version_in(version)
    {
        return (Some(name), Some(version));
    }

    let starts = stem.match_indices(['-', '_']).map(|(at, _)| at + 1);
    let splits = || {
        let all = [0].into_iter().chain(starts.clone());
        all.filter_map(|at| Some((&stem[..at.saturating_sub(1)], version_in(&stem[at..])?)))
    };
    // A number without a dot is more often part of the name, as in `libnl-3-3.7.0`.
    let dotted = |version: &str| {
        let rest = version.trim_start_matches(|c: char| c.is_ascii_digit());
        rest.starts_with('.')
    };
    let split = splits().find(|(_, version)| dotted(version));
    match split.or_else(|| splits().next()) {
        Some(("" | "release" | "version", version)) => (repository, Some(version)),
        Some((name, version)) => (Some(name), Some(version)),
        None => {
            let in_folder = folders.first().and_then(|folder| version_in(folder));
            let in_forge = repository.filter(|_| folders.contains(&"archive"));
            (in_forge.or(Some(stem)), in_folder.filter(|v| dotted(v)))
        }
    }
}

fn version_in(text: &str) -> Option<&str> {
    let version = text.strip_prefix(['v', 'V']).unwrap_or(text);
    let allowed = |c: char| c.is_ascii_alphanumeric() || ".-_+~".contains(c);
    (version.starts_with(|c: char| c.is_ascii_digit()) && version.chars().all(allowed))
        .then_some(version)
}

/// Replaces the version where it stands alone: not in the host, nor inside a longer number or word.
pub(super) fn with_placeholder(url: &str, version: &str) -> String {
    let path_start = url.find("://").map_or(0, |scheme| {
        let host = scheme + "://".len();
        url[host..].find('/').map_or(url.len(), |at| host + at)
    });
    let continues = |mut beside: std::slice::Iter<'_, u8>| match beside.next() {
        Some(b'.') => beside.next().is_some_and(u8::is_ascii_digit),
        next => next.is_some_and(|c| c.is_ascii_alphanumeric() || b"$%{}".contains(c)),
    };
    let mut result = String::new();
    let mut copied = 0;
    for (at, _) in url.match_indices(version) {
        let end = at + version.len();
        let before = url[..at].strip_suffix(['v', 'V']).unwrap_or(&url[..at]);
        let before: Vec<u8> = before.bytes().rev().take(2).collect();
        if at >= path_start && !continues(before.iter()) && !continues(url.as_bytes()[end..].iter())
        {
            result += &format!("{}{{version}}", &url[copied..at]);
            copied = end;
        }
    }
    result + &url[copied..]
}

#[cfg(test)]
mod tests {
    #[test]
    fn names_and_versions_are_read_from_paths() {
        for (path, name, version) in [
            ("/c-ares-1.18.1.tar.gz", "c-ares", "1.18.1"),
            ("/libzstd_1.5.7+dfsg.orig.tar.xz", "libzstd", "1.5.7+dfsg"),
            ("/libusb-1.0_1.0.28.orig.tar.bz2", "libusb-1.0", "1.0.28"),
            ("/tzdata_2024b.orig.tar.gz", "tzdata", "2024b"),
            ("/libnl-3-3.7.0.tgz", "libnl-3", "3.7.0"),
            ("/7zip-24.09-src.zip", "7zip", "24.09"),
            ("/demo-2.0.0-rc1.tar.bz2/download", "demo", "2.0.0-rc1"),
            ("/boost_1_84_0.tar.gz", "boost", "1_84_0"),
            ("/acme_cu12-2.22.3-py3-none-manylinux2014_x86_64.whl", "acme_cu12", "2.22.3"),
            ("/linux-64/acme-dev-12.9.79-h5888daf_0.conda", "acme-dev", "12.9.79"),
            ("/o/fmt/archive/refs/tags/v10.2.tar.gz", "fmt", "10.2"),
            ("/o/gtest/archive/release-1.8.0.zip", "gtest", "1.8.0"),
            ("/o/eigen/-/archive/3.4.0/eigen-3.4.0.tar", "eigen", "3.4.0"),
            ("/o/x/releases/download/v3.1/json.tar.xz", "json", "3.1"),
            ("/o/fmt/archive/main.zip", "fmt", ""),
            ("/repos/o/fmt/releases/assets/123", "fmt", ""),
            ("/", "", ""),
        ] {
            let (seen_name, seen_version) = super::infer(path);
            let seen = (seen_name.unwrap_or(""), seen_version.unwrap_or(""));
            assert_eq!(seen, (name, version), "{path}");
        }
    }

    #[test]
    fn only_the_whole_version_becomes_a_placeholder() {
        for (expected, version) in [
            ("http://127.0.0.1:1/v{version}/lz1-{version}.tar.gz", "1"),
            ("http://h/1.2.3/11.2/a-{version}.zip", "1.2"),
            ("é/{version}/a_{version}.orig.tar", "0.16"),
        ] {
            let url = expected.replace("{version}", version);
            assert_eq!(super::with_placeholder(&url, version), expected);
        }
    }
}
