//! `abi` against a git revision, with abidiff, and on two real releases.

use std::collections::BTreeSet;
use std::path::Path;

use crate::fixtures::caches::forget;
use crate::harness::{Library, Project, repository, sha256, tool};
use crate::sources::git;

fn commit(project: &Project) {
    git(project, "cd checkout; git init -q; git add -A; git commit -qm next");
}

#[test]
fn a_revision_is_built_from_its_own_files_or_taken_from_the_cache() {
    let project = Project::new();
    let with_extra = |name: &str| Library::new(name).returning(&format!("int {name}_extra;"), "1");
    // One archive that git ignores, one folder from an included file, and one submodule; the manifest is not at the top.
    let archive = with_extra("packed").pinned(&project).replace("vendor", "../vendor");
    project.write(
        "native/third_party.toml",
        format!("include = [\"own.toml\"]\n{archive}[deps.sub]\npath = \"../sub\"\n"),
    );
    project.write("native/own.toml", "[deps.own]\npath = \"own\"\n");
    with_extra("own").write(&project, "native/own");
    with_extra("sub").write(&project, "../sub");
    project.write(".gitignore", "/vendor\ntarget\n");
    git(
        &project,
        "(cd sub; git init -q; git add .; git commit -qm one); cd checkout; git init -q; git submodule -q add ../sub",
    );
    commit(&project);
    git(&project, "git -C checkout tag v1");
    project.run("deps --manifest native").ok();

    Library::new("own").file("new.txt", "").write(&project, "native/own");
    Library::new("sub").write(&project, "sub");
    let status = || git(&project, "git -C checkout status --porcelain");
    let (before, abi) = (status(), "abi --manifest native --against v1");
    let expected = "libown.so.1: BROKEN\n  removed own_extra\nlibpacked.so.1: unchanged\nlibsub.so.1: BROKEN\n  removed sub_extra\n";
    let run = project.run(abi).fails();
    assert_eq!(run.stdout, expected);
    assert_eq!(
        run.stderr.matches(": unpack").count(),
        2,
        "only the new side is built:\n{}",
        run.stderr
    );
    forget(&project);
    assert_eq!(project.run(abi).fails().stdout, expected);
    assert_eq!(status(), before);

    project
        .write("other/third_party.toml", "")
        .run("abi --manifest other --against v1")
        .fails()
        .error(
            "
        error: at v1: it has no other/third_party.toml
        hint: name a later revision, or a folder that holds the old libraries",
        );
}

#[test]
fn types_fail_for_a_public_structure_and_not_for_a_private_one() {
    let project = Project::new();
    let release = |public: &str, private: &str| {
        let header = format!(
            "struct point {{ {public} int x; }};\nstruct state;\nint get(struct point *, struct state *);\n"
        );
        let code = format!(
            "#include <demo/demo.h>\nstruct state {{ {private} int y; }};\nint get(struct point *p, struct state *s) {{ return p->x + s->y; }}\n"
        );
        Library::new("demo")
            .file("include/demo/demo.h", &header)
            .file("demo.c", &code)
            .write(&project, "demo");
    };
    project.write(".gitignore", "target\n").manifest("[deps.demo]\npath = \"demo\"\n");
    release("", "");
    commit(&project);
    project.run("deps --prefix old").ok();
    release("", "long more;");
    project.run("abi --against HEAD --types").ok().says("compare types");
    release("long more;", "");
    project.run("abi --against HEAD").ok().prints("unchanged");
    for against in ["HEAD", "old"] {
        let run = project.run(&format!("abi --against {against} --types")).fails();
        run.prints("BROKEN").prints("struct point").prints("type size changed");
    }
    forget(&project);
    project
        .run("abi --against old --types")
        .fails()
        .says("there is no debug information for the old lib/libdemo.so.1.2.3");
}

#[test]
fn types_are_found_in_an_unpacked_debug_deb() {
    let project = Project::new();
    Library::new("demo").write(&project, "demo");
    project.manifest("[project]\nname = \"acme\"\nversion = \"1\"\n[deps.demo]\npath = \"demo\"\n");
    project.run("package --format deb --split debug --dist dist").ok();
    tool(
        project.program("sh").args(["-ec", "for deb in dist/*.deb; do dpkg-deb -x $deb old; done"]),
    );
    project.replace("demo/demo.c", "return 1", "return 2");
    project.run("abi --against old/opt/acme --types").ok().says("compare types");
}

#[test]
fn an_included_file_outside_the_repository_is_named() {
    let project = Project::new();
    Library::new("demo").write(&project, "demo");
    project.write("../recipe.toml", "[deps.demo]\ncflags = [\"-DONE\"]\n");
    project
        .write(".gitignore", "target\n")
        .manifest("include = [\"../recipe.toml\"]\n[deps.demo]\npath = \"demo\"\n");
    commit(&project);
    project.run("abi --against HEAD").ok().says("recipe.toml, so both sides use it as it is now");
}

#[test]
fn what_the_prefix_only_keeps_is_no_part_of_the_new_side() {
    let project = Project::new();
    Library::new("one").write(&project, "one");
    Library::new("two").write(&project, "two");
    project.write(".gitignore", "target\n").write(
        "third_party.toml",
        "[deps.one]\npath = \"one\"\n[deps.two]\npath = \"two\"\n\
         [platform.p]\ndeps = [\"one\", \"two\"]\n",
    );
    commit(&project);
    project.run("deps").ok();
    assert_eq!(project.run("abi one --against HEAD").ok().stdout, "libone.so.1: unchanged\n");
    project.replace("third_party.toml", ", \"two\"]", "]");
    project.run("abi --platform p --against HEAD").fails().prints("libtwo.so.1: REMOVED");
}

#[test]
fn json_c_is_updated_by_two_releases() {
    let project = Project::new();
    let [old, new] = ["json-c_0.16.orig.tar.gz", "json-c_0.18+ds.orig.tar.xz"]
        .map(|name| repository().join("mirror").join(name));
    project.write(".gitignore", "target\n").manifest(&format!(
        "[deps.json-c]\nversion = \"0.16\"\nurl = {old:?}\nsha256 = \"{}\"\n",
        sha256(&old)
    ));
    commit(&project);
    project.run("deps --prefix ../old").ok();
    project
        .run(&format!("update json-c 0.18 --url {}", new.display()))
        .ok()
        .says("`underpin abi --against HEAD`");
    let json = project.run("abi --against HEAD --json").ok().json();
    let library = &json["libraries"][0];
    assert_eq!([&library["name"], &library["status"]], ["libjson-c.so.5", "compatible"]);

    let exported = |prefix: &Path| {
        let listed = tool(
            project
                .program("nm")
                .args(["-Dj", "--defined-only"])
                .arg(prefix.join("lib/libjson-c.so.5")),
        );
        BTreeSet::from_iter(
            listed
                .lines()
                .filter(|line| !line.starts_with("JSONC"))
                .map(|line| line.replace("@@", "@")),
        )
    };
    let added = &exported(&project.prefix()) - &exported(&project.top.join("old"));
    assert!(!added.is_empty());
    assert_eq!(
        serde_json::from_value::<BTreeSet<String>>(library["symbols"]["added"].clone()).unwrap(),
        added
    );

    // Going back takes those symbols away again.
    commit(&project);
    git(&project, "git -C checkout checkout -q HEAD~ third_party.toml");
    let run = project
        .run("abi --against HEAD --types")
        .fails()
        .never_says("configure")
        .prints("Removed function");
    added.iter().fold(run, |run, symbol| run.prints(&format!("removed {symbol}\n")));
}
