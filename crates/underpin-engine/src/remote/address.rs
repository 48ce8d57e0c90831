//! Where a remote cache is, and the URL of each object in it.

use std::fmt;
use std::time::Duration;

use reqwest::{Method, Url};
use rusty_s3::{Bucket, Credentials, S3Action, UrlStyle};
use underpin_base::{Host, Result, Sha256, error};
use underpin_source::http;

/// How long a signed URL holds. It is used at once, but clocks differ.
const VALIDITY: Duration = Duration::from_secs(3600);

#[derive(Clone, Copy)]
pub(super) enum Object {
    Pointer(Sha256),
    Content(Sha256),
}

impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pointer(key) => write!(f, "ac/{key}"),
            Self::Content(hash) => write!(f, "cas/{hash}"),
        }
    }
}

/// An http, https or s3 URL.
pub(super) struct Address(Url);

impl Address {
    pub(super) fn parse(written: &str) -> Result<Self> {
        let refuse = |why: &dyn fmt::Display| {
            let shown = http::redact(written);
            error!("`{shown}` is not a usable remote cache: {why}")
                .hint("write http://HOST/PATH, https://HOST/PATH or s3://BUCKET/PATH")
                .usage()
        };
        let url = Url::parse(written.trim()).map_err(|error| refuse(&error))?;
        match url.scheme() {
            "http" | "https" => Ok(Self(url)),
            "s3" if url.host_str().is_none() => Err(refuse(&"it names no bucket")),
            "s3" if url.host_str() != Some(url.authority()) || url.query().is_some() => {
                Err(refuse(&"the endpoint and credentials of S3 come from the AWS_ variables"))
            }
            "s3" => Ok(Self(url)),
            _ => Err(refuse(&"only http, https and s3 are supported")),
        }
    }

    pub(super) fn is_s3(&self) -> bool {
        self.0.scheme() == "s3"
    }

    /// Looks at the variables and nowhere else: no profile, no default endpoint, no metadata service.
    pub(super) fn resolve(&self, host: &Host) -> Result<Endpoint> {
        if !self.is_s3() {
            return Ok(Endpoint::Http(self.0.clone()));
        }
        let text = |name: &str| host.text(name).map(str::trim);
        let required = |name: &str| {
            text(name).ok_or_else(|| {
                error!("{name} is not set").hint(
                    "s3:// needs AWS_ENDPOINT_URL, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
                )
            })
        };
        let endpoint =
            text("AWS_ENDPOINT_URL_S3").map_or_else(|| required("AWS_ENDPOINT_URL"), Ok)?;
        let (id, secret) = (required("AWS_ACCESS_KEY_ID")?, required("AWS_SECRET_ACCESS_KEY")?);
        let region = text("AWS_REGION").or(text("AWS_DEFAULT_REGION"));
        let bucket = Url::parse(endpoint).ok().and_then(|endpoint| {
            let name = self.0.authority().to_owned();
            let region = region.unwrap_or("us-east-1").to_owned();
            Bucket::new(endpoint, UrlStyle::Path, name, region).ok()
        });
        let path = percent_encoding::percent_decode_str(self.0.path()).decode_utf8_lossy();
        let folders = path.split('/').filter(|part| !part.is_empty());
        Ok(Endpoint::S3 {
            bucket: bucket.ok_or_else(|| {
                let shown = http::redact(endpoint);
                error!("the S3 endpoint `{shown}` is not an http or https URL")
            })?,
            credentials: match text("AWS_SESSION_TOKEN") {
                Some(token) => Credentials::new_with_token(id, secret, token),
                None => Credentials::new(id, secret),
            },
            prefix: folders.flat_map(|folder| [folder, "/"]).collect(),
        })
    }
}

/// Never shows credentials.
impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&http::redact(self.0.as_str()))
    }
}

pub(super) enum Endpoint {
    Http(Url),
    S3 { bucket: Bucket, credentials: Credentials, prefix: String },
}

impl Endpoint {
    /// The result can hold credentials, and must not be shown.
    pub(super) fn url(&self, method: &Method, object: Object) -> String {
        match self {
            Self::Http(base) => {
                let mut url = base.clone();
                url.set_path(&format!("{}/{object}", base.path().trim_end_matches('/')));
                url.into()
            }
            Self::S3 { bucket, credentials, prefix } => {
                let (name, credentials) = (format!("{prefix}{object}"), Some(credentials));
                let url = match *method {
                    Method::PUT => bucket.put_object(credentials, &name).sign(VALIDITY),
                    Method::HEAD => bucket.head_object(credentials, &name).sign(VALIDITY),
                    _ => bucket.get_object(credentials, &name).sign(VALIDITY),
                };
                url.into()
            }
        }
    }
}
