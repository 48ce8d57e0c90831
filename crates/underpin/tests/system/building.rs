//! CMake builds that take further programs: make, pkg-config, CMake 4, a cross compiler, a terminal.

use std::process::Command;

use crate::fixtures::prefix::with_descriptions;
use crate::harness::{Library, Project, fingerprint, installed, readelf, tool};

#[test]
fn a_dependency_sees_what_it_needs_and_nothing_else() {
    let project = Project::with(&with_descriptions("base"), "");
    project.append(&with_descriptions("aside").pinned(&project));
    let middle = with_descriptions("middle")
        .returning("#include <base/base.h>", "base_value() + 10")
        .cmake("find_package(base REQUIRED)\ntarget_link_libraries(middle PRIVATE base::base)");
    project.append(&(middle.pinned(&project) + "needs = [\"base\"]\n"));
    let top = Library::new("top").returning("#include <middle/middle.h>", "middle_value() + 100").cmake(
        "find_package(PkgConfig REQUIRED)\npkg_check_modules(MIDDLE REQUIRED middle)\ntarget_link_libraries(top PRIVATE middle)\n\
         find_package(aside QUIET)\npkg_check_modules(ASIDE aside)\n\
         if(aside_FOUND OR ASIDE_FOUND OR NOT EXISTS ${ROOT}/lib/libbase.so)\n  message(FATAL_ERROR leak)\nendif()",
    );
    project.run("deps aside").ok();
    project.append(
        &(top.pinned(&project)
            + "needs = [\"middle\"]\ncmake.defines.ROOT = \"{deps.middle.root}\"\n"),
    );
    project.run("deps").ok();
    assert_eq!(project.evaluate("top", "top_value()"), "111");
}

#[test]
fn make_is_used_where_there_is_no_ninja() {
    let project = Project::demo("");
    let script = "mkdir ../bin && ln -s /usr/bin/* ../bin && rm ../bin/ninja";
    tool(project.program("sh").args(["-c", script]));
    let without = |arguments: &str| {
        project.finish(project.command(arguments).env("PATH", project.top.join("bin")))
    };
    without("deps -v").ok().says("Unix Makefiles");
    assert_eq!(project.evaluate("demo", "demo_value()"), "1");
    assert_eq!(project.deps("").1, "generator changed: Unix Makefiles -> Ninja");

    std::fs::remove_file(project.top.join("bin/cmake")).unwrap();
    without("deps").fails().error(
        "
        error: demo 1.2.3: `cmake` is not installed, or not on PATH
        hint: install the package `cmake`",
    );
}

#[test]
fn a_project_for_cmake_2_builds_under_cmake_4() {
    let library = Library::new("demo")
        .edit("CMakeLists.txt", "VERSION 3.10", "VERSION 2.8")
        .cmake("if(CMAKE_VERSION VERSION_LESS 4)\n  message(FATAL_ERROR old)\nendif()");
    let project = Project::with(&library, "");
    let path = format!("{}:/usr/bin:/bin", installed("new-cmake").display());
    project.finish(project.command("deps").env("PATH", path)).ok();
    assert_eq!(project.evaluate("demo", "demo_value()"), "1");
}

#[test]
fn a_cross_build_uses_the_targets_tools_and_has_a_prefix_of_its_own() {
    let project = Project::demo("");
    project.run("deps").ok();
    let native = fingerprint(&project.prefix());
    project.run("deps --target aarch64-unknown-linux-gnu").ok();
    let library = project.path("target/third_party/aarch64-unknown-linux-gnu/lib/libdemo.so");
    assert!(
        readelf("-h", &library).contains("AArch64") && !readelf("-S", &library).contains(".symtab")
    );
    assert_eq!(fingerprint(&project.prefix()), native);
    project
        .run("deps --target x86_64-pc-windows-msvc")
        .exits(2)
        .error("
            error: invalid value 'x86_64-pc-windows-msvc' for '--target <TRIPLE>': target `x86_64-pc-windows-msvc` is not supported: underpin builds ELF libraries for Linux with glibc
              valid: [TRIPLE], aarch64-unknown-linux-gnu

            For more information, try '--help'.");
}

#[test]
fn a_terminal_gets_bars_and_a_pipe_gets_lines() {
    let project = Project::demo("");
    let piped = project.run("deps").ok().says("demo 1.2.3: configure\ndemo 1.2.3: compile\n");
    assert!(!piped.stderr.contains('\x1b') && piped.stdout.is_empty());

    project.append("cflags = [\"-DAGAIN\"]\n");
    let line = format!("stty cols 80 rows 24; {} deps", crate::harness::UNDERPIN);
    let mut script: Command = project.program("script");
    let shown = tool(
        script
            .args(["-qec", &line, "/dev/null"])
            .env("TERM", "xterm")
            .stdin(std::process::Stdio::null()),
    );
    assert!(shown.contains("\x1b[2K") && shown.contains("demo 1.2.3: configure"), "{shown}");
}
