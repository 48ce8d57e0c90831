//! Patches as the manifest names them, and the commands that write them.

use std::path::PathBuf;

use crate::harness::{Library, Project, tool};

fn value(project: &Project) -> String {
    project.run("deps").ok();
    project.evaluate("demo", "demo_value()")
}

fn open(project: &Project, flags: &str) -> PathBuf {
    PathBuf::from(project.run(&format!("patch edit demo {flags}")).ok().stdout.trim())
}

fn change(project: &Project, from: &str, to: &str) {
    project.replace(
        "third_party.edit/demo/demo.c",
        &format!("return {from};"),
        &format!("return {to};"),
    );
}

#[test]
fn a_series_file_stands_for_a_list() {
    let project = Project::demo("patches = \"patches/series\"\n");
    project.write("patches/series", "# in order\r\nb.patch\r\n\r\na.patch -p0\r\n");
    project
        .write("patches/b.patch", Library::patch("1", "2"))
        .write("patches/a.patch", Library::patch("2", "3").replace("a/", "").replace("b/", ""));
    assert_eq!(value(&project), "3");
}

#[test]
fn a_patch_that_does_not_apply_changes_nothing() {
    let project = Project::demo("");
    assert_eq!(value(&project), "1");
    project.write("fix.patch", Library::patch("0", "2")).append("patches = [\"fix.patch\"]\n");
    project.run("deps").fails().error(
        r"
        error: demo 1.2.3: fix.patch does not apply
          hunk 1 of demo.c: line 5 is `\treturn 1;`, the patch expects `\treturn 0;`
        hint: `underpin patch edit demo` opens the source with the earlier patches applied",
    );
    assert_eq!(project.evaluate("demo", "demo_value()"), "1");
    project
        .replace("third_party.toml", "fix.patch", "gone.patch")
        .run("deps")
        .fails()
        .error("
            error: demo 1.2.3: cannot read the patch gone.patch
              failed to query resolved metadata `[ROOT]/gone.patch`: No such file or directory (os error 2)");
}

#[test]
fn fuzz_is_for_one_patch_and_is_reported() {
    let project = Project::demo("patches = [\"fix.patch\"]\n");
    project.write("fix.patch", Library::patch("1", "2").replace(" {\n", " { /* gone */\n"));
    project.run("deps").fails().error(
        "
        error: demo 1.2.3: fix.patch does not apply
          hunk 1 of demo.c: line 4 is `{`, the patch expects `{ /* gone */`
        hint: `underpin patch edit demo` opens the source with the earlier patches applied",
    );
    project
        .replace("third_party.toml", "\"fix.patch\"", "{ path = \"fix.patch\", fuzz = 1 }")
        .run("deps")
        .ok()
        .says("fuzz");
}

#[test]
fn an_edit_is_built_then_saved_into_the_manifest_with_its_comments() {
    let list = "# ours\npatches = [\n    \"one.patch\", # the first\n] # end\n";
    let project = Project::demo(list);
    project.write("one.patch", Library::patch("1", "2"));
    let tree = open(&project, "");
    project.run("patch save demo three").fails().error(
        "
        error: nothing has changed in third_party.edit/demo
        hint: `underpin patch discard demo` closes the edit",
    );
    change(&project, "2", "3");
    project.write(tree.join("NEW"), "new\n");
    tool(project.program("cmake").args(["-GNinja", "-S", ".", "-B", "out"]).current_dir(&tree));
    assert_eq!(open(&project, ""), tree);
    project.run("deps").ok().says("override in force").says("an open `patch edit`");
    assert_eq!(project.evaluate("demo", "demo_value()"), "3");

    let before = project.read("third_party.toml");
    project.run("patch save demo ../three").exits(2).error("error: `../three` is not a usable name: names become paths, so they start with a letter or digit and hold at most 64 letters, digits, `_`, `-`, `+` and `.`");
    project
        .run("patch save demo three")
        .ok()
        .says("saved patches/demo/three.patch, which changes NEW, demo.c");
    assert_eq!(
        project.read("third_party.toml"),
        before.replace("first\n", "first\n    \"patches/demo/three.patch\",\n")
    );
    assert!(!project.path("third_party.edit").exists());
    assert_eq!(value(&project), "3");

    open(&project, "");
    change(&project, "3", "4");
    project.write("patches/demo/unlisted.patch", "").run("patch save demo unlisted").fails().error(
        "
        error: patches/demo/unlisted.patch exists already
        hint: choose another name; your changes are still in the tree",
    );
    project.run("patch discard demo").ok();
    assert_eq!(project.deps("").0, "fresh");
}

#[test]
fn a_saved_patch_joins_the_list_that_is_in_force() {
    let variants = "[[deps.demo.overrides]]\nwhen.product = \"edge\"\npatches = \"one.patch\"\n[project]\nproducts = [\"normal\", \"edge\"]\n";
    let project = Project::demo(variants);
    project
        .write("one.patch", Library::patch("1", "2"))
        .manifest(&project.read("third_party.toml").replace('\n', "\r\n"));
    for (flags, from, name) in [("-g edge", "2", "edge"), ("", "1", "base")] {
        open(&project, flags);
        change(&project, from, "9");
        project.run(&format!("patch save demo {name} {flags}")).ok();
    }
    let manifest = project.read("third_party.toml");
    assert!(manifest.contains("patches = [\"patches/demo/base.patch\"]\r\n[[deps"), "{manifest}");
    assert!(
        manifest.contains("patches = [\"one.patch\", \"patches/demo/edge.patch\"]\r\n"),
        "{manifest}"
    );
}

#[test]
fn a_patch_that_no_longer_applies_is_rewritten_in_its_place() {
    let project = Project::demo("patches = [\"a.patch\", \"b.patch\", \"c.patch\"]\n");
    project.write("a.patch", Library::patch("1", "2")).write("c.patch", Library::patch("3", "4"));
    project.write("b.patch", format!("Why we need it.\n\n{}", Library::patch("0", "3")));
    open(&project, "");
    change(&project, "2", "3");
    assert_eq!(value(&project), "4");
    project.run("patch save demo other").fails().error(
        "
        error: this edit rewrites b.patch, which did not apply
        hint: save it as `b.patch`",
    );
    project.run("patch save demo b").ok();
    assert!(project.read("b.patch").starts_with("Why we need it.\n\ndiff --git"));
    assert_eq!(value(&project), "4");
}

#[test]
fn refresh_rewrites_offsets_after_a_version_bump() {
    let moved = Library::new("demo").returning("/* one */\n/* two */\n/* three */", "1");
    let project = Project::with(&moved, "patches = [\"a.patch\", \"b.patch\"]\n");
    let patch = format!("Why we need it.\n\n{}", Library::patch("1", "2"));
    project.write("a.patch", &patch).write("b.patch", Library::patch("0", "3"));
    project.run("patch refresh demo").fails().error(
        r"
        error: demo 1.2.3: b.patch does not apply
          hunk 1 of demo.c: line 7 is `\treturn 2;`, the patch expects `\treturn 0;`
        hint: `underpin patch edit demo` opens the source with the earlier patches applied",
    );
    assert_eq!(project.read("a.patch"), patch);

    project.write("b.patch", Library::patch("2", "3")).run("deps").ok().says("offset +2");
    project.run("patch refresh demo").ok().says("2 of 2 patches needed new line numbers");
    assert_eq!(project.read("a.patch"), patch.replace("-4,3 +4,3", "-6,3 +6,3"));
    project.run("deps").ok().never_says("offset");
}

#[test]
fn an_amended_patch_keeps_all_its_prose() {
    let project = Project::demo("patches = [\"one.patch\"]\n");
    let (first, second) = ("Subject: one\n\ndiff the logs to see\n--- why\n\n", "Subject: two\n\n");
    let mails =
        [first, &Library::patch("1", "2"), second, "Index: demo.c\n", &Library::patch("2", "3")];
    project.write("one.patch", mails.concat()).run("patch edit demo").ok();
    project.replace("third_party.edit/demo/demo.c", "return 3", "return 4");
    project.run("patch save demo one").ok();
    assert!(project.read("one.patch").starts_with(&format!("{first}{second}diff --git")));
    assert_eq!(value(&project), "4");
}

#[test]
fn saving_under_the_name_of_a_patch_amends_it() {
    let project = Project::demo("patches = [\"one.patch\", \"two.patch\"]\n");
    project.write("one.patch", format!("Why it is needed.\n\n{}", Library::patch("1", "2")));
    project.write("two.patch", Library::patch("2", "3"));
    let (manifest, second) = (project.read("third_party.toml"), project.read("two.patch"));
    let edit = |file: &str, old: &str, new: &str| {
        project.run("patch edit demo").ok();
        project.replace(&format!("third_party.edit/demo/{file}"), old, new)
    };

    edit("include/demo/demo.h", "int", "#define MORE 10\nint")
        .run("patch save demo one")
        .ok()
        .says("amended one.patch");
    assert!(project.read("one.patch").starts_with("Why it is needed.\n\ndiff --git"));
    assert_eq!((project.read("third_party.toml"), project.read("two.patch")), (manifest, second));

    edit("demo.c", "return 3", "return 3 + MORE").run("patch save demo one.patch").fails().error(
        "
        error: cannot amend one.patch: a later patch changes the same lines
        hint: save your changes under a new name; they are still in the tree",
    );
    project.run("patch save demo two").ok();
    project.run("deps").ok().never_says("override");
    assert_eq!(project.evaluate("demo", "demo_value()"), "13");

    edit("demo.c", "3 + MORE", "2").run("patch save demo two").fails().error(
        "
        error: your changes undo all of two.patch
        hint: take it out of the patches, and discard the edit",
    );
}
