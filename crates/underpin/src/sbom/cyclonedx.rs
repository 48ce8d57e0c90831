//! Writes a bill as CycloneDX 1.6.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use underpin_base::Sha256;
use underpin_engine::manifest::Advisory;

use super::{Bill, Component, Download, License, Patch, locator};

pub(super) fn document(bill: &Bill) -> Value {
    let libraries = bill.components.iter().map(|entry| component(entry, "library"));
    let graph = [&bill.project].into_iter().chain(&bill.components);
    let graph = graph.map(|entry| json!({"ref": entry.id, "dependsOn": entry.needs}));
    json!({
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "version": 1,
        "metadata": {
            "timestamp": bill.created,
            "tools": {"components": [
                {"type": "application", "name": "underpin", "version": env!("CARGO_PKG_VERSION")},
            ]},
            "component": component(&bill.project, "application"),
        },
        "components": Value::from_iter(libraries),
        "dependencies": Value::from_iter(graph),
        "vulnerabilities": vulnerabilities(bill),
    })
}

/// The VEX statements, one for each advisory.
fn vulnerabilities(bill: &Bill) -> Value {
    let mut fixed: BTreeMap<&Advisory, (Vec<Value>, Vec<String>)> = BTreeMap::new();
    for entry in &bill.components {
        for (advisory, sentence) in entry.fixed() {
            let (affected, sentences) = fixed.entry(advisory).or_default();
            affected.push(json!({"ref": entry.id}));
            sentences.push(sentence);
        }
    }
    Value::from_iter(fixed.into_iter().map(|(advisory, (affected, sentences))| {
        json!({
            "id": advisory.0,
            "source": source(advisory),
            "analysis": {"state": "resolved_with_pedigree", "detail": sentences.join(" ")},
            "affects": affected,
        })
    }))
}

fn source(advisory: &Advisory) -> Value {
    let (name, url) = locator::advisory(advisory);
    json!({"name": name, "url": url})
}

fn component(entry: &Component, kind: &str) -> Value {
    let licenses = entry.license.as_ref().map(|license| match license {
        License::Expression { text, .. } => json!([{"expression": text}]),
        License::Text(text) => json!([{"license": {"name": text}}]),
    });
    let downloads = entry.downloads.iter().map(|download| match download {
        Download::File(url) => json!({"type": "distribution", "url": url}),
        Download::Git { url, commit } => {
            json!({"type": "vcs", "url": url, "comment": format!("commit {commit}")})
        }
    });
    // A patch in the pedigree has no field for its hash.
    let patch_files = entry.patches.iter().map(|patch| {
        json!({"type": "other", "comment": "patch", "url": address(patch), "hashes": hashes(patch.sha256)})
    });
    let patches = entry.patches.iter().map(|patch| {
        let resolves = patch.fixes.iter().map(|advisory| json!({"type": "security", "id": advisory.0, "source": source(advisory)}));
        json!({"type": "unofficial", "diff": {"url": address(patch)}, "resolves": Value::from_iter(resolves)})
    });
    let pedigree = (entry.overridden || !entry.patches.is_empty()).then(|| {
        json!({
            "patches": Value::from_iter(patches),
            "notes": entry.overridden.then_some("A local override replaces the pinned source."),
        })
    });
    let facts = entry
        .facts
        .iter()
        .map(|(name, value)| json!({"name": format!("underpin:{name}"), "value": value}));
    json!({
        "type": kind,
        "bom-ref": entry.id,
        "name": entry.name,
        "version": entry.version,
        "purl": entry.purl,
        "cpe": entry.cpe,
        "hashes": entry.sha256.map(hashes),
        "licenses": licenses,
        "externalReferences": Value::from_iter(downloads.chain(patch_files)),
        "pedigree": pedigree,
        "properties": Value::from_iter(facts),
    })
}

fn hashes(sha256: Sha256) -> Value {
    json!([{"alg": "SHA-256", "content": sha256}])
}

fn address(patch: &Patch) -> String {
    patch.url.clone().unwrap_or_else(|| locator::relative_url(&patch.name))
}
