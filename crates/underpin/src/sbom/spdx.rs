//! Writes a bill as SPDX 2.3.

use std::collections::BTreeMap;

use reqwest::Url;
use serde_json::{Value, json};
use underpin_base::Sha256;

use super::{Bill, Component, Download, License, locator};

const DOCUMENT: &str = "SPDXRef-DOCUMENT";
const UNKNOWN: &str = "NOASSERTION";

#[derive(Default)]
struct Writer {
    packages: Vec<Value>,
    relationships: Vec<Value>,
    /// The licences that are not on SPDX's list, with what the manifest says of each.
    licenses: BTreeMap<String, String>,
}

pub(super) fn document(bill: &Bill) -> Value {
    let mut writer = Writer::default();
    writer.relate(DOCUMENT, "DESCRIBES", &reference(&bill.project.id));
    writer.add(&bill.project, "APPLICATION");
    for component in &bill.components {
        writer.add(component, "LIBRARY");
    }
    let licenses = writer
        .licenses
        .iter()
        .map(|(id, text)| json!({"licenseId": id, "name": text, "extractedText": text}));
    json!({
        "spdxVersion": "SPDX-2.3",
        "dataLicense": "CC0-1.0",
        "SPDXID": DOCUMENT,
        "name": bill.project.name,
        "creationInfo": {
            "created": bill.created,
            "creators": [concat!("Tool: underpin-", env!("CARGO_PKG_VERSION"))],
        },
        "packages": writer.packages,
        "relationships": writer.relationships,
        "hasExtractedLicensingInfos": Value::from_iter(licenses),
    })
}

/// SPDX allows so few characters that `a_b` and `a-b` would be one id without the hash.
fn reference(id: &str) -> String {
    let readable = id.replace(|c: char| !c.is_ascii_alphanumeric() && c != '.', "-");
    format!("SPDXRef-{readable}-{}", Sha256::of(id).short())
}

/// SPDX's validator refuses a download location whose host is a bare name or a number.
fn has_domain(location: &str) -> bool {
    let is_word = |label: &str| label.len() > 1 && label.chars().all(|c| c.is_ascii_alphabetic());
    Url::parse(location).is_ok_and(|url| {
        let parts = url.host_str().and_then(|host| host.rsplit_once('.'));
        parts.is_some_and(|(name, top)| is_word(top) && !name.contains('_') && !name.contains("--"))
    })
}

fn external_references(component: &Component) -> Value {
    let reference = |category: &str, kind: &str, place: &str, comment: Option<String>| json!({"referenceCategory": category, "referenceType": kind, "referenceLocator": place, "comment": comment});
    let purl = component.purl.iter().map(|purl| reference("PACKAGE-MANAGER", "purl", purl, None));
    let cpe = component.cpe.iter().map(|cpe| reference("SECURITY", "cpe23Type", cpe, None));
    let advisories = component.fixed().map(|(advisory, sentence)| {
        reference("SECURITY", "advisory", &locator::advisory(advisory).1, Some(sentence))
    });
    Value::from_iter(purl.chain(cpe).chain(advisories))
}

impl Writer {
    fn relate(&mut self, from: &str, kind: &str, to: &str) {
        self.relationships.push(
            json!({"spdxElementId": from, "relationshipType": kind, "relatedSpdxElement": to}),
        );
    }

    fn add(&mut self, component: &Component, purpose: &str) {
        let id = reference(&component.id);
        let locations: Vec<String> = component.downloads.iter().map(Download::location).collect();
        let location = locations.iter().find(|location| has_domain(location));
        let others = locations.iter().filter(|other| Some(*other) != location);
        let facts = component.facts.iter().map(|(name, value)| format!("{name}: {value}"));
        let facts: Vec<String> =
            facts.chain(others.map(|other| format!("download: {other}"))).collect();
        let license = self.declare(component.license.as_ref());
        self.packages.push(json!({
            "SPDXID": id,
            "name": component.name,
            "versionInfo": component.version,
            "primaryPackagePurpose": purpose,
            "downloadLocation": location.map_or(UNKNOWN, String::as_str),
            "filesAnalyzed": false,
            "checksums": component.sha256.map(|hash| json!([{"algorithm": "SHA256", "checksumValue": hash}])),
            "licenseDeclared": license,
            "licenseConcluded": UNKNOWN,
            "copyrightText": UNKNOWN,
            "externalRefs": external_references(component),
            "comment": Some(facts.join("\n")).filter(|text| !text.is_empty()),
        }));
        for need in &component.needs {
            self.relate(&id, "DEPENDS_ON", &reference(need));
        }
        if component.external {
            self.relate(&id, "PROVIDED_DEPENDENCY_OF", &reference("product"));
        }
        // As packages, because a file must have a SHA-1, and a remote patch is known by its SHA-256 alone.
        for (index, patch) in component.patches.iter().enumerate() {
            let file = Component {
                id: format!("{}:patch:{}", component.id, index + 1),
                name: patch.name.clone(),
                sha256: Some(patch.sha256),
                downloads: patch.url.iter().cloned().map(Download::File).collect(),
                ..Component::default()
            };
            self.add(&file, "FILE");
            self.relate(&reference(&file.id), "PATCH_APPLIED", &id);
        }
    }

    fn declare(&mut self, license: Option<&License>) -> String {
        match license {
            None => UNKNOWN.to_owned(),
            Some(License::Expression { text, references }) => {
                self.licenses.extend(references.iter().map(|name| (name.clone(), name.clone())));
                text.clone()
            }
            Some(License::Text(text)) => {
                let id = format!("LicenseRef-{}", Sha256::of(text).short());
                self.licenses.insert(id.clone(), text.clone());
                id
            }
        }
    }
}
