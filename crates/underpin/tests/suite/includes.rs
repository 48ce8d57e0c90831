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
        .ok()
        .says("it will not get those that recipes/demo.toml adds later");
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

#[test]
fn the_includers_table_wins_over_included_overrides() {
    let project = with_recipe("");
    let overrides = "[[deps.demo.overrides]]\nwhen = { platform = \"all\" }\ncflags = [\"-DTHEIRS\"]\nldflags = [\"-lm\"]\n";
    project.write("recipes/demo.toml", project.read("recipes/demo.toml") + overrides);
    project.manifest("include = [\"recipes/demo.toml\"]\n[deps.demo]\ncflags = [\"-DOURS\"]\n");
    let explained =
        project.run("explain demo").ok().prints("cflags: -DOURS").prints("ldflags: -lm");
    assert!(!explained.stdout.contains("THEIRS"), "{}", explained.stdout);

    project.write("recipes/demo.toml", project.read("recipes/demo.toml") + "patches = []\n");
    project.replace("recipes/demo.toml", "platform = \"all\"", "arch = \"aarch64\"");
    project.run("patch edit demo").ok();
    project.replace("third_party.edit/demo/demo.c", "return 1", "return 3");
    project
        .run("patch save demo more")
        .fails()
        .says("an override of demo in recipes/demo.toml also sets `patches`");
}

#[test]
fn a_new_version_of_an_included_entry_needs_its_own_hash() {
    let project = with_recipe("");
    std::fs::copy(project.path("vendor/demo-1.2.3.tar.gz"), project.path("vendor/demo-2.0.tar.gz"))
        .unwrap();
    let include = "include = [\"recipes/demo.toml\"]\n";
    project
        .manifest(&format!("{include}[deps.demo]\nversion = \"2.0\"\n"))
        .run("deps")
        .fails()
        .says("third_party.toml:3: this version would keep the `sha256` of recipes/demo.toml");

    project.manifest(include).run("update demo 2.0").ok().prints("demo 1.2.3 -> 2.0");
    let hash = sha256(&project.path("vendor/demo-2.0.tar.gz"));
    let table = format!("[deps.demo]\nversion = \"2.0\"\nsha256 = \"{hash}\"\n");
    assert!(project.read("third_party.toml").ends_with(&table));

    project.write("VERSION", "1.2.3\n").replace(
        "third_party.toml",
        "version = \"2.0\"",
        "version-file = \"VERSION\"",
    );
    project.run("update demo 2.0").fails().says("its version comes from its `version-file`");
    project.write("VERSION", "2.0\n").run(&format!("update demo 2.0 --sha256 {hash}")).ok();
}
