//! A feature that is on stays on, and the error for its missing library says what to do.

use crate::harness::{Library, Project, tool};

fn other(name: &str, text: &str) -> Library {
    Library::new("demo").without("CMakeLists.txt").file(name, text)
}

fn guarded(option: &str, search: &str) -> Library {
    Library::new("demo")
        .cmake(&format!("option({option} \"\" ON)\nif({option})\n{search}\nendif()"))
}

#[test]
fn a_missing_library_fails_the_run_and_the_named_option_mends_it() {
    let meson = "project('demo', 'c')\ndependency('zlib', required: get_option('packing'))\n\
        library('demo', 'demo.c', include_directories: 'include', install: true)\n";
    let autoconf = "AC_INIT([demo], [1])\nAC_PROG_CC\nAC_ARG_WITH([ssl], [AS_HELP_STRING([--with-ssl], [TLS])])\n\
        AS_IF([test \"$with_ssl\" != no], [AC_CHECK_LIB([ssl], [SSL_new], [], [AC_MSG_ERROR([TLS is needed])])])\n\
        AC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n";
    let link = "libdemo.so:\n\t$(CC) -shared -Iinclude demo.c $(LIBS_$(ZLIB)) -o $@\ninstall:\n";
    let unless_found =
        "find_package(ZLIB)\nif(NOT ZLIB_FOUND)\nmessage(FATAL_ERROR \"Install zlib.\")\nendif()";
    for (library, name, setting) in [
        (
            guarded("WITH_ZLIB", "find_package(ZLIB REQUIRED)"),
            "ZLIB",
            "cmake.defines.WITH_ZLIB = false",
        ),
        (guarded("DEMO_PACKING", unless_found), "ZLIB", "cmake.defines.DEMO_PACKING = false"),
        (
            other("meson.build", meson).file(
                "meson_options.txt",
                "option('packing', type: 'feature', value: 'enabled')\n",
            ),
            "zlib",
            "meson.options.packing = false",
        ),
        (
            other("configure.ac", autoconf).file("Makefile.in", link),
            "ssl",
            "autotools.args = [\"--without-ssl\"]",
        ),
        (
            other("Makefile", &format!("ZLIB = yes\nLIBS_yes = -lzlib\n{link}")),
            "zlib",
            "make.vars.ZLIB = \"no\"",
        ),
    ] {
        let project = Project::with(&library, "");
        let named = setting.split(['[', ']']).nth(1).unwrap_or(setting);
        project
            .run("deps")
            .fails()
            .says(&format!(
                "hint: to build with {name}, make it a dependency and list that in `needs`"
            ))
            .says(&format!("hint: to build without {name}, "))
            .says(&format!("`{named}`"));
        project.append(&format!("{setting}\n")).run("deps").ok();
    }
}

#[test]
fn a_feature_that_the_project_drops_by_itself_is_named() {
    let project = Project::with(&guarded("WITH_ZLIB", "find_package(ZLIB)"), "");
    project
        .run("deps")
        .ok()
        .says("has not found ZLIB, and builds without it")
        .says("WITH_ZLIB = false");
    project.append("system-libs = [\"libz.so.1\"]\n").run("deps").ok().never_says("warning");
}

#[test]
fn a_probe_that_failed_harmlessly_is_not_blamed() {
    let library = guarded("WITH_ZLIB", "find_package(ZLIB)").cmake(
        "find_package(Early)\nadd_subdirectory(absent)\nfind_package(Late)\nfind_package(PNG)",
    );
    let run = Project::with(&library, "").run("deps").fails();
    run.says("\"absent\"")
        .never_says("ZLIB")
        .never_says("Early")
        .never_says("Late")
        .never_says("`needs`");
}

#[test]
fn what_the_manifest_has_is_not_advised() {
    let project = Project::with(
        &Library::new("demo").cmake("find_package(Base 9 REQUIRED)"),
        "needs = [\"base\"]\n",
    );
    project.append(&Library::new("base").pinned(&project));
    project.run("deps").fails().says("base is in `needs`, but").never_says("list that in");

    let twice = Library::new("demo")
        .file("again.c", "int demo_value = 1;\n")
        .cmake("target_sources(demo PRIVATE again.c)");
    let project = Project::with(&twice, "");
    project.run("deps").fails().says("may need `cflags = [\"-fcommon\"]`");
    project.append("cflags = [\"-fcommon\"]\n").run("deps").fails().never_says("may need");
}

#[test]
fn a_program_is_to_be_installed_only_if_the_host_lacks_it() {
    let confined = "set(CMAKE_FIND_ROOT_PATH /none)\nset(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM ONLY)\nfind_package(BISON REQUIRED)";
    let project = Project::with(&guarded("DEMO_PARSER", confined), "");
    project.run("deps").fails().says("DEMO_PARSER = false").never_says("install the package");
    tool(
        project
            .program("sh")
            .args(["-c", "mkdir ../bin && ln -s /usr/bin/* ../bin && rm ../bin/bison"]),
    );
    let run = project.finish(project.command("deps").env("PATH", project.top.join("bin")));
    run.fails().says("hint: install the package `bison`");
}
