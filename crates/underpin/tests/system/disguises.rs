//! Sources and archives that are not what they seem.

use crate::harness::{Library, Project, readelf};

const POINTER: &str = "version https://git-lfs.github.com/spec/v1\n\
    oid sha256:4d7a214614ab2935c943f9e0ff69d22eadbb8f32b1258daaa5e2ca24d17e2393\nsize 12345\n";

fn with_file(name: &str, text: &str) -> Library {
    Library::new("demo").without("CMakeLists.txt").file(name, text)
}

#[test]
fn an_lfs_pointer_is_refused_wherever_the_build_puts_it_and_ignored_if_unused() {
    let library = || Library::new("demo").file("data/table.a", POINTER);
    Project::with(&library(), "").run("deps").ok();
    let embedded = "asm(\".section .rodata\\n.incbin \\\"table.a\\\"\\n.text\");";
    for library in [
        library().cmake("install(FILES data/table.a DESTINATION share)"),
        library().cmake("target_link_libraries(demo PRIVATE ${CMAKE_SOURCE_DIR}/data/table.a)"),
        library()
            .returning(embedded, "1")
            .cmake("target_compile_options(demo PRIVATE -Wa,-I${CMAKE_SOURCE_DIR}/data)"),
    ] {
        let project = Project::with(&library, "");
        project.run("deps").fails().says("table.a is a Git LFS pointer").says("git lfs pull");
        assert!(project.store().is_empty());
    }
}

#[test]
fn a_missing_submodule_is_named_only_when_the_build_wants_it() {
    let library =
        || Library::new("demo").file(".gitmodules", "[submodule \"fmt\"]\n\tpath = ext/fmt\n");
    Project::with(&library().cmake("add_subdirectory(ext/fmt)"), "").run("deps").fails().error(
        "
        error: demo 1.2.3: the source lacks its submodule ext/fmt
          the configure step failed (exit status: 1)
          ...
        hint: a forge's archive has no submodules: use a `git` source, or a release tarball
        hint: `underpin shell demo` opens the build folder with this step's environment",
    );
    let project = Project::new();
    library().returning("#include <fmt/core.h>", "1").write(&project, "demo");
    project
        .manifest("[deps.demo]\npath = \"demo\"\n")
        .run("deps")
        .fails()
        .says("git submodule update");
    let other_error = library().cmake("message(FATAL_ERROR \"fmt is too slow\")");
    Project::with(&other_error, "").run("deps").fails().never_says("submodule");
}

#[test]
fn a_script_with_crlf_is_named() {
    for (library, script) in [
        (with_file("configure", "#!/bin/sh\r\ntouch Makefile\r\n"), "configure"),
        (
            with_file("Makefile", "all:\n\tchmod +x gen && ./gen\n")
                .file("gen", "#!/usr/bin/env sh\r\ntrue\r\n")
                .file("ci/unused.sh", "true\r\n"),
            "gen",
        ),
    ] {
        let run = Project::with(&library, "").run("deps").fails();
        run.says(&format!("the script {script} has CRLF line endings")).never_says("install that");
    }
}

#[test]
fn a_thin_archive_becomes_a_real_one() {
    let makefile = "out/libdemo.a: demo.c\n\tmkdir out && $(CC) -Iinclude -c demo.c && $(AR) rcsT $@ demo.o\n\
        install:\n\tinstall -D out/libdemo.a -t $(DESTDIR)$(PREFIX)/lib\n\tcp -r include $(DESTDIR)$(PREFIX)\n";
    let meson = "project('demo', 'c')\nlibrary('demo', 'demo.c', include_directories: 'include')\n";
    for library in [with_file("Makefile", makefile), with_file("meson.build", meson)] {
        let project = Project::with(&library, "linkage = \"static\"\n");
        project.run("deps").ok();
        project.run("cache gc --max-size 0").ok();
        assert_eq!(project.evaluate("demo", "demo_value()"), "1");
        assert!(!readelf("-S", &project.prefix().join("lib/libdemo.a")).contains(".debug_info"));
    }
}

#[test]
fn meson_takes_a_bundled_copy_only_of_what_is_not_in_needs() {
    let zip = Library::new("zip").without("CMakeLists.txt").file(
        "meson.build",
        "project('zip', 'c', version: '1')\n\
         import('pkgconfig').generate(library('zip', 'zip.c', include_directories: 'include', install: true))\n",
    );
    for wanted in [
        "dependency('zip', version: '>=2', fallback: ['copy', 'dep'])",
        "subproject('zip').get_variable('dep')",
    ] {
        let bundled = "project('zip', version: '2')\ndep = declare_dependency()\n";
        let build = format!(
            "project('demo', 'c')\nlibrary('demo', 'demo.c', include_directories: 'include', dependencies: {wanted}, install: true)\n"
        );
        let demo = with_file("meson.build", &build)
            .file("subprojects/copy/meson.build", bundled)
            .file("subprojects/zip/meson.build", bundled);
        let project = Project::with(&demo, "");
        project.run("deps").ok();
        project.append(&format!("needs = [\"zip\"]\n{}", zip.pinned(&project)));
        project
            .run("deps")
            .fails()
            .says("Meson takes its bundled copy of zip, although zip is among its needs");
    }
}

#[test]
fn a_wrap_that_would_download_is_named() {
    let library = with_file("meson.build", "project('demo', 'c')\nsubproject('hash')\n").file(
        "subprojects/hash.wrap",
        "[wrap-file]\ndirectory = hash-1\nsource_url = http://127.0.0.1:1/h.tar\nsource_filename = h.tar\nsource_hash = 0\n",
    );
    let run = Project::with(&library, "").run("deps").fails();
    run.says("Meson would download the source of a wrap: subprojects/hash.wrap");
}
