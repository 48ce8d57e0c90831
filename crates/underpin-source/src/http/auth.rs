//! Chooses a request's credentials and ties them to the scheme, host and port they are for.

use std::path::Path;

use reqwest::Url;
use reqwest::header::HeaderMap;
use underpin_base::{Error, Result, Secret};

use super::netrc;

pub(super) struct Credentials {
    owner: Url,
    headers: HeaderMap,
}

impl Credentials {
    /// Picks the token, else the login in `url`, else netrc's. `url` loses its login,
    /// which a relative redirect would otherwise inherit.
    pub(super) fn take(
        http: &reqwest::blocking::Client,
        url: &mut Url,
        token: Option<&Secret>,
        netrc: Option<&Path>,
    ) -> Result<Self> {
        let given = url.clone();
        strip_login(url);
        // A token read from a file often ends in a newline, and CI leaves unset secrets empty.
        let token = token.map(|token| token.expose().trim()).filter(|token| !token.is_empty());
        // The request is never sent. It is the way to reqwest's encoding of each kind.
        let request = if let Some(token) = token {
            http.get(url.clone()).bearer_auth(token)
        } else if given != *url {
            http.get(given)
        } else if let Some(login) = netrc::find(netrc, url.host_str().unwrap_or_default())? {
            http.get(given).basic_auth(login.user, Some(login.password.expose()))
        } else {
            http.get(given)
        };
        let request = request
            .build()
            .map_err(|_| Error::new("the URL or token has characters that HTTP cannot carry"))?;
        Ok(Self { owner: url.clone(), headers: request.headers().clone() })
    }

    pub(super) fn headers_for(&self, url: &Url) -> HeaderMap {
        if url.origin() == self.owner.origin() { self.headers.clone() } else { HeaderMap::new() }
    }
}

pub(super) fn strip_login(url: &mut Url) {
    // These fail only for a URL that cannot have a login.
    url.set_password(None).ok();
    url.set_username("").ok();
}
