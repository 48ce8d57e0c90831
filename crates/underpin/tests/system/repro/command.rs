//! `repro`: what it varies, which takes git, and what it leaves alone.

use std::process::Command;

use serde_json::Value;

use crate::fixtures::repro::leftovers;
use crate::harness::{Library, Project, Reply, Server, fingerprint, sha256, tool};

fn listed<'a>(list: &'a Value, key: &str) -> Vec<&'a str> {
    let entries = list.as_array().unwrap().iter();
    entries.map(|entry| entry[key].as_str().unwrap()).collect()
}

#[test]
fn an_honest_project_passes_with_one_download_and_the_users_files_untouched() {
    let project = Project::new();
    let archive = Library::new("demo").archive(&project);
    let bytes = std::fs::read(&archive).unwrap();
    let server = Server::start(move |_| Reply::Body(bytes.clone()));
    project.write("fix.patch", Library::patch("1", "2")).manifest(&format!(
        "[deps.demo]\nversion = '1.2.3'\nurl = '{}/demo.tar.gz'\nsha256 = '{}'\npatches = ['fix.patch']\n\
         [deps.unasked]\npath = 'nowhere'\n",
        server.url,
        sha256(&archive)
    ));
    project.write("third_party.local.toml", "launcher = 'false'\n");
    let before = fingerprint(&project.root);
    let mut command = project.command("repro demo --json");
    command.env("UNDERPIN_LAUNCHER", "false").env("UNDERPIN_PREFIX", project.path("own-prefix"));
    let run = project.finish(&mut command).ok().says("identical in both builds");
    let json = run.says("varied: checkout path, cache path").never_says("not varied").json();
    assert_eq!((&json["reproducible"], &json["kept"]), (&Value::Bool(true), &Value::Null));
    assert_eq!(listed(&json["varied"], "what").len(), 12, "{json:#}");
    assert_eq!(server.requests().len(), 1);
    assert_eq!(fingerprint(&project.root), before);
    assert_eq!((project.store().len(), leftovers(&project)), (0, 0));
}

#[test]
fn a_build_script_sees_the_conditions_vary_and_its_binary_is_caught() {
    let project = Project::new();
    project.manifest("[platform.p]\ncrates = ['app']\n");
    project.write("Cargo.toml", "[package]\nname = 'app'\nedition = '2024'\n");
    project.write("src/main.rs", "fn main() { println!(\"built by {}\", env!(\"USER\")); }");
    let log = project.top.join("seen");
    let script = format!(
        "(umask; pwd; date +%z; echo $HOME; echo $LC_ALL; echo $NUM_JOBS; git describe || echo none) >>{log:?}"
    );
    project.write(
        "build.rs",
        format!("fn main() {{ std::process::Command::new(\"sh\").args([\"-c\", {script:?}]).status().unwrap(); }}"),
    );
    project
        .run("repro")
        .fails()
        .error("
            error: not reproducible: the two builds differ in 1 of 3 files
              binaries/app
                section .rodata
                  first:  built by first
                  second: built by second-user
                ...
            hint: both results are kept: compare [TOP]/tmp/underpin-repro-[..]/first with [TOP]/tmp/underpin-repro-[..]/second");
    let seen = project.read(log);
    let lines: Vec<&str> = seen.lines().collect();
    assert_eq!(lines.len(), 14, "{seen}");
    assert!((0..7).all(|index| lines[index] != lines[index + 7]), "{seen}");
    assert!(!project.path("target").exists() && !project.path("Cargo.lock").exists());
}

#[test]
fn a_checkout_that_reads_beside_itself_is_built_in_place_and_that_is_said() {
    let project = Project::new();
    Library::new("demo").write(&project, "../beside");
    Library::new("pinned").write(&project, "../repository");
    let git = |arguments: &str| {
        let mut git = Command::new("git");
        git.env_clear().env("EMAIL", "test@example.org").args(["-c", "user.name=test"]);
        tool(git.current_dir(project.top.join("repository")).args(arguments.split(' ')))
    };
    let commit = ["init", "add .", "commit -m first", "rev-parse HEAD"].map(git)[3].clone();
    project.manifest(&format!(
        "[deps.demo]\npath = '../beside'\n[deps.pinned]\nversion = '1'\ngit = '../repository'\nrev = '{}'\n",
        commit.trim()
    ));
    let run = project
        .run("repro --json")
        .ok()
        .says("not varied: checkout path: a copy would not have [TOP]/beside");
    assert!(!listed(&run.json()["varied"], "what").contains(&"checkout path"));
    assert!(!project.path("target").exists());
}
