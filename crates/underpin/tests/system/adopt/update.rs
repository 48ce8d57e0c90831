//! `update` of a git source.

use crate::harness::{Library, Project};

#[test]
fn a_git_source_takes_a_commit() {
    let project = Project::new();
    Library::new("demo").write(&project, "upstream");
    let script = "cd upstream; git init -q; git add -A; git -c user.name=t -c user.email=t@example.org commit -qm a; git rev-parse HEAD";
    let commit = project.finish(project.program("sh").args(["-ec", script])).ok().stdout;
    let manifest = |version: &str, rev: &str| {
        format!(
            "[deps]\ndemo = {{ version = \"{version}\", git = \"upstream\", rev = \"{rev}\" }}\n"
        )
    };
    project.manifest(&manifest("1", &"1".repeat(40)));
    project.run("update demo 2").exits(2).error(
        "
        error: demo 2: a git source is pinned by its commit
        hint: give the full commit id with --rev",
    );
    project.run(&format!("update demo 2 --rev {commit}")).ok();
    assert_eq!(project.read("third_party.toml"), manifest("2", commit.trim()));
}
