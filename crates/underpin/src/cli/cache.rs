//! The `cache` subcommands, and the flags of the remote cache. These doc comments are the text of `--help`.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use underpin_base::{Host, Reporter, Result, Secret};
use underpin_engine::remote::RemoteSettings;

use crate::commands::cache;
use crate::workspace::Settings;

#[derive(Debug, Subcommand)]
pub(crate) enum Cache {
    /// Show where the cache is and what it holds
    Info {
        /// Print the result as JSON
        #[arg(long)]
        json: bool,
    },
    /// Remove what was used longest ago until the cache fits; safe beside running builds
    Gc {
        /// The size to shrink to, such as 500M or 10G; 0 empties the cache
        #[arg(long, value_name = "SIZE", value_parser = size)]
        max_size: u64,
        /// Print the result as JSON
        #[arg(long)]
        json: bool,
    },
    /// Write a new secret key for signing pushed entries, and print its public key
    Keygen {
        /// The file for the secret key, which must not exist
        file: PathBuf,
    },
}

impl Cache {
    pub(super) fn run(self, host: &Host, reporter: &Reporter, settings: &Settings) -> Result<()> {
        let find = || cache::find(host, settings);
        match self {
            Self::Info { json } => cache::info(&find()?, reporter, json),
            Self::Gc { max_size, json } => cache::gc(&find()?, reporter, max_size, json),
            Self::Keygen { file } => cache::keygen(&host.cwd.join(file), reporter),
        }
    }
}

#[derive(Debug, Args)]
pub(crate) struct Remote {
    /// Take builds and sources from this folder, http(s):// or s3:// cache; `none` for no cache
    #[arg(long, global = true, value_name = "DIR|URL")]
    remote_cache: Option<String>,
    /// Also upload clean builds and their sources to the remote cache
    #[arg(long, global = true)]
    push: bool,
    /// Sign what is pushed with this key from `cache keygen`
    #[arg(long, global = true, value_name = "FILE")]
    signing_key: Option<String>,
    /// Take only builds that this public key has signed; can be repeated
    #[arg(long = "trusted-key", global = true, value_name = "KEY")]
    trusted_keys: Vec<String>,
}

impl Remote {
    pub(super) fn settings(mut self, host: &Host) -> RemoteSettings {
        let variable = |name: &str| {
            let value = host.variable(name)?;
            Some(value.to_string_lossy().into_owned())
        };
        let listed = variable("UNDERPIN_TRUSTED_KEYS").unwrap_or_default();
        let keys = listed.split(|c: char| c == ',' || c.is_whitespace());
        self.trusted_keys.extend(keys.filter(|key| !key.is_empty()).map(str::to_owned));
        RemoteSettings {
            url: self.remote_cache.or(variable("UNDERPIN_REMOTE_CACHE")),
            push: self.push,
            signing_key: self.signing_key.map(Secret::new).or(host.secret("UNDERPIN_SIGNING_KEY")),
            trusted_keys: self.trusted_keys,
        }
    }
}

/// Units are as for `du`: K and KiB are 1024, and KB is 1000.
fn size(text: &str) -> Result<u64, String> {
    let text = text.trim().to_ascii_uppercase();
    let digits = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let unit = &text[digits.len()..];
    let power = unit.chars().next().and_then(|first| "KMGT".find(first));
    let factor = match (power, unit.get(1..).unwrap_or_default()) {
        (None, _) if matches!(unit, "" | "B") => Some(1.0),
        (Some(power), "" | "IB") => Some(1024_f64.powi(power as i32 + 1)),
        (Some(power), "B") => Some(1000_f64.powi(power as i32 + 1)),
        _ => None,
    };
    let number = digits.trim().parse::<f64>().ok();
    match number.filter(|number| *number >= 0.0).zip(factor) {
        Some((number, factor)) => Ok((number * factor) as u64),
        None => Err("write a number of bytes, or a size such as 500M or 1.5G".to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::size;

    #[test]
    fn sizes_have_binary_and_decimal_units() {
        for (text, bytes) in
            [("0", 0), ("12B", 12), ("2k", 2048), ("2 KB", 2000), ("1.5GiB", 3 << 29)]
        {
            assert_eq!(size(text), Ok(bytes));
        }
        for text in ["", "G", "-1", "inf", "NaN", "1X", "1GG", "1é"] {
            assert!(size(text).is_err(), "{text}");
        }
    }
}
