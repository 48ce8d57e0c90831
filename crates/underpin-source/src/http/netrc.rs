//! Looks up a host's login in a netrc file.

use std::path::Path;

use underpin_base::Result;

#[derive(Default)]
pub(super) struct Login {
    pub(super) user: String,
    pub(super) password: underpin_base::Secret,
}

pub(super) fn find(file: Option<&Path>, host: &str) -> Result<Option<Login>> {
    // `NETRC=/dev/null` is the usual way to turn it off.
    let Some(file) = file.filter(|file| file.is_file()) else { return Ok(None) };
    let bytes = underpin_base::files::read_limited(file, underpin_base::files::MAX_TEXT_BYTES)?;
    Ok(look_up(&String::from_utf8_lossy(&bytes), host))
}

/// The first entry for `host`, else the `default` entry.
pub(super) fn look_up(text: &str, host: &str) -> Option<Login> {
    let mut entries: Vec<(Option<String>, Login)> = Vec::new();
    let mut words = Words(text);
    while let Some(keyword) = words.keyword() {
        match keyword.as_str() {
            "machine" => entries.push((Some(words.value()), Login::default())),
            "default" => entries.push((None, Login::default())),
            "macdef" => words.skip_paragraph(),
            "login" | "password" | "account" => {
                let value = words.value();
                match (keyword.as_str(), entries.last_mut()) {
                    ("login", Some((_, login))) => login.user = value,
                    ("password", Some((_, login))) => {
                        login.password = underpin_base::Secret::new(value)
                    }
                    _ => {}
                }
            }
            _ => {}
        }
    }
    // A URL has brackets around an IPv6 address and netrc has none.
    let host = host.trim_matches(['[', ']']);
    entries
        .into_iter()
        .filter(|(name, _)| name.as_ref().is_none_or(|name| name.eq_ignore_ascii_case(host)))
        .min_by_key(|(name, _)| name.is_none())
        .map(|(_, login)| login)
}

struct Words<'a>(&'a str);

impl Words<'_> {
    /// `#` opens a comment only here, since a password may start with one.
    fn keyword(&mut self) -> Option<String> {
        self.0 = self.0.trim_start();
        while self.0.starts_with('#') {
            self.0 = self.0.split_once('\n')?.1.trim_start();
        }
        (!self.0.is_empty()).then(|| self.value())
    }

    fn value(&mut self) -> String {
        let text = self.0.trim_start();
        let quoted = text.starts_with('"');
        let mut chars = text[usize::from(quoted)..].chars();
        let mut word = String::new();
        while let Some(next) = chars.clone().next() {
            if !quoted && next.is_whitespace() {
                break;
            }
            chars.next();
            match next {
                '"' if quoted => break,
                '\\' if quoted => word.extend(chars.next()),
                _ => word.push(next),
            }
        }
        self.0 = chars.as_str();
        word
    }

    fn skip_paragraph(&mut self) {
        let lines = self.0.split_inclusive('\n');
        let length: usize = lines.take_while(|line| !line.trim().is_empty()).map(str::len).sum();
        self.0 = &self.0[length..];
    }
}
