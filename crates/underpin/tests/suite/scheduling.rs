//! Overlap, `--keep-going` and `--timings`.

use std::sync::{Arc, Barrier};

use crate::fixtures::faults::UNWATCHED;
use crate::harness::{Library, Project, Reply, Server, sha256};

#[test]
fn independent_downloads_and_builds_overlap() {
    let project = Project::new();
    let top = project.top.display();
    // Each download waits for the other's request, and each configure step for the other's start.
    let archives = [("a", "b"), ("b", "a")].map(|(name, other)| {
        let wait = format!("{UNWATCHED}touch {top}/{name}; for _ in $(seq 2000); do [ -e {top}/{other} ] && exit; sleep 0.05; done; exit 1");
        let library = Library::new(name).file("wait.sh", &wait).cmake("execute_process(COMMAND sh ${CMAKE_SOURCE_DIR}/wait.sh COMMAND_ERROR_IS_FATAL ANY)");
        (name, library.archive(&project))
    });
    let (both, served) = (Arc::new(Barrier::new(2)), archives.clone());
    let server = Server::start(move |path| {
        both.wait();
        Reply::Body(std::fs::read(&served[usize::from(path == "/b")].1).unwrap())
    });
    let stanzas = archives.map(|(name, file)| {
        format!(
            "[deps.{name}]\nversion = \"1\"\nurl = \"{}/{name}\"\nsha256 = \"{}\"\n",
            server.url,
            sha256(&file)
        )
    });
    project.manifest(&stanzas.concat()).run("deps -j2").ok().never_says("retrying");
}

#[test]
fn keep_going_finishes_what_does_not_depend_on_a_failure() {
    let project = Project::with(&Library::new("bad").returning("", "undeclared"), "");
    project
        .append(&(Library::new("above").pinned(&project) + "needs = [\"bad\"]\n"))
        .append(&Library::new("free").pinned(&project));
    project.run("deps -j1").fails().never_says("free 1.2.3: built").error(
        "
        error: bad 1.2.3: the compile step failed (exit status: 1)
          bad.c:5:[..]: error: [..]undeclared[..]
          ...
          log: [CACHE]/v1/logs/bad-[..].log
        hint: `underpin shell bad` opens the build folder with this step's environment",
    );
    project
        .run("deps -j1 --keep-going")
        .fails()
        .says("environment\nfree 1.2.3: building")
        .says("error: bad 1.2.3: the recompile step failed")
        .says("free 1.2.3: built")
        .says("error: bad failed, as shown above")
        .never_says("above 1.2.3");
    assert!(!project.prefix().exists());
    assert_eq!(project.deps("free").0, "restored");
}

#[test]
fn timings_give_a_trace_and_the_critical_path() {
    let project = Project::demo("");
    project.append(&(Library::new("user").pinned(&project) + "needs = [\"demo\"]\n"));
    let run = project
        .run("deps --timings")
        .ok()
        .says("trace for Perfetto: target/third_party/timings.json");
    let path: Vec<&str> = run.stderr.split("critical path:\n").nth(1).unwrap().lines().collect();
    assert!(
        path[0].contains(" s  demo 1.2.3 (") && path[1].contains(" s  user 1.2.3 ("),
        "{path:?}"
    );
    let trace: serde_json::Value =
        serde_json::from_str(&project.read("target/third_party/timings.json")).unwrap();
    let spans: Vec<_> = trace["traceEvents"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|event| event["ph"] == "X" && event["name"] == "compile")
        .collect();
    let number = |index: usize, field: &str| spans[index][field].as_u64().unwrap();
    assert!(spans.len() == 2 && number(0, "ts") + number(0, "dur") <= number(1, "ts"));
}
