//! Names that users choose, and what to say when one is not known.

use std::borrow::Borrow;
use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

use crate::{Error, error};

/// The name of a dependency, platform, product or option. It is safe as one
/// path component and as one word of a command.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Name(String);

impl Name {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Platforms and products match in any letter case.
    pub fn matches(&self, typed: &str) -> bool {
        self.0.eq_ignore_ascii_case(typed)
    }
}

impl TryFrom<String> for Name {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let allowed = |c: char| c.is_ascii_alphanumeric() || "_-+.".contains(c);
        if text.len() <= 64
            && text.starts_with(|c: char| c.is_ascii_alphanumeric())
            && text.chars().all(allowed)
        {
            return Ok(Self(text));
        }
        Err(format!(
            "`{text}` is not a usable name: names become paths, so they start with a letter or \
             digit and hold at most 64 letters, digits, `_`, `-`, `+` and `.`"
        ))
    }
}

impl Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl AsRef<str> for Name {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for Name {
    fn borrow(&self) -> &str {
        &self.0
    }
}

/// The error for a name that is not among `valid`: it lists them and suggests the nearest.
pub fn unknown(kind: &str, typed: &str, valid: impl IntoIterator<Item = impl AsRef<str>>) -> Error {
    const SHOWN: usize = 40;
    let valid: Vec<String> = valid.into_iter().map(|v| v.as_ref().to_owned()).collect();
    let error = error!("unknown {kind} `{typed}`");
    let error = match valid.len() {
        0 => error.detail("there are none to choose from"),
        1..=SHOWN => error.detail(format!("valid: {}", valid.join(", "))),
        _ => error.detail(format!("valid: {}, …", valid[..SHOWN].join(", "))),
    };
    let nearest = valid
        .iter()
        .map(|name| {
            let distance = strsim::damerau_levenshtein(&typed.to_lowercase(), &name.to_lowercase());
            (distance, name)
        })
        .filter(|(distance, name)| *distance <= name.len().max(typed.len()).div_ceil(3))
        .min();
    match nearest {
        Some((_, name)) => error.hint(format!("did you mean `{name}`?")),
        None => error,
    }
}
