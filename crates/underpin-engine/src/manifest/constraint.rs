//! Comparisons of version numbers.

use std::cmp::Ordering;
use std::fmt;

use serde::Deserialize;

/// The leading numbers of a version: `2.1.0` of `v2.1.0-rc1`.
pub fn numeric(version: &str) -> &str {
    let version = version.trim_start_matches('v');
    let end = version.find(|c: char| !c.is_ascii_digit() && c != '.');
    version[..end.unwrap_or(version.len())].trim_end_matches('.')
}

/// Those numbers in a form that compares.
pub fn numbers(version: &str) -> Option<Vec<u64>> {
    numeric(version).split('.').map(|part| part.parse().ok()).collect()
}

/// Comparisons that must all hold, such as `>=1.2, <2`.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct Constraint {
    written: String,
    comparisons: Vec<(&'static [Ordering], Vec<u64>)>,
}

impl TryFrom<String> for Constraint {
    type Error = String;

    fn try_from(written: String) -> Result<Self, String> {
        use Ordering::{Equal, Greater, Less};
        const OPERATORS: [(&str, &[Ordering]); 7] = [
            (">=", &[Greater, Equal]),
            ("<=", &[Less, Equal]),
            ("==", &[Equal]),
            (">", &[Greater]),
            ("<", &[Less]),
            ("=", &[Equal]),
            ("", &[Equal]),
        ];
        let comparisons = written.split(',').map(|part| {
            let (version, allowed) = OPERATORS.iter().find_map(|(sign, allowed)| {
                Some((part.trim().strip_prefix(sign)?.trim(), *allowed))
            })?;
            Some((allowed, numbers(version).filter(|_| numeric(version) == version)?))
        });
        match comparisons.collect() {
            Some(comparisons) => Ok(Self { written, comparisons }),
            None => Err(format!("`{written}` is not a constraint such as \">=1.2, <2\"")),
        }
    }
}

impl Constraint {
    /// A bound is compared with as many numbers as it has, so `=5.2` allows 5.2.1.
    pub fn allows(&self, version: &str) -> bool {
        numbers(version).is_some_and(|found| {
            self.comparisons.iter().all(|(allowed, bound)| {
                let found = found.iter().chain(std::iter::repeat(&0)).take(bound.len());
                allowed.contains(&found.cmp(bound))
            })
        })
    }
}

impl fmt::Display for Constraint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.written)
    }
}

#[cfg(test)]
mod tests {
    use super::Constraint;

    #[test]
    fn constraints_compare_numbers_not_text() {
        for (constraint, version, allowed) in [
            (">=1.9", "1.13.1", true),
            (">=1.2, <2", "2.0.0", false),
            ("5.2", "5.2.21153-0", true),
            ("=5.2", "5.20", false),
            (">1", "1.9", false),
            (">=1.0.0", "1", true),
            (">=0", "unknown", false),
        ] {
            let parsed = Constraint::try_from(constraint.to_owned()).unwrap();
            assert_eq!(parsed.allows(version), allowed, "{constraint} {version}");
        }
        assert!(Constraint::try_from("^1.2".to_owned()).is_err());
    }
}
