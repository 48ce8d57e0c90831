//! Where the channel's packages are. This machine's settings come before the address in the lock file,
//! so that one file is right behind any proxy.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde::Deserialize;
use underpin_base::{Error, Host, Result, process};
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

    /// The user's setting, or else what a conda client is set to, or else `locked`, if that is an address.
    pub(super) fn place(&self, host: &Host, locked: &str) -> Result<Option<Place>> {
        #[derive(Deserialize)]
        struct Info {
            channels: Vec<String>,
        }
        if let Some(address) = &self.0 {
            return Place::parse(&host.cwd, address).map(Some);
        }
        let Ok(client) = Self::client(host) else {
            return locked.contains("://").then(|| Place::parse(&host.cwd, locked)).transpose();
        };
        let mut info = Command::new(client);
        let said = process::text(info.args(["info", "--json"]).env("CONDA_CHANNELS", NAME))?;
        let Info { channels } = serde_json::from_str(&said).map_err(Error::new)?;
        let mut addresses = channels
            .iter()
            .filter_map(|address| address.trim_end_matches('/').strip_suffix("/noarch"));
        let address =
            addresses.clone().find(|address| address.ends_with(NAME)).or(addresses.next());
        let address = address.ok_or_else(|| Error::new("micromamba names no channel"))?;
        Place::parse(&host.cwd, address).map(Some)
    }
}

/// What the lock file says of the channel that has a package at `url`: its address without
/// credentials, or only its name if it is a folder.
pub(super) fn for_lock(url: &str) -> String {
    let Ok(Place::Remote(url)) = Place::parse(Path::new(""), url) else { return NAME.to_owned() };
    let mut path = Vec::from_iter(url.path().split('/'));
    path.truncate(path.len().saturating_sub(2));
    // conda puts a token into the path, as `/t/TOKEN`.
    if let Some(at) = path.iter().position(|part| *part == "t") {
        path.drain(at..path.len().min(at + 2));
    }
    url.origin().ascii_serialization() + &path.join("/")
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
