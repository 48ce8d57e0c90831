//! Makes a URL fit for messages and receipts by taking out whatever can be a secret.

use reqwest::Url;

use super::auth::strip_login;

const HIDDEN: &str = "***";

/// The URL without its user, password, query values and fragment.
pub fn redact(url: &str) -> String {
    let url = without_login(url);
    let url = url.split('#').next().unwrap_or_default();
    let Some((address, query)) = url.split_once('?') else {
        return url.to_owned();
    };
    let hide = |pair: &str| match pair.split_once('=') {
        // A bare token can end in base64's padding and so pass for a key.
        Some((key, value)) if !value.trim_matches('=').is_empty() => format!("{key}={HIDDEN}"),
        _ => HIDDEN.to_owned(),
    };
    let pairs: Vec<_> = query.split('&').map(hide).collect();
    format!("{address}?{}", pairs.join("&"))
}

/// A message or a quoted line, with each URL in it redacted.
pub fn redact_within(text: &str) -> String {
    let ends_url = |c: char| c.is_whitespace() || "\"'`".contains(c);
    let pieces = text.split_inclusive(ends_url).map(|piece| {
        let word = piece.trim_end_matches(ends_url);
        if word.contains("://") && word.contains(['@', '?']) {
            redact(word) + &piece[word.len()..]
        } else {
            piece.to_owned()
        }
    });
    pieces.collect()
}

/// Whether a URL has a login, or something in its query that looks like a token. Such a one must not be committed.
pub fn has_credentials(url: &Url) -> bool {
    const PARTS: [&str; 6] = ["token", "secret", "passw", "credential", "signature", "apikey"];
    const WORDS: [&str; 7] = ["key", "sig", "pass", "auth", "jwt", "session", "code"];
    // Hexadecimal digits alone are more often a commit or a checksum.
    let is_random = |text: &str| {
        let mut words = text.split(['-', '_']);
        words.any(|word| {
            word.len() >= 20
                && word.bytes().all(|byte| byte.is_ascii_alphanumeric())
                && !word.bytes().all(|byte| byte.is_ascii_hexdigit())
        })
    };
    let is_secret = |name: &str, value: &str| {
        let name = name.to_lowercase();
        PARTS.iter().any(|part| name.contains(part))
            || name.split(['-', '_']).any(|word| WORDS.contains(&word))
            || is_random(&name)
            || is_random(value)
    };
    url.password().is_some()
        || !url.username().is_empty() && url.scheme() != "ssh"
        || url.query_pairs().any(|(name, value)| is_secret(&name, &value))
}

fn without_login(text: &str) -> String {
    if let Ok(mut url) = Url::parse(text)
        && !url.cannot_be_a_base()
    {
        strip_login(&mut url);
        return url.into();
    }
    // An unescaped `/`, `?` or `#` in a password is a common reason not to parse,
    // so everything up to the last `@` is suspect. Without a colon it is only a path.
    let Some((login, rest)) = text.rsplit_once('@').filter(|_| text.contains(':')) else {
        return text.to_owned();
    };
    let scheme = login
        .split_once("://")
        .filter(|(scheme, _)| !scheme.contains([':', '?', '@']))
        .map_or(String::new(), |(scheme, _)| format!("{scheme}://"));
    // After a `?`, the rest is as likely the tail of a query value as a host.
    let rest = if login.contains('?') { HIDDEN } else { rest };
    format!("{scheme}{rest}")
}
