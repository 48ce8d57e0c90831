//! `abi` against another prefix. The loader judges each verdict.

use std::fs;

use serde_json::json;

use crate::harness::{Library, Project, tool};

const OLD: &str = "int a(void) { return 1; }\nint b(void) { return 2; }\nint table[2];\n";
const PLAIN: &str = "{ global: *; };";
const VERSIONED: &str = "V1 { global: a; b; table; local: *; };";

fn release(project: &Project, code: &str, versions: &str, soversion: u32) {
    let script = "target_link_options(demo PRIVATE -Wl,--version-script=${CMAKE_SOURCE_DIR}/map)";
    let library = Library::new("demo").file("demo.c", code).file("map", versions).cmake(script);
    library
        .edit("CMakeLists.txt", "SOVERSION 1", &format!("SOVERSION {soversion}"))
        .write(project, "demo");
}

/// Has the prefix `old`, and a program that is linked against it.
fn released(versions: &str) -> Project {
    let project = Project::new();
    release(project.manifest("[deps.demo]\npath = \"demo\"\n"), OLD, versions, 1);
    project.run("deps --prefix old").ok();
    project.write("main.c", "int a(void), b(void);\nint main(void) { return a() + b() - 3; }\n");
    tool(project.program("cc").args(["main.c", "-Lold/lib", "-ldemo", "-o", "main"]));
    project
}

fn program_runs(project: &Project) -> bool {
    let mut program = project.program(project.path("main"));
    project.finish(program.env("LD_LIBRARY_PATH", project.prefix().join("lib"))).code == Some(0)
}

#[test]
fn a_symbol_that_vanishes_under_the_same_soname_fails() {
    let project = released(PLAIN);
    assert_eq!(project.run("abi --against old").ok().stdout, "libdemo.so.1: unchanged\n");

    let shorter = "int a(void) { return 1; }\nint table[4];\n";
    release(&project, shorter, PLAIN, 1);
    let run = project.run("abi --against old").fails().error(
        "
        error: 1 library breaks programs that were built with old
          libdemo.so.1
        hint: put back what is gone, or give the library a new SONAME",
    );
    assert_eq!(
        run.stdout,
        "libdemo.so.1: BROKEN\n  removed b\n  changed table: 8 bytes -> 16 bytes\n"
    );
    assert!(!program_runs(&project));

    release(&project, shorter, PLAIN, 2);
    project.run("abi --against old").ok().prints(
        "libdemo.so.1: is now libdemo.so.2, so its users must be linked again\n  removed b",
    );

    release(&project, &OLD.replace("int b(void) { return 2; }", "int b = 2;"), PLAIN, 1);
    project.run("abi --against old").fails().prints("BROKEN\n  changed b: a function -> 4 bytes");
    assert!(!program_runs(&project));

    // A program that asks for no version gets any.
    release(&project, OLD, VERSIONED, 1);
    project
        .run("abi --against old")
        .ok()
        .prints("compatible\n  added version V1\n  added a@V1, b@V1, table@V1");
    assert!(program_runs(&project));
}

#[test]
fn symbol_versions_and_glibc_are_compared() {
    let project = released(VERSIONED);
    let moved = "V1 { global: a; table; local: *; }; V2 { global: b; } V1;";
    release(&project, OLD, moved, 1);
    project
        .run("abi --against old")
        .fails()
        .prints("BROKEN\n  removed b@V1\n  added version V2\n  added b@V2\n");
    assert!(!program_runs(&project));

    let both = OLD.replace(
        "int b(void)",
        "__asm__(\".symver old_b,b@V1\");\nint old_b(void) { return 2; }\nint b(void)",
    ) + "#include <sys/random.h>\nlong c(void *to) { return getrandom(to, 1, 0); }\n";
    release(&project, &both, "V1 { global: a; table; local: old_b; }; V2 { global: b; c; } V1;", 1);
    let json = project.run("abi --against old --json").ok().json();
    assert!(program_runs(&project));
    let library = &json["libraries"][0];
    assert_eq!((&json["ok"], &library["status"]), (&json!(true), &json!("compatible")));
    assert_eq!(library["symbols"], json!({"removed": [], "added": ["b@V2", "c@V2"]}));
    assert_eq!(
        library["new"],
        json!({"path": "lib/libdemo.so.1.2.3", "soname": "libdemo.so.1", "glibc": "2.25"})
    );

    // Two named prefixes are compared as they are.
    fs::rename(project.prefix(), project.path("new")).unwrap();
    let run = project.run("abi --prefix old --against new").fails().never_says("built,");
    run.prints("oldest glibc: 2.25 -> 2.").prints("removed version V2\n");
}

#[test]
fn a_library_that_is_gone_fails_and_a_wrong_folder_is_named() {
    let project = released(PLAIN);
    project.manifest(&Library::new("other").pinned(&project));
    let run = project.run("abi --against old").fails();
    assert_eq!(run.stdout, "libdemo.so.1: REMOVED\nlibother.so.1: added\n");
    project.run("abi other --against old").ok();
    project
        .run("abi --against demo")
        .exits(2)
        .error("error: demo is no prefix, and holds no shared library");
    project
        .run("abi --against olt")
        .exits(2)
        .error("error: `olt` is neither a folder nor a git revision\n  ...");
    project.run("abi --prefix old --against old").exits(2).says("old is the prefix itself");
}
