//! `sbom`: what the documents say, and whether the formats' own tools accept them.

use std::process::Command;

use serde_json::{Value, json};

use crate::fixtures::sbom::{COMMIT, HASH, fact, find, varied};
use crate::harness::{Project, installed, repository, sha256, tool};

/// The CycloneDX and the SPDX document, after their validators have passed them.
fn validated(project: &Project, flags: &str) -> (Value, Value) {
    project.run(&format!("sbom -o c.json {flags}")).ok();
    project.run(&format!("sbom --format spdx --output s.json {flags}")).ok();
    let mut python = project.program(installed("sbom").join("python"));
    tool(python.args(["-c", include_str!("validate.py"), "c.json", "s.json"]));
    let read = |file| {
        let text = project.read(file);
        assert!(
            !text.contains(project.top.to_str().unwrap()) && !text.contains("secret"),
            "{text}"
        );
        serde_json::from_str(&text).unwrap()
    };
    (read("c.json"), read("s.json"))
}

fn names(document: &Value) -> Vec<&str> {
    let components = document["components"].as_array().unwrap().iter();
    components.map(|entry| entry["name"].as_str().unwrap()).collect()
}

#[test]
fn native_dependencies_have_hashes_licences_urls_patches_and_needs() {
    let project = varied("checkout");
    let (cyclonedx, spdx) = validated(&project, "");
    assert_eq!(cyclonedx["metadata"]["component"]["version"], "2.0");
    let component = |name| find(&cyclonedx["components"], "name", name);
    let (demo, patch) = (component("demo"), sha256(&project.path("patches/a fix.patch")));
    assert_eq!(demo["hashes"], json!([{"alg": "SHA-256", "content": HASH}]));
    assert_eq!(demo["licenses"], json!([{"expression": "MIT OR LicenseRef-Acme"}]));
    assert_eq!(
        demo["purl"],
        format!(
            "pkg:generic/demo@1.2.3?checksum=sha256:{HASH}&download_url=https:%2F%2Fexample.org%2Fdemo.tar.gz"
        )
    );
    assert_eq!(demo["pedigree"]["patches"][1]["diff"]["url"], "http://127.0.0.1:1/v.patch");
    let file = find(&demo["externalReferences"], "url", "patches/a%20fix.patch");
    assert_eq!(file["hashes"][0]["content"], patch);
    assert_eq!(
        find(&cyclonedx["dependencies"], "ref", "native:demo")["dependsOn"],
        json!(["native:a_b"])
    );
    assert_eq!(component("a_b")["purl"], "pkg:github/acme/ab@v3");
    assert_eq!(component("a_b")["licenses"][0]["license"]["name"], "BSD-like, see COPYING");
    assert_eq!(fact(component("a-b"), "commit"), COMMIT);

    let package = |name| find(&spdx["packages"], "name", name);
    assert_eq!(package("demo")["checksums"][0]["checksumValue"], HASH);
    assert_eq!(
        package("a_b")["downloadLocation"],
        format!("git+ssh://example.org/acme/ab.git@{COMMIT}")
    );
    assert_eq!(package("patches/a fix.patch")["checksums"][0]["checksumValue"], patch);
    for (from, kind, to) in [("demo", "DEPENDS_ON", "a_b"), ("v.patch", "PATCH_APPLIED", "demo")] {
        let relation = json!({
            "spdxElementId": package(from)["SPDXID"],
            "relationshipType": kind,
            "relatedSpdxElement": package(to)["SPDXID"],
        });
        assert!(spdx["relationships"].as_array().unwrap().contains(&relation), "{relation}");
    }
}

#[test]
fn a_cpe_and_what_patches_fix_reach_both_formats() {
    let project = varied("checkout");
    let cpe = "cpe = 'cpe:2.3:a:acme:demo:{version}:*:*:*:*:*:*:*'\npatches = [{ path = 'patches/a fix.patch', \
               fixes = ['CVE-2020-0001', 'GHSA-jfh8-c2jp-5v3q'] }, { fixes = 'CVE-2020-0001',";
    project.replace("third_party.toml", "patches = [\"patches/a fix.patch\", {", cpe);
    project.append("[deps.two]\npath = 'own'\npatches = [{ path = 'patches/a fix.patch', fixes = 'CVE-2020-0001' }]\n");
    let (cyclonedx, spdx) = validated(&project, "-g edge");
    let (demo, cpe) =
        (find(&cyclonedx["components"], "name", "demo"), r"cpe:2.3:a:acme:demo:2\+x:*:*:*:*:*:*:*");
    assert_eq!(demo["cpe"], cpe);
    assert_eq!(demo["pedigree"]["patches"][0]["resolves"][1]["id"], "GHSA-jfh8-c2jp-5v3q");
    assert_eq!(cyclonedx["vulnerabilities"].as_array().unwrap().len(), 2);
    let statement = find(&cyclonedx["vulnerabilities"], "id", "CVE-2020-0001");
    assert_eq!(statement["analysis"]["state"], "resolved_with_pedigree");
    assert_eq!(statement["affects"], json!([{"ref": "native:demo"}, {"ref": "native:two"}]));

    let references = &find(&spdx["packages"], "name", "demo")["externalRefs"];
    assert_eq!(find(references, "referenceType", "cpe23Type")["referenceLocator"], cpe);
    let advisory =
        find(references, "referenceLocator", "https://nvd.nist.gov/vuln/detail/CVE-2020-0001");
    assert_eq!(
        advisory["comment"],
        "CVE-2020-0001 is fixed in demo by patches/a fix.patch, v.patch."
    );
}

#[test]
fn any_licence_text_gives_a_valid_document() {
    let project = Project::new();
    let cases = [
        ("MIT/Apache-2.0", Some("MIT OR Apache-2.0")),
        ("GPL-2.0", Some("GPL-2.0")),
        (
            "(MIT AND Zlib) OR Apache-2.0 WITH LLVM-exception",
            Some("(MIT AND Zlib) OR Apache-2.0 WITH LLVM-exception"),
        ),
        ("", Some("NOASSERTION")),
        ("BSD", None),
        ("MIT OR", None),
        ("MPL-1.1+", None),
        ("MIT WITH AdditionRef-mine", None),
        ("DocumentRef-other:LicenseRef-x", None),
        ("Ünfree © Acme", None),
    ];
    project.manifest("");
    for (index, (text, _)) in cases.iter().enumerate() {
        project.append(&format!(
            "[deps.d{index}]\nversion = '1'\nurl = 'x'\nsha256 = '{HASH}'\nlicense = '{text}'\n"
        ));
    }
    let (_, spdx) = validated(&project, "");
    for (index, (text, expression)) in cases.into_iter().enumerate() {
        let package = find(&spdx["packages"], "name", &format!("d{index}"));
        let declared = package["licenseDeclared"].as_str().unwrap();
        match expression {
            Some(expression) => assert_eq!(declared, expression),
            None => assert_eq!(
                find(&spdx["hasExtractedLicensingInfos"], "licenseId", declared)["extractedText"],
                text
            ),
        }
    }
}

#[test]
fn crates_are_those_linked_into_the_platform_with_its_features() {
    let project = Project::demo("");
    let lock = std::fs::read_to_string(repository().join("Cargo.lock")).unwrap();
    project.with_crates().write("Cargo.lock", &lock);
    project.replace("Cargo.toml", "\"app\"", "\"app\", \"xtask\"").replace(
        "app/Cargo.toml",
        "[features]\nloud = []",
        "hex = { version = '0.4', optional = true, default-features = false }\n\
         [dev-dependencies]\nfastrand = '2'\n\
         [target.'cfg(windows)'.dependencies]\nglob = '0.3'\n\
         [features]\nloud = ['dep:hex']",
    );
    project.write("xtask/src/main.rs", "fn main() {}").write(
        "xtask/Cargo.toml",
        "[package]\nname = 'xtask'\nedition = '2024'\n[dependencies]\nhex = '0.4'\nstrsim = '0.11'\n",
    );
    let (train, _) = validated(&project, "-p train");
    assert_eq!(names(&train), ["demo", "app", "demo-sys", "hex"]);
    let hex = find(&train["components"], "name", "hex");
    let entry = lock.split("[[package]]").find(|entry| entry.contains("name = \"hex\""));
    assert!(entry.unwrap().contains(&format!("checksum = {}", hex["hashes"][0]["content"])));
    assert_eq!(hex["purl"], "pkg:cargo/hex@0.4.3");
    assert_eq!(hex["licenses"][0]["expression"], "MIT OR Apache-2.0");
    assert_eq!(hex["properties"], json!([{"name": "underpin:source", "value": "registry"}]));
    assert_eq!(fact(find(&train["components"], "name", "app"), "features"), "loud");
    assert_eq!(
        find(&train["dependencies"], "ref", "crate:app@0.1.0")["dependsOn"],
        json!(["crate:demo-sys@0.1.0", "crate:hex@0.4.3"])
    );
    assert_eq!(names(&project.run("sbom -p inference").ok().json()), ["demo", "app", "demo-sys"]);
}

#[test]
fn a_git_crate_is_told_from_a_local_one_of_the_same_version() {
    let project = Project::demo("");
    project.with_crates().write("../fork/src/lib.rs", "");
    project.write("../fork/Cargo.toml", "[package]\nname = 'demo-sys'\nversion = '0.1.0'\n");
    let fork = project.top.join("fork");
    let git = |arguments: &str| {
        let identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"];
        tool(
            Command::new("git")
                .env_clear()
                .current_dir(&fork)
                .args(identity)
                .args(arguments.split(' ')),
        )
    };
    ["init", "add .", "commit -m first"].into_iter().for_each(|step| _ = git(step));
    let line =
        format!("fork = {{ package = 'demo-sys', git = 'file://{}' }}\n[features]", fork.display());
    project.replace("app/Cargo.toml", "[features]", &line);
    let mut command = project.command("sbom");
    command.env_remove("CARGO_NET_OFFLINE").env("CARGO_HOME", project.top.join("cargo"));
    let run = project.finish(&mut command).ok().never_says("file:").json();
    let component = |id| find(&run["components"], "bom-ref", id);
    assert_eq!(fact(component("crate:demo-sys@0.1.0"), "source"), "path");
    assert_eq!(fact(component("crate:demo-sys@0.1.0:2"), "commit"), git("rev-parse HEAD").trim());
}
