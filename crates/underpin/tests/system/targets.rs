//! Other people's toolchains and sysroots, in every builder and in Cargo.

use crate::fixtures::pins::{ARM, with_old_rust};
use crate::harness::{Library, Project, readelf, tool, triple};

#[test]
fn a_toolchain_file_means_to_every_builder_what_it_means_to_cmake() {
    let checked = "#include <board.h>\n#if !__ARM_FEATURE_CRC32 || !OPTION || !DEFINED\n#error a flag is missing\n#endif";
    let other = || Library::new("demo").returning(checked, "1").without("CMakeLists.txt");
    for library in [
        Library::new("demo").returning(checked, "1"),
        other().file("meson.build", "project('demo', 'c')\nlibrary('demo', 'demo.c', include_directories: 'include', install: true)\n"),
        other().file("Makefile", "libdemo.so:\n\ttest $$BOARD = seven\n\tgcc -shared -Iinclude demo.c -o $@\n"),
    ] {
        let project = Project::with(&library, "");
        project.write("sdk/include/board.h", "").write("sdk/flags.cmake", "set(CMAKE_C_FLAGS_INIT -march=armv8-a+crc)\n").write(
            "sdk/arm.cmake",
            "set(CMAKE_SYSTEM_NAME Linux)\nset(CMAKE_C_COMPILER $ENV{SDK_BIN}/aarch64-linux-gnu-gcc)\ninclude(${CMAKE_CURRENT_LIST_DIR}/flags.cmake)\n\
             add_compile_options(-DOPTION \"$<0:-DA;-UOPTION;-DB>\")\nadd_compile_definitions(DEFINED)\ninclude_directories(${CMAKE_CURRENT_LIST_DIR}/include)\n\
             add_link_options(LINKER:-z,nodelete)\nset(ENV{BOARD} seven)\n",
        );
        let deps = || {
            let mut command = project.command(&format!("deps --prefix out --target {ARM} --toolchain-file sdk/arm.cmake"));
            project.finish(command.env("SDK_BIN", "/usr/bin")).ok()
        };
        deps();
        assert!(readelf("-d", &project.path("out/lib/libdemo.so")).contains("NODELETE"));
        project.replace("sdk/flags.cmake", ")", ")\n# changed");
        deps().says("toolchain-file include flags.cmake changed");
    }
}

#[test]
fn a_sysroot_gives_the_c_library_and_pc_files_or_the_run_says_that_it_does_not() {
    let library = Library::new("demo")
        .returning("#include <board.h>", "BOARD")
        .cmake("find_package(PkgConfig REQUIRED)\npkg_check_modules(B REQUIRED IMPORTED_TARGET board)\ntarget_link_libraries(demo PRIVATE PkgConfig::B)");
    let project =
        Project::with(&library, "ldflags = [\"-Wl,-t\"]\nwaive.needed = \"the board has them\"\n");
    project.write("root/usr/include/board/board.h", "#define BOARD 1\n");
    project.write(
        "root/usr/lib64/pkgconfig/board.pc",
        "prefix=/usr\nName: b\nDescription: b\nVersion: 1\nCflags: -I${prefix}/include/board\n",
    );
    // The layout of Red Hat, which Debian's compiler does not prefer to its own.
    let fill = "cd root; ln -s /usr/include/* usr/include; ln -sf /usr/include/*-linux-gnu/* usr/include; ln -s /lib /lib64 .
        rm usr/include/features.h; cp /usr/include/features.h usr/include; echo 'GROUP ( libc.so.6 libc_nonshared.a )' >usr/lib64/libc.so
        for file in crt1.o Scrt1.o crti.o crtn.o libc.so.6 libc_nonshared.a; do cp $(cc -print-file-name=$file) usr/lib64; done";
    tool(project.program("sh").args(["-c", fill]));
    project
        .run("deps -v --sysroot root")
        .ok()
        .says("[ROOT]/root/usr/lib64/libc.so")
        .never_says("warning: the sysroot");
    std::fs::remove_file(project.path("root/usr/lib64/crt1.o")).unwrap();
    project
        .run("explain --sysroot root")
        .ok()
        .says("warning: the sysroot is not used for the C library: the compiler takes /usr/lib/");
}

#[test]
fn cargo_links_for_its_build_target_and_runs_the_tests_under_qemu() {
    let library = Library::new("demo").file("check.c", "int main(void) { return 0; }\n").cmake(
        "enable_testing()\nadd_executable(check check.c)\nadd_test(NAME check COMMAND check)",
    );
    let project = Project::with(&library, "test = true\n");
    project.with_crates().write(".cargo/config.toml", format!("[build]\ntarget = \"{ARM}\"\n"));
    project.replace(
        "third_party.toml",
        "crates = [\"app\"]\nfeatures",
        "crates = [\"app\", \"demo-sys\"]\nfeatures",
    );
    project.finish(with_old_rust(&mut project.command("build -p train"))).ok();
    assert!(readelf("-h", &project.path(format!("target/{ARM}/release/app"))).contains("AArch64"));
    let tested = project.finish(with_old_rust(&mut project.command("test -p train")));
    tested
        .ok()
        .says("0 tests failed out of 1")
        .prints("test calls ... ok")
        .prints("(line 1) ... ok");

    let rustc = project.script("../rustc", "echo /nowhere");
    project.finish(project.command("test -p train").env("RUSTC", rustc)).fails().error(
        "
        error: Rust's standard library for aarch64-unknown-linux-gnu is not installed
        hint: run `rustup target add aarch64-unknown-linux-gnu`",
    );
}

#[test]
fn the_users_own_linker_stays_and_gets_the_sysroot() {
    let project = Project::demo("");
    tool(
        project
            .with_crates()
            .program("sh")
            .args(["-c", "mkdir ../root; ln -s /usr /lib /lib64 ../root"]),
    );
    project.script(
        "tools/my-cc",
        &format!("echo \"$*\" >>'{}'\nexec cc \"$@\"", project.top.join("links").display()),
    );
    project
        .write(".cargo/config.toml", format!("[target.{}]\nlinker = \"tools/my-cc\"\n", triple()));
    project.run("build -p train --sysroot ../root").ok();
    let links = project.read("../links");
    assert!(
        links.lines().any(|line| line.contains("-ldemo") && line.contains("--sysroot=")),
        "{links}"
    );
}

#[test]
fn the_glibc_ceiling_counts_the_cxx_runtime() {
    let library = Library::new("demo")
        .file("wait.cc", "#include <condition_variable>\nvoid wait(std::condition_variable &c, std::unique_lock<std::mutex> &l) { c.wait(l); }\n")
        .cmake("enable_language(CXX)\ntarget_sources(demo PRIVATE wait.cc)");
    Project::with(&library, "[audit]\nmax-glibc = \"2.28\"\n").run("deps").fails().error(
        r#"
        error: demo 1.2.3: the audit failed
          lib/libdemo.so.1.2.3: max-glibc: it needs a system newer than one with glibc 2.28 for _ZNSt18condition_variable4wait[..]@GLIBCXX_3.4.30: pin that glibc in `[toolchain]`, or build on an older system
        hint: fix the cause, or accept it in `[deps.demo]` with `waive.max-glibc = "the reason"`"#,
    );
}
