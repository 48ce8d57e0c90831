//! In-house projects: static C++, tests, coverage and sanitizers.

use std::process::Command;

use crate::fixtures::in_house::in_house;
use crate::harness::{Library, Project, fingerprint, tool};

#[test]
fn static_cxx_libraries_link_into_rust_in_order_with_their_runtime() {
    let library = Library::new("demo")
        .edit("CMakeLists.txt", "LANGUAGES C", "LANGUAGES C CXX")
        .returning("int core(void);", "core()")
        .file("core.cpp", "#include <string>\nextern \"C\" int base_value();\nextern \"C\" int core() { try { throw std::string(40, 'x'); } catch (std::string &s) { return s.size() + base_value(); } }\n")
        .cmake("add_library(core core.cpp)\ninstall(TARGETS core)");
    let project =
        in_house(&library, "needs = [\"base\"]\ncmake.defines.BUILD_SHARED_LIBS = false\n");
    project
        .append(
            &(Library::new("base").pinned(&project) + "cmake.defines.BUILD_SHARED_LIBS = false\n"),
        )
        .with_crates();
    // Straight into the program and with GNU ld, which is where the order matters.
    project.write("app/build.rs", "fn main() { underpin_link::link(\"demo\"); println!(\"cargo::rustc-link-arg=-fuse-ld=bfd\"); }\n");
    project.write("app/src/main.rs", "unsafe extern \"C\" { safe fn demo_value() -> i32; }\nfn main() { print!(\"{}\", demo_value()); }\n");
    project.run("build -p train").ok();
    assert_eq!(tool(Command::new(project.path("target/release/app")).env_clear()), "41");
}

fn tested() -> Project {
    let library = Library::new("demo")
        .edit("demo.c", "int demo_value", "int by_ctest(int n)\n{\n\treturn n + 1;\n}\n\nint by_nobody(void)\n{\n\treturn 3;\n}\n\nint demo_value")
        .file("check.c", "int by_ctest(int);\nint main(int n, char **words) { return by_ctest(n) != 2; }\n")
        .cmake(
            "if(BUILD_TESTING AND WITH_CHECKS)\n  enable_testing()\n  add_executable(check check.c)\n  target_link_libraries(check demo)\n  \
             add_test(NAME quick COMMAND check)\n  add_test(NAME cluster COMMAND check ${EXTRA})\n  \
             set_tests_properties(quick PROPERTIES LABELS unit)\n  set_tests_properties(cluster PROPERTIES LABELS system)\nendif()",
        );
    let project = in_house(&library, "test.defines = { WITH_CHECKS = true }\n");
    project.with_crates().replace(
        "third_party.toml",
        "crates = [\"app\"]\nfeatures = [\"app/loud\"]",
        "crates = [\"demo-sys\"]",
    );
    project.write(
        "demo-sys/tests/whole.rs",
        "#[test]\nfn end_to_end() { assert_eq!(demo_sys::demo_value(), 1); }\n",
    );
    project
}

#[test]
fn test_runs_ctest_and_cargo_and_picks_suites() {
    let project = tested();
    let source = fingerprint(&project.path("native"));
    project
        .run("test -p train --no-run")
        .ok()
        .says("Executable")
        .never_says("Passed")
        .never_says("test result");
    project
        .run("test -p train")
        .ok()
        .says("0 tests failed out of 2")
        .prints("calls ... ok")
        .prints("end_to_end ... ok")
        .never_says(": configure");
    project
        .run("test -p train --suite unit")
        .ok()
        .says("quick")
        .prints("calls")
        .never_says("cluster")
        .never_says("end_to_end");
    project
        .run("test -p train --suite system")
        .ok()
        .says("cluster")
        .prints("end_to_end")
        .never_says("quick")
        .never_says("calls");
    project.run("test -p train qui").ok().says("out of 1").never_says("calls");
    assert_eq!(fingerprint(&project.path("native")), source);

    project.replace("third_party.toml", "WITH_CHECKS = true", "WITH_CHECKS = true, EXTRA = \"x\"");
    project
        .run("test -p train")
        .fails()
        .error(
            "
            error: demo: the test step failed (exit status: 8)
              [..] Test #2: cluster [..]***Failed [..]
              ...
              log: [CACHE]/v1/logs/demo-[..].log",
        )
        .prints("calls ... ok");
    project
        .replace("third_party.toml", "WITH_CHECKS = true", "WITH_CHECKS = false")
        .run("test -p train")
        .fails()
        .error(
            "
            error: demo: the test step failed (exit status: 8)
              ...
              No tests were found[..]
              ...
              log: [CACHE]/v1/logs/demo-[..].log",
        );
}

#[test]
fn coverage_joins_what_ctest_and_cargo_ran_and_has_a_key_of_its_own() {
    let project = tested();
    project.run("deps").ok();
    let shipped = fingerprint(&project.prefix());
    let missed = |flags: &str| {
        let run = project.run(&format!("test -p train --coverage {flags}")).ok();
        run.stdout
            .lines()
            .find(|line| line.starts_with("demo.c"))
            .unwrap()
            .split_whitespace()
            .last()
            .unwrap()
            .to_owned()
    };
    assert_eq!(missed(""), "8,10");
    assert_eq!(missed("quick"), "8,10,13,15");
    assert!(
        project
            .read("target/third_party/coverage/demo/cobertura.xml")
            .contains("filename=\"demo.c\"")
    );
    assert_eq!(project.deps("").0, "restored");
    assert_eq!(fingerprint(&project.prefix()), shipped);
}

#[test]
fn a_sanitizer_catches_a_fault_under_the_rust_tests() {
    let overflow = "#include <stdlib.h>\nstatic int past(void) { char *volatile p = calloc(4, 1); int n = p[4]; free(p); return n & 0; }";
    let project = in_house(
        &Library::new("demo").returning(&overflow.replace("int n", "volatile int n"), "1 + past()"),
        "",
    );
    project.with_crates().replace(
        "third_party.toml",
        "crates = [\"app\"]\nfeatures = [\"app/loud\"]",
        "crates = [\"demo-sys\"]",
    );
    project.run("test -p train --suite unit").ok();
    project
        .run("test -p train --suite unit --sanitize address")
        .fails()
        .says("heap-buffer-overflow")
        .error(
            "
            error: test failed[..]
            ...
            error: cargo test failed (exit status: 1)",
        );
}
