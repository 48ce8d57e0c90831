//! One attempt to read or write an object, over HTTP or in a shared folder.

use std::fs::Permissions;
use std::io::{self, ErrorKind, Read, Seek, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use reqwest::Method;
use underpin_base::{Error, Host, Result, error, files};
use underpin_source::http::{self, Exchange, Failure};

use super::address::{Address, Endpoint, Object};

/// Where an object is read to. Each attempt starts with it empty.
pub(super) trait Sink: Write {
    fn empty(&mut self) -> io::Result<()>;
}

impl Sink for Vec<u8> {
    fn empty(&mut self) -> io::Result<()> {
        self.clear();
        Ok(())
    }
}

impl Sink for fs_err::File {
    fn empty(&mut self) -> io::Result<()> {
        self.set_len(0)?;
        self.rewind()
    }
}

/// What is written. Each attempt reads it from its start.
#[derive(Clone, Copy)]
pub(super) enum Payload<'a> {
    Bytes(&'a [u8]),
    File(&'a Path),
}

impl Payload<'_> {
    fn open(self) -> io::Result<(Box<dyn Read + Send>, u64)> {
        Ok(match self {
            Self::Bytes(bytes) => (Box::new(io::Cursor::new(bytes.to_vec())), bytes.len() as u64),
            Self::File(path) => {
                (Box::new(fs_err::File::open(path)?), fs_err::metadata(path)?.len())
            }
        })
    }
}

pub(super) enum Transport {
    Web(Box<Web>),
    /// A run that writes makes the folder. For any other run, a missing one is a share that is not mounted.
    Folder {
        root: PathBuf,
        may_create: bool,
    },
}

pub(super) struct Web {
    endpoint: Endpoint,
    token: Option<underpin_base::Secret>,
    client: http::Client,
}

impl Transport {
    pub(super) fn new(
        address: &Address,
        host: &Host,
        netrc: Option<PathBuf>,
        timeout: Duration,
        push: bool,
    ) -> Result<Self> {
        let (endpoint, token, netrc) = match address {
            Address::Folder(root) => {
                return Ok(Self::Folder { root: root.clone(), may_create: push });
            }
            Address::Http(url) => {
                (Endpoint::Http(url.clone()), host.secret("UNDERPIN_REMOTE_TOKEN"), netrc)
            }
            // S3 refuses a signed URL that comes with other credentials.
            Address::S3(url) => (Endpoint::s3(url, host)?, None, None),
        };
        let client = http::Client::new(http::Config { netrc, stall: timeout, retries: 0 });
        Ok(Self::Web(Box::new(Web { endpoint, token, client })))
    }

    /// False means that there is no such object.
    pub(super) fn get(
        &self,
        object: Object,
        limit: u64,
        sink: &mut dyn Sink,
        progress: &dyn Fn(u64, Option<u64>),
    ) -> Result<bool, Failure> {
        sink.empty().map_err(of_object)?;
        match self {
            Self::Web(web) => {
                web.send(&Method::GET, object, |exchange| exchange.get(limit, sink, progress))
            }
            Self::Folder { root, may_create } => match size_in(root, *may_create, object)? {
                None => Ok(false),
                Some(size) if size > limit => {
                    Err(Failure::Object(error!("it has more than {limit} bytes")))
                }
                Some(size) => {
                    let file =
                        fs_err::File::open(root.join(object.to_string())).map_err(of_object)?;
                    io::copy(&mut file.take(size), sink).map(|_| true).map_err(of_object)
                }
            },
        }
    }

    pub(super) fn has(&self, object: Object, size: u64) -> Result<bool, Failure> {
        match self {
            Self::Web(web) => web.send(&Method::HEAD, object, |exchange| exchange.has(size)),
            Self::Folder { root, may_create } => {
                Ok(size_in(root, *may_create, object)? == Some(size))
            }
        }
    }

    pub(super) fn put(&self, object: Object, payload: Payload<'_>) -> Result<(), Failure> {
        let (body, size) = payload.open().map_err(of_object)?;
        match self {
            Self::Web(web) => web.send(&Method::PUT, object, |exchange| exchange.put(body, size)),
            Self::Folder { root, .. } => write(&root.join(object.to_string()), body)
                .map_err(|error| Failure::Broken(error.into())),
        }
    }
}

impl Web {
    fn send<T>(&self, method: &Method, object: Object, send: impl FnOnce(&Exchange<'_>) -> T) -> T {
        send(&Exchange {
            client: &self.client,
            url: &self.endpoint.url(method, object),
            token: self.token.as_ref(),
            // Without this type, bazel-remote takes and gives a pointer as a protocol buffer.
            media_type: match object {
                Object::Pointer(_) => "application/json",
                Object::Content(_) => "application/octet-stream",
            },
            has_codes: matches!(self.endpoint, Endpoint::S3 { .. }),
        })
    }
}

fn of_object(error: io::Error) -> Failure {
    Failure::Object(error.into())
}

fn size_in(root: &Path, may_create: bool, object: Object) -> Result<Option<u64>, Failure> {
    match fs_err::metadata(root.join(object.to_string())) {
        Ok(file) => Ok(file.is_file().then_some(file.len())),
        Err(error) if error.kind() != ErrorKind::NotFound => Err(Failure::Server(error.into())),
        Err(_) if may_create || root.is_dir() => Ok(None),
        Err(_) => Err(Failure::Server(Error::new("there is no such folder"))),
    }
}

/// Takes no lock, because other machines write here too, and follows no link that one of them has left.
fn write(path: &Path, mut body: impl Read) -> io::Result<()> {
    let mut new = tempfile::Builder::new()
        .prefix(".underpin-")
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(files::create_parent(path)?)?;
    io::copy(&mut body, &mut new)?;
    new.persist(path).map(drop).map_err(|failed| failed.error)
}
