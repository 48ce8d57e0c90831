//! Where the channel's packages are. The lock file names the channel and not its address,
//! so that one file is right behind any proxy.

use std::path::PathBuf;
use std::process::Command;

use rattler_conda_types::ChannelConfig;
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

    /// The user's setting, or else what a conda client is set to, or else conda's usual address.
    pub(super) fn place(&self, host: &Host) -> Result<Place> {
        #[derive(Deserialize)]
        struct Info {
            channels: Vec<String>,
        }
        if let Some(address) = &self.0 {
            return Place::parse(&host.cwd, address);
        }
        let Ok(client) = Self::client(host) else {
            let usual = ChannelConfig::default_with_root_dir(host.cwd.clone()).channel_alias;
            return Ok(Place::Remote(usual).join(NAME));
        };
        let mut info = Command::new(client);
        let said = process::text(info.args(["info", "--json"]).env("CONDA_CHANNELS", NAME))?;
        let Info { channels } = serde_json::from_str(&said).map_err(Error::new)?;
        let mut addresses = channels
            .iter()
            .filter_map(|address| address.trim_end_matches('/').strip_suffix("/noarch"));
        let address =
            addresses.clone().find(|address| address.ends_with(NAME)).or(addresses.next());
        Place::parse(&host.cwd, address.ok_or_else(|| Error::new("micromamba names no channel"))?)
    }
}

/// conda's name for the machines of an architecture.
pub(super) fn platform(arch: &str) -> String {
    format!("linux-{}", if arch == "x86_64" { "64" } else { arch })
}
