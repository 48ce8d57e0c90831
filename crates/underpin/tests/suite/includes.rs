//! Entries that come from other files.

use crate::harness::{Library, Project, Reply, Server, sha256};

/// `recipes/demo.toml` pins the library, and has a patch beside it that makes it return 2.
fn with_recipe(patches: &str) -> Project {
    let project = Project::new();
    let entry = Library::new("demo").pinned(&project).replace("vendor/", "../vendor/");
    project.write("recipes/fix.patch", Library::patch("1", "2"));
    let patches = patches.replace("HASH", &sha256(&project.path("recipes/fix.patch")));
    project.write(
        "recipes/demo.toml",
        format!("\u{feff}{entry}patches = [{patches}]\n").replace('\n', "\r\n"),
    );
    project
}

#[test]
fn an_included_entry_has_its_own_paths_and_the_includers_table_over_it() {
    let project = with_recipe("\"fix.patch\"");
    project.write("recipes/all.toml", "include = [\"demo.toml\"]\n");
    project.manifest("include = [\"recipes/all.toml\", \"recipes/demo.toml\"]\n[deps.demo]\ncflags = [\"-fwrapv\"]\n");
    project.run("deps").ok();
    assert_eq!(project.evaluate("demo", "demo_value()"), "2");
    project
        .run("explain demo")
        .ok()
        .prints("demo 1.2.3 (from recipes/demo.toml) is fresh")
        .prints("cflags: -fwrapv");
    project.run("lock").ok();
    assert!(project.read("third_party.lock").contains("included-from = \"recipes/demo.toml\""));

    project.manifest("include = [\"recipes/demo.toml\"]\n").run("patch edit demo").ok();
    project
        .replace("third_party.edit/demo/demo.c", "return 2", "return 3")
        .run("patch save demo more")
        .ok();
    assert!(project.read("third_party.toml").ends_with(
        "[deps.demo]\npatches = [\"recipes/fix.patch\", \"patches/demo/more.patch\"]\n"
    ));
    project.run("deps").ok();
    assert_eq!(project.evaluate("demo", "demo_value()"), "3");
}

#[test]
fn a_file_on_a_server_brings_its_patches_and_goes_into_a_mirror() {
    let project = with_recipe("{ path = \"fix.patch\", sha256 = \"HASH\" }");
    let root = project.root.clone();
    let server = Server::start(move |path| {
        std::fs::read(root.join(&path[1..])).map_or(Reply::Status(404), Reply::Body)
    });
    let hash = sha256(&project.path("recipes/demo.toml"));
    project.manifest(&format!(
        "include = [{{ url = \"{}/recipes/demo.toml\", sha256 = \"{hash}\" }}]\n",
        server.url
    ));
    project
        .run("deps --offline")
        .fails()
        .says("cannot include http://")
        .says("not tried, because of --offline");
    project.run("fetch --to ../mirror").ok();
    std::fs::remove_dir_all(&project.cache).unwrap();
    project.run("deps --offline --mirror ../mirror").ok();
    assert_eq!(
        (project.evaluate("demo", "demo_value()").as_str(), server.requests().len()),
        ("2", 3)
    );

    project
        .write("recipes/demo.toml", "[deps.demo]\npatches = [\"fix.patch\"]\n")
        .run("deps")
        .fails()
        .says("no copy of demo.toml has the pinned SHA-256");
    project.replace("third_party.toml", &hash, &sha256(&project.path("recipes/demo.toml")));
    project
        .run("deps")
        .fails()
        .says("demo.toml:2: a file on a server can name one beside it only together with its hash");
}

#[test]
fn mistakes_name_their_file() {
    let project = Project::new();
    project
        .manifest("include = [\"sub/a.toml\", \"b.toml\"]\n")
        .write("b.toml", "[deps.x]\npath = \".\"\n");
    for (text, expected) in [
        (
            "[deps.y]\npath = \".\"\nneeds = [\"z\"]\n",
            "error: sub/a.toml:3: unknown dependency `z`",
        ),
        ("\n[deps.y\n", "error: sub/a.toml:2: "),
        (
            "include = [\"../third_party.toml\"]\n",
            "error: sub/a.toml:1: the includes form a cycle: third_party.toml -> sub/a.toml -> third_party.toml",
        ),
        ("[deps.x]\n", "error: third_party.toml:1: sub/a.toml and b.toml both define x"),
        (
            "[audit]\n",
            "error: sub/a.toml:1: an included file has only `deps`, `options` and `include`, and this has `audit`",
        ),
    ] {
        let run = project.write("sub/a.toml", text).run("deps").fails();
        assert!(run.stderr.starts_with(expected), "{}", run.stderr);
    }
}
