//! A version in parts, and as package managers want it spelled.

/// `2.18.3-rc1` is 2, 18, 3 and `-rc1`. A missing number is 0.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Parts<'a> {
    pub(super) numbers: [&'a str; 3],
    pub(super) suffix: &'a str,
}

impl<'a> Parts<'a> {
    /// `None` for a version that does not start with a number.
    pub(super) fn of(version: &'a str) -> Option<Self> {
        let mut parts =
            Self { numbers: ["0"; 3], suffix: version.strip_prefix('v').unwrap_or(version) };
        for (number, separator) in parts.numbers.iter_mut().zip(["", ".", "."]) {
            let rest = parts.suffix.strip_prefix(separator).unwrap_or_default();
            let after = rest.trim_start_matches(|c: char| c.is_ascii_digit());
            match rest.len() - after.len() {
                0 if separator.is_empty() => return None,
                0 => break,
                digits => (*number, parts.suffix) = (&rest[..digits], after),
            }
        }
        Some(parts)
    }
}

/// Spells a version, or what follows its numbers, so that rpm and dpkg sort it as its releases are sorted.
///
/// In both a hyphen starts the revision, and `~` sorts before everything. What comes after a release
/// gets `+` and a letter, because rpm sorts a letter before the next number whatever the separator.
pub(super) fn for_package_manager(version: &str) -> String {
    let is_digit = |c: char| c.is_ascii_digit();
    let version = version
        .strip_prefix(['v', 'V'])
        .filter(|rest| rest.starts_with(is_digit))
        .unwrap_or(version);
    // `git describe` marks a changed or damaged checkout in these ways.
    let marked = ["-dirty", "+dirty", ".dirty", "-broken"]
        .iter()
        .find_map(|mark| version.strip_suffix(mark));
    let (version, dirty) = (marked.unwrap_or(version), marked.is_some());
    let (version, commits) = described(version);
    let (version, build) =
        version.split_once('+').map_or((version, None), |(version, build)| (version, Some(build)));

    let end = version.find(|c: char| !is_digit(c) && !"._".contains(c)).unwrap_or(version.len());
    let numbers = version[..end].trim_end_matches(['.', '_']);
    let suffix = &version[numbers.len()..];
    let label = suffix.trim_start_matches(['-', '.', '_']);
    let after_word = label.trim_start_matches(|c: char| c.is_ascii_alphabetic());
    let (word, counted) = (
        label[..label.len() - after_word.len()].to_ascii_lowercase(),
        after_word.starts_with(is_digit),
    );
    let suffix = match word.as_str() {
        "post" | "patch" | "pl" | "p" if suffix.starts_with('-') => format!("+{label}"),
        "dev" if !suffix.starts_with('-') => format!("~~{label}"),
        "alpha" | "beta" | "pre" | "preview" | "rc" => format!("~{label}"),
        // Without a number, as in 1.1.1b, the letter counts a later release.
        "a" | "b" if counted => format!("~{label}"),
        _ => suffix.replacen('-', "~", 1),
    };

    let could_be_continued = suffix.starts_with('~') || numbers.split(['.', '_']).count() == 2;
    let lead =
        |build: &str| if could_be_continued && build.starts_with(is_digit) { "b" } else { "" };
    let build = build.map(|build| format!("{}{build}", lead(build)));
    let later = [build, commits, dirty.then(|| "dirty".to_owned())].into_iter().flatten();
    let whole = later.fold(format!("{numbers}{suffix}"), |whole, part| format!("{whole}+{part}"));
    whole.replace(['-', '_'], ".")
}

/// Takes `-COMMITS-gHASH`, as `git describe` writes it, off the tag.
fn described(version: &str) -> (&str, Option<String>) {
    let is = |text: &str, radix: u32| !text.is_empty() && text.chars().all(|c| c.is_digit(radix));
    let parts =
        version.rsplit_once("-g").and_then(|(rest, hash)| Some((rest.rsplit_once('-')?, hash)));
    match parts {
        Some(((tag, commits), hash)) if is(commits, 10) && is(hash, 16) => {
            (tag, Some(format!("git{commits}.g{hash}")))
        }
        _ => (version, None),
    }
}

#[cfg(test)]
mod tests {
    use super::Parts;

    #[test]
    fn versions_split_into_three_numbers_and_a_suffix() {
        for (version, numbers, suffix) in [
            ("2.18.3", ["2", "18", "3"], ""),
            ("v12.04", ["12", "04", "0"], ""),
            ("2.1.0~a0", ["2", "1", "0"], "~a0"),
            ("1.2-rc.1", ["1", "2", "0"], "-rc.1"),
            ("1.2.3.4", ["1", "2", "3"], ".4"),
            ("1.x", ["1", "0", "0"], ".x"),
        ] {
            assert_eq!(Parts::of(version), Some(Parts { numbers, suffix }));
        }
        assert_eq!(Parts::of("main"), None);
    }

    #[test]
    fn versions_are_spelled_for_package_managers() {
        for (version, spelled) in [
            ("1.2.3", "1.2.3"),
            ("2.0.0-rc.1", "2.0.0~rc.1"),
            ("2.1.0rc1", "2.1.0~rc1"),
            ("v1.2.3-4-gabcdef0-dirty", "1.2.3+git4.gabcdef0+dirty"),
            ("1.2.3-4-gabcdef0+dirty", "1.2.3+git4.gabcdef0+dirty"),
            ("1.2.3-broken", "1.2.3+dirty"),
            ("1.5.7+dfsg-2", "1.5.7+dfsg.2"),
            ("1.2.3+5", "1.2.3+5"),
            ("1.1.1b", "1.1.1b"),
            ("1_84_0", "1.84.0"),
            ("-rc1", "~rc1"),
            (".4", ".4"),
            ("", ""),
            ("main", "main"),
        ] {
            assert_eq!(super::for_package_manager(version), spelled);
        }
    }
}
