//! `sbom`: what the documents depend on.

use serde_json::{Value, json};

use crate::fixtures::sbom::{fact, find, varied};
use crate::harness::{Library, Project, sha256};

#[test]
fn documents_depend_on_the_selection_and_on_nothing_of_the_machine() {
    let (here, there) = (varied("checkout"), varied("a much longer name"));
    for (format, id) in [("cyclonedx", "serialNumber"), ("spdx", "documentNamespace")] {
        let arguments = format!("sbom --format {format}");
        let first = here.run(&arguments).ok().prints("1980-01-01T00:00:00Z");
        // With no program within reach, nothing can have been compiled.
        let second =
            there.finish(there.command(&arguments).env("PATH", "/nowhere").env("TZ", "XXX-14"));
        assert_eq!(first.stdout, second.ok().stdout);
        let edge = here.run(&format!("{arguments} -g edge")).ok().prints("demo@2%2Bx");
        assert_ne!(first.json()[id], edge.json()[id]);
    }
    let at = |epoch| here.finish(here.command("sbom").env("SOURCE_DATE_EPOCH", epoch));
    at("1709251199").ok().prints("2024-02-29T23:59:59Z");
    at("4107542400").ok().prints("2100-03-01T00:00:00Z");
    at("1709251199000").fails().error(
        "
        error: SOURCE_DATE_EPOCH is 1709251199000, after the year 9999
        hint: it counts seconds, not milliseconds",
    );
    assert!(!here.path("target").exists());
}

#[test]
fn a_local_override_is_visible_and_does_not_claim_the_pinned_hash() {
    let project = varied("checkout");
    project.write("third_party.local.toml", "[deps.demo]\npath = 'own'\n");
    let run = project.run("sbom").ok().says("override in force").json();
    let demo = find(&run["components"], "name", "demo");
    let notice = "built from a local tree, not the pinned source (third_party.local.toml)";
    assert_eq!(fact(demo, "override"), notice);
    assert_eq!((&demo["hashes"], &demo["purl"]), (&Value::Null, &json!("pkg:generic/demo@1.2.3")));
    project.run("sbom --format spdx").ok().prints(notice);
    project.write("own/more.c", "");
    let changed = project.run("sbom").ok().json();
    assert_ne!(
        fact(demo, "tree-sha256"),
        fact(find(&changed["components"], "name", "demo"), "tree-sha256")
    );
}

#[test]
fn a_purl_that_is_none_is_refused() {
    Project::demo("purl = 'github/acme/demo'\n").run("sbom").fails().error(
        "
        error: demo 1.2.3: `purl` is not a package URL
        hint: write it like `pkg:github/OWNER/NAME@v{version}`",
    );
}

#[test]
fn a_cpe_and_advisories_are_checked_and_are_no_part_of_the_key() {
    let project = Project::demo("patches = [{ path = 'fix.patch' }]\n");
    project.write("fix.patch", Library::patch("1", "2"));
    let key = || project.run("explain --json").ok().json()["deps"][0]["key"].clone();
    let before = key();
    project.replace("third_party.toml", " }]", ", fixes = ['CVE-2020-0001'] }]");
    project.append("cpe = 'cpe:2.3:a:acme:demo:{version}'\n");
    assert_eq!(key(), before);
    project.run("sbom").fails().error(
        "
        error: demo 1.2.3: `cpe` is not a CPE 2.3 name of 13 fields
        hint: write it like `cpe:2.3:a:VENDOR:PRODUCT:{version}:*:*:*:*:*:*:*`",
    );
    project.replace("third_party.toml", "CVE-2020-0001", "CVE-20-1").run("sbom").fails().error(
        "
        error: third_party.toml:5: `CVE-20-1` is not an advisory's id, such as CVE-2020-12762
          5 | patches = [{ path = 'fix.patch', fixes = ['CVE-20-1'] }]",
    );
}

#[test]
fn add_and_update_write_the_purl_that_a_forges_address_tells() {
    let project = Project::new();
    let hash = sha256(&Library::new("demo").archive(project.manifest("")));
    let flags = format!("--offline --mirror vendor --sha256 {hash}");
    let purl = || project.run("sbom").ok().json()["components"][0]["purl"].clone();
    project
        .run(&format!("add https://github.com/Acme/demo/archive/refs/tags/v1.2.3.tar.gz {flags}"))
        .ok();
    assert_eq!(purl(), "pkg:github/acme/demo@v1.2.3");
    project.run(&format!("update demo 1.3 {flags}")).ok();
    assert_eq!(purl(), "pkg:github/acme/demo@v1.3");
    project
        .run(&format!(
            "update demo 2.0 --url https://github.com/Acme/demo/archive/demo-2.0.tar.gz {flags}"
        ))
        .ok();
    assert_eq!(purl(), "pkg:github/acme/demo@demo-2.0");
}
