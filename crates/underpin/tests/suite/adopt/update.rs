//! `update`: which entry it re-pins, and what it says of the patches.

use std::fs;

use crate::harness::{Library, Project, sha256};

/// Writes version 2.0 beside 1.2.3, and returns its hash.
fn release(project: &Project, library: &Library) -> String {
    let (elsewhere, file) = (Project::new(), project.path("vendor/demo-2.0.tar.gz"));
    fs::copy(library.archive(&elsewhere), &file).unwrap();
    sha256(&file)
}

fn change(file: &str) -> String {
    format!("--- a/{file}\n+++ b/{file}\n@@ -1,3 +1,3 @@\n a\n-old\n+new\n z\n")
}

#[test]
fn each_patch_is_judged_against_the_new_source() {
    let project = Project::demo(
        "patches = [\"same.patch\", \"upstream.patch\", \"half.patch\", \"clash.patch\", \"moved.patch\"] # Ours.\n",
    );
    project.replace("third_party.toml", "\"1.2.3\"", "\"1.2.3\"  # Pinned.");
    let mut library = Library::new("demo");
    for (file, content) in [
        ("same", "a\nold\nz\n"),
        ("upstream", "a\nnew\nz\n"),
        ("half", "a\nold\nz\n"),
        ("clash", "a\nother\nz\n"),
        ("moved", "\n\na\nold\nz\n"),
    ] {
        library = library.file(file, content);
        project.write(format!("{file}.patch"), change(file));
    }
    project.write("half.patch", change("upstream") + &change("half"));
    let expected = (project.read("third_party.toml").replace("1.2.3", "2.0"))
        .replace(&sha256(&project.path("vendor/demo-1.2.3.tar.gz")), &release(&project, &library));
    let run = project.run("update demo 2.0").ok();
    assert_eq!(
        run.stdout,
        "demo 1.2.3 -> 2.0\n  same.patch applies\n  upstream.patch is upstream now\n  half.patch conflicts\n  \
         clash.patch conflicts\n  moved.patch applies, at other lines\n"
    );
    run.says("line 2 is `other`, the patch expects `old`");
    assert_eq!(project.read("third_party.toml"), expected);
}

#[test]
fn the_entry_in_force_is_the_one_that_changes() {
    let project = Project::demo(&format!(
        "[[deps.demo.overrides]]\nwhen = {{ product = \"edge\" }}\nversion = \"1.9\"\nsha256 = \"{:064}\"\n\
         [[deps.demo.overrides]]\nwhen = {{ product = \"edge\" }}\ncflags = [\"-DEDGE\"]\n\
         [project]\nproducts = [\"normal\", \"edge\"]\n",
        0
    ));
    let hash = release(&project, &Library::new("demo").returning("", "2"));
    let expected = (project.read("third_party.toml").replace("\"1.9\"", "\"2.0\""))
        .replace(&"0".repeat(64), &hash);
    project.run("update demo 2.0 -g edge").ok().prints("demo 1.9 -> 2.0, in override 1");
    assert_eq!(project.read("third_party.toml"), expected);
    project.run("deps -g edge").ok();
    assert_eq!(project.evaluate("demo", "demo_value()"), "2");
}

#[test]
fn a_failure_leaves_the_manifest_as_it_was() {
    let project = Project::demo("");
    release(&project, &Library::new("demo").returning("", "2"));
    project.write("vendor/demo-3.0.tar.gz", "not an archive");
    project.write("vendor/demo-1.2.3.tar.gz", "tampered with");
    let refused = |arguments: &str, code: i32, expected: &str| {
        let before = project.read("third_party.toml");
        project.run(&format!("update {arguments}")).exits(code).error(expected);
        assert_eq!(project.read("third_party.toml"), before);
    };
    refused("demo 9.9", 1, "
        error: demo 9.9: cannot get the archive
          tried [ROOT]/vendor/demo-9.9.tar.gz: failed to query resolved metadata `[ROOT]/vendor/demo-9.9.tar.gz`: No such file or directory (os error 2)
        hint: with --sha256, the cache and the mirrors are searched too");
    refused(
        "demo 3.0",
        1,
        "
        error: demo 3.0: demo-3.0.tar.gz: not an archive of a known format
        hint: the formats are tar (plain, gzip, xz, bzip2 or zstd) and zip",
    );
    refused(
        "demo 1.2.3",
        1,
        "
        error: demo 1.2.3: the archive has changed since it was pinned
          pinned [..]
          found  [..]
        hint: if that is expected, give the new hash with --sha256",
    );
    refused(
        "dmeo 2.0",
        2,
        "
        error: unknown dependency `dmeo`
          valid: demo
        hint: did you mean `demo`?",
    );
    refused(
        "demo 2.0 --rev abc",
        2,
        "error: demo 2.0: --rev is for a git source, and this is an archive",
    );
    project.replace("third_party.toml", "{version}", "1.2.3");
    refused(
        "demo 2.0",
        1,
        "
        error: demo 2.0: its `url` has no `{version}` in it
        hint: name the new archive with --url",
    );
    project.run("update demo 2.0 --url vendor/demo-2.0.tar.gz").ok();
    assert!(project.read("third_party.toml").contains("vendor/demo-{version}.tar.gz"));
}
