//! underpin deletes only what it wrote, and ships only what the manifest says.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::fixtures::caches::quick;
use crate::harness::{Library, Project, tool};

const EDIT: &str = "third_party.edit/demo";

#[test]
fn a_users_files_in_the_prefix_outlive_every_run() {
    let project = Project::with(&quick("demo", ""), "");
    let inside = |path: &str| project.prefix().join(path);
    project.run("deps").ok();
    project.write(inside("notes/todo"), "mine").write(inside("share/other/LICENSE"), "in the way");
    fs::set_permissions(inside("notes"), fs::Permissions::from_mode(0o700)).unwrap();
    project.run("deps").ok().says("up to date");

    project.write(inside("share/demo/LICENSE"), "edited");
    project.append(&quick("other", "").pinned(&project)).run("deps").ok().says("is kept as");
    assert_eq!(project.read(inside("notes/todo")), "mine");
    assert_eq!(fs::metadata(inside("notes")).unwrap().permissions().mode() & 0o777, 0o700);
    let kept =
        project.prefix().with_file_name(format!(".{}.underpin-kept", crate::harness::triple()));
    for (name, text) in [("demo", "edited"), ("other", "in the way")] {
        assert_eq!(project.read(kept.join(format!("share/{name}/LICENSE"))), text);
        assert_eq!(project.read(inside(&format!("share/{name}/LICENSE"))), "Do as you like.\n");
    }
    project
        .write(inside("share/demo/LICENSE"), "edited again")
        .run("clean")
        .ok()
        .says("stays, for 2 files");
    assert_eq!(project.read(inside("share/demo/LICENSE")), "edited again");
}

#[test]
fn a_patch_has_the_edit_and_none_of_what_tools_leave_which_is_kept() {
    let project =
        Project::with(&Library::new("demo").file("build/options.cmake", "set(A 1)\n"), "");
    project.run("patch edit demo").ok();
    let script = "echo 'set(A 2)' >build/options.cmake && cp demo.c demo.c~ && echo me >.demo.c.swp \
        && cc -Iinclude -c demo.c -o object && cmake -G Ninja -B build >/dev/null && echo new >build/notes";
    tool(project.program("sh").args(["-c", script]).current_dir(project.path(EDIT)));
    project
        .run("patch save demo fix")
        .fails()
        .says("cannot tell whether these new files are yours")
        .says("build/notes");

    project
        .run("patch save demo fix --add build/notes")
        .ok()
        .says("which changes build/notes, build/options.cmake\n");
    assert!(project.read("patches/demo/fix.patch").contains("\n+set(A 2)\n"));
    assert_eq!(project.read("third_party.edit/demo@left-out/.demo.c.swp"), "me\n");
    assert!(!project.path(EDIT).exists());
}

#[test]
fn an_edit_stays_open_unless_its_patch_applies() {
    let project = Project::demo("");
    project.run("patch edit demo").ok();
    project.replace(&format!("{EDIT}/demo.c"), "return 1", "return 3");
    project.write("two.patch", Library::patch("1", "2")).append("patches = [\"two.patch\"]\n");
    project.run("patch save demo three").fails().says("your changes are still in the tree");
    assert!(
        project.read(format!("{EDIT}/demo.c")).contains("return 3")
            && !project.path("patches").exists()
    );
}

#[test]
fn an_open_edit_gets_a_later_patch_or_is_refused() {
    let project = Project::demo("patches = [\"two.patch\"]\n");
    project.write("two.patch", Library::patch("1", "2")).run("patch edit demo").ok();
    project.write("three.patch", Library::patch("2", "3"));
    project.replace("third_party.toml", "\"two.patch\"", "\"two.patch\", \"three.patch\"");
    project.run("build").ok();
    assert_eq!(project.evaluate("demo", "demo_value()"), "3");

    project.write("first.patch", "--- /dev/null\n+++ b/new\n@@ -0,0 +1 @@\n+1\n");
    project.replace("third_party.toml", "[\"two.patch\"", "[\"first.patch\", \"two.patch\"");
    project.run("package").fails().says("lacks first.patch");
}

#[test]
fn build_and_locked_see_only_their_selection() {
    let project = Project::new();
    let [a, b] = ["a", "b"].map(|name| quick(name, "").pinned(&project));
    project
        .manifest(&format!("{a}{b}[platform.p]\ndeps = [\"a\"]\n[platform.q]\ndeps = [\"b\"]\n"));
    project.run("lock").ok();
    for command in ["build -p p", "deps --locked -p p"] {
        project.run("deps -p q").ok();
        project.run(command).ok().says("removed b from the prefix");
        assert!(!project.prefix().join(".underpin/link/b").exists());
    }
}

#[test]
fn a_file_that_is_huge_or_a_pipe_is_refused_at_once() {
    for name in
        ["third_party.toolchain.lock", "third_party.lock", "third_party.local.toml", "fix.patch"]
    {
        let project = Project::demo("patches = [\"fix.patch\"]\n");
        if name.contains("toolchain") {
            project.append("[toolchain]\ngcc = \"14\"\nglibc = \"2.28\"\n");
        }
        project.write("fix.patch", Library::patch("1", "2"));
        fs::File::create(project.path(name)).unwrap().set_len(3 << 30).unwrap();
        project.run("deps --locked").fails().says("is larger than the limit");
        fs::remove_file(project.path(name)).unwrap();
        tool(project.program("mkfifo").arg(name));
        project.run("deps --locked").fails().says("is not a file");
    }
}
