//! The commands that only look: `graph`, `doctor`, `completions` and `--help`.

use crate::harness::{Library, Project, Reply, Server, UNDERPIN, tool};

#[test]
fn graph_shows_needs_versions_and_cache_state() {
    let project = Project::demo("");
    for (name, needs) in [("app", "\"mid\", \"side\""), ("mid", "\"demo\""), ("side", "\"mid\"")] {
        project.append(&format!("{}needs = [{needs}]\n", Library::new(name).pinned(&project)));
    }
    project.run("deps mid").ok();
    project.run("clean mid").ok();
    assert_eq!(
        project.run("graph").ok().stdout,
        "app 1.2.3 (not built)\n\
         ├── mid 1.2.3 (cached)\n\
         │   └── demo 1.2.3 (fresh)\n\
         └── side 1.2.3 (not built)\n    \
             └── mid 1.2.3 (cached) (*)\n"
    );
    assert_eq!(
        project.run("graph mid --dot").ok().stdout,
        r#"digraph dependencies {
    "demo" [label="demo 1.2.3\nfresh"];
    "mid" [label="mid 1.2.3\ncached"];
    "mid" -> "demo";
}
"#
    );
}

#[test]
fn doctor_asks_only_mirrors_and_the_cache_and_nothing_when_offline() {
    let upstream = Server::start(|_| Reply::Status(404));
    let mirror = Server::start(|_| Reply::Status(404));
    let project = Project::demo("");
    project.replace("third_party.toml", "vendor", &upstream.url);
    let doctor = format!("doctor --mirror vendor --mirror {0} --remote-cache {0}", mirror.url);
    project.run(&format!("{doctor} --offline")).ok().prints("not tried");
    assert!(mirror.requests().is_empty());
    let run = project.run(&doctor).ok().never_says("FAIL");
    run.prints("-fstack-protector-all").prints("demo 1.2.3: not built");
    assert_eq!((mirror.requests().len(), upstream.requests().len()), (3, 0));
}

#[test]
fn doctor_lists_every_problem_with_its_remedy() {
    let locked = Server::start(|_| Reply::Status(401));
    let project = Project::demo("");
    project.write("taken/file", "");
    let url = locked.url.replace("//", "//me:secret@");
    let mut doctor = project.command(&format!(
        "doctor --prefix taken --mirror gone --mirror {url} --remote-cache {url}"
    ));
    doctor.env("CC", "no-such-cc").env("UNDERPIN_CACHE_DIR", project.path("third_party.toml/x"));
    let mut run =
        project.finish(&mut doctor).fails().error("error: 6 checks failed").never_says("secret");
    for remedy in [
        "set UNDERPIN_CACHE_DIR",
        "give --prefix a new or empty folder",
        "`underpin fetch --to gone` makes it",
        "this host's entry in netrc",
        "`--remote-cache none` builds without it",
        "install that compiler",
    ] {
        run = run.prints(remedy);
    }
}

#[test]
fn shells_complete_commands_and_help_has_examples() {
    let project = Project::new();
    let script = r#"source <("$0" completions bash); COMP_WORDS=(underpin doc); COMP_CWORD=1
        _underpin underpin doc underpin; echo "${COMPREPLY[@]}""#;
    assert_eq!(tool(project.program("bash").args(["-c", script, UNDERPIN])), "doctor\n");
    project.run("completions fish").ok().prints("complete -c underpin");
    project.run("add --help").ok().prints("Examples:\n").prints("\n  underpin add https://");
}

#[test]
fn help_shows_only_the_flags_that_a_command_uses() {
    let project = Project::demo("");
    project.run("deps --help").ok().prints("--signing-key").prints("--jobs");
    project.run("fetch --help").ok().prints("--mirror").never_says("--jobs").never_says("--prefix");
    project
        .run("cache gc --help")
        .ok()
        .prints("--max-size")
        .prints("--quiet")
        .never_says("--platform");
    // A hidden flag is still read, wherever it stands.
    project.run("env --remote-cache ftp://x").exits(2).says("not a usable remote cache");
    project.run("--remote-cache ftp://x env").exits(2).says("not a usable remote cache");
}
