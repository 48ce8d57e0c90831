//! Choosing a builder, and the builders `script` and `none`.

use crate::fixtures::building::names_in;
use crate::harness::{Library, Project, readelf};

fn source(files: &[(&str, &str)], extra: &str) -> Project {
    let project = Project::new();
    for (path, content) in files {
        project.write(format!("native/{path}"), content);
    }
    project.manifest(&format!("[deps.demo]\npath = \"native\"\n{extra}"));
    project
}

#[test]
fn the_builder_and_its_folder_are_read_from_the_source() {
    let project = source(&[("tests/CMakeLists.txt", ""), ("Makefile", "")], "");
    Library::new("demo").write(&project, "native/build/cmake");
    project.run("deps").ok().says("demo: builds with CMake in build/cmake");
    assert_eq!(project.evaluate("demo", "demo_value()"), "1");
}

#[test]
fn a_source_that_leaves_the_choice_open_is_refused() {
    source(&[("a/meson.build", ""), ("b/meson.build", "")], "").run("deps").fails().error(
        "
        error: demo: the source has several builds
          a
          b
        hint: choose one with `subdir` in the manifest, or `--subdir` for `add`",
    );
    source(&[("demo.h", ""), ("code.c", "")], "").run("deps").fails().error(
        r#"
        error: demo: the source has no CMake, Meson or Autotools build, and no Makefile
        hint: name its folder with `subdir`, give its commands as `script.steps`, or set `builder = "none"` to take only its headers"#,
    );
}

#[test]
fn the_wrong_builder_is_answered_with_the_right_one() {
    let project = source(&[("sub/meson.build", "")], "builder = \"cmake\"\n");
    project.run("deps").fails().error(
        "
        error: demo: the source has no build files for cmake
        hint: it builds with Meson in sub, which underpin chooses if the entry has no `builder`, `subdir` or settings for a builder",
    );
    source(&[], "autotools.args = [\"CFLAGS=-O0\"]\n").run("deps").fails().error(
        r#"
        error: third_party.toml:3: underpin sets CFLAGS itself
          3 | autotools.args = ["CFLAGS=-O0"]
        hint: the manifest has `cc`, `cxx`, `cflags`, `cxxflags` and `ldflags`"#,
    );
}

#[test]
fn a_source_with_only_headers_installs_those() {
    let project = source(&[("one.h", ""), ("tests/helper.h", ""), ("README", "")], "");
    project.run("deps").ok().says("demo: has only headers");
    assert_eq!(names_in(&project, "include"), "one.h");
    let files = [("include/demo/Core", ""), ("CMakeLists.txt", "broken(")];
    let project = source(&files, "builder = \"none\"\n");
    project.run("deps").ok();
    assert_eq!(names_in(&project, "include/demo"), "Core");
}

#[test]
fn a_script_gets_the_wrapper_a_copy_of_the_source_and_its_words_as_they_are() {
    let build = "test \"$JOBS\" -ge 1 && gcc -shared -DVALUE=\"$1\" demo.c -o libdemo.so.1";
    let install = "install -D libdemo.so.1 -t $DESTDIR$PREFIX/lib && install -D demo.h -t $DESTDIR$PREFIX/include/demo";
    let project = source(
        &[
            ("demo.c", "int demo_value(void) { return VALUE; }"),
            ("demo.h", "int demo_value(void);"),
            ("build.sh", build),
            ("install.sh", install),
        ],
        "script.steps = [[\"sh\", \"build.sh\", \"2 * (1 | 2)\"], [\"sh\", \"install.sh\"]]\n",
    );
    project.run("deps").ok();
    assert_eq!(project.evaluate("demo", "demo_value()"), "6");
    let dynamic = readelf("-ds", &project.prefix().join("lib/libdemo.so.1"));
    assert!(dynamic.contains("BIND_NOW") && dynamic.contains("__stack_chk_fail"), "{dynamic}");
    assert!(!project.path("native/libdemo.so.1").exists());
    project.replace("third_party.toml", "[\"sh\", \"install.sh\"]", "[]");
    project.run("deps").fails().error(
        r#"
        error: third_party.toml:3: `script.steps` lists commands, each a program with its arguments: [["sh", "build.sh"]]
          3 | script.steps = [["sh", "build.sh", "2 * (1 | 2)"], []]"#,
    );
}
