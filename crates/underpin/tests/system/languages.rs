//! Fortran and NASM, images for other processors, and launchers that a project finds by itself.

use std::fs;
use std::process::Command;

use crate::harness::{Library, Project, tool};

#[test]
fn fortran_and_nasm_are_hardened_reproducible_and_link_into_rust() {
    let project = Project::new();
    project.write(
        "demo/d.f90",
        "function demo_value() bind(c) result(r)\n interface\n function five() bind(c)\n integer :: five\n end function\n end interface\n\
         integer :: r\n character(8) :: s\n write(s,\"(i2)\") five()\n read(s,*) r\nend function\n",
    );
    project.write("demo/five.asm", "global five:function\nfive: mov eax, 5\nret\n");
    project.write(
        "demo/CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.24)\nproject(demo C Fortran ASM_NASM)\nset(CMAKE_ASM_NASM_FLAGS -g)\n\
         add_library(demo d.f90 five.asm)\ninstall(TARGETS demo)\n",
    );
    project.write("demo/meson.build", "project('demo', 'fortran', 'nasm')\nlibrary('other', 'd.f90', 'five.asm', install: true)\n");
    project.manifest(
        "[deps.demo]\npath = \"demo\"\nlinkage = \"static\"\n\
         [deps.other]\npath = \"demo\"\nbuilder = \"meson\"\nsystem-libs = [\"libgfortran.so\", \"libquadmath.so\"]\n",
    );
    project.run("repro --offline").ok().says("reproducible").never_says("warning");
    project.with_crates().run("deps --offline").ok();
    project.cargo("run --quiet --package app").ok().prints("5 static");
    let code = tool(Command::new("objdump").arg("-dr").arg(project.prefix().join("lib/libdemo.a")));
    assert!(code.contains("__stack_chk_fail"), "{code}");
}

#[test]
fn images_for_devices_are_installed_unchanged() {
    let library = Library::new("demo").file("probe.c", "int probe(void) { return 1; }\n").cmake(
        "execute_process(COMMAND aarch64-linux-gnu-gcc -nostdlib -static -Wl,-e,probe ${CMAKE_SOURCE_DIR}/probe.c -o board.elf)\n\
         add_custom_target(bpf ALL clang -target bpf -O2 -g -c ${CMAKE_SOURCE_DIR}/probe.c -o probe.o)\n\
         install(FILES ${CMAKE_BINARY_DIR}/probe.o DESTINATION lib/bpf)\ninstall(FILES ${CMAKE_BINARY_DIR}/board.elf DESTINATION share/demo)\n",
    );
    let project = Project::with(&library, "");
    project.run("deps --offline").ok();
    project.run("audit").ok();
    let work = fs::read_dir(project.cache.join("v1/work"))
        .unwrap()
        .flatten()
        .find(|entry| entry.path().join("build").is_dir());
    for (built, installed) in
        [("probe.o", "lib/bpf/probe.o"), ("board.elf", "share/demo/board.elf")]
    {
        let built = work.as_ref().unwrap().path().join("build").join(built);
        tool(Command::new("cmp").arg(built).arg(project.prefix().join(installed)));
    }
}

#[test]
fn a_launcher_that_a_makefile_finds_is_not_run() {
    let project = Project::new();
    project.write("demo/a.c", "int demo_value(void) { return 1; }\n");
    project.write(
        "demo/Makefile",
        "libdemo.so: a.c\n\t$(shell command -v sccache) $(CC) -shared a.c -o $@\n",
    );
    project.manifest("[deps.demo]\npath = \"demo\"\n").script("bin/sccache", "exit 1");
    let path = format!("{}:{}", project.path("bin").display(), crate::search_path());
    project.finish(project.command("deps --offline").env("PATH", path)).ok();
    assert!(project.prefix().join("lib/libdemo.so").is_file());
}
