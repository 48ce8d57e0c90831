//! Prebuilt SDKs. The NIXL here is a folder layout with libraries of our own.

use std::fs;

use crate::fixtures::sdks::{NIXL, USES_NIXL, at, nixl, user};
use crate::harness::{Project, fingerprint, sha256, tool};

#[test]
fn the_root_comes_from_the_variable_then_the_command_then_the_default() {
    let project = Project::new();
    project.manifest(NIXL);
    let (status, reason) = project.deps("");
    assert!(
        status == "absent"
            && reason.starts_with("NIXL_ROOT is not set; `nixl-config` is not installed;"),
        "{reason}"
    );
    assert_eq!(
        project.run("deps").ok().stderr,
        "1 dependency up to date in target/third_party/[TRIPLE]; absent: nixl\n"
    );

    let multiarch = format!("lib/{}-linux-gnu", std::env::consts::ARCH);
    let roots = [("default", "lib"), ("told", "lib64"), ("the variable's", &multiarch)]
        .map(|(folder, lib)| nixl(&project, folder, lib, "cc"));
    assert_eq!(
        project.deps(""),
        ("found".into(), format!("in {} (from the default)", roots[0].display()))
    );
    project.script("../bin/nixl-config", &format!("echo {}", roots[1].display()));
    let mut command = project.command("deps");
    project
        .finish(
            command.env("PATH", format!("{}/bin:{}", project.top.display(), crate::search_path())),
        )
        .ok()
        .says("found in [TOP]/told (from `nixl-config --root`)");
    project.finish(command.env("NIXL_ROOT", &roots[2])).ok().says("(from NIXL_ROOT)");
}

#[test]
fn the_version_is_read_and_can_be_constrained() {
    let project = Project::new();
    nixl(&project, "default", "lib", "cc");
    project.script("../default/bin/nixl-info", "echo 'NIXL 64 bit, version v1.11.0-rc1'");
    project.write("../default/lib/pkgconfig/nixl.pc", "Name: nixl\nVersion: 1.12\n");
    for (setting, version) in [
        (
            "version-header = { file = \"nixl.h\", macros = [\"NIXL_MAJOR\", \"NIXL_MINOR\"] }",
            "1.10",
        ),
        ("version-command = [\"nixl-info\"]", "1.11.0-rc1"),
        ("version-pc = \"nixl\"", "1.12"),
    ] {
        project.manifest(&format!("{NIXL}{setting}\nrequire-version = \">=1.9, <2\"\n"));
        assert_eq!(project.run("deps --json").ok().json()["deps"][0]["version"], version);
        project
            .replace("third_party.toml", "<2", "<1.10")
            .run("deps")
            .fails()
            .error(&format!("error: nixl: the SDK in [TOP]/default (from the default) has version {version}, and the manifest requires >=1.9, <1.10"));
    }
}

#[test]
fn a_changed_sdk_rebuilds_its_users_and_a_moved_one_does_not() {
    let project = Project::with(&user(), &format!("{USES_NIXL}{NIXL}"));
    let root = nixl(&project, "the sdk", "lib64", "cc");
    let before = fingerprint(&root);
    assert_eq!(at(&project, "the sdk", "deps --json").ok().last_dep().0, "built");
    assert_eq!(project.evaluate("demo", "demo_value()"), "42");
    assert!(!project.prefix().join("lib/libnixl.so").exists() && fingerprint(&root) == before);
    at(&project, "the sdk", "audit")
        .ok()
        .prints("weak .underpin/sdk/nixl/lib64/libnixl.so (prebuilt): bind-now");
    let built = sha256(&project.prefix().join("lib/libdemo.so"));

    fs::rename(&root, project.top.join("moved")).unwrap();
    assert_eq!(at(&project, "moved", "deps --json").ok().last_dep().0, "fresh");
    assert_eq!(project.evaluate("demo", "demo_value()"), "42");
    // And the key is right to say so.
    fs::remove_dir_all(&project.cache).unwrap();
    fs::remove_dir_all(project.prefix()).unwrap();
    at(&project, "moved", "deps").ok();
    assert_eq!(sha256(&project.prefix().join("lib/libdemo.so")), built);

    project.write("../moved/include/extra.h", "");
    assert!(
        at(&project, "moved", "deps --json").ok().last_dep().1.starts_with("needs nixl changed")
    );
}

#[test]
fn a_copied_sdk_or_a_binary_archive_outlives_its_origin() {
    for pinned in [false, true] {
        let project = Project::new();
        let root = nixl(&project, "default", "lib64", "cc");
        let mut entry = format!("{NIXL}copy = true\n");
        if pinned {
            tool(project.program("tar").args(["-czf", "nixl.tar.gz", "-C", "..", "default"]));
            let hash = sha256(&project.path("nixl.tar.gz"));
            entry = format!(
                "[deps.nixl]\nversion = \"1\"\nurl = \"nixl.tar.gz\"\nsha256 = \"{hash}\"\n[deps.nixl.prebuilt]\n{}",
                &NIXL[NIXL.find("headers").unwrap()..]
            );
        }
        project.manifest(&format!("{}{USES_NIXL}{entry}", user().pinned(&project)));
        assert_eq!(project.run("deps --json").ok().json()["deps"][0]["status"], "found");
        project.run("deps").ok().says("up to date");
        assert_eq!(
            sha256(&project.prefix().join("lib/libnixl.so")),
            sha256(&root.join("lib64/libnixl.so"))
        );
        fs::remove_dir_all(root).unwrap();
        assert_eq!(project.evaluate("demo", "demo_value()"), "42");
        assert!(project.prefix().join("lib/plugins/libplugin_UCX.so").exists());
        project.run("audit").ok().prints("weak lib/libnixl.so.1 (prebuilt)");
    }
}

#[test]
fn a_copy_follows_what_its_libraries_need_and_is_packaged_with_its_licence() {
    let project = Project::new();
    let root = nixl(&project, "default", "lib", "cc");
    fs::remove_file(root.join("lib/libnixl.so")).unwrap();
    project
        .write(root.join("lib/libnixl.so"), "INPUT(libnixl.so.1)\n")
        .write(root.join("LICENSE"), "The vendor's.\n");
    project.manifest(&(NIXL.replace(", \"nixl_build\", \"serdes\"", "") + "copy = true\n"));
    project
        .run("deps")
        .ok()
        .says("libnixl.so.1 has no RUNPATH, so programs find its libserdes.so.1 only if");
    tool(project.program("sh").args(["-c", "echo >>../default/lib/libserdes.so.1"]));
    project.run("package --format tar --dist ../dist").ok();
    assert_eq!(
        sha256(&project.prefix().join("lib/libserdes.so.1")),
        sha256(&root.join("lib/libserdes.so.1"))
    );
    let members = tool(project.program("sh").args(["-c", "tar -tf ../dist/*.tar"]));
    assert!(
        members.contains("lib/libnixl.so.1\n") && members.contains("licenses/nixl/LICENSE"),
        "{members}"
    );
}
