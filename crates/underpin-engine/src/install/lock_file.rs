//! `third_party.lock`: for each toolchain, the inputs and the output hashes that a build must have.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use underpin_base::{Changes, Error, Name, Result, Sha256, error, files};

use crate::manifest::{Document, Manifest};
use crate::plan::{Plan, Unit};
use crate::store::{Input, METADATA, Output, input, output};

pub const FILE_NAME: &str = "third_party.lock";
const SCHEMA: i64 = 1;
const HEADER: &str = "# Written by underpin's `lock` command. Commit it; do not edit it.\n";

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LockFile {
    schema: i64,
    #[serde(default)]
    build: Vec<Record>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Record {
    name: Name,
    version: String,
    /// The included file that defines it.
    #[serde(default, skip_serializing_if = "Option::is_none", rename = "included-from")]
    origin: Option<String>,
    toolchain: String,
    key: Sha256,
    /// The choices of platform, product and options that lead to this key.
    selections: BTreeSet<String>,
    inputs: toml::Table,
    files: BTreeMap<PathBuf, String>,
}

impl Record {
    fn inputs(&self) -> Vec<Input> {
        self.inputs
            .iter()
            .map(|(name, value)| Input::named(name, value.as_str().unwrap_or_default()))
            .collect()
    }

    /// One line for each file that is not as recorded.
    fn differences(&self, output: &Output) -> Vec<String> {
        let built = hashes(output);
        let paths: BTreeSet<&PathBuf> = self.files.keys().chain(built.keys()).collect();
        let shown = |hash: Option<&String>| hash.map_or("nothing".to_owned(), String::clone);
        let differing = paths
            .into_iter()
            .filter(|path| !output::is_index(path) && self.files.get(*path) != built.get(*path));
        differing
            .map(|path| {
                format!(
                    "{}: locked {}, built {}",
                    path.display(),
                    shown(self.files.get(path)),
                    shown(built.get(path))
                )
            })
            .collect()
    }
}

/// The link to an SDK's root is left out: it differs from machine to machine, and the key covers the content.
fn hashes(output: &Output) -> BTreeMap<PathBuf, String> {
    output
        .files
        .iter()
        .filter(|(path, _)| !path.starts_with(METADATA))
        .map(|(path, content)| (path.clone(), content.to_string()))
        .collect()
}

fn label(plan: &Plan) -> String {
    let selection = &plan.selection;
    let mut words = vec![format!("platform={}", selection.platform_name())];
    words.extend(selection.product.iter().map(|product| format!("product={product}")));
    words.extend(selection.options_on().map(|name| format!("option={name}")));
    // A machine with an optional SDK and one without each keep their records.
    let absent = plan.units.iter().filter(|unit| unit.dep.is_absent());
    words.extend(absent.map(|unit| format!("absent={}", unit.dep.name)));
    words.join(" ")
}

/// A local tree is known to no other machine.
pub fn refuse_overrides(plan: &Plan) -> Result<()> {
    match plan.all_deps().find_map(|dep| Some((dep, dep.local_override()?))) {
        Some((dep, local_override)) => {
            Err(error!("{} has a local override, which {FILE_NAME} cannot vouch for", dep.name)
                .detail(format!("{} ({})", local_override.path.display(), local_override.origin))
                .hint("remove the override"))
        }
        None => Ok(()),
    }
}

impl LockFile {
    /// No file is a file with no records.
    pub fn read(folder: &Path) -> Result<Self> {
        let path = folder.join(FILE_NAME);
        if !path.exists() {
            return Ok(Self { schema: SCHEMA, build: Vec::new() });
        }
        let (document, root) = Document::read(&path, SCHEMA)?;
        document.typed(root)
    }

    /// For each recorded source, the versions that it has had.
    pub(super) fn versions(self) -> BTreeMap<String, BTreeSet<String>> {
        let mut versions: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
        for record in self.build {
            if let Some(source) = record.inputs.get("source").and_then(toml::Value::as_str) {
                versions.entry(source.to_owned()).or_default().insert(record.version);
            }
        }
        versions
    }

    /// Whether it records exactly these files for the key.
    pub(super) fn vouches_for(&self, key: Sha256, output: &Output) -> bool {
        self.build.iter().any(|record| record.key == key && record.files == hashes(output))
    }

    /// Has `change` work on the file as it is now, since another run may have added to it.
    pub fn edit(
        manifest: &Manifest,
        changes: &mut Changes,
        change: impl FnOnce(&mut Self),
    ) -> Result<()> {
        changes.edit(&manifest.folder().join(FILE_NAME), |_| {
            let mut this = Self::read(manifest.folder())?;
            change(&mut this);
            this.text(&manifest.with_text(&files::read_text_if_any(&manifest.document.path)?)?)
        })
    }

    fn text(&mut self, manifest: &Manifest) -> Result<String> {
        self.build.retain(|record| {
            !record.selections.is_empty() && manifest.raw.deps.contains_key(&record.name)
        });
        for record in &mut self.build {
            record.origin = manifest.origin(&record.name).map(str::to_owned);
        }
        self.build.sort_by_cached_key(|record| {
            (record.name.clone(), record.toolchain.clone(), record.selections.clone())
        });
        Ok(HEADER.to_owned() + &toml::to_string(self).map_err(Error::new)?)
    }

    /// Replaces what this toolchain had recorded for the selection. Returns the
    /// files that the same inputs gave differently before.
    pub fn record(&mut self, plan: &Plan, unit: &Unit, output: &Output) -> Vec<String> {
        let (toolchain, label) = (unit.toolchain_id.clone(), label(plan));
        // One key gives other files with other needs.
        let is_same = |record: &Record| {
            record.key == unit.key
                && (unit.needs.is_empty() || record.differences(output).is_empty())
        };
        for record in self
            .build
            .iter_mut()
            .filter(|record| record.name == unit.dep.name && record.toolchain == toolchain)
        {
            record.selections.remove(&label);
        }
        let old = self.build.iter().position(is_same).map(|index| self.build.remove(index));
        let differences = old.as_ref().map(|old| old.differences(output)).unwrap_or_default();
        let mut selections = old.map(|old| old.selections).unwrap_or_default();
        selections.insert(label);
        self.build.push(Record {
            name: unit.dep.name.clone(),
            version: unit.dep.version.clone(),
            origin: None,
            toolchain,
            key: unit.key,
            selections,
            inputs: unit
                .inputs
                .iter()
                .map(|input| (input.name(), input.value.as_str().into()))
                .collect(),
            files: hashes(output),
        });
        differences
    }

    /// Fails, before anything is built, unless every key is recorded.
    pub fn check_inputs(&self, plan: &Plan, command: &str) -> Result<()> {
        refuse_overrides(plan)?;
        let label = label(plan);
        let Some(unit) =
            plan.units.iter().find(|unit| self.build.iter().all(|record| record.key != unit.key))
        else {
            return Ok(());
        };
        let toolchain = unit.toolchain_id.clone();
        let same_name = self
            .build
            .iter()
            .filter(|record| record.name == unit.dep.name && record.selections.contains(&label));
        let error = match same_name.max_by_key(|record| record.toolchain == toolchain) {
            None => error!("{FILE_NAME} has no record for {label}"),
            Some(record) => {
                let current: Vec<Input> = unit
                    .inputs
                    .iter()
                    .map(|input| Input::named(&input.name(), &input.value))
                    .collect();
                Error::new(match record.toolchain == toolchain {
                    true => format!("the inputs differ from {FILE_NAME}"),
                    false => format!("{FILE_NAME} has no record for this toolchain"),
                })
                .details(input::changes(&record.inputs(), &current))
            }
        };
        Err(error.about(unit.dep.title()).hint(format!("if that is intended, run `{command} lock` with the same product and options, and commit the file")))
    }

    pub fn check_output(&self, unit: &Unit, output: &Output, command: &str) -> Result<()> {
        let records = self.build.iter().filter(|record| record.key == unit.key);
        let nearest = records.map(|record| record.differences(output)).min_by_key(Vec::len);
        let Some(differences) = nearest.filter(|differences| !differences.is_empty()) else {
            return Ok(());
        };
        Err(error!(
            "{}: the same inputs gave other files than {FILE_NAME} records",
            unit.dep.title()
        )
        .details(differences)
        .hint(format!("`{command} repro` shows whether the build is reproducible on this machine")))
    }
}
