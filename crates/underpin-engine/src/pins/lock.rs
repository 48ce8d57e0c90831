//! `third_party.toolchain.lock`: the packages of each toolchain.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use underpin_base::{Error, Result, Sha256, Target, error, files};

use crate::manifest::{Document, GlibcVersion, Manifest, raw};

pub const FILE_NAME: &str = "third_party.toolchain.lock";
const SCHEMA: i64 = 1;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Package {
    pub(super) name: String,
    pub(super) version: String,
    /// Its path in the channel.
    pub(super) file: String,
    pub(super) size: u64,
    pub(super) sha256: Sha256,
}

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Record {
    /// The triple of the machines that run it.
    pub(super) host: String,
    pub(super) target: String,
    /// Its address, or only its name.
    pub(super) channel: String,
    pub(super) packages: Vec<Package>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ToolchainLock {
    #[serde(rename = "schema")]
    _schema: i64,
    /// What `[toolchain]` said when the records were resolved.
    gcc: String,
    pub(super) glibc: GlibcVersion,
    tools: BTreeSet<String>,
    #[serde(default, rename = "toolchain")]
    records: Vec<Record>,
}

impl ToolchainLock {
    /// One with no record yet.
    pub fn new(table: &raw::Toolchain) -> Self {
        Self {
            _schema: SCHEMA,
            gcc: table.gcc.get_ref().0.clone(),
            glibc: table.glibc.clone(),
            tools: table.tools.iter().map(|tool| tool.get_ref().clone()).collect(),
            records: Vec::new(),
        }
    }

    pub fn read(manifest: &Manifest) -> Result<Option<Self>> {
        let path = manifest.folder().join(FILE_NAME);
        if !path.exists() {
            return Ok(None);
        }
        let (document, root) = Document::read(&path, SCHEMA)?;
        let this: Self = document.typed(root)?;
        let mut packages = this.records.iter().flat_map(|record| &record.packages);
        match packages.find(|package| !files::stays_inside(package.file.as_ref())) {
            Some(package) => Err(error!("{FILE_NAME}: {} is no path in a channel", package.file)),
            None => Ok(Some(this)),
        }
    }

    /// Whether a merge has left the file with its markers, or with nothing.
    pub fn has_conflict(manifest: &Manifest) -> bool {
        let text = files::read_text(&manifest.folder().join(FILE_NAME), files::MAX_TEXT_BYTES);
        text.is_ok_and(|text| {
            text.trim().is_empty() || text.lines().any(|line| line.starts_with("<<<<<<<"))
        })
    }

    pub fn hosts(&self) -> BTreeSet<&String> {
        self.records.iter().map(|record| &record.host).collect()
    }

    pub(super) fn fits(&self, table: &raw::Toolchain) -> bool {
        let asked = Self::new(table);
        (&self.gcc, &self.glibc, &self.tools) == (&asked.gcc, &asked.glibc, &asked.tools)
    }

    pub fn record(&self, target: Target) -> Result<Option<&Record>> {
        let (host, target) = (Target::host()?.to_string(), target.to_string());
        Ok(self.records.iter().find(|record| record.host == host && record.target == target))
    }

    /// Takes `records`, and from `old` those of other hosts if they are for the same versions.
    pub fn filled(
        mut self,
        records: Vec<Record>,
        old: Option<&Self>,
        table: &raw::Toolchain,
    ) -> Self {
        let others = old.filter(|old| old.fits(table)).into_iter().flat_map(|old| &old.records);
        let others = others.filter(|other| records.iter().all(|record| record.host != other.host));
        self.records = others.chain(&records).cloned().collect();
        self.records.sort_by(|a, b| (&a.host, &a.target).cmp(&(&b.host, &b.target)));
        self
    }

    /// Each package has one line, so that a change reads well in a diff.
    pub fn text(&self) -> Result<String> {
        let quoted = |text: &str| toml::Value::from(text);
        let mut text = format!(
            "# Written by `underpin toolchain update`.\nschema = {SCHEMA}\ngcc = {}\nglibc = {}\ntools = {}\n",
            quoted(&self.gcc),
            quoted(&String::from(self.glibc.clone())),
            toml::Value::from(Vec::from_iter(self.tools.iter().cloned())),
        );
        for Record { host, target, channel, packages } in &self.records {
            let [host, target, channel] = [host, target, channel].map(|text| quoted(text));
            text += &format!(
                "\n[[toolchain]]\nhost = {host}\ntarget = {target}\nchannel = {channel}\npackages = [\n"
            );
            for package in packages {
                text += &format!("    {},\n", toml::Value::try_from(package).map_err(Error::new)?);
            }
            text += "]\n";
        }
        Ok(text)
    }
}

impl Record {
    /// One line for each package that differs from `old`.
    pub fn changes(&self, old: Option<&Self>) -> Vec<String> {
        let mut before: BTreeMap<&String, &Package> = old
            .into_iter()
            .flat_map(|old| &old.packages)
            .map(|package| (&package.name, package))
            .collect();
        let mut lines = Vec::new();
        for package @ Package { name, version, .. } in &self.packages {
            lines.extend(match before.remove(name) {
                Some(old) if old == package => None,
                Some(old) if old.version == *version => {
                    Some(format!("{name} {version} has a new build"))
                }
                Some(old) => Some(format!("{name} {} -> {version}", old.version)),
                None => Some(format!("{name} {version} added")),
            });
        }
        lines.extend(before.values().map(|old| format!("{} {} removed", old.name, old.version)));
        lines
    }
}
