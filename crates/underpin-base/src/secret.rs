//! Tokens, passwords and keys. Their type has no way into a message or a file.

use std::fmt;

use crate::Sha256;

/// How the text of a secret signing key begins.
pub const KEY_LABEL: &str = "underpin-secret-v1:";
const HIDDEN: &str = "***";

/// It implements neither `Display` nor `Serialize`.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Secret(String);

impl Secret {
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    /// Only for the request or the child process that the secret is meant for.
    pub fn expose(&self) -> &str {
        &self.0
    }

    /// Stands for the secret where a change to it must be noticed.
    pub fn digest(&self) -> Sha256 {
        Sha256::of(&self.0)
    }

    /// Another program's output, with `name` in the place of the secret. A short value is too often ordinary text.
    pub fn hidden_in(&self, text: &str, name: &str) -> String {
        if self.0.len() < 8 {
            text.to_owned()
        } else {
            text.replace(&self.0, &format!("${{{name}}}"))
        }
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(HIDDEN)
    }
}

/// A message without the secrets that users type in the wrong place, and that their shape gives away:
/// a signing key, and a URL's password or conda token.
pub fn mask(text: &str) -> String {
    let is_end = |c: char| c.is_whitespace() || "\"'`".contains(c);
    let mut masked = String::with_capacity(text.len());
    for piece in text.split_inclusive(is_end) {
        let word = piece.trim_end_matches(is_end);
        masked += &match (word.split_once(KEY_LABEL), word.split_once("://")) {
            (Some((before, key)), _) if !key.is_empty() => format!("{before}{KEY_LABEL}{HIDDEN}"),
            (_, Some((scheme, rest))) => format!("{scheme}://{}", mask_address(rest)),
            _ => word.to_owned(),
        };
        masked += &piece[word.len()..];
    }
    masked
}

fn mask_address(address: &str) -> String {
    let (authority, path) = address.split_at(address.find('/').unwrap_or(address.len()));
    let host = match authority.rsplit_once('@') {
        Some((login, host)) if login.contains(':') => host,
        _ => authority,
    };
    match path.strip_prefix("/t/").and_then(|rest| rest.split_once('/')) {
        Some((_, rest)) => format!("{host}/t/{HIDDEN}/{rest}"),
        None => format!("{host}{path}"),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_what_has_the_shape_of_a_secret_is_masked() {
        for (text, masked) in [
            ("unknown name `underpin-secret-v1:0a1b`", "unknown name `underpin-secret-v1:***`"),
            ("--channel=https://me:word@h.test/t/abc/x y", "--channel=https://h.test/t/***/x y"),
            ("ssh://git@h.test/a/t/b/c\n", "ssh://git@h.test/a/t/b/c\n"),
        ] {
            assert_eq!(super::mask(text), masked);
        }
    }
}
