//! Reads a package URL from the address of an archive on a forge.

use percent_encoding::percent_decode_str;
use underpin_source::Place;

use super::naming;

/// The purl's type, namespace and name, and the tag or commit if the address has one.
fn infer(place: &Place) -> Option<(String, Option<String>)> {
    let Place::Remote(url) = place else { return None };
    let path = percent_decode_str(url.path()).decode_utf8().ok()?;
    let segments = Vec::from_iter(path.split('/').skip(1));
    let named = |file: &[&str]| naming::without_endings(&file.join("/")).to_owned();
    let (kind, repository, tag) = match (url.host_str()?.trim_start_matches("www."), &segments[..])
    {
        ("github.com", [_, _, "archive", file @ ..]) => ("github", &segments[..2], named(file)),
        (
            "github.com",
            [_, _, "releases", "download", tag @ .., _] | [_, _, "tarball" | "zipball", tag @ ..],
        )
        | ("codeload.github.com", [_, _, _, tag @ ..]) => ("github", &segments[..2], tag.join("/")),
        ("api.github.com", ["repos", _, _, "tarball" | "zipball", tag @ ..]) => {
            ("github", &segments[1..3], tag.join("/"))
        }
        ("api.github.com", ["repos", _, _, "releases", "assets", _]) => {
            ("github", &segments[1..3], String::new())
        }
        ("bitbucket.org", [_, _, "get", file @ ..]) => ("bitbucket", &segments[..2], named(file)),
        ("gitlab.com", _) => {
            match segments.split_at(segments.iter().position(|segment| *segment == "-")?) {
                (repository @ [_, _, ..], [_, "archive" | "releases", tag, _, ..]) => {
                    ("gitlab", repository, (*tag).to_owned())
                }
                _ => return None,
            }
        }
        _ => return None,
    };
    let is_plain = |text: &str| {
        !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "._-+/".contains(c))
    };
    let tag = tag.trim_start_matches("refs/tags/").trim_start_matches("refs/heads/");
    let name = repository.join("/").to_ascii_lowercase();
    is_plain(&name).then(|| (format!("pkg:{kind}/{name}"), is_plain(tag).then(|| tag.to_owned())))
}

/// The value for `purl`, with `{version}` wherever the version stands in the tag.
pub(super) fn template(place: &Place, version: &str) -> Option<String> {
    let (package, tag) = infer(place)?;
    let tag = tag.map_or("{version}".to_owned(), |tag| naming::with_placeholder(&tag, version));
    Some(format!("{package}@{}", tag.replace('/', "%2F").replace('+', "%2B")))
}

#[cfg(test)]
mod tests {
    use underpin_source::Place;

    #[test]
    fn a_forge_tells_the_repository_and_the_tag() {
        for (url, purl) in [
            (
                "github.com/DaveGamble/cJSON/archive/refs/tags/v1.2.tar.gz",
                "pkg:github/davegamble/cjson@v{version}",
            ),
            ("github.com/o/r/archive/0a1b2c3.zip", "pkg:github/o/r@0a1b2c3"),
            ("github.com/o/r/releases/download/r-1.2/r-1.2.tar.xz", "pkg:github/o/r@r-{version}"),
            ("github.com/o/r/releases/download/lib%2F1.2/r.tgz", "pkg:github/o/r@lib%2F{version}"),
            ("codeload.github.com/o/r/tar.gz/refs/tags/1.2", "pkg:github/o/r@{version}"),
            ("api.github.com/repos/o/r/tarball/v1.2", "pkg:github/o/r@v{version}"),
            ("api.github.com/repos/o/r/releases/assets/7", "pkg:github/o/r@{version}"),
            ("gitlab.com/g/sub/r/-/archive/v1.2/r-v1.2.tar.bz2", "pkg:gitlab/g/sub/r@v{version}"),
            ("bitbucket.org/o/r/get/1.2.tar.gz", "pkg:bitbucket/o/r@{version}"),
            ("github.com/o/r/raw/main/vendor/other-1.2.tar.gz", ""),
            ("example.org/o/r/archive/v1.2.tar.gz", ""),
        ] {
            let place = Place::Remote(format!("https://{url}").parse().unwrap());
            assert_eq!(super::template(&place, "1.2").unwrap_or_default(), purl, "{url}");
        }
    }
}
