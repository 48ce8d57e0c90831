//! What a customer's review asks for: licence texts, sources and provenance. And what stays out of a package.

use std::fs;

use crate::fixtures::cargo::workspace;
use crate::fixtures::package::{
    PROJECT, listing, only, program, run_alone, shared, unpack, unpacked,
};
use crate::harness::{Library, Project, fingerprint, readelf, sha256};

#[test]
fn the_source_archive_builds_the_same_bytes_elsewhere() {
    let project = Project::demo(
        "patches = [\"patches/two.patch\"]\n[deps.own]\npath = \"../own\"\nneeds = [\"demo\"]\n",
    );
    project
        .write("patches/two.patch", Library::patch("1", "2"))
        .write("notes.txt", "Not a source.")
        .append(PROJECT);
    Library::new("own").write(&project, "../own");
    project.run("package --format src --dist out").ok();
    let root = unpack(&project, &only(&project.path("out"), ".src.tar.gz"));
    assert!(!listing(&root).contains("notes.txt"));

    let other = Project::new();
    fs::remove_dir(&other.root).unwrap();
    for folder in ["checkout", "own"] {
        fs::rename(root.join(folder), other.top.join(folder)).unwrap();
    }
    let readme = other.read("third_party.sources/README");
    let command = readme.lines().find_map(|line| line.split_once(" underpin deps ")).unwrap().1;
    other.run(&format!("deps {command}")).ok();
    assert_eq!(fingerprint(&other.prefix()), fingerprint(&project.prefix()));
}

#[test]
fn the_provenance_names_each_package_and_input() {
    let project = Project::demo(PROJECT);
    project.run("package --format tar,deb --dist out").ok();
    let out = project.path("out");
    let text = fs::read_to_string(only(&out, ".intoto.json")).unwrap();
    let statement: serde_json::Value = serde_json::from_str(&text).unwrap();
    assert_eq!(statement["predicateType"], "https://slsa.dev/provenance/v1");
    let subjects = statement["subject"].as_array().unwrap();
    assert_eq!(subjects.len(), 2);
    for subject in subjects {
        assert_eq!(
            subject["digest"]["sha256"],
            sha256(&out.join(subject["name"].as_str().unwrap()))
        );
    }
    for input in ["third_party.toml", "vendor/demo-1.2.3.tar.gz"] {
        assert!(text.contains(&sha256(&project.path(input))), "{input}: {text}");
    }
    assert!(!text.contains(project.top.to_str().unwrap()), "{text}");
}

#[test]
fn a_crates_licence_is_shipped_and_a_missing_one_is_said() {
    let project = workspace();
    for name in ["with", "without"] {
        let package =
            format!("[package]\nname = \"{name}\"\nversion = \"1.0.0\"\nedition = \"2024\"\n");
        project
            .write(format!("../{name}/Cargo.toml"), package)
            .write(format!("../{name}/src/lib.rs"), "");
        let line = format!("[dependencies]\n{name} = {{ path = \"../../{name}\" }}\n");
        project.replace("app/Cargo.toml", "[dependencies]\n", &line);
    }
    project.write("../with/LICENSE-MIT", "Copyright With\n");
    project
        .run("package -p train --format tar --dist out")
        .ok()
        .says("the package has no licence text for the crate without 1.0.0\n");
    let root = unpack(&project, &only(&project.path("out"), ".tar"));
    assert_eq!(
        fs::read_to_string(root.join("share/licenses/crates/with-1.0.0/LICENSE-MIT")).unwrap(),
        "Copyright With\n"
    );
    assert!(readelf("-n", &root.join("bin/app")).contains("Build ID"));
}

#[test]
fn a_dependency_that_is_not_shipped_comes_from_the_system() {
    let project = Project::new();
    let library = shared(&project, "one", "int one(void) { return 5; }", &[]) + "ship = false\n";
    project
        .manifest(&(library + &program(&project, "int one(void);", "one()", &["one"]) + PROJECT));
    let root = unpacked(&project, "");
    assert!(!listing(&root).contains("one"), "{}", listing(&root));
    assert!(
        fs::read_to_string(root.join("share/doc/acme/sbom.cdx.json"))
            .unwrap()
            .contains("native:one")
    );
    let mut app = project.program(root.join("bin/app"));
    project.finish(&mut app).exits(127);
    project.finish(app.env("LD_LIBRARY_PATH", project.prefix().join("lib"))).ok().prints("5");
    assert_eq!(run_alone(&project.prefix().join("bin/app")), "5");

    project.run("package --format deb").fails().says("the deb needs libone.so");
    project.append("[package]\nrequires.drop = [\"one\"]\n").run("package --format deb").ok();
}

#[test]
fn exec_runs_a_command_with_the_prefix() {
    let project = Project::demo("");
    project
        .write("main.c", "#include <demo/demo.h>\nint main(void) { return demo_value() + 6; }\n");
    let mut command = project.command("exec --");
    project.finish(command.args(["sh", "-c", "${CC:-cc} main.c -ldemo && ./a.out"])).exits(7);
    project.run("exec").exits(2);
}
