//! Package URLs and download addresses, with no credentials and no path of this machine.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::Url;
use underpin_engine::manifest::Advisory;
use underpin_source::http;

use super::Download;

const ESCAPED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_').remove(b'~').remove(b':');
const ESCAPED_IN_PATH: &AsciiSet = &ESCAPED.remove(b'/').add(b':');
const ESCAPED_IN_URL: &AsciiSet =
    &ESCAPED.remove(b'/').remove(b'%').remove(b'+').remove(b'@').remove(b'=').remove(b',');

/// `None` for a place on this machine. A query goes as a whole, because any of it can be a secret.
pub(super) fn public(address: &str) -> Option<String> {
    let address = http::redact(address);
    let mut url = match address.split_once(':')? {
        (_, rest) if rest.starts_with("//") => Url::parse(&address),
        (host, _) if host.contains('/') => return None,
        // Git's short form for SSH.
        (host, path) => Url::parse(&format!("ssh://{host}/{}", path.trim_start_matches('/'))),
    }
    .ok()?;
    url.set_query(None);
    url.set_path(&utf8_percent_encode(url.path(), ESCAPED_IN_URL).to_string());
    (url.scheme() != "file").then(|| url.into())
}

pub(super) fn relative_url(path: &str) -> String {
    utf8_percent_encode(path, ESCAPED_IN_PATH).to_string()
}

/// `qualifiers` come sorted by name, as the canonical form has them.
pub(super) fn purl(kind: &str, name: &str, version: &str, qualifiers: &[(&str, String)]) -> String {
    let escape = |text| utf8_percent_encode(text, ESCAPED);
    let mut purl = format!("pkg:{kind}/{}@{}", escape(name), escape(version));
    for (index, (key, value)) in qualifiers.iter().enumerate() {
        purl += &format!("{}{key}={}", if index == 0 { '?' } else { '&' }, escape(value));
    }
    purl
}

/// The database that publishes an advisory, and its page there. OSV collects those of many others.
pub(super) fn advisory(Advisory(id): &Advisory) -> (&'static str, String) {
    match id.split('-').next() {
        Some("CVE") => ("NVD", format!("https://nvd.nist.gov/vuln/detail/{id}")),
        Some("GHSA") => ("GitHub", format!("https://github.com/advisories/{id}")),
        _ => ("OSV", format!("https://osv.dev/vulnerability/{id}")),
    }
}

impl Download {
    pub(super) fn git(address: &str, commit: &str) -> Option<Self> {
        Some(Self::Git { url: public(address)?, commit: commit.to_owned() })
    }

    /// In the spelling that SPDX and package URLs share.
    pub(super) fn location(&self) -> String {
        match self {
            Self::File(url) => url.clone(),
            Self::Git { url, commit } => format!("git+{url}@{commit}"),
        }
    }

    pub(super) fn qualifier(&self) -> (&'static str, String) {
        match self {
            Self::File(_) => ("download_url", self.location()),
            Self::Git { .. } => ("vcs_url", self.location()),
        }
    }
}
