//! The audit, with deliberately weak libraries. readelf confirms that each one is weak in that way.

use crate::fixtures::audit::{LIBRARY, copying, linked_with, relinking, weak};
use crate::harness::{Library, Project, readelf};

#[test]
fn an_executable_stack() {
    let cause = "its stack is executable: linked with -z execstack, or assembly lacks a .note.GNU-stack section";
    let (_project, file) = weak(&linked_with("-Wl,-z,execstack"), LIBRARY, "noexecstack", cause);
    assert!(
        readelf("-l", &file).lines().any(|line| line.contains("GNU_STACK") && line.contains("RWE"))
    );
}

#[test]
fn a_protection_that_is_off_is_caught_also_in_one_file_or_an_archive() {
    let library = copying()
        .file("fast.c", "int fast(void) { return 2; }\n")
        .cmake("add_library(fast STATIC fast.c)\ntarget_compile_options(fast PRIVATE -fno-stack-protector)\ninstall(TARGETS fast)")
        .cmake("target_link_libraries(demo PRIVATE -Wl,--whole-archive fast -Wl,--no-whole-archive)");
    let run = Project::with(&library, "").run("deps").fails();
    run.error(r#"
        error: demo 1.2.3: the audit failed
          lib/libdemo.so.1.2.3: stack-protector: fast.c was compiled with -fno-stack-protector: the project turns the protection off
          lib/libfast.a: stack-protector: fast.c was compiled with -fno-stack-protector: the project turns the protection off
        hint: fix the cause, force it with `cflags = ["-fstack-protector-all"]`, or accept it in `[deps.demo]` with `waive.stack-protector = "the reason"`"#);
}

#[test]
fn an_honest_project_is_not_accused() {
    let library = Library::new("demo").file("bench.c", "int main(void) { return 0; }\n").cmake(
        "target_compile_options(demo PRIVATE -fstack-protector-strong)\n\
         add_executable(bench bench.c demo.c)\ntarget_include_directories(bench PRIVATE include)\n\
         target_compile_options(bench PRIVATE -fno-stack-protector -U_FORTIFY_SOURCE)",
    );
    let project = Project::with(&library, "");
    project.run("deps").ok();
    assert!(!readelf("--dyn-syms", &project.prefix().join(LIBRARY)).contains("_chk"));
    assert!(!project.run("audit").ok().stdout.contains("? stack-protector"));
}

#[test]
fn an_absolute_runpath() {
    let library = copying().cmake(&relinking("demo", "-Wl,-soname,libdemo.so.1,-rpath,/opt/lib"));
    let cause =
        "its RUNPATH entry /opt/lib is not relative to $ORIGIN: the link passes its own -rpath";
    let (_project, file) = weak(&library, LIBRARY, "runpath", cause);
    assert!(readelf("-d", &file).contains("[$ORIGIN:/opt/lib]"));
}

#[test]
fn a_dangling_link() {
    let library = copying().cmake("file(CREATE_LINK gone.so ${CMAKE_BINARY_DIR}/libold.so SYMBOLIC)\ninstall(FILES ${CMAKE_BINARY_DIR}/libold.so DESTINATION lib)");
    let cause = "it points at gone.so, which is not there";
    let (_project, link) = weak(&library, "lib/libold.so", "links", cause);
    assert!(link.is_symlink() && !link.exists());
}

#[test]
fn a_build_path_in_a_binary_or_a_header() {
    let library = Library::new("demo")
        .returning("const char *where = WHERE;", "1")
        .cmake("target_compile_definitions(demo PRIVATE WHERE=\"${CMAKE_BINARY_DIR}\")");
    let cause = "it holds the path [CACHE]/v1/work/demo-[..]/build: the project writes a folder's name into its output";
    let (project, file) = weak(&library, LIBRARY, "paths", cause);
    assert!(readelf("-p.rodata", &file).contains(project.cache.to_str().unwrap()));
    let library = Library::new("demo").cmake("file(WRITE ${CMAKE_BINARY_DIR}/config.h \"// ${CMAKE_SOURCE_DIR}\")\ninstall(FILES ${CMAKE_BINARY_DIR}/config.h DESTINATION include)");
    let cause = "it holds the path [CACHE]/v1/work/demo-[..]/src: the project writes a folder's name into its output";
    weak(&library, "include/config.h", "paths", cause);
}

#[test]
fn max_glibc_names_the_symbols_that_exceed_it() {
    let library = Library::new("demo").returning("#include <unistd.h>", "getentropy(0, 0)");
    let project = Project::with(&library, "[audit]\nmax-glibc = \"2.25\"\n");
    project.run("deps").ok();
    assert!(
        readelf("--dyn-syms", &project.prefix().join(LIBRARY)).contains("getentropy@GLIBC_2.25")
    );
    project.replace("third_party.toml", "2.25", "2.17");
    project
        .run("audit")
        .fails()
        .prints("newer than one with glibc 2.17 for getentropy@GLIBC_2.25:");
    project.run("deps").fails().error(r#"
        error: demo 1.2.3: the audit failed
          lib/libdemo.so.1.2.3: max-glibc: it needs a system newer than one with glibc 2.17 for getentropy@GLIBC_2.25: pin that glibc in `[toolchain]`, or build on an older system
        hint: fix the cause, or accept it in `[deps.demo]` with `waive.max-glibc = "the reason"`"#);
}

#[test]
fn a_project_may_fortify_itself() {
    let library =
        copying().cmake("target_compile_options(demo PRIVATE -Werror -D_FORTIFY_SOURCE=2)");
    Project::with(&library, "").run("deps").ok();
}
