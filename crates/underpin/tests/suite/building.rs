//! How CMake is driven: the environment, what a dependency sees, generators, and failures.

use std::process::Command;

use crate::harness::{Library, Project, fingerprint, installed, readelf, tool};
use crate::prefix::with_descriptions;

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
fn the_callers_environment_does_not_reach_the_build() {
    let library = Library::new("demo").cmake("if(DEFINED ENV{SECRET} OR DEFINED ENV{CMAKE_PREFIX_PATH})\n  message(FATAL_ERROR leak)\nendif()");
    let project = Project::with(&library, "");
    let stray = [
        ("SECRET", "1"),
        ("CFLAGS", "-fno-such-flag"),
        ("LDFLAGS", "-lnone"),
        ("CMAKE_PREFIX_PATH", "/opt"),
        ("DESTDIR", "/none"),
    ];
    project.finish(project.command("deps").envs(stray)).ok();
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
fn flags_and_defines_stay_text() {
    let text = r#"a b; $(touch pwned) `x` #1 'q' \\ $HOME"#;
    let library = Library::new("demo")
        .returning(&format!("#include <string.h>\n#define WANTED \"{text}\""), "!strcmp(TEXT, WANTED)")
        .cmake("file(WRITE ${CMAKE_BINARY_DIR}/seen \"${VALUE}\")\ninstall(FILES ${CMAKE_BINARY_DIR}/seen DESTINATION share)");
    let project = Project::with(
        &library,
        &format!(
            "cflags = ['''-DTEXT=\"{text}\"''']\ncmake.defines.VALUE = '''{text} ${{X}} {{{{version}}}}'''\n"
        ),
    );
    project.run("deps").ok();
    assert_eq!(project.evaluate("demo", "demo_value()"), "1");
    assert_eq!(
        project.read(project.prefix().join("share/seen")),
        format!("{text} ${{X}} {{version}}")
    );
}

#[test]
fn a_failed_compile_shows_the_step_the_first_errors_and_the_log() {
    let project = Project::with(&Library::new("demo").returning("", "undeclared"), "");
    let run = project.run("deps").fails().error(
        "
        error: demo 1.2.3: the compile step failed (exit status: 1)
          demo.c:5:[..]: error: [..]undeclared[..]
          [..]return undeclared;
          [..]^[..]
          ...
          log: [CACHE]/v1/logs/demo-[..].log
        hint: `underpin shell demo` opens the build folder with this step's environment",
    );
    let log = run
        .stderr
        .lines()
        .nth_back(1)
        .unwrap()
        .replace("  log: [CACHE]", project.cache.to_str().unwrap());
    assert!(project.read(log).contains("-fstack-protector-all"));
}

#[test]
fn a_failed_configure_shows_cmakes_error_and_names_a_missing_tool() {
    let library = Library::new("demo").cmake("set(CMAKE_FIND_ROOT_PATH /none)\nset(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM ONLY)\nfind_package(BISON REQUIRED)");
    let run = Project::with(&library, "").run("deps").fails();
    run.error(
        "
        error: demo 1.2.3: the configure step failed (exit status: 1)
          CMake Error at [..]
            Could NOT find BISON (missing: BISON [..]
          ...
          log: [CACHE]/v1/logs/demo-[..].log
        hint: install the package `bison`
        hint: `underpin shell demo` opens the build folder with this step's environment",
    );
}

#[test]
fn subdir_names_a_project_below_the_root() {
    let project = Project::new();
    Library::new("demo").write(&project, "source/build/cmake");
    project.manifest("[deps.demo]\npath = \"source\"\n");
    project.run("deps").fails().error(
        r#"
        error: demo: the source has no CMakeLists.txt
        hint: it has build/cmake/CMakeLists.txt: set `subdir = "build/cmake"`"#,
    );
    project.append("subdir = \"build/cmake\"\n").run("deps").ok();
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

#[test]
fn a_program_that_the_build_runs_loads_what_the_dependency_needs_even_with_odd_flags() {
    let library = Library::new("demo").file("tool.c", "#include <base/base.h>\nint main(void) { return base_value() - 1; }\n").cmake(
        "find_package(base REQUIRED)\nadd_executable(tool tool.c)\ntarget_link_libraries(tool base::base)\n\
         add_custom_target(run ALL tool)\nfind_library(IN_MULTIARCH m REQUIRED)",
    );
    let project = Project::with(&library, "needs = [\"base\"]\ncflags = [\"-DTEXT=a b\"]\n");
    project.append(&with_descriptions("base").pinned(&project)).run("deps").ok();
}
