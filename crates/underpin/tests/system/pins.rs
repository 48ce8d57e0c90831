//! Pinned toolchains, on small libraries.

use std::fs;

use crate::fixtures::building::{generated, generator, names_in};
use crate::fixtures::caches::children;
use crate::fixtures::pins::{in_debian, pin};
use crate::harness::{
    Library, Project, Reply, Running, Server, fingerprint, readelf, repository, tool,
};
use crate::registry::network;

fn toolchains(project: &Project) -> usize {
    let folders = fs::read_dir(project.cache.join("v1/work")).into_iter().flatten();
    folders
        .filter(|entry| {
            entry.as_ref().unwrap().file_name().to_string_lossy().starts_with("_toolchain")
        })
        .count()
}

#[test]
fn a_pinned_build_sees_nothing_of_the_host_and_a_warm_cache_needs_no_compiler() {
    let library = Library::new("demo").returning("", "__GNUC__").cmake(
        "include(CheckIncludeFile)\ninclude(CheckLibraryExists)\ncheck_include_file(zlib.h A)\ncheck_library_exists(z deflate \"\" B)\n\
         check_library_exists(curl curl_version \"\" C)\nfind_library(D z)\nfind_package(ucx CONFIG)\nfind_package(PkgConfig REQUIRED)\npkg_search_module(E zlib libcurl)\n\
         if(A OR B OR C OR D OR ucx_FOUND OR E_FOUND)\nmessage(FATAL_ERROR \"found ${A} ${B} ${C} ${D} ${ucx_FOUND} ${E_FOUND}\")\nendif()",
    );
    let project = Project::with(&library, "");
    pin(&project).run("doctor --offline").ok().prints("pinned toolchain: not installed yet");
    let mut deps = project.command("deps --offline");
    project.finish(deps.env("CC", "/bin/false")).ok().says("warning: CC is ignored");
    assert_eq!(project.evaluate("demo", "demo_value()"), "14");
    project
        .run("deps --offline --toolchain host --prefix other")
        .ok()
        .says("hidden on the host: zlib.h");
    project.run("repro --offline").ok();

    let built = fingerprint(&project.prefix());
    let manifest = project.read("third_party.toml");
    project.replace(
        "third_party.toml",
        "\n[toolchain]",
        "cflags = [\"-I/usr/include\"]\n[toolchain]",
    );
    project.run("deps --offline").fails().says("/usr/include has headers of the host");
    project.manifest(&manifest);

    project.run("cache info").ok().prints("toolchains");
    let store = project.top.join("store");
    fs::rename(project.cache.join("v1/store"), &store).unwrap();
    project.run("cache gc --max-size 0").ok();
    assert_eq!(toolchains(&project), 0);
    fs::rename(store, project.cache.join("v1/store")).unwrap();
    fs::remove_dir_all(project.prefix()).unwrap();
    project
        .finish(project.command("deps --offline").env("PATH", "/nowhere"))
        .ok()
        .says("1 restored");
    assert_eq!((fingerprint(&project.prefix()), toolchains(&project)), (built, 0));

    project.replace("third_party.toml", "\"2.28\"", "\"2.17\"").run("deps").fails().error(
        "
        error: `[toolchain]` has changed since third_party.toolchain.lock was written
        hint: run `underpin toolchain update`, and commit third_party.toolchain.lock",
    );
}

#[test]
fn packages_come_from_the_channel_once_whatever_is_killed_or_runs_beside() {
    let project = Project::demo("");
    pin(&project).write("third_party.local.toml", "");
    let channel = Server::start(|path| {
        let file = repository().join("mirror").join(path.rsplit('/').next().unwrap());
        fs::read(file).map_or(Reply::Status(404), Reply::Body)
    });
    let start = || {
        let mut install = project.command("toolchain install");
        Running::start(install.env("UNDERPIN_CONDA_CHANNEL", &channel.url), &project)
    };
    let killed = start();
    crate::harness::wait_until("it downloads", || channel.requests().len() > 5);
    drop(killed);
    let both = [start(), start()].map(Running::succeeds).concat();
    assert_eq!((both.matches(": install ").count(), toolchains(&project)), (1, 1), "{both}");
    assert!(
        channel
            .requests()
            .iter()
            .any(|request| request.starts_with("GET /noarch/sysroot_linux-64-2.28"))
    );

    // With no setting and no conda client, the address is the lock file's.
    let other = Project::demo("");
    pin(&other).write("third_party.local.toml", "");
    other.run("toolchain install").fails().says("the lock file has no address for conda-forge");
    other.replace("third_party.toolchain.lock", "\"conda-forge\"", &format!("{:?}", channel.url));
    other.run(&format!("fetch --target {}", crate::harness::triple())).ok();

    let target = format!("--target {}", crate::harness::triple());
    project.run(&format!("fetch --offline --to carried {target}")).ok();
    assert!(
        children(&project.path("carried"))
            .iter()
            .any(|file| file.to_string_lossy().contains("/gcc_impl_linux-64-14"))
    );
}

#[test]
fn cxx_libraries_throw_to_each_other_on_debian_11_and_in_python() {
    let base = Library::new("base")
        .file(
            "throw.cc",
            "#include <condition_variable>\n#include <stdexcept>\n#include <string>\n\
            void wait(std::condition_variable &c, std::unique_lock<std::mutex> &l) { c.wait(l); }\n\
            void fail(const std::string &text) { throw std::out_of_range(text + \" failed\"); }\n",
        )
        .cmake("enable_language(CXX)\ntarget_sources(base PRIVATE throw.cc)");
    let demo = Library::new("demo")
        .file("catch.cc", "#include <stdexcept>\n#include <string>\nvoid fail(const std::string &);\n\
            extern \"C\" int caught() { try { fail(std::string(30, 'x')); } catch (const std::logic_error &e) { return std::string(e.what()).size(); } return 0; }\n")
        .file("main.c", "#include <stdio.h>\nint caught(void);\nint main(void) { printf(\"%d\", caught()); }\n")
        .cmake("enable_language(CXX)\ntarget_sources(demo PRIVATE catch.cc)\ntarget_link_libraries(demo PRIVATE base)\n\
            add_executable(main main.c)\ntarget_link_libraries(main demo)\ninstall(TARGETS main)");
    let project = Project::with(&demo, "needs = [\"base\"]\n");
    pin(project.append(&base.pinned(&project))).run("deps --offline").ok();
    let library = project.prefix().join("lib/libdemo.so");
    assert!(!readelf("-d", &library).contains("libstdc++.so"));
    let main = project.program(project.prefix().join("bin/main"));
    assert_eq!(tool(&mut in_debian("bullseye", &project, &main)), "37");
    // The process has the host's C++ runtime already, as after importing most extension modules.
    let script = "import ctypes, sys; ctypes.CDLL('libstdc++.so.6', ctypes.RTLD_GLOBAL); print(ctypes.CDLL(sys.argv[1]).caught())";
    assert_eq!(tool(project.program("python3").args(["-c", script]).arg(library)), "37\n");
}

#[test]
fn tools_sdks_rust_and_instrumented_builds_use_the_pinned_compiler() {
    let project = Project::new();
    generated()
        .edit("demo.c", "#include <value.h>", "#include <value.h>\n#include <zlib.h>")
        .edit("demo.c", "return VALUE;", "return VALUE - 7 + (zlibVersion() != 0);")
        .cmake("target_link_libraries(demo PRIVATE z)\nenable_testing()\nadd_executable(check check.c)\ntarget_link_libraries(check demo)\n\
            add_test(check check)")
        .file("check.c", "int demo_value(void);\nint main(void) { return demo_value() - 1; }\n")
        .write(&project, "demo");
    project.manifest(
        "[deps.demo]\npath = \"demo\"\ntools = [\"gen\"]\nneeds = [\"zlib\"]\ntest = true\n",
    );
    project.append(
        "[deps.zlib]\nprebuilt = { root = \"/usr\", headers = [\"zlib.h\"], libs = [\"z\"] }\n",
    );
    pin(project.append(&generator().pinned(&project)).with_crates());
    project.run("build --offline -p train").ok();
    let versions = readelf("-V", &project.path("target/release/app"));
    assert!(versions.contains("GLIBC_2.2") && !versions.contains("GLIBC_2.34"), "{versions}");
    project
        .run("test --offline -p train --sanitize address,undefined")
        .ok()
        .says("100% tests passed");
    project.run("test --offline -p train --coverage").ok().prints("demo.c");
    project.run("deps --offline --debug").ok();
    assert!(readelf("-S", &project.prefix().join("lib/libdemo.so")).contains(".debug_info"));
}

#[test]
fn update_pins_what_the_builders_need_and_says_what_has_changed() {
    let meson = Library::new("demo")
        .without("CMakeLists.txt")
        .file("meson.build", "project('demo', 'c')\nlibrary('demo', 'demo.c', include_directories: 'include', install: true)\n");
    let autotools = Library::new("old")
        .without("CMakeLists.txt")
        .file("configure.ac", "AC_INIT([old], [1])\nAM_INIT_AUTOMAKE\nAC_PROG_CC\nLT_INIT\nAC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n")
        .file("Makefile.am", "lib_LTLIBRARIES = libold.la\nlibold_la_SOURCES = old.c\nAM_CPPFLAGS = -I$(srcdir)/include\n");
    let project = Project::with(&meson, "");
    pin(project.append(&autotools.pinned(&project))).run("deps --offline demo").fails().error(
        "
        error: demo 1.2.3: the pinned toolchain has no `meson`
        hint: `underpin toolchain update` adds meson if a source needs it, or if `[toolchain]` lists it in `tools`",
    );
    let update = || {
        let mut command = project.command("toolchain update");
        project.finish(command.envs(network()).env("PATH", std::env::var("PATH").unwrap()))
    };
    update().ok().says("[TRIPLE]: meson ").says("[TRIPLE]: automake ");
    assert!(project.read("third_party.toolchain.lock").contains("channel = \"http"));
    update().ok().says("[TRIPLE]: nothing has changed");
    project.write("third_party.toolchain.lock", "<<<<<<< ours\n");
    update().ok().says("warning: the old pins are replaced");
    // micromamba is not on this PATH.
    project.finish(project.command("deps").envs(network())).ok();
    assert_eq!(names_in(&project, "lib"), "libdemo.so libold.so libold.so.0 libold.so.0.0.0");

    project.replace("third_party.toml", "\"2.28\"", "\"2.29\"");
    update().fails().error(
        "
        error: [TRIPLE]: conda-forge has no glibc 2.29
          it has [..]2.17, 2.28[..]",
    );
}
