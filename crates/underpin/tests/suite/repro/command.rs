//! `repro`: what it catches, and how it names a difference.

use std::path::Path;

use crate::fixtures::repro::leftovers;
use crate::harness::{Library, Project};

#[test]
fn a_difference_is_named_by_file_section_and_string() {
    let library = Library::new("demo")
        .returning("const char stamp[] = \"built at \" STAMP;", "1")
        .cmake(
            r#"execute_process(COMMAND date +%s OUTPUT_VARIABLE now OUTPUT_STRIP_TRAILING_WHITESPACE)
            add_compile_definitions(STAMP="${now}")
            add_library(fixed STATIC demo.c)
            target_include_directories(fixed PRIVATE include)
            file(WRITE ${CMAKE_BINARY_DIR}/notes "same\nmade ${now}\n")
            install(TARGETS fixed)
            install(FILES ${CMAKE_BINARY_DIR}/notes DESTINATION share)
            install(FILES LICENSE DESTINATION share RENAME only-${now})"#,
        );
    let project = Project::with(&library, "");
    let run = project.run("repro -q --json").fails().error(
        "
        error: not reproducible: the two builds differ in 5 of [..] files
          prefix/lib/libdemo.so.1.2.3
            section .rodata
              first:  built at [..]
              second: built at [..]
          prefix/lib/libfixed.a
            member demo.c.o, section .rodata
              first:  built at [..]
              second: built at [..]
          prefix/share/notes
            line 2
              first:  made [..]
              second: made [..]
          prefix/share/only-[..]
            entry
              first:  a file
              second: missing
          prefix/share/only-[..]
            entry
              first:  missing
              second: a file
        hint: both results are kept: compare [..]/first with [..]/second",
    );
    let json = run.json();
    for (index, side) in ["first", "second"].into_iter().enumerate() {
        let notes = Path::new(json["kept"][index].as_str().unwrap()).join("prefix/share/notes");
        let line = json["differences"][2]["findings"][0][side].as_str().unwrap();
        assert_eq!(project.read(notes), format!("same\n{line}\n"));
    }
}

#[test]
fn a_number_in_the_code_is_named_by_section_and_offset() {
    let library = Library::new("demo").returning("", "LENGTH").cmake(
        "string(LENGTH ${CMAKE_BINARY_DIR} length)\nadd_compile_definitions(LENGTH=${length})",
    );
    Project::with(&library, "")
        .run("repro")
        .fails()
        .error("
            error: not reproducible: the two builds differ in 1 of 8 files
              prefix/lib/libdemo.so.1.2.3
                section .text, at byte [..]
                  first:  [..]
                  second: [..]
            hint: both results are kept: compare [TOP]/tmp/underpin-repro-[..]/first with [TOP]/tmp/underpin-repro-[..]/second");
}

#[test]
fn a_failed_build_is_no_verdict_and_its_log_is_kept() {
    let project = Project::with(&Library::new("demo").cmake("message(FATAL_ERROR broken)"), "");
    let run = project.run("repro --in-place -j1").fails().error(
        "
        error: demo 1.2.3: the configure step failed (exit status: 1)
          CMake Error at CMakeLists.txt:8 (message):
            broken
          log: [TOP]/tmp/underpin-repro-[..]/a/cache/v1/logs/demo-[..].log
        hint: `underpin shell demo` opens the build folder with this step's environment
        error: the first build: failed (exit status: 1)
          its files are kept in [TOP]/tmp/underpin-repro-[..]",
    );
    run.says("not varied: checkout path: --in-place was given")
        .says("not varied: job count")
        .never_says("reproducible");
    assert_eq!(leftovers(&project), 1);
    project.run("repro nope").exits(2).error(
        "
        error: unknown dependency `nope`
          valid: demo",
    );
}
