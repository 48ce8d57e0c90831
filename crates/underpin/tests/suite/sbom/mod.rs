//! `sbom`: what the documents say, and whether the formats' own tools accept them.

use std::process::Command;

use serde_json::{Value, json};

use crate::harness::{Library, Project, installed, repository, sha256, tool};

const HASH: &str = "aa935de1fcd07c42f7237b0284b5697b1ace2a64f2bcfca3893185bc91b8c74d";
const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";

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

#[track_caller]
fn find<'a>(list: &'a Value, key: &str, value: &str) -> &'a Value {
    let found = list.as_array().unwrap().iter().find(|entry| entry[key] == value);
    found.unwrap_or_else(|| panic!("no {key} {value} in {list:#}"))
}

fn fact<'a>(component: &'a Value, name: &str) -> &'a Value {
    &find(&component["properties"], "name", &format!("underpin:{name}"))["value"]
}

fn names(document: &Value) -> Vec<&str> {
    let components = document["components"].as_array().unwrap().iter();
    components.map(|entry| entry["name"].as_str().unwrap()).collect()
}

/// Every kind of source, none of them within reach.
fn varied(checkout: &str) -> Project {
    let project = Project::named(checkout, "cache");
    Library::new("own").write(&project, "own");
    project.write("VERSION", "2.0\n").write("patches/a fix.patch", Library::patch("1", "2"));
    project.manifest(&format!(
        r#"
        [project]
        name = "acme"
        version-file = "VERSION"
        products = ["normal", "edge"]
        [deps.demo]
        version = "1.2.3"
        license = "MIT OR LicenseRef-Acme"
        url = ["vendor/demo.tar.gz", "https://me:secret@example.org/demo.tar.gz?token=secret"]
        sha256 = "{HASH}"
        patches = ["patches/a fix.patch", {{ url = "http://127.0.0.1:1/v.patch?secret", sha256 = "{HASH}" }}]
        needs = ["a_b"]
        overrides = [{{ when.product = "edge", version = "2+x" }}]
        [deps.a_b]
        version = "3"
        license = "BSD-like, see COPYING"
        purl = "pkg:github/acme/ab@v{{version}}"
        git = "secret@example.org:acme/ab.git"
        rev = "{COMMIT}"
        [deps.a-b]
        version = "4"
        git = "upstream"
        rev = "{COMMIT}"
        [deps.own]
        path = "own"
        patches = [{absolute:?}]
        "#,
        absolute = project.path("patches/a fix.patch"),
    ));
    project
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
