//! `third_party.toolchain.lock`: the packages of each toolchain and SDK.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use underpin_base::{Error, Host, Result, Sha256, Target, error, files};

use crate::manifest::{Document, GlibcVersion, Manifest, raw};

pub const FILE_NAME: &str = "third_party.toolchain.lock";
/// A file without SDKs is written as schema 1, which earlier releases read too.
const SCHEMA: i64 = 2;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Package {
    pub(super) name: String,
    pub(super) version: String,
    /// Its path in the channel.
    pub(super) file: String,
    pub(super) size: u64,
    pub(super) sha256: Sha256,
    /// Only an SDK's packages have it, for the SBOM.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) license: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Record {
    /// The triple of the machines that run it.
    pub(super) host: String,
    /// A toolchain has a target, and an SDK has what `prebuilt.conda` said.
    #[serde(default)]
    pub(super) target: String,
    #[serde(default)]
    pub(super) conda: Vec<String>,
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
    gcc: Option<String>,
    glibc: Option<GlibcVersion>,
    #[serde(default)]
    tools: BTreeSet<String>,
    #[serde(default, rename = "toolchain")]
    records: Vec<Record>,
    #[serde(default, rename = "sdk")]
    sdks: Vec<Record>,
}

pub(super) fn update_hint(host: &Host) -> String {
    format!("run `{} toolchain update`, and commit {FILE_NAME}", host.command)
}

impl ToolchainLock {
    /// One with no record yet.
    pub fn new(table: Option<&raw::Toolchain>) -> Self {
        let tools = table.iter().flat_map(|table| &table.tools);
        Self {
            _schema: SCHEMA,
            gcc: table.map(|table| table.gcc.get_ref().0.clone()),
            glibc: table.map(|table| table.glibc.clone()),
            tools: tools.map(|tool| tool.get_ref().clone()).collect(),
            records: Vec::new(),
            sdks: Vec::new(),
        }
    }

    pub fn read(manifest: &Manifest) -> Result<Option<Self>> {
        let path = manifest.folder().join(FILE_NAME);
        if !path.exists() {
            return Ok(None);
        }
        let (document, root) = Document::read(&path, SCHEMA)?;
        let this: Self = document.typed(root)?;
        let mut packages =
            this.records.iter().chain(&this.sdks).flat_map(|record| &record.packages);
        match packages.find(|package| !files::stays_inside(package.file.as_ref())) {
            Some(package) => Err(error!("{FILE_NAME}: {} is no path in a channel", package.file)),
            None => Ok(Some(this)),
        }
    }

    /// The same for a run that uses the pins, to which a conflict is a reason to update them.
    pub(super) fn read_to_use(manifest: &Manifest, host: &Host) -> Result<Option<Self>> {
        match Self::read(manifest) {
            Err(error) if Self::has_conflict(manifest) => Err(error.hint(update_hint(host))),
            other => other,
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
        self.records.iter().chain(&self.sdks).map(|record| &record.host).collect()
    }

    pub(super) fn fits(&self, table: Option<&raw::Toolchain>) -> bool {
        let asked = Self::new(table);
        (&self.gcc, &self.glibc, &self.tools) == (&asked.gcc, &asked.glibc, &asked.tools)
    }

    pub fn record(&self, target: Target) -> Result<Option<&Record>> {
        let (host, target) = (Target::host()?.to_string(), target.to_string());
        Ok(self.records.iter().find(|record| record.host == host && record.target == target))
    }

    pub fn sdk(&self, conda: &[String]) -> Result<Option<&Record>> {
        let host = Target::host()?.to_string();
        Ok(self.sdks.iter().find(|record| record.host == host && record.conda == conda))
    }

    /// Takes `records`, and from `old` those of other hosts if they are for the same versions.
    pub fn filled(
        mut self,
        records: Vec<Record>,
        old: Option<&Self>,
        table: Option<&raw::Toolchain>,
    ) -> Self {
        let (sdks, records): (Vec<Record>, Vec<Record>) =
            records.into_iter().partition(|record| !record.conda.is_empty());
        let others = old.into_iter().flat_map(|old| &old.sdks);
        let others = others.filter(|other| {
            sdks.iter().any(|own| own.conda == other.conda && own.host != other.host)
        });
        self.sdks = others.chain(&sdks).cloned().collect();
        self.sdks.sort_by(|a, b| (&a.host, &a.conda).cmp(&(&b.host, &b.conda)));
        let others = old.filter(|old| old.fits(table)).into_iter().flat_map(|old| &old.records);
        let others = others.filter(|other| records.iter().all(|record| record.host != other.host));
        self.records = others.chain(&records).cloned().collect();
        self.records.sort_by(|a, b| (&a.host, &a.target).cmp(&(&b.host, &b.target)));
        self
    }

    /// Each package has one line, so that a change reads well in a diff.
    pub fn text(&self) -> Result<String> {
        let quoted = |text: &str| toml::Value::from(text);
        let schema = if self.sdks.is_empty() { 1 } else { SCHEMA };
        let mut text = format!("# Written by `underpin toolchain update`.\nschema = {schema}\n");
        if let (Some(gcc), Some(glibc)) = (&self.gcc, &self.glibc) {
            text += &format!(
                "gcc = {}\nglibc = {}\ntools = {}\n",
                quoted(gcc),
                quoted(&glibc.to_string()),
                toml::Value::from(Vec::from_iter(self.tools.iter().cloned())),
            );
        }
        for Record { host, target, conda, channel, packages } in
            self.records.iter().chain(&self.sdks)
        {
            let [host, target, channel] = [host, target, channel].map(|text| quoted(text));
            text += &if conda.is_empty() {
                format!("\n[[toolchain]]\nhost = {host}\ntarget = {target}\n")
            } else {
                format!("\n[[sdk]]\nhost = {host}\nconda = {}\n", toml::Value::from(conda.clone()))
            };
            text += &format!("channel = {channel}\npackages = [\n");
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
