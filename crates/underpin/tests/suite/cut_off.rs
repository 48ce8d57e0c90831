//! A dependent is built again only if what it has read of its needs has changed.

use crate::fixtures::incremental::from_scratch;
use crate::harness::{Library, Project, fingerprint};

/// `user` links `demo`, with `more` in its CMakeLists.txt.
fn stack(more: &str, of_demo: &str) -> Project {
    let project = Project::new();
    Library::new("demo").file("include/demo/other.h", "\n").write(&project, "demo");
    let user = Library::new("user").returning("#include <demo/demo.h>", "demo_value()");
    user.cmake("find_library(DEMO demo)\ntarget_link_libraries(user PRIVATE ${DEMO})")
        .cmake(more)
        .write(&project, "user");
    project.manifest(&format!(
        "[deps.demo]\npath = \"demo\"\n{of_demo}[deps.user]\npath = \"user\"\nneeds = [\"demo\"]\n"
    ));
    project.run("deps").ok();
    project
}

#[test]
fn only_a_change_to_what_was_read_builds_the_user_again() {
    let project = stack("", "");
    for (file, old, new, reason) in [
        ("demo.c", "return 1;", "static volatile int n = 2; return n;", ""),
        ("include/demo/other.h", "\n", "int other;\n", ""),
        (
            "CMakeLists.txt",
            "VERSION 1.2.3 SOVERSION",
            "VERSION 1.2.4 SOVERSION",
            "the list of files in lib of its needs changed",
        ),
        (
            "demo.c",
            "\nint demo_value",
            "\nint table[2];\nint demo_value",
            "the interface of lib/libdemo.so of demo changed",
        ),
        ("demo.c", "table[2]", "table[3]", "the interface of lib/libdemo.so of demo changed"),
        ("include/demo/demo.h", ";", "; ", "include/demo/demo.h of demo changed"),
    ] {
        let run = project.replace(&format!("demo/{file}"), old, new).run("deps").ok();
        if reason.is_empty() {
            run.says("1 built, 0 restored, 1 fresh");
            project.run("explain user").ok().prints("user is fresh: kept: demo has changed");
        } else {
            run.says(&format!("user: building ({reason})"));
        }
        assert_eq!(fingerprint(&project.prefix()), from_scratch(&project), "{new}");
    }
    assert_eq!(project.evaluate("user", "user_value()"), "2");
}

#[test]
fn a_library_that_was_copied_hashed_run_or_linked_statically_counts_by_its_content() {
    let running = "file(WRITE ${CMAKE_BINARY_DIR}/m.c \"int demo_value(void); int main(void) { return demo_value(); }\")\n\
        try_run(VALUE BUILT ${CMAKE_BINARY_DIR} ${CMAKE_BINARY_DIR}/m.c LINK_LIBRARIES ${DEMO})";
    for (more, of_demo) in [
        ("file(SHA256 ${DEMO} SUM)", ""),
        ("configure_file(${DEMO} copy COPYONLY)", ""),
        ("execute_process(COMMAND cp ${DEMO} ${CMAKE_BINARY_DIR}/copy)", ""),
        (running, ""),
        ("", "linkage = \"static\"\n"),
    ] {
        let project = stack(more, of_demo);
        project.replace("demo/demo.c", "return 1;", "return 2;").run("deps").ok().says("2 built");
    }
}

#[test]
fn the_lock_file_and_a_remote_cache_keep_the_user_too() {
    let (first, remote) = (stack("", ""), "--remote-cache ../remote");
    first.run(&format!("deps --push {remote}")).ok();
    first.run("lock").ok();
    let of_user =
        || first.read("third_party.lock").split_once("name = \"user\"").unwrap().1.to_owned();
    let before = of_user();
    first
        .replace("demo/demo.c", "return 1;", "return 2;")
        .run("lock")
        .ok()
        .never_says("user: building");
    assert_eq!(of_user(), before);

    let mut elsewhere = first.command(&format!("deps --locked --prefix ../second {remote}"));
    let run = first.finish(elsewhere.env("UNDERPIN_CACHE_DIR", first.top.join("empty"))).ok();
    run.says("user: restored from the remote cache").says("1 built, 1 restored");

    // An entry that does not fit is not downloaded.
    first.replace("demo/include/demo/demo.h", ";", "; ");
    first
        .run(&format!("deps {remote}"))
        .ok()
        .says("does not fit")
        .never_says("download from the remote cache");
}

#[test]
fn a_user_that_was_kept_is_only_staged_again() {
    let project = stack("", "");
    project.replace("demo/demo.c", "return 1;", "return 2;").run("deps").ok().says("1 built");
    project.replace(
        "third_party.toml",
        "[deps.user]\n",
        "[deps.user]\ninstall.libs = [\"user\"]\n",
    );
    project.run("deps").ok().says("only staged again");
    assert_eq!(fingerprint(&project.prefix()), from_scratch(&project));
    project.replace("demo/include/demo/demo.h", ";", "; ").run("deps").ok().says("user: configure");
}
