//! Sources from git.

use std::fs;
use std::net::TcpListener;

use crate::caches::servers::Nginx;
use crate::fixtures::caches::forget;
use crate::fixtures::released;
use crate::harness::{Library, Project, Running, fingerprint, tool, wait_until};

pub fn git(project: &Project, script: &str) -> String {
    let settings = "git() { command git -c user.name=test -c user.email=test@localhost -c protocol.file.allow=always \"$@\"; }";
    let mut shell = project.program("sh");
    tool(shell.args(["-ec", &format!("{settings}\n{script}")]).current_dir(&project.top))
        .trim()
        .to_owned()
}

/// `repos/demo`, whose pinned commit is not a branch's tip, with a submodule that has one too.
fn repositories(project: &Project) -> String {
    Library::new("demo")
        .returning("#include \"outer/inner/value.h\"", "VALUE")
        .write(project, "../repos/demo");
    project.write("../repos/inner/value.h", "#define VALUE 7\n").write("../repos/outer/README", "");
    git(
        project,
        "cd repos; for name in inner outer demo; do git init -q $name; done
         (cd inner; git add .; git commit -qm one)
         (cd outer; git submodule -q add ../inner inner; git add .; git commit -qm one)
         cd demo; git submodule -q add ../outer outer; git add .; git commit -qm one; git rev-parse HEAD
         echo broken > demo.c; git commit -qam two",
    )
}

#[test]
fn a_commit_is_built_with_its_submodules_and_then_works_offline() {
    let project = Project::new();
    let commit = repositories(&project);
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let programs = git(&project, "git --exec-path");
    let mut daemon = project.program(format!("{programs}/git-daemon"));
    daemon.args([
        "--verbose",
        "--export-all",
        "--listen=127.0.0.1",
        &format!("--port={port}"),
        "--base-path=../repos",
    ]);
    let daemon = Running::start(&mut daemon, &project);
    wait_until("the daemon listens", || daemon.output().contains("Ready"));
    project.manifest(&format!(
        "[deps.demo]\nversion = \"1\"\ngit = \"git://127.0.0.1:{port}/demo\"\nrev = \"{}\"\n",
        commit.to_uppercase()
    ));
    // The user's own settings must not change the files.
    project.write("../home/.gitconfig", "[core]\nautocrlf = true\n");
    project.run("deps --offline").fails().error("
        error: demo 1: cannot get commit [..]
          tried [CACHE]/v1/downloads/git-[..].pack: no such file
          tried git://127.0.0.1:[..]/demo: not tried, because of --offline
        hint: run `underpin fetch --to DIR` where it can be reached, and put git-[..].pack in a mirror folder such as [ROOT]/mirror, and name that with --mirror");
    project.run("deps").ok();
    assert_eq!(project.evaluate("demo", "demo_value()"), "7");
    assert_eq!(
        project.read(project.prefix().join("share/licenses/demo/LICENSE")),
        "Do as you like.\n"
    );
    drop(daemon);

    project.append("cflags = [\"-DAGAIN\"]\n").run("deps --offline").ok();
    project.run("fetch --offline --to ../mirror").ok().says("3 files");
    let built = fingerprint(&project.prefix());
    fs::remove_dir_all(&project.cache).unwrap();
    fs::remove_dir_all(project.path("target")).unwrap();
    project.run("deps --offline --mirror ../mirror").ok();
    assert_eq!(fingerprint(&project.prefix()), built);
}

#[test]
fn a_damaged_pack_is_replaced_and_a_missing_commit_is_named() {
    let project = Project::new();
    let commit = repositories(&project);
    let pin = |commit: &str| {
        project.manifest(&format!(
            "[deps.demo]\nversion = \"1\"\ngit = \"../repos/demo\"\nrev = \"{commit}\"\n"
        ))
    };
    pin(&commit).run("fetch").ok();
    project.write(project.cache.join(format!("v1/downloads/git-{commit}.pack")), "PACK rot");
    project.run("deps").ok().says("it is damaged, or holds another commit");
    pin(&"0123456789".repeat(4))
        .run("deps")
        .fails()
        .error("
            error: demo 1: cannot get commit 0123456789012345678901234567890123456789
              tried [CACHE]/v1/downloads/git-0123456789012345678901234567890123456789.pack: no such file
              tried [TOP]/repos/demo: the repository has no such commit
            hint: run `underpin fetch --to DIR` where it can be reached, and put git-0123456789012345678901234567890123456789.pack in a mirror folder such as [ROOT]/mirror, and name that with --mirror");
}

#[test]
fn a_released_mirror_serves_a_git_commit() {
    let project = released::project(&["git-mirror"]);
    project.run("deps --offline --mirror mirror").ok();
    assert_eq!(project.read(project.prefix().join("share/note.txt")), "from a commit\n");
}

#[test]
fn a_released_remote_cache_serves_a_git_commit() {
    let project = released::project(&["remote-git"]);
    project
        .run(&format!("deps --offline --remote-cache {}", project.path("remote").display()))
        .ok();
    assert_eq!(project.read(project.prefix().join("share/note.txt")), "from a commit\n");
}

#[test]
fn an_annotated_tag_is_pinned_by_its_id_and_travels_through_a_remote_cache() {
    let project = Project::new();
    let commit = repositories(&project);
    let script = format!(
        "cd repos/demo; git tag -am one inner {commit}; git tag -am one v1 inner; git ls-remote . v1"
    );
    let tag = git(&project, &script)[..40].to_owned();
    project.manifest(&format!(
        "[deps.demo]\nversion = \"1\"\ngit = \"../repos/demo\"\nrev = \"{tag}\"\n"
    ));
    project.run("deps").ok();
    let nginx = Nginx::start();
    let remote = format!("--remote-cache {}", nginx.url);
    project.run(&format!("deps --push {remote}")).ok().says(&format!("pushed git-{tag}.pack"));
    project.run(&format!("fetch --push {remote}")).ok().never_says("pushed");

    // A pointer that leads to another commit's pack is found out, and a push mends it.
    let pointer =
        |id: &str| nginx.path("ac").join(released::sha256(format!("git-{id}.pack").as_bytes()));
    let other = git(&project, "git -C repos/inner rev-parse HEAD");
    fs::copy(pointer(&other), pointer(&tag)).unwrap();
    forget(&project);
    fs::rename(project.top.join("repos"), project.top.join("away")).unwrap();
    project.run(&format!("fetch {remote}")).fails().says("it is damaged, or holds another commit");
    let moved =
        format!("[url \"{}/away/\"]\ninsteadOf = git://127.0.0.1:1/\n", project.top.display());
    project.write("../home/.gitconfig", moved).replace(
        "third_party.toml",
        "../repos",
        "git://127.0.0.1:1",
    );
    project.run(&format!("fetch --push {remote}")).ok().says(&format!("pushed git-{tag}.pack"));

    forget(&project);
    fs::remove_dir_all(project.top.join("away")).unwrap();
    project
        .append("cflags = [\"-DOTHER\"]\n")
        .run(&format!("deps {remote}"))
        .ok()
        .never_says("warning");
    assert_eq!(project.evaluate("demo", "demo_value()"), "7");
}
