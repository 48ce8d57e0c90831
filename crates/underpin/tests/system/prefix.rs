//! The prefix, judged by gdb, strace and pkg-config.

use std::fs;

use crate::fixtures::prefix::with_descriptions;
use crate::harness::{Project, tool};

#[test]
fn gdb_finds_the_debug_information_by_build_id() {
    let project = Project::demo("");
    project.run("deps").ok();
    let setting = format!("set debug-file-directory {}/debug", project.cache.display());
    let mut gdb = project.program("gdb");
    gdb.args(["-batch", "-nx", "-iex", &setting, "-ex", "info line demo_value"]);
    let answer = tool(gdb.arg(project.prefix().join("lib/libdemo.so")));
    assert!(answer.contains("Line 4 of \"/_underpin/demo/src/demo.c\""), "{answer}");
}

#[test]
fn a_second_run_says_one_line_and_starts_no_process() {
    let project = Project::demo("");
    assert_eq!(project.deps(""), ("built".into(), "not built before".into()));
    let trace = project.top.join("trace");
    let mut strace = project.program("strace");
    strace
        .args(["-f", "-e", "trace=execve", "-o"])
        .arg(&trace)
        .args([crate::harness::UNDERPIN, "deps"]);
    assert_eq!(
        project.finish(&mut strace).ok().stderr,
        "1 dependency up to date in target/third_party/[TRIPLE]\n"
    );
    assert_eq!(project.read(trace).matches("execve(").count(), 1);
    assert_eq!(project.run("deps -q").ok().stderr, "");
}

#[test]
fn pkg_config_and_cmake_files_work_in_a_copied_prefix() {
    let project = Project::with(&with_descriptions("demo"), "");
    project.run("deps --prefix out").ok();
    let moved = project.top.join("some/where");
    fs::create_dir(project.top.join("some")).unwrap();
    fs::rename(project.path("out"), &moved).unwrap();
    project.write(
        "use/main.c",
        "#include <demo/demo.h>\nint main(void) { return demo_value() - 1; }\n",
    );
    project.write(
        "use/CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.10)\nproject(use C)\nfind_package(demo REQUIRED)\nadd_executable(main main.c)\ntarget_link_libraries(main demo::demo)\n",
    );
    let script = "cc use/main.c $(PKG_CONFIG_PATH=$0/lib/pkgconfig pkg-config --cflags --libs demo) && LD_LIBRARY_PATH=$0/lib ./a.out \
                  && cmake -S use -B b -DCMAKE_PREFIX_PATH=$0 && cmake --build b && b/main";
    tool(project.program("sh").args(["-c", script]).arg(moved));
}
