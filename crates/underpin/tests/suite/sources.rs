//! Sources other than a downloaded archive: folders and local overrides.

use std::fs;
use std::os::unix::fs::symlink;

use crate::harness::{Library, Project, fingerprint, tool};

#[test]
fn a_folder_is_keyed_by_its_content_and_never_written_to() {
    let project = Project::new();
    Library::new("demo")
        .cmake("file(WRITE ${CMAKE_SOURCE_DIR}/generated.h \"\")")
        .write(&project, "native");
    project.manifest("[deps.demo]\npath = \"native\"\n");
    let before = fingerprint(&project.path("native"));
    assert_eq!(project.deps("").0, "built");
    assert_eq!(fingerprint(&project.path("native")), before);

    project.write("native/demo.c", project.read("native/demo.c"));
    project.write("native/.git/HEAD", "x").write("native/build/CMakeCache.txt", "");
    assert_eq!(project.deps("").0, "fresh");
    // The same length and the same time: only the content tells.
    tool(project.program("sh").args(["-c", "cp -p native/demo.c ../old; sed 's/n 1/n 2/' ../old >native/demo.c; touch -r ../old native/demo.c"]));
    assert!(project.deps("").1.starts_with("source changed"));
    assert_eq!(project.evaluate("demo", "demo_value()"), "2");
}

#[test]
fn the_checkout_itself_can_be_the_source() {
    let project = Project::new();
    Library::new("demo").write(&project, ".");
    project.manifest("[deps.demo]\npath = \".\"\n").run("lock").ok();
    project.run("deps --locked").ok();
    assert_eq!(project.deps("").0, "fresh");
}

#[test]
fn a_link_out_of_a_folder_counts_by_what_it_points_at() {
    let project = Project::new();
    Library::new("demo").returning("#include \"value.h\"", "VALUE").write(&project, "native");
    project.write("value.h", "#define VALUE 3\n").manifest("[deps.demo]\npath = \"native\"\n");
    symlink("../value.h", project.path("native/value.h")).unwrap();
    project.run("deps").ok();
    project.write("value.h", "#define VALUE 4\n").run("deps").ok();
    assert_eq!(project.evaluate("demo", "demo_value()"), "4");
    symlink(project.top.join("home"), project.path("native/host")).unwrap();
    project.run("deps").fails().error(
        "
        error: demo: [ROOT]/native/host links to a folder outside the source
        hint: make `path` a folder that holds both, and name the project with `subdir`",
    );
}

#[test]
fn an_unpacked_tree_stands_in_only_by_an_override_that_every_run_names() {
    let project = Project::demo("patches = [\"two.patch\"]\n");
    project.write("two.patch", Library::patch("1", "2"));
    fs::remove_dir_all(project.path("vendor")).unwrap();
    Library::new("demo").returning("", "2").write(&project, "../libs/open_source/demo");
    project.run("deps --mirror ../libs/open_source").fails().error(
        "
        error: demo 1.2.3: cannot get demo-1.2.3.tar.gz
          expected SHA-256 [..]
          tried [TOP]/libs/open_source: no file there has this hash
          tried [ROOT]/vendor/demo-1.2.3.tar.gz: no such file
        hint: put the file, under any name, in the mirror folder [TOP]/libs/open_source",
    );

    project
        .write("third_party.local.toml", "[deps.demo]\npath = \"{env.LIBS}/open_source/demo\"\n");
    project.run("deps").fails().error(
        r#"
        error: third_party.local.toml:2: the variable LIBS is not set
          2 | path = "{env.LIBS}/open_source/demo""#,
    );
    let run = |arguments: &str| {
        project.finish(project.command(arguments).env("LIBS", project.top.join("libs")))
    };
    run("deps").fails().error(
        "
        error: demo 1.2.3: two.patch does not apply
          hunk 1 of demo.c: the change is already applied
        hint: if this version of the source includes the change, drop it from the patches
        hint: `underpin patch edit demo` opens the source with the earlier patches applied",
    );
    project.replace("third_party.local.toml", "demo\"\n", "demo\"\npatched = true\n");
    for _ in 0..2 {
        run("deps").ok().says("override in force: demo is built from [TOP]/libs/open_source/demo (third_party.local.toml, already patched)");
    }
    assert_eq!(project.evaluate("demo", "demo_value()"), "2");
    run("deps --locked").fails().error(
        "
        error: demo has a local override, which third_party.lock cannot vouch for
          [TOP]/libs/open_source/demo (third_party.local.toml, already patched)
        hint: remove the override",
    );
    run("lock").fails().error(
        "
        error: demo has a local override, which third_party.lock cannot vouch for
          [TOP]/libs/open_source/demo (third_party.local.toml, already patched)
        hint: remove the override",
    );
}

#[test]
fn the_local_file_can_move_the_cache() {
    let project = Project::demo("");
    project.write("third_party.local.toml", "cache-dir = \"../big-disk\"\n");
    project.finish(project.command("deps").env_remove("UNDERPIN_CACHE_DIR")).ok();
    assert!(
        project.top.join("big-disk/v1/store").is_dir() && !project.top.join("home/.cache").exists()
    );
}

#[test]
fn a_folder_keeps_its_empty_folders_and_a_project_that_was_once_built_in_place() {
    let project = Project::new();
    let library = Library::new("demo")
        .cmake("install(DIRECTORY empty DESTINATION share)\nadd_subdirectory(part)");
    library
        .file("part/CMakeLists.txt", "")
        .file("part/CMakeCache.txt", "")
        .write(&project, "native");
    fs::create_dir(project.path("native/empty")).unwrap();
    project.manifest("[deps.demo]\npath = \"native\"\n").run("deps").ok();
}

#[test]
fn an_archive_made_on_macos_still_has_its_root() {
    let project = Project::new();
    Library::new("demo").write(&project, "demo-1");
    tool(
        project
            .write("._demo-1", "x")
            .program("tar")
            .args(["-cf", "demo.tar", "._demo-1", "demo-1"]),
    );
    let hash = crate::harness::sha256(&project.path("demo.tar"));
    project
        .manifest(&format!(
            "[deps.demo]\nversion = \"1\"\nurl = \"demo.tar\"\nsha256 = \"{hash}\"\n"
        ))
        .run("deps")
        .ok();
}
