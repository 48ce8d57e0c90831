//! What ordinary projects do, and what ordinary machines have.

use crate::fixtures::building::names_in;
use crate::harness::{Library, Project, sha256, tool};

fn with_base(demo: &Library, base: &Library) -> Project {
    let project = Project::with(demo, "needs = [\"base\"]\n");
    project.append(&base.pinned(&project));
    project
}

#[test]
fn a_project_may_export_the_include_folder_of_a_need() {
    let demo = Library::new("demo").cmake(
        "find_path(BASE base/base.h REQUIRED)\ntarget_include_directories(demo PUBLIC ${BASE})\n\
         install(EXPORT demo FILE demoConfig.cmake DESTINATION lib/cmake/demo)",
    );
    let project = with_base(&demo, &Library::new("base"));
    project.run("deps").ok();
    let config = project.read(project.prefix().join("lib/cmake/demo/demoConfig.cmake"));
    assert!(config.contains("${_IMPORT_PREFIX}/include") && !config.contains("needs"), "{config}");
}

#[test]
fn a_package_file_that_names_the_sources_headers_gets_the_installed_ones() {
    let library = Library::new("demo").cmake(
        "file(WRITE ${CMAKE_BINARY_DIR}/own.cmake ${CMAKE_SOURCE_DIR}/include)\n\
         install(FILES ${CMAKE_BINARY_DIR}/own.cmake DESTINATION lib)",
    );
    let project = Project::with(&library, "");
    project.run("deps").ok();
    assert_eq!(
        project.read(project.prefix().join("lib/own.cmake")),
        "${CMAKE_CURRENT_LIST_DIR}/../include"
    );
}

#[test]
fn a_config_script_names_the_prefix_that_it_lies_in() {
    let base = Library::new("base")
        .file("config.in", "#!/bin/sh\nprefix=@CMAKE_INSTALL_PREFIX@\necho \"-I$prefix/include/base\" '-L@CMAKE_INSTALL_PREFIX@/lib'\n")
        .cmake("configure_file(config.in base-config @ONLY)\ninstall(PROGRAMS ${CMAKE_BINARY_DIR}/base-config DESTINATION bin)");
    let demo = Library::new("demo").returning("#include <base.h>", "2").cmake(
        "execute_process(COMMAND base-config OUTPUT_VARIABLE flags OUTPUT_STRIP_TRAILING_WHITESPACE)\nset(CMAKE_C_FLAGS ${flags})",
    );
    let project = with_base(&demo, &base);
    project.run("deps").ok();
    let prefix = project.prefix().display().to_string();
    let flags = tool(&mut project.program(project.prefix().join("bin/base-config")));
    assert_eq!(flags, format!("-I{prefix}/include/base -L{prefix}/lib\n"));
}

#[test]
fn a_test_program_of_configure_runs_on_the_vendored_library() {
    let demo = Library::new("demo").cmake(
        "include(CheckCSourceRuns)\nset(CMAKE_REQUIRED_LIBRARIES base)\n\
         check_c_source_runs(\"#include <base/base.h>\\nint main(void) { return base_value() - 1; }\" RUNS)\n\
         if(NOT RUNS)\nmessage(FATAL_ERROR \"base does not run\")\nendif()",
    );
    with_base(&demo, &Library::new("base")).run("deps").ok();
}

#[test]
fn dependencies_may_install_the_same_file_or_each_its_own_index() {
    let with = |name: &str, text: &str| {
        Library::new(name).file("common.h", text).file("dir", name).cmake(
            "install(FILES common.h DESTINATION include)\ninstall(FILES dir DESTINATION share/info)",
        )
    };
    let project = with_base(&with("demo", "same"), &with("base", "same"));
    project.run("deps").ok();
    assert_eq!(names_in(&project, "include"), "base common.h demo");
    assert_eq!(project.deps("").0, "fresh");
    let project = with_base(&with("demo", "one"), &with("base", "another"));
    project.run("deps").fails().error(
        "
        error: base and demo both install include/common.h, with different content
        hint: leave it out of one of them, by naming its files in `[deps.NAME.install]`",
    );
    assert!(!project.prefix().exists());
}

#[test]
fn an_absolute_link_in_a_tarball_is_left_out() {
    let project = Project::new();
    Library::new("demo")
        .cmake("if(IS_SYMLINK ${CMAKE_SOURCE_DIR}/INSTALL)\nmessage(FATAL_ERROR linked)\nendif()")
        .write(&project, "demo");
    tool(
        project.program("sh").args(["-c", "ln -s /usr/share/INSTALL demo/ && tar czf d.tgz demo"]),
    );
    let hash = sha256(&project.path("d.tgz"));
    project
        .manifest(&format!("[deps.demo]\nversion = \"1\"\nurl = \"d.tgz\"\nsha256 = \"{hash}\"\n"));
    project.run("deps").ok();
}

#[test]
fn fetch_content_takes_an_archive_from_the_source() {
    let project = Project::new();
    Library::new("demo")
        .cmake("include(FetchContent)\nFetchContent_Declare(extra URL ${CMAKE_CURRENT_SOURCE_DIR}/extra.tar.gz)\nFetchContent_MakeAvailable(extra)")
        .write(&project, "demo");
    let extra = Library::new("extra").edit("CMakeLists.txt", "CMAKE_SOURCE", "PROJECT_SOURCE");
    std::fs::rename(extra.archive(&project), project.path("demo/extra.tar.gz")).unwrap();
    project.manifest("[deps.demo]\npath = \"demo\"\n").run("deps --offline").ok();
    assert_eq!(project.evaluate("extra", "extra_value()"), "1");
}

#[test]
fn a_path_below_the_install_prefix_in_a_binary_is_reported() {
    let library = Library::new("demo").returning("const char *plugins = PLUGINS;", "1").cmake(
        "target_compile_definitions(demo PRIVATE PLUGINS=\"${CMAKE_INSTALL_PREFIX}/lib/demo\")",
    );
    let project = Project::with(&library, "");
    let warning = "it has the path /_underpin/lib/demo compiled in, which exists nowhere";
    project.run("deps").ok().says(warning);
    project.run("audit").ok().prints(warning);
}

#[test]
fn a_define_reaches_cmake_as_it_is_written() {
    let library = Library::new("demo").cmake(
        "file(WRITE ${CMAKE_BINARY_DIR}/seen \"[${A}][${B}]\")\ninstall(FILES ${CMAKE_BINARY_DIR}/seen DESTINATION include)",
    );
    let project = Project::with(&library, "cmake.defines = { A = \"'/'\", B = \"> \" }\n");
    project.run("deps").ok();
    assert_eq!(project.read(project.prefix().join("include/seen")), "['/'][> ]");
}

#[test]
fn programs_that_start_only_with_the_users_variables_get_them() {
    let project = Project::demo("");
    let real = |name: &str| tool(project.program("sh").args(["-c", &format!("command -v {name}")]));
    let needing = |variable: &str, value: &str, name: &str| {
        let body = format!(
            "[ \"${variable}\" = '{value}' ] || exit 127\nexec {} \"$@\"",
            real(name).trim()
        );
        project.script(format!("../site/{name}"), &body)
    };
    let compiler = needing("LD_LIBRARY_PATH", "/site/lib", "cc");
    needing("PYTHONUSERBASE", &format!("{}/home/.local", project.top.display()), "cmake");
    let path = format!("{}:{}", compiler.parent().unwrap().display(), crate::search_path());
    let mut deps = project.command("deps");
    project.finish(deps.env("PATH", path).env("LD_LIBRARY_PATH", "/site/lib")).ok();
}

#[test]
fn a_failed_configure_names_the_keys_that_would_help() {
    let library = Library::new("demo").cmake("find_package(Absent CONFIG REQUIRED)");
    Project::with(&library, "").run("deps").fails().error(
        r#"
        error: demo 1.2.3: the configure step failed (exit status: 1)
          CMake Error at CMakeLists.txt:8 (find_package):
            Could not find a package configuration file provided by "Absent" [..]
            ...
          log: [CACHE]/v1/logs/demo-[..].log
        hint: to build with Absent, make it a dependency and list that in `needs`, or allow the host's in `system-libs`
        hint: if Absent is optional, turn it off in `cmake.defines`
        hint: `underpin shell demo` opens the build folder with this step's environment"#,
    );
}
