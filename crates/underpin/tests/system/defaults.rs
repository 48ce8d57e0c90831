//! No feature turns itself on because the host has a library, here zlib.

use crate::fixtures::building::names_in;
use crate::harness::{Library, Project, readelf};

fn optional_zlib() -> Library {
    Library::new("demo").returning(
        "#ifdef HAVE_LIBZ\n#include <zlib.h>\n#define VALUE (zlibVersion() != 0)\n#else\n#define VALUE 0\n#endif",
        "VALUE",
    )
}

fn cmake(search: &str) -> Library {
    optional_zlib().cmake(&format!(
        "{search}\nif(ZLIB_FOUND)\ntarget_compile_definitions(demo PRIVATE HAVE_LIBZ)\ntarget_link_libraries(demo PRIVATE z)\nendif()"
    ))
}

#[test]
fn a_host_library_is_found_only_when_the_manifest_allows_it() {
    let other = || optional_zlib().without("CMakeLists.txt");
    for library in [
        cmake("find_package(ZLIB)"),
        cmake("find_package(PkgConfig)\npkg_check_modules(ZLIB zlib)"),
        cmake("include(CheckLibraryExists)\ncheck_library_exists(z zlibVersion \"\" ZLIB_FOUND)"),
        other().file(
            "meson.build",
            "project('demo', 'c')\nz = dependency('zlib', required: false)\n\
             library('demo', 'demo.c', include_directories: 'include', c_args: z.found() ? ['-DHAVE_LIBZ'] : [], dependencies: z, install: true)\n",
        ),
        other()
            .file("configure.ac", "AC_INIT([demo], [1])\nAM_INIT_AUTOMAKE\nAC_PROG_CC\nLT_INIT\nAC_CHECK_LIB([z], [zlibVersion])\nAC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n")
            .file("Makefile.am", "lib_LTLIBRARIES = libdemo.la\nlibdemo_la_SOURCES = demo.c\nAM_CPPFLAGS = -I$(srcdir)/include\n"),
        other().file(
            "Makefile",
            "Z := $(shell echo 'int main(void) {}' | $(CC) -xc - -lz -o probe && echo -DHAVE_LIBZ -lz)\n\
             libdemo.so:\n\t$(CC) -shared -Iinclude demo.c $(Z) -o $@\n",
        ),
    ] {
        let project = Project::with(&library, "");
        let links_zlib = || {
            project.run("deps").ok();
            readelf("-d", &project.prefix().join("lib/libdemo.so")).contains("libz.so")
        };
        assert!(!links_zlib());
        project.append("system-libs = [\"libz.so.1\"]\n");
        assert!(links_zlib());
    }
}

#[test]
fn meson_options_of_each_type_take_the_manifests_values_and_the_defaults() {
    let options = "option('trace', type: 'feature', value: 'auto')\noption('tests', type: 'feature', value: 'enabled')\n\
                   option('mode', type: 'combo', choices: ['no', 'yes'])\n";
    let build = "project('demo', 'c')\nassert(get_option('trace').enabled() and get_option('tests').disabled() and get_option('mode') == 'yes')\n\
                 library('demo', 'demo.c', include_directories: 'include', dependencies: dependency('base'), install: true)\nexecutable('unused', 'broken.c')\n";
    let library = Library::new("demo")
        .without("CMakeLists.txt")
        .file("meson.build", build)
        .file("meson_options.txt", options)
        .file("broken.c", "#error it is not installed\n");
    let project = Project::with(
        &library,
        "needs = [\"base\"]\nmeson.options = { trace = true, mode = true }\n",
    );
    let base = Library::new("base").cmake(
        "install(EXPORT base FILE baseConfig.cmake NAMESPACE base:: DESTINATION lib/cmake/base)",
    );
    project.append(&base.pinned(&project)).run("deps").ok();
    assert!(names_in(&project, "lib").contains("libdemo.so"));
    project.run("explain demo").ok().prints("underpin chose: tests=disabled");
    project.run("deps --target aarch64-unknown-linux-gnu").ok();
}

#[test]
fn a_git_clone_in_a_build_fails_at_once() {
    let project = Project::new();
    project.write("native/empty.h", "").manifest(
        "[deps.demo]\npath = \"native\"\nscript.steps = [[\"git\", \"clone\", \"git://127.0.0.1:1/extra\"]]\n",
    );
    project.run("deps").fails().error(
        "
        error: demo: the script step failed (exit status: 1)
          ...
          it tried to connect to 127.0.0.1
          log: [CACHE]/v1/logs/demo-[..].log
        hint: builds must not download: add what it wanted as a dependency, with `url` and `sha256`, and list that in `needs`; or turn the feature off in `script.steps`
        hint: `underpin shell demo` opens the build folder with this step's environment",
    );
}

#[test]
fn autoconf_without_automake_builds_in_the_source() {
    let library = Library::new("demo")
        .without("CMakeLists.txt")
        .file("configure.ac", "AC_INIT([demo], [1])\nAC_PROG_CC\nAC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n")
        .file("Makefile.in", "libdemo.so: demo.c\n\t@CC@ -shared -Iinclude demo.c -o $@\ninstall:\n\tinstall -D libdemo.so -t $(DSTROOT)@prefix@/lib\n");
    let project = Project::with(&library, "");
    project.run("deps").ok();
    assert_eq!(names_in(&project, "lib"), "libdemo.so");
}
