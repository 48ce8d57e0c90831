//! A package's licence, licence texts and SBOM name what it ships, and nothing else.

use serde_json::Value;

use super::judges::rpm_query;
use crate::fixtures::package::{ARCH, PROJECT, names_in, only, unpack, unpacked};
use crate::harness::{Library, Project};

fn components(project: &Project, tree: &std::path::Path) -> Vec<String> {
    let document: Value =
        serde_json::from_str(&project.read(tree.join("share/doc/acme/sbom.cdx.json"))).unwrap();
    let components = document["components"].as_array().unwrap().iter();
    components.map(|entry| entry["name"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn what_is_compiled_in_counts_and_what_only_served_the_build_does_not() {
    let only_installing = |name: &str, lines: &str| {
        let lists = format!("cmake_minimum_required(VERSION 3.10)\nproject({name} C)\n{lines}\n");
        Library::new(name).file("CMakeLists.txt", &lists).file("main.c", "int main(void) {}\n")
    };
    let project =
        Project::demo("license = \"BSD-2-Clause\"\nneeds = [\"gen\", \"inline\", \"inner\"]\n");
    for (library, license) in [
        (
            only_installing("gen", "add_executable(gen main.c)\ninstall(TARGETS gen)"),
            "GPL-3.0-only",
        ),
        (only_installing("inline", "install(DIRECTORY include DESTINATION .)"), "BSL-1.0"),
        (
            Library::new("inner").edit(
                "CMakeLists.txt",
                "add_library(inner",
                "add_library(inner STATIC",
            ),
            "Zlib",
        ),
        (Library::new("other"), "LGPL-2.1-only"),
    ] {
        project.append(&format!("{}license = \"{license}\"\n", library.pinned(&project)));
    }
    project.append(PROJECT).append("[bundle.rt]\nfiles = [{ from = \"lib/libdemo.so*\" }]\n");
    project.run("package --format tar,rpm --dist dist").ok();
    let (rpm, tree) = (
        only(&project.path("dist"), ".rpm"),
        unpack(&project, &only(&project.path("dist"), ".tar")),
    );
    assert_eq!(
        rpm_query(&project, &rpm, "%{LICENSE}"),
        "MIT AND BSL-1.0 AND Zlib AND BSD-2-Clause"
    );
    assert!(
        rpm_query(&project, &rpm, "%{DESCRIPTION}")
            .ends_with(":\n * inline 1.2.3\n * inner 1.2.3\n * demo 1.2.3")
    );
    assert_eq!(components(&project, &tree), ["demo", "inline", "inner"]);
    assert_eq!(names_in(&tree.join("share/licenses")), ["demo", "inline", "inner"]);

    project.append("[bundle.tools]\nfiles = [{ from = \"bin/gen\" }]\n");
    project.run("package --format rpm --split bin,lib --dist split").ok();
    let license = |suffix: &str| {
        rpm_query(
            &project,
            &project.path(format!("split/acme-{suffix}-1.0.0-1.{ARCH}.rpm")),
            "%{LICENSE}",
        )
    };
    assert_eq!(license("bin"), "MIT AND GPL-3.0-only");
    assert_eq!(license("libs"), "MIT AND BSL-1.0 AND Zlib AND BSD-2-Clause");
}

#[test]
fn only_the_crates_of_the_binaries_that_ship_are_listed() {
    let project = Project::demo(PROJECT);
    project.with_crates().replace("Cargo.toml", "\"app\"", "\"app\", \"admin\"");
    project.write(
        "admin/Cargo.toml",
        "[package]\nname = 'admin'\nedition = '2024'\nlicense = 'GPL-3.0-only'\n",
    );
    project.write("admin/src/main.rs", "fn main() {}").replace(
        "demo-sys/Cargo.toml",
        "edition",
        "license = 'Zlib/ISC'\nedition",
    );
    project.append(
        "[platform.both]\ndeps = [\"demo\"]\ncrates = [\"app\", \"admin\"]\nbundles = [\"rt\"]\n",
    );
    project
        .append("[bundle.rt]\nfiles = [{ from = \"lib/libdemo.so*\" }, { from = \"bin/app\" }]\n");
    project.run("package -p both --format tar,rpm --dist dist").ok();
    let tree = unpack(&project, &only(&project.path("dist"), ".tar"));
    assert_eq!(components(&project, &tree), ["demo", "app", "demo-sys"]);
    assert_eq!(
        rpm_query(&project, &only(&project.path("dist"), ".rpm"), "%{LICENSE}"),
        "MIT AND (Zlib OR ISC)"
    );
    project.replace("third_party.toml", ", { from = \"bin/app\" }", "");
    assert_eq!(components(&project, &unpacked(&project, "-p both")), ["demo"]);
}
