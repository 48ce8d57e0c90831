//! Reusing a build tree, and knowing when not to.

use crate::fixtures::incremental::{from_scratch, library};
use crate::harness::{Library, Project, fingerprint};

#[test]
fn a_changed_patch_recompiles_one_file_and_gives_the_bytes_of_a_clean_build() {
    let project = Project::with(&library(), "patches = [\"fix.patch\"]\n");
    project.write("fix.patch", Library::patch("1", "2")).run("deps").ok();
    let run = project
        .write("fix.patch", Library::patch("1", "3"))
        .run("deps -v")
        .ok()
        .never_says(": configure");
    assert_eq!(run.stderr.matches("Building C object").count(), 1, "{}", run.stderr);
    assert_eq!(fingerprint(&project.prefix()), from_scratch(&project));
    project.run("lock").ok().says("the cached build was incremental").says(": configure");

    project
        .append("incremental = false\n")
        .write("fix.patch", Library::patch("1", "4"))
        .run("deps")
        .ok()
        .says(": configure");
}

#[test]
fn a_corrected_source_goes_on_from_a_failed_compile() {
    let project = Project::demo("patches = [\"fix.patch\"]\n");
    project.write("fix.patch", Library::patch("1", "2")).run("deps").ok();
    project.write("fix.patch", Library::patch("1", "undeclared")).run("deps").fails().error(
        "
        error: demo 1.2.3: the recompile step failed (exit status: 1)
          demo.c:5:[..]: error: [..]undeclared[..]
          ...
          log: [CACHE]/v1/logs/demo-[..].log
        hint: `underpin shell demo` opens the build folder with this step's environment",
    );
    project.write("fix.patch", Library::patch("1", "3")).run("deps").ok().never_says(": configure");
    assert_eq!(fingerprint(&project.prefix()), from_scratch(&project));

    let first = Project::with(&library(), "patches = [\"fix.patch\"]\n");
    first.write("fix.patch", Library::patch("1", "undeclared")).run("deps").fails();
    first.run("log demo").ok().prints("undeclared");
    first.write("fix.patch", Library::patch("1", "3")).run("deps").ok().never_says(": configure");
    assert_eq!(fingerprint(&first.prefix()), from_scratch(&first));
}

#[test]
fn a_change_to_staging_or_the_audit_starts_from_the_finished_build() {
    let leaking = "file(WRITE ${CMAKE_BINARY_DIR}/where.h \"// ${CMAKE_BINARY_DIR}\")\ninstall(FILES ${CMAKE_BINARY_DIR}/where.h DESTINATION include)";
    let project = Project::with(&library().cmake(leaking), "");
    project.run("deps").fails().says("waive.paths");
    for line in [
        "waive.paths = \"a comment\"\n",
        "license-files = [\"notes.txt\"]\n",
        "install.libs = [\"demo\"]\n",
    ] {
        project.append(line).run("deps").ok().says("only staged again").never_says("compile");
    }
    assert_eq!(fingerprint(&project.prefix()), from_scratch(&project));
    project.run("lock").ok().never_says("compile");
    project.run("deps --rebuild demo").ok().says(": configure");

    // Nobody may have changed it since.
    project.run("shell demo -- true").ok();
    project.append("install.headers = [\"demo/*.h\"]\n").run("deps").ok().says(": configure");
}

/// `demo`'s header is also measured by a rule that does not declare it, and the watcher records no size, so no reuse can notice.
fn stale_project() -> Project {
    let project = Project::new();
    let copying = "add_custom_command(OUTPUT copy.h COMMAND stat -c \"#define VALUE (%s - 15)\" ${CMAKE_SOURCE_DIR}/value.h > copy.h VERBATIM)\n\
        add_custom_target(copy ALL DEPENDS copy.h)\ninstall(FILES ${CMAKE_BINARY_DIR}/copy.h DESTINATION include)";
    library().cmake(copying).write(&project, "native");
    let user = Library::new("user").returning("#include <copy.h>", "VALUE");
    project.manifest(&format!(
        "{}needs = [\"demo\"]\n[deps.demo]\npath = \"native\"\n",
        user.pinned(&project)
    ));
    project.run("deps").ok();
    project.write("native/value.h", "#define VALUE 22\n").run("deps").ok().says(": recompile");
    assert_eq!(project.evaluate("user", "user_value()"), "1");
    project
}

#[test]
fn a_stale_build_and_its_users_can_be_undone_and_are_never_locked_or_packaged() {
    for (line, command) in [
        ("incremental = false\n", "deps"),
        ("", "deps --rebuild demo"),
        ("", "package"),
        ("", "lock"),
    ] {
        let project = stale_project();
        project.append(line).run(command).ok().says("user 1.2.3: configure");
        project.run("clean").ok();
        project.run("deps").ok().says("2 restored");
        assert_eq!(project.evaluate("user", "user_value()"), "2", "{command}");
    }
}

#[test]
fn what_the_build_system_does_not_follow_starts_clean() {
    let nested = "include(ExternalProject)\nExternalProject_Add(inner SOURCE_DIR ${CMAKE_SOURCE_DIR}/inner INSTALL_COMMAND \"\")";
    let library = Library::new("demo")
        .cmake(nested)
        .cmake("add_custom_command(OUTPUT copy COMMAND cp ${CMAKE_SOURCE_DIR}/data.h copy)\nadd_custom_target(copying ALL DEPENDS copy)")
        .file("data.h", "")
        .file("inner/CMakeLists.txt", "cmake_minimum_required(VERSION 3.10)\nproject(inner C)\nadd_library(inner inner.c)\n")
        .file("inner/inner.c", "");
    let project = Project::new();
    library.write(&project, "native");
    project.manifest("[deps.demo]\npath = \"native\"\n").run("deps").ok();
    for (file, code, reused) in [
        ("demo.c", "int a;", true),
        ("data.h", "int b;", false),
        ("inner/inner.c", "int c;", false),
        ("demo.c", "char *d = __TIMESTAMP__;", false),
    ] {
        let run = project.write(format!("native/{file}"), code).run("deps").ok();
        assert_eq!(!run.stderr.contains(": configure"), reused, "{file}: {code}");
    }
}
