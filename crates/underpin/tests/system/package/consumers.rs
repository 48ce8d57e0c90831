//! Building against an unpacked package, with CMake and with pkg-config.

use std::path::Path;

use super::judges::find_package;
use crate::fixtures::package::{PROJECT, names_in, run_alone, unpacked};
use crate::harness::{Library, Project, tool};

fn program(library: &str) -> String {
    format!(
        "#include <stdio.h>\n#include <{library}/{library}.h>\nint main(void) {{ printf(\"%d\", {library}_value()); }}\n"
    )
}

/// Builds and runs a program with the flags of `library`'s .pc file in `folder`.
fn by_pkg_config(project: &Project, folder: &Path, library: &str) -> String {
    project.write("main.c", program(library));
    let script = "eval \"cc main.c -o main $(pkg-config --cflags --libs $0)\" && \
                  eval \"set -- $(pkg-config --libs-only-L $0)\" && LD_LIBRARY_PATH=${1#-L} ./main";
    tool(project.program("sh").args(["-c", script, library]).env("PKG_CONFIG_LIBDIR", folder))
}

#[test]
fn a_bundle_is_found_by_the_projects_name_and_by_the_dependencys() {
    let project = Project::demo(PROJECT);
    project.append(
        "[bundle.sdk]\ndir = \"the sdk\"\n\
         files = [{ from = \"lib/libdemo.so.*\", to = \"lib64\" }, { from = \"include/*\", to = \"inc\" }]\n",
    );
    let root = unpacked(&project, "");
    for (request, target) in [("demo 1.1", "demo::demo"), ("acme 1.0.0 EXACT", "acme::acme")] {
        assert_eq!(
            run_alone(&find_package(&project, &root, request, target, &program("demo"))),
            "1"
        );
    }
    assert_eq!(by_pkg_config(&project, &root.join("share/pkgconfig"), "demo"), "1");

    let requests =
        ["", "1", "1.2.3", "1.3", "0.9", "2", "1...<2", "1...1.2.3", "1...<1.2.3", "1.2 EXACT"];
    let finds = requests.map(|request| {
        format!("unset(demo_DIR CACHE)\nfind_package(demo {request} CONFIG QUIET)\nstring(APPEND found ${{demo_FOUND}})\n")
    });
    let lists = format!(
        "cmake_minimum_required(VERSION 3.19)\nproject(versions NONE)\n{}message(STATUS \"found ${{found}}\")\n",
        finds.concat()
    );
    project.write("versions/CMakeLists.txt", lists);
    let mut cmake = project.program("cmake");
    cmake.args(["-Sversions", "-Bversions/build"]).env("CMAKE_PREFIX_PATH", &root);
    project.finish(&mut cmake).ok().prints("found 1110001100");
}

#[test]
fn static_libraries_bring_what_they_call_and_upstreams_own_config_is_kept() {
    let base = Library::new("base")
        .edit("CMakeLists.txt", "add_library(base", "add_library(base STATIC")
        .cmake("install(EXPORT base NAMESPACE upstream:: FILE base-config.cmake DESTINATION lib/cmake/base)");
    let demo = Library::new("demo")
        .edit("CMakeLists.txt", "add_library(demo", "enable_language(CXX)\nadd_library(demo STATIC text.cpp")
        .file("text.cpp", "#include <string>\nextern \"C\" int length(int n) { return std::string(n * 40, 'x').size(); }\n")
        .returning("int base_value(void), length(int);", "length(base_value())");
    let project = Project::with(&demo, "needs = [\"base\"]\n");
    project.append(&base.pinned(&project));
    let root = unpacked(&project, "");
    assert_eq!(
        run_alone(&find_package(&project, &root, "demo", "demo::demo", &program("demo"))),
        "40"
    );
    assert_eq!(by_pkg_config(&project, &root.join("lib/pkgconfig"), "demo"), "40");
    assert!(!names_in(&root.join("lib/cmake/base")).contains(&"baseConfig.cmake".to_owned()));
    assert_eq!(
        run_alone(&find_package(&project, &root, "base", "upstream::base", &program("base"))),
        "1"
    );
}

#[test]
fn a_description_has_the_defines_and_folders_that_the_library_asks_for() {
    let demo = Library::new("demo")
        .file("include/demo/demo.h", "#include <inner.h>\nint demo_value(void);\n")
        .file("include/demo/inner.h", "#if WIDE != 1\n#error\n#endif\n")
        .cmake("target_compile_definitions(demo PUBLIC WIDE=1)\ntarget_include_directories(demo PUBLIC $<BUILD_INTERFACE:${CMAKE_SOURCE_DIR}/include/demo> $<INSTALL_INTERFACE:include/demo>)")
        .cmake("install(EXPORT demo FILE demoConfig.cmake DESTINATION lib/cmake/demo)");
    let project = Project::with(&demo, PROJECT);
    let root = unpacked(&project, "");
    assert_eq!(by_pkg_config(&project, &root.join("lib/pkgconfig"), "demo"), "1");
    let built = find_package(&project, &root, "acme", "acme::acme", &program("demo"));
    assert_eq!(run_alone(&built), "1");
}
