//! `cache info` and `cache gc`.

use std::fs;

use serde_json::Value;

use crate::fixtures::caches::{built, children, quick};
use crate::fixtures::faults::UNWATCHED;
use crate::harness::{Library, Project, Reply, Running, Server, wait_until};

fn info(project: &Project) -> Value {
    project.run("cache info --json").ok().json()
}

/// Moves the archives to a server, so that they are downloaded.
fn serve_sources(project: &Project) -> Server {
    let vendor = project.path("vendor");
    let server = Server::start(move |path| Reply::Body(fs::read(vendor.join(&path[1..])).unwrap()));
    project.replace("third_party.toml", "vendor", &server.url);
    server
}

#[test]
fn an_absent_cache_is_empty_and_no_manifest_is_needed() {
    let project = Project::new();
    assert_eq!(info(&project)["bytes"], 0);
    project.run("cache info").ok().prints("total");
    project.run("cache gc --max-size 1G").ok().says("removed 0 items");
    assert!(!project.cache.exists());
    project.run("cache gc --max-size lots").exits(2).error("
        error: invalid value 'lots' for '--max-size <SIZE>': write a number of bytes, or a size such as 500M or 1.5G

        For more information, try '--help'.");
}

#[test]
fn the_local_file_names_the_cache() {
    let project = Project::with(&quick("demo", ""), "");
    project.write("third_party.local.toml", "cache-dir = \"near\"");
    let mut command = project.command("cache info --json");
    let run = project.finish(command.env_remove("UNDERPIN_CACHE_DIR")).ok();
    assert_eq!(run.json()["folder"], project.path("near").to_str().unwrap());
}

#[test]
fn every_part_is_counted_and_emptied_even_outside_the_cache_folder() {
    let project = Project::named("checkout", "a cache");
    project.manifest(&Library::new("demo").pinned(&project));
    let _upstream = serve_sources(&project);
    project.deps("");
    project.write(project.cache.join("debug/.build-id/zz/app.debug"), "x");
    project.write(project.cache.join("v1/store/left.doomed/tree/file"), "x");
    project.write(project.cache.join("v2/store/newer"), "x");
    let toolchains = info(&project)["parts"]["toolchains"]["folder"].as_str().unwrap().to_owned();
    project.write(toolchains + "/_toolchain-0/bin/gcc", "x");
    let before = info(&project);
    let parts = before["parts"].as_object().unwrap();
    assert_eq!(parts.len(), 7);
    assert!(parts.values().all(|part| part["bytes"].as_u64() > Some(0)), "{before}");
    let folder = |part: &str| std::path::PathBuf::from(parts[part]["folder"].as_str().unwrap());
    assert!(!folder("work").starts_with(&project.cache));

    project.run("cache gc --max-size 0").ok().never_says("warning");
    for part in ["store", "downloads", "work", "logs", "memos"] {
        assert!(children(&folder(part)).is_empty(), "{part}");
    }
    let debug = children(&folder("debug").join(".build-id"));
    assert!(debug.iter().all(|folder| children(folder).is_empty()));
    assert!(project.cache.join("v2/store/newer").exists());
    assert_eq!(project.deps("").0, "fresh");
    assert!(children(&project.cache.join("v1/pins")).is_empty());
}

#[test]
fn what_was_used_longest_ago_goes_first() {
    let project = Project::new();
    project.manifest(&["old", "new"].map(|name| quick(name, "").pinned(&project)).concat());
    let upstream = serve_sources(&project);
    project.deps("old");
    project.deps("new");
    project.run("clean old").ok();
    assert!(!built(&project, "old"));
    project.run("fetch old").ok();

    let items = |part: &str| info(&project)["parts"][part]["items"].as_u64().unwrap();
    while items("store") + items("downloads") > 2 {
        let limit = info(&project)["bytes"].as_u64().unwrap() - 1;
        let run = project.run(&format!("cache gc --json --max-size {limit}")).ok();
        assert_eq!(run.json()["removed_items"], 1);
    }
    fs::remove_dir_all(project.prefix()).unwrap();
    assert!(!built(&project, "old"));
    project.run("fetch old").ok();
    assert_eq!(upstream.requests().len(), 2);
}

#[test]
fn a_running_build_keeps_what_it_has_looked_up_until_it_dies() {
    let project = Project::new();
    let (began, go) = (project.top.join("began"), project.top.join("go"));
    let wait = format!(
        "{UNWATCHED}touch {}; until [ -e {} ]; do sleep 0.05; done",
        began.display(),
        go.display()
    );
    let step = format!("execute_process(COMMAND {})", project.script("wait", &wait).display());
    project.manifest(&["unused", "base"].map(|name| quick(name, "").pinned(&project)).concat());
    project.append(&(quick("slow", &step).pinned(&project) + "needs = [\"base\"]\n"));
    let _upstream = serve_sources(&project);
    project.deps("unused base");
    let start = || {
        fs::remove_dir_all(project.prefix()).unwrap();
        let running = Running::start(&mut project.command("deps slow"), &project);
        wait_until("the build runs", || began.exists());
        running
    };

    let running = start();
    project.run("cache gc --max-size 0").ok().says("running commands use what is left");
    let parts = &info(&project)["parts"];
    for part in ["store", "downloads", "work", "logs"] {
        let expected = if part == "logs" { 2 } else { 1 };
        assert_eq!(parts[part]["items"], expected, "{part}");
    }
    fs::write(&go, "").unwrap();
    running.succeeds();
    assert!(project.prefix().join("share/base/LICENSE").is_file());

    project.run("cache gc --max-size 0").ok();
    fs::remove_file(&began).unwrap();
    fs::remove_file(&go).unwrap();
    drop(start());
    wait_until("the killed run's things can go", || {
        project.run("cache gc --max-size 0").ok();
        info(&project)["bytes"] == 0
    });
    assert!(children(&project.cache.join("v1/tmp")).is_empty());
}
