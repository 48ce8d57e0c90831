//! Checks the requirements that the manifest adds to a package.

use toml::Spanned;
use underpin_base::Result;
use underpin_engine::manifest::{Manifest, package};

pub(super) const DEB_RULE: &str =
    "a deb's requirement is written as in \"python3\", \"python3 (>= 3.9)\" or \"a | b\"";

pub(super) struct Requires {
    #[cfg_attr(not(feature = "rpm"), allow(dead_code, reason = "only the rpm writer reads it"))]
    pub(super) rpm: Vec<RpmRelation>,
    pub(super) deb: Vec<String>,
}

#[cfg_attr(not(feature = "rpm"), allow(dead_code, reason = "only the rpm writer reads it"))]
pub(super) struct RpmRelation {
    pub(super) name: String,
    /// An operator, such as `>=`, and a version.
    pub(super) bound: Option<(String, String)>,
}

impl Requires {
    pub(super) fn read(manifest: &Manifest, written: &package::Requires) -> Result<Self> {
        let rule =
            "an rpm's requirement is written as in \"python3\", \"python3 >= 3.9\" or \"(a or b)\"";
        let rpm = each(manifest, &written.rpm, rule, rpm)?;
        let deb =
            each(manifest, &written.deb, DEB_RULE, |text| is_deb(text).then(|| text.to_owned()))?;
        Ok(Self { rpm, deb })
    }
}

fn each<T>(
    manifest: &Manifest,
    list: &[Spanned<String>],
    rule: &str,
    read: fn(&str) -> Option<T>,
) -> Result<Vec<T>> {
    let read = |written: &Spanned<String>| {
        let line = Some(written.get_ref().trim()).filter(|text| !text.contains(char::is_control));
        line.and_then(read).map_or_else(|| manifest.refuse(written, rule), Ok)
    };
    list.iter().map(read).collect()
}

fn is_made_of(text: &str, punctuation: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
}

fn rpm(text: &str) -> Option<RpmRelation> {
    let (name, bound) = match Vec::from_iter(text.split_whitespace())[..] {
        _ if text.starts_with('(') && text.ends_with(')') => {
            let is_balanced = text.matches('(').count() == text.matches(')').count();
            return is_balanced.then(|| RpmRelation { name: text.to_owned(), bound: None });
        }
        [name] => (name, None),
        [name, operator @ ("<" | "<=" | "=" | ">=" | ">"), version]
            if is_made_of(version, ".:_+~^-") =>
        {
            (name, Some((operator.to_owned(), version.to_owned())))
        }
        _ => return None,
    };
    (!name.contains(['<', '=', '>', ','])).then(|| RpmRelation { name: name.to_owned(), bound })
}

pub(super) fn is_deb(text: &str) -> bool {
    !text.contains(char::is_control) && text.split('|').all(is_deb_relation)
}

fn is_deb_relation(relation: &str) -> bool {
    let is_bound = |bound: &str| {
        let version = ["<<", "<=", "=", ">=", ">>"]
            .iter()
            .find_map(|operator| bound.trim().strip_prefix(operator));
        let version = version.and_then(|rest| rest.strip_suffix(')')).unwrap_or_default().trim();
        version.starts_with(|c: char| c.is_ascii_digit()) && is_made_of(version, ".:+~-")
    };
    let (name, bound) =
        relation.split_once('(').map_or((relation, None), |(name, bound)| (name, Some(bound)));
    is_made_of(name.trim(), ".:+-")
        && !name.contains(char::is_uppercase)
        && bound.is_none_or(is_bound)
}
