//! Where a remote cache is, and the URL of each object in it.

use std::fmt;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use reqwest::{Method, Url};
use rusty_s3::{Bucket, Credentials, S3Action, UrlStyle};
use underpin_base::{Host, Result, Sha256, error, files};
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

pub(super) enum Address {
    Http(Url),
    S3(Url),
    Folder(PathBuf),
}

impl Address {
    /// A path is relative to `base`.
    pub(super) fn parse(base: &Path, written: &str) -> Result<Self> {
        let written = written.trim();
        let refuse = |why: &dyn fmt::Display| {
            let shown = http::redact(written);
            error!("`{shown}` is not a usable remote cache: {why}")
                .hint("write http://HOST/PATH, https://HOST/PATH, s3://BUCKET/PATH or a folder's absolute path")
                .usage()
        };
        // A host's name without its scheme must not become a new folder.
        if ["/", "./", "../"].iter().any(|start| written.starts_with(start))
            || base.join(written).is_dir()
        {
            return Ok(Self::Folder(files::resolve(&base.join(written))?));
        }
        if !written.contains("://") {
            return Err(refuse(&"it is neither a URL nor a folder"));
        }
        let url = Url::parse(written).map_err(|error| refuse(&error))?;
        match url.scheme() {
            "http" | "https" => Ok(Self::Http(url)),
            "s3" if url.host_str().is_none() => Err(refuse(&"it names no bucket")),
            "s3" if url.host_str() != Some(url.authority()) || url.query().is_some() => {
                Err(refuse(&"the endpoint and credentials of S3 come from the AWS_ variables"))
            }
            "s3" => Ok(Self::S3(url)),
            "file" => url
                .to_file_path()
                .map(Self::Folder)
                .map_err(|()| refuse(&"its path is not absolute")),
            _ => Err(refuse(&"only http, https, s3 and file are supported")),
        }
    }

    /// Whether it is reached by plain http, on another machine.
    pub(super) fn is_exposed(&self, host: &Host) -> bool {
        let url = match self {
            Self::Http(url) => Some(url.clone()),
            Self::S3(_) => own_endpoint(host).and_then(|endpoint| Url::parse(endpoint).ok()),
            Self::Folder(_) => None,
        };
        url.is_some_and(|url| {
            let name = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
            let is_here =
                name == "localhost" || name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
            url.scheme() == "http" && !is_here
        })
    }

    pub(super) fn is_folder(&self) -> bool {
        matches!(self, Self::Folder(_))
    }
}

/// Never shows credentials.
impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Http(url) | Self::S3(url) => f.write_str(&http::redact(url.as_str())),
            Self::Folder(path) => path.display().fmt(f),
        }
    }
}

pub(super) enum Endpoint {
    Http(Url),
    S3 { bucket: Bucket, credentials: Credentials, prefix: String },
}

impl Endpoint {
    /// Looks at the variables and nowhere else: no profile and no metadata service.
    pub(super) fn s3(address: &Url, host: &Host) -> Result<Self> {
        let text = |name: &str| host.text(name).map(str::trim);
        let unset = |name: &str| {
            error!("{name} is not set")
                .hint("s3:// needs AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, and AWS_REGION or AWS_ENDPOINT_URL")
        };
        let required = |name: &str| text(name).ok_or_else(|| unset(name));
        let (id, secret) = (required("AWS_ACCESS_KEY_ID")?, required("AWS_SECRET_ACCESS_KEY")?);
        let (name, region) =
            (address.authority(), text("AWS_REGION").or(text("AWS_DEFAULT_REGION")));
        let (endpoint, style) = match own_endpoint(host) {
            Some(endpoint) => (endpoint.to_owned(), UrlStyle::Path),
            None => aws_endpoint(name, region.ok_or_else(|| unset("AWS_REGION"))?)?,
        };
        let bucket = Url::parse(&endpoint).ok().and_then(|endpoint| {
            Bucket::new(endpoint, style, name.to_owned(), region.unwrap_or("us-east-1").to_owned())
                .ok()
        });
        let path = percent_encoding::percent_decode_str(address.path()).decode_utf8_lossy();
        let folders = path.split('/').filter(|part| !part.is_empty());
        Ok(Self::S3 {
            bucket: bucket.ok_or_else(|| {
                let shown = http::redact(&endpoint);
                error!("the S3 endpoint `{shown}` is not an http or https URL")
            })?,
            credentials: match text("AWS_SESSION_TOKEN") {
                Some(token) => Credentials::new_with_token(id, secret, token),
                None => Credentials::new(id, secret),
            },
            prefix: folders.flat_map(|folder| [folder, "/"]).collect(),
        })
    }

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

fn own_endpoint(host: &Host) -> Option<&str> {
    host.text("AWS_ENDPOINT_URL_S3").or(host.text("AWS_ENDPOINT_URL")).map(str::trim)
}

fn aws_endpoint(bucket: &str, region: &str) -> Result<(String, UrlStyle)> {
    let is_label = |text: &str| {
        text.starts_with(|c: char| c != '-')
            && text.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-'))
    };
    // Other providers have regions such as `auto`, and their credentials must not go to AWS.
    if !is_label(region) || region.matches('-').count() < 2 {
        return Err(error!("`{region}` is not a region of AWS, such as eu-west-1")
            .hint("for another provider, set AWS_ENDPOINT_URL"));
    }
    let country = if region.starts_with("cn-") { ".cn" } else { "" };
    // AWS's certificate covers one label before `s3`, so a name with a dot goes in the path.
    let style = if is_label(bucket) { UrlStyle::VirtualHost } else { UrlStyle::Path };
    Ok((format!("https://s3.{region}.amazonaws.com{country}"), style))
}

#[cfg(test)]
mod tests {
    use super::{Endpoint, Host, Method, Object, Sha256};

    /// Only computes the address.
    fn folder_of(address: &str, variables: &[(&str, &str)]) -> String {
        let credentials = [("AWS_ACCESS_KEY_ID", "id"), ("AWS_SECRET_ACCESS_KEY", "secret")];
        let variables =
            variables.iter().chain(&credentials).map(|(name, value)| (name.into(), value.into()));
        let host = Host {
            variables: variables.collect(),
            cwd: "/".into(),
            program: "/".into(),
            command: "underpin",
        };
        match Endpoint::s3(&address.parse().unwrap(), &host) {
            Ok(endpoint) => {
                let url = endpoint.url(&Method::GET, Object::Content(Sha256::of([])));
                url.split_once("/cas/").unwrap().0.to_owned()
            }
            Err(error) => error.headline().to_owned(),
        }
    }

    #[test]
    fn a_region_gives_the_address_of_aws_unless_an_endpoint_is_set() {
        for (address, region, expected) in [
            ("s3://builds/a", "eu-west-1", "https://builds.s3.eu-west-1.amazonaws.com/a"),
            (
                "s3://builds.acme/a",
                "us-gov-west-1",
                "https://s3.us-gov-west-1.amazonaws.com/builds.acme/a",
            ),
            ("s3://builds", "cn-north-1", "https://builds.s3.cn-north-1.amazonaws.com.cn"),
            ("s3://builds", "auto", "`auto` is not a region of AWS, such as eu-west-1"),
            (
                "s3://builds",
                "a-b-c.test/",
                "`a-b-c.test/` is not a region of AWS, such as eu-west-1",
            ),
            ("s3://builds", "", "AWS_REGION is not set"),
        ] {
            assert_eq!(folder_of(address, &[("AWS_REGION", region)]), expected);
        }
        let both =
            [("AWS_DEFAULT_REGION", "eu-west-1"), ("AWS_ENDPOINT_URL", "http://127.0.0.1:1")];
        assert_eq!(folder_of("s3://builds", &both), "http://127.0.0.1:1/builds");
    }
}
