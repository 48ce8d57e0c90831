//! How CMake is driven: the environment, flags, and failures.

use crate::fixtures::prefix::with_descriptions;
use crate::harness::{Library, Project};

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
fn subdir_names_a_project_below_the_root() {
    let project = Project::new();
    Library::new("demo").write(&project, "source/build/cmake");
    project.manifest("[deps.demo]\npath = \"source\"\n");
    Library::new("other").write(&project, "source");
    project.append("subdir = \"build/cmake\"\n").run("deps").ok();
    assert_eq!(project.evaluate("demo", "demo_value()"), "1");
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
