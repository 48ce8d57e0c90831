//! Where the channel's packages are. This machine's settings come before the address in the lock file,
//! so that one file is right behind any proxy.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde::Deserialize;
use underpin_base::{Error, Host, Result, files, process};
use underpin_source::Place;

use crate::manifest::local::Local;

pub(super) const NAME: &str = "conda-forge";
const VARIABLE: &str = "UNDERPIN_CONDA_CHANNEL";

/// The address that the user has set, if any.
#[derive(Debug, Clone)]
pub struct Channel(Option<String>);

impl Channel {
    pub fn new(host: &Host, local: &Local) -> Self {
        Self(host.text(VARIABLE).map(str::to_owned).or(local.conda_channel.clone()))
    }

    fn client(host: &Host) -> Result<PathBuf> {
        host.find("mamba")
            .filter(|_| host.find("micromamba").is_none())
            .map_or_else(|| host.require("micromamba", "micromamba"), Ok)
    }

    /// conda's client, for this channel alone. It keeps the user's own settings, such as a proxy.
    pub(super) fn command(&self, host: &Host, subcommand: &str) -> Result<Command> {
        let mut command = Command::new(Self::client(host)?);
        command.args([subcommand, "--json", "--override-channels"]);
        command.arg(format!("--channel={}", self.0.as_deref().unwrap_or(NAME)));
        Ok(command)
    }

    /// Has conda's client download packages into `scratch`, with its further mirrors and stored logins.
    /// Returns the folder with the files, or `None` if this channel's address is not the client's.
    pub(super) fn download(
        &self,
        host: &Host,
        names: &[String],
        scratch: &Path,
    ) -> Result<Option<PathBuf>> {
        if self.0.is_some() || Self::client(host).is_err() {
            return Ok(None);
        }
        let specs = names.iter().map(|file| {
            let stem = file.trim_end_matches(".conda").trim_end_matches(".tar.bz2");
            let mut parts = Vec::from_iter(stem.rsplitn(3, '-'));
            parts.reverse();
            parts.join("=")
        });
        let (mut create, folder) = (self.command(host, "create")?, scratch.join("packages"));
        create.args(["--download-only", "--no-deps", "--yes", "--prefix"]).arg(scratch.join("env"));
        process::text(create.arg("--").args(specs).env("CONDA_PKGS_DIRS", &folder))?;
        Ok(Some(folder))
    }

    /// The user's setting, or else what a conda client is set to, or else `locked`, if that is an address.
    pub(super) fn place(&self, host: &Host, locked: &str) -> Result<Option<Place>> {
        #[derive(Deserialize)]
        struct Info {
            channels: Vec<String>,
            #[serde(default, rename = "populated config files")]
            settings: Vec<PathBuf>,
        }
        if let Some(address) = &self.0 {
            return Place::parse(&host.cwd, address).map(Some);
        }
        let Ok(client) = Self::client(host) else {
            return locked.contains("://").then(|| Place::parse(&host.cwd, locked)).transpose();
        };
        let mut info = Command::new(client);
        let said = process::text(info.args(["info", "--json"]).env("CONDA_CHANNELS", NAME))?;
        let Info { channels, settings } = serde_json::from_str(&said).map_err(Error::new)?;
        let mut addresses = channels
            .iter()
            .filter_map(|address| address.trim_end_matches('/').strip_suffix("/noarch"));
        let address =
            addresses.clone().find(|address| address.ends_with(NAME)).or(addresses.next());
        let address = address.ok_or_else(|| Error::new("micromamba names no channel"))?;
        let mut texts = Vec::from_iter(host.text("CONDA_CHANNEL_ALIAS").map(str::to_owned));
        texts.extend(settings.iter().flat_map(|file| files::read_text_if_any(file)));
        Place::parse(&host.cwd, &with_credentials(address, &texts.join("\n"), host)).map(Some)
    }
}

/// The client shows no token or login. They are in the address in its `settings` that `address` continues.
fn with_credentials(address: &str, settings: &str, host: &Host) -> String {
    let lines = settings.lines().filter(|line| !line.trim_start().starts_with('#'));
    let words = lines.flat_map(|line| line.split([' ', '\t', '"', '\'', ',', '[', ']']));
    for word in words.filter(|word| word.contains("://")) {
        let mut written = word.trim_end_matches('/').to_owned();
        for name in word.split("${").skip(1).filter_map(|rest| rest.split('}').next()) {
            written = written.replace(&format!("${{{name}}}"), host.text(name).unwrap_or_default());
        }
        if let Some(public) = without_credentials(&written).filter(|public| *public != written)
            && let Some(rest) = address.strip_prefix(&public)
            && (rest.is_empty() || rest.starts_with('/'))
        {
            return written + rest;
        }
    }
    address.to_owned()
}

/// `None` for a folder.
fn without_credentials(address: &str) -> Option<String> {
    let Ok(Place::Remote(url)) = Place::parse(Path::new(""), address) else { return None };
    let mut path = Vec::from_iter(url.path().trim_end_matches('/').split('/'));
    // conda puts a token into the path, as `/t/TOKEN`.
    if let Some(at) = path.iter().position(|part| *part == "t") {
        path.drain(at..path.len().min(at + 2));
    }
    Some(url.origin().ascii_serialization() + &path.join("/"))
}

/// What the lock file says of the channel that has a package at `url`: its address without
/// credentials, or only its name if it is a folder.
pub(super) fn for_lock(url: &str) -> String {
    let address = without_credentials(url).unwrap_or_default();
    address.rsplitn(3, '/').nth(2).unwrap_or(NAME).to_owned()
}

pub(super) fn unknown_address(error: Error) -> Error {
    error.hint(format!(
        "the lock file has no address for {NAME}: set {VARIABLE}, install micromamba, or run `toolchain update` where that is installed"
    ))
}

/// conda's name for the machines of an architecture.
pub(super) fn platform(arch: &str) -> String {
    format!("linux-{}", if arch == "x86_64" { "64" } else { arch })
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_lock_file_gets_no_credentials() {
        for (url, locked) in [
            ("https://u:p@h.test:8/t/abc/forge/noarch/a.conda?k=v", "https://h.test:8/forge"),
            ("http://h.test/linux-64/a.conda", "http://h.test"),
            ("file:///srv/channel/noarch/a.conda", super::NAME),
        ] {
            assert_eq!(super::for_lock(url), locked);
        }
    }
}
