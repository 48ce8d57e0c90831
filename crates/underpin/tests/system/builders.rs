//! Meson and Autotools, and targets with a sysroot or a toolchain file.

use crate::fixtures::prefix::with_descriptions;
use crate::harness::{Library, Project, readelf, tool};

fn user() -> Library {
    Library::new("demo").returning("#include <base/base.h>", "base_value() + LEVEL")
}

fn meson(extra: &str) -> (Library, String) {
    let build = format!(
        "project('demo', 'c')\nlevel = get_option('fast') ? 5 : 0\n\
         demo = library('demo', 'demo.c', version: '1.2.3', include_directories: 'include', c_args: ['-DLEVEL=@0@'.format(level), {extra}], dependencies: dependency('base'), install: true)\n\
         install_headers('include/demo/demo.h', subdir: 'demo')\nimport('pkgconfig').generate(demo)\ntest('passes', find_program('true'), suite: 'unit')\n"
    );
    let library = user()
        .file("meson.build", &build)
        .file("meson_options.txt", "option('fast', type: 'boolean', value: false)\n");
    (library, "meson.options.fast = true\n".to_owned())
}

fn autotools(extra: &str) -> (Library, String) {
    let configure = "AC_INIT([demo], [1.2.3])\nAM_INIT_AUTOMAKE([foreign])\nAC_PROG_CC\nLT_INIT\nPKG_CHECK_MODULES([BASE], [base])\n\
                     AC_ARG_WITH([level], [], [AC_DEFINE_UNQUOTED([LEVEL], [$withval])])\nAC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n";
    let make = format!(
        "lib_LTLIBRARIES = libdemo.la\nlibdemo_la_SOURCES = demo.c\nAM_CPPFLAGS = -I$(srcdir)/include\nlibdemo_la_LIBADD = $(BASE_LIBS)\n\
         libdemo_la_LDFLAGS = -version-number 1:2:3\npkginclude_HEADERS = include/demo/demo.h\nCFLAGS += {extra}\ncheck-local:\n\techo it passes\n"
    );
    (
        user().file("configure.ac", configure).file("Makefile.am", &make),
        "autotools = { autoreconf = true, args = [\"--with-level=5\"] }\n".to_owned(),
    )
}

fn project((library, settings): (Library, String)) -> Project {
    let project = Project::with(&library, &format!("needs = [\"base\"]\ntest = true\n{settings}"));
    project.append(&with_descriptions("base").pinned(&project));
    project
}

fn is_hardened_reproducible_and_crosses(project: &Project) {
    project.run("test").ok().says("passes");
    assert_eq!(project.evaluate("demo", "demo_value()"), "6");
    let dynamic = readelf("-ds", &project.prefix().join("lib/libdemo.so.1.2.3"));
    assert!(
        ["BIND_NOW", "runpath: [$ORIGIN]", "__stack_chk_fail"]
            .iter()
            .all(|wanted| dynamic.contains(wanted)),
        "{dynamic}"
    );
    assert!(
        !project.run("audit").ok().stdout.contains("? stack-clash")
            && !project.prefix().join("lib/libdemo.la").exists()
    );
    project.run("repro").ok();
    project.run("deps --target aarch64-unknown-linux-gnu").ok();
}

#[test]
fn meson_gets_the_same_hardening_and_reproducibility() {
    is_hardened_reproducible_and_crosses(&project(meson("")));
    project(meson("'-fno-stack-protector'"))
        .run("deps")
        .fails()
        .error(r#"
            error: demo 1.2.3: the audit failed
              lib/libdemo.so.1.2.3: stack-protector: demo.c was compiled with -fno-stack-protector: the project turns the protection off
            hint: fix the cause, force it with `cflags = ["-fstack-protector-all"]`, or accept it in `[deps.demo]` with `waive.stack-protector = "the reason"`"#);
}

#[test]
fn autotools_gets_the_same_hardening_and_reproducibility() {
    is_hardened_reproducible_and_crosses(&project(autotools("")));
    project(autotools("-fno-stack-protector"))
        .run("deps")
        .fails()
        .error(r#"
            error: demo 1.2.3: the audit failed
              lib/libdemo.so.1.2.3: stack-protector: demo.c was compiled with -fno-stack-protector: the project turns the protection off
            hint: fix the cause, force it with `cflags = ["-fstack-protector-all"]`, or accept it in `[deps.demo]` with `waive.stack-protector = "the reason"`"#);
}

#[test]
fn a_sysroot_or_a_toolchain_file_leads_compilers_and_searches_to_the_target() {
    let library =
        user().edit("demo.c", "int demo_value", "#include <only_there.h>\nint demo_value").cmake(
            "find_package(base REQUIRED)\ntarget_link_libraries(demo PRIVATE base::base)\n\
         find_path(HOSTS zlib.h)\nif(HOSTS)\n  message(FATAL_ERROR ${HOSTS})\nendif()",
        );
    let project = project((
        library,
        "[deps.kit.prebuilt]\npkg-config = \"kit\"\nheaders = [\"only_there.h\"]\n".to_owned(),
    ));
    project.write("../root/usr/include/only_there.h", "#define LEVEL 1\n");
    project.write(
        "../root/usr/lib/pkgconfig/kit.pc",
        "prefix=/usr\nName: kit\nDescription: x\nVersion: 7.0\n",
    );
    project.write(
        "arm.cmake",
        "set(CMAKE_SYSTEM_NAME Linux)\nset(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)\nset(CMAKE_SYSROOT ${CMAKE_CURRENT_LIST_DIR}/../root)\nset(CMAKE_FIND_ROOT_PATH /none)\n",
    );
    // Debian's cross C library names its files by absolute path, which the linker then looks for in the sysroot.
    tool(project.program("sh").args(["-c", "ln -s /usr/aarch64-linux-gnu ../root/usr/"]));
    let cross = "deps --target aarch64-unknown-linux-gnu";
    project
        .run(&format!("{cross} --sysroot ../root"))
        .ok()
        .says("kit 7.0: found in [TOP]/root/usr");
    project.append("[target.aarch64-unknown-linux-gnu]\ntoolchain-file = \"arm.cmake\"\n");
    project.run(cross).ok().says("toolchain-file added").says("2 built");
    project
        .run("deps base --toolchain-file arm.cmake")
        .fails()
        .error("error: /usr/bin/aarch64-linux-gnu-gcc builds for aarch64, not for [TRIPLE]");
    project
        .run(&format!("{cross} --sysroot nowhere"))
        .fails()
        .error("error: the sysroot nowhere is not a folder");
}
