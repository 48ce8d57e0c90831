//! Builds the HTTP client on first use and sends a request through its redirects.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use reqwest::blocking::Response;
use reqwest::header::{HeaderMap, LOCATION};
use reqwest::{Method, Url};
use underpin_base::{Error, Result, error};

use super::auth::Credentials;
use super::fault::{Fault, root_cause};

const MAX_REDIRECTS: usize = 10;

#[derive(Clone, Debug)]
pub struct Config {
    /// A netrc file, which need not exist.
    pub netrc: Option<PathBuf>,
    /// How long a server may stay silent.
    pub stall: Duration,
    /// How many more attempts a download gets after transient faults.
    pub retries: u32,
}

impl Default for Config {
    fn default() -> Self {
        Self { netrc: None, stall: Duration::from_secs(30), retries: 3 }
    }
}

pub struct Client {
    pub(super) config: Config,
    http: OnceLock<Result<reqwest::blocking::Client>>,
}

impl Client {
    /// Costs nothing: no thread is started and no certificate read before the first request.
    pub fn new(config: Config) -> Self {
        Self { config, http: OnceLock::new() }
    }

    /// Returns the first answer that is not a redirect, whatever its status.
    ///
    /// Redirects are followed here so that each hop's credentials are decided against
    /// the first URL, and not against the hop before.
    pub(super) fn ask(
        &self,
        method: Method,
        url: &str,
        token: Option<&underpin_base::Secret>,
        headers: &HeaderMap,
    ) -> Result<Response, Fault> {
        let (http, mut url, credentials) = self.prepare(url, token)?;
        for _ in 0..=MAX_REDIRECTS {
            let response = http
                .request(method.clone(), url.clone())
                .headers(headers.clone())
                .headers(credentials.headers_for(&url))
                .send()
                .map_err(|error| Fault::of_request(error, self.config.stall))?;
            let redirects = matches!(response.status().as_u16(), 301..=303 | 307 | 308);
            let Some(location) = response.headers().get(LOCATION).filter(|_| redirects) else {
                return Ok(response);
            };
            url = web_url(url.join(&String::from_utf8_lossy(location.as_bytes())))
                .map_err(|error| error.about("bad redirect"))?;
        }
        Err(error!("more than {MAX_REDIRECTS} redirects").into())
    }

    /// The URL comes back without its login, which is among the credentials.
    pub(super) fn prepare(
        &self,
        url: &str,
        token: Option<&underpin_base::Secret>,
    ) -> Result<(&reqwest::blocking::Client, Url, Credentials)> {
        let http = self.http()?;
        let mut url = web_url(Url::parse(url))?;
        let credentials = Credentials::take(http, &mut url, token, self.config.netrc.as_deref())?;
        Ok((http, url, credentials))
    }

    fn http(&self) -> Result<&reqwest::blocking::Client> {
        let built = self.http.get_or_init(|| build(&self.config));
        built.as_ref().map_err(Error::clone)
    }
}

fn web_url(parsed: Result<Url, impl std::fmt::Display>) -> Result<Url> {
    match parsed {
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
        Ok(_) => Err(Error::new("not an http or https URL")),
        Err(error) => Err(error!("not a valid URL: {error}")),
    }
}

fn build(config: &Config) -> Result<reqwest::blocking::Client> {
    let builder = reqwest::blocking::Client::builder()
        .user_agent(concat!("underpin/", env!("CARGO_PKG_VERSION")))
        .tls_backend_preconfigured(tls()?)
        .redirect(reqwest::redirect::Policy::none())
        // This bounds the wait for the headers and then each read, not the whole body.
        .timeout(config.stall)
        // An upload has a longer timeout, and this ends one that the server has stopped reading.
        .tcp_user_timeout(config.stall)
        // Another crate of the user's workspace may switch these features on.
        .no_gzip()
        .no_brotli()
        .no_zstd()
        .no_deflate();
    // A developer's proxy would carry the tests' requests off the machine.
    #[cfg(test)]
    let builder = builder.no_proxy();
    builder.build().map_err(|error| Error::new(root_cause(&error)).about("cannot set up HTTP"))
}

/// reqwest's own set-up fails on a host without roots, even for plain HTTP, and
/// lets `SSL_CERT_FILE` hide the system's roots where curl and OpenSSL add to them.
fn tls() -> Result<rustls::ClientConfig> {
    let mut roots = rustls::RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    for folder in openssl_probe::candidate_cert_dirs() {
        let found = rustls_native_certs::load_certs_from_paths(None, Some(folder));
        roots.add_parsable_certificates(found.certs);
    }
    #[allow(
        deprecated,
        reason = "ring has no post-quantum key exchange, but the provider that has is a large C build"
    )]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    Ok(rustls::ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(Error::new)?
        .with_root_certificates(roots)
        .with_no_client_auth())
}
