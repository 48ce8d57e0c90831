//! The software bill of materials: one list of components, written in either of two formats.

mod cpe;
mod crates;
mod cyclonedx;
mod license;
mod locator;
mod native;
mod spdx;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use underpin_base::{Clock, Error, Result, Sha256};
use underpin_engine::manifest::Advisory;

pub(crate) use self::license::License;
pub(crate) use self::native::Native;
use crate::cargo::graph::{Crate, CrateId};
use crate::project::Project;

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Format {
    /// CycloneDX 1.6, as JSON
    #[value(name = "cyclonedx")]
    CycloneDx,
    /// SPDX 2.3, as JSON
    Spdx,
}

pub(crate) struct Bill {
    created: String,
    project: Component,
    components: Vec<Component>,
}

#[derive(Default)]
struct Component {
    /// Unique in the bill.
    id: String,
    name: String,
    version: Option<String>,
    license: Option<License>,
    purl: Option<String>,
    cpe: Option<String>,
    /// Of the archive that it comes in.
    sha256: Option<Sha256>,
    /// Where others can get it, best first.
    downloads: Vec<Download>,
    patches: Vec<Patch>,
    /// Whether the source is other than the manifest pins.
    overridden: bool,
    /// Whether it is left to the target system.
    external: bool,
    /// What neither format has a field for.
    facts: Vec<(&'static str, String)>,
    needs: BTreeSet<String>,
}

enum Download {
    File(String),
    Git { url: String, commit: String },
}

struct Patch {
    name: String,
    sha256: Sha256,
    url: Option<String>,
    fixes: Vec<Advisory>,
}

impl Component {
    /// Each vulnerability that its patches fix, with a sentence that says so.
    fn fixed(&self) -> impl Iterator<Item = (&Advisory, String)> {
        let advisories = BTreeSet::from_iter(self.patches.iter().flat_map(|patch| &patch.fixes));
        advisories.into_iter().map(|advisory| {
            let patches = self.patches.iter().filter(|patch| patch.fixes.contains(advisory));
            let names = Vec::from_iter(patches.map(|patch| patch.name.as_str())).join(", ");
            (advisory, format!("{} is fixed in {} by {names}.", advisory.0, self.name))
        })
    }
}

impl Bill {
    /// `deps` and `crates` are those of the project's selection, or the part of them that a package ships.
    pub(crate) fn new(
        of: &Project<'_>,
        deps: &[Native<'_>],
        crates: &BTreeMap<CrateId, Crate>,
    ) -> Result<Self> {
        let Project { workspace, selection, .. } = of;
        let mut facts = vec![
            ("platform", selection.platform_name().to_owned()),
            ("target", selection.target.to_string()),
        ];
        facts.extend(selection.product.iter().map(|name| ("product", name.to_string())));
        facts.extend(selection.options_on().map(|name| ("option", name.to_string())));
        let mut project = Component {
            id: "product".to_owned(),
            name: of.name.clone(),
            version: of.has_version.then(|| of.version.clone()),
            license: workspace.manifest.raw.project.license.as_deref().and_then(License::read),
            facts,
            ..Component::default()
        };
        let mut components = native::components(selection, deps, &mut project.needs)?;
        components.extend(crates::components(crates, &mut project.needs));
        Ok(Self { created: Clock::at(workspace.epoch()?)?.rfc3339(), project, components })
    }

    /// The whole document, with a final newline. Equal inputs give equal text on any machine.
    pub(crate) fn render(&self, format: Format) -> Result<String> {
        let (mut document, id_field) = match format {
            Format::CycloneDx => (cyclonedx::document(self), "serialNumber"),
            Format::Spdx => (spdx::document(self), "documentNamespace"),
        };
        drop_empty(&mut document);
        document[id_field] = urn(Sha256::of(document.to_string())).into();
        Ok(serde_json::to_string_pretty(&document).map_err(Error::new)? + "\n")
    }
}

/// Both formats want a field left out where it has no value.
fn drop_empty(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_empty),
        Value::Object(fields) => fields.retain(|_, field| {
            drop_empty(field);
            !field.is_null() && field.as_array().is_none_or(|items| !items.is_empty())
        }),
        _ => {}
    }
}

/// A UUID of version 8, the one for ids made from a hash of one's own choice.
fn urn(content: Sha256) -> String {
    let hex = content.to_string();
    format!(
        "urn:uuid:{}-{}-8{}-8{}-{}",
        &hex[..8],
        &hex[8..12],
        &hex[12..15],
        &hex[15..18],
        &hex[18..30]
    )
}
