//! What `deps` lays out: links, stripping, RUNPATH, relocatable files, and the store behind it.

use std::fs;
use std::process::Command;

use crate::fixtures::audit::relinking;
use crate::harness::{Library, Project, fingerprint, readelf, tool};

fn listing(project: &Project) -> String {
    let script = "find . -path ./.underpin -prune -o ! -type d -printf '%P %l\\n' | sed 's/ $//' | LC_ALL=C sort";
    tool(Command::new("sh").args(["-c", script]).current_dir(project.prefix()))
}

#[test]
fn four_lines_give_a_hardened_stripped_library_with_its_links() {
    let project = Project::demo("");
    project.run("deps").ok();
    assert_eq!(
        listing(&project),
        "include/demo/demo.h\nlib/libdemo.so libdemo.so.1\nlib/libdemo.so.1 libdemo.so.1.2.3\nlib/libdemo.so.1.2.3\nshare/licenses/demo/LICENSE\n"
    );
    let library = project.prefix().join("lib/libdemo.so.1.2.3");
    let dynamic = readelf("-d", &library);
    for wanted in ["soname: [libdemo.so.1]", "BIND_NOW", "runpath: [$ORIGIN]"] {
        assert!(dynamic.contains(wanted), "{dynamic}");
    }
    let segments = readelf("-l", &library);
    assert!(segments.contains("GNU_RELRO"));
    assert!(segments.lines().any(|line| line.contains("GNU_STACK") && line.contains(" RW ")));
    let sections = readelf("-S", &library);
    assert!(!sections.contains(".symtab") && !sections.contains(".debug_"), "{sections}");
    assert!(readelf("--dyn-syms", &library).contains("__stack_chk_fail"));
    assert_eq!(project.evaluate("demo", "demo_value()"), "1");
}

#[test]
fn a_second_checkout_builds_nothing_and_the_prefix_outlives_the_cache() {
    let first = Project::demo("");
    first.run("deps").ok();
    let mut second = Project::new();
    second.cache.clone_from(&first.cache);
    second.manifest(&first.read("third_party.toml"));
    assert_eq!(second.deps("").0, "restored");
    assert_eq!(fingerprint(&first.prefix()), fingerprint(&second.prefix()));

    fs::remove_dir_all(&first.cache).unwrap();
    assert_eq!(second.evaluate("demo", "demo_value()"), "1");
    second.append(&(Library::new("user").pinned(&second) + "needs = [\"demo\"]\n"));
    let json = second.run("deps --json").ok().json();
    assert_eq!(
        (&json["deps"][0]["status"], &json["deps"][1]["status"]),
        (&"fresh".into(), &"built".into())
    );
}

#[test]
fn links_come_from_the_soname_whatever_the_project_installs() {
    let by_hand = |install: &str| {
        let library = Library::new("demo").edit(
            "CMakeLists.txt",
            "install(TARGETS demo EXPORT demo)",
            install,
        );
        let project = Project::with(&library, "");
        project.run("deps").ok();
        listing(&project)
            .lines()
            .filter(|line| line.starts_with("lib"))
            .collect::<Vec<_>>()
            .join(", ")
    };
    let copy = |folder: &str, name: &str| {
        format!("install(FILES $<TARGET_FILE:demo> DESTINATION {folder} RENAME {name})\n")
    };
    let chain =
        "lib/libdemo.so libdemo.so.1, lib/libdemo.so.1 libdemo.so.1.2.3, lib/libdemo.so.1.2.3";
    assert_eq!(by_hand(&copy("lib64", "libdemo.so.1.2.3")), chain);
    assert_eq!(
        by_hand(
            &["libdemo.so", "libdemo.so.1", "libdemo.so.1.2.3"]
                .map(|name| copy("lib", name))
                .concat()
        ),
        chain
    );
    assert_eq!(
        by_hand(&copy("lib", "libdemo.so")),
        "lib/libdemo.so libdemo.so.1, lib/libdemo.so.1"
    );
}

fn with_plugin() -> Library {
    Library::new("demo")
        .file("plugin.c", "int demo_value(void);\nint plugin(void) { return demo_value(); }\n")
        .file("broken.c", "#error not to be built\n")
        .file("include/demo/private.hpp", "")
        .cmake("add_library(demo-v34 MODULE plugin.c)\ntarget_link_libraries(demo-v34 demo)\nadd_library(broken broken.c)")
}

const FROM_BUILD: &str = r#"cmake.targets = ["demo", "demo-v34"]
[deps.demo.install]
from = "build"
libs = ["demo"]
plugins = ["libdemo-v34.so"]
headers = ["demo/*.h"]
aliases = { "libdemo-v25.so" = "libdemo-v34.so" }
"#;

#[test]
fn only_the_named_targets_are_built_and_only_the_named_files_taken() {
    let project = Project::with(&with_plugin(), FROM_BUILD);
    project.run("deps").ok();
    assert_eq!(
        listing(&project),
        "include/demo/demo.h\nlib/libdemo-v25.so libdemo-v34.so\nlib/libdemo-v34.so\nlib/libdemo.so libdemo.so.1\n\
         lib/libdemo.so.1 libdemo.so.1.2.3\nlib/libdemo.so.1.2.3\nshare/licenses/demo/LICENSE\n"
    );
    let loaded = tool(
        Command::new("ldd")
            .arg(project.prefix().join("lib/libdemo-v25.so"))
            .env_remove("LD_LIBRARY_PATH"),
    );
    assert!(
        loaded.contains(project.prefix().join("lib/libdemo.so.1").to_str().unwrap()),
        "{loaded}"
    );
}

#[test]
fn a_named_file_that_is_missing_is_an_error() {
    for (old, new, message) in [
        (
            "libs = [\"demo\"]",
            "libs = [\"dmeo\"]",
            "
            error: demo 1.2.3: the build gave no library `dmeo`
              valid: demo, demo-v34
            hint: did you mean `demo`?",
        ),
        (
            "[\"libdemo-v34.so\"]",
            "[\"libdemo-v35.so\"]",
            "
            error: demo 1.2.3: the build gave no plugin `libdemo-v35.so`
              valid: libdemo-v34.so, libdemo.so, libdemo.so.1, libdemo.so.1.2.3
            hint: did you mean `libdemo-v34.so`?",
        ),
        (
            "demo/*.h",
            "demo/gone.h",
            "
            error: demo 1.2.3: no header matches `demo/gone.h`
              looked in [CACHE]/v1/work/demo-[..]/build/include
              looked in [CACHE]/v1/work/demo-[..]/build
              looked in [CACHE]/v1/work/demo-[..]/src/include
              looked in [CACHE]/v1/work/demo-[..]/src/",
        ),
        (
            "= \"libdemo-v34.so\" }",
            "= \"libgone.so\" }",
            "
            error: demo 1.2.3: alias libdemo-v25.so: unknown file `libgone.so`
              valid: libdemo-v34.so, libdemo.so, libdemo.so.1, libdemo.so.1.2.3
            hint: did you mean `libdemo.so`?",
        ),
    ] {
        let project = Project::with(&with_plugin(), &FROM_BUILD.replace(old, new));
        project.run("deps").fails().error(message);
        assert!(!project.prefix().exists() && project.store().is_empty());
    }
}

fn with_program() -> Library {
    with_plugin()
        .edit("CMakeLists.txt", "add_library(broken broken.c)", "")
        .file("tool.c", "int demo_value(void);\nint main(void) { return demo_value() - 1; }\n")
        .cmake(
            "add_executable(tool tool.c)\ntarget_link_libraries(tool demo)\n\
         add_custom_command(TARGET tool POST_BUILD COMMAND tool)\n\
         set_target_properties(tool PROPERTIES INSTALL_RPATH /opt/elsewhere/lib)\n\
         install(TARGETS tool)\ninstall(TARGETS demo-v34 DESTINATION lib/demo/plugins)",
        )
}

#[test]
fn each_binary_finds_the_libraries_from_its_own_depth_in_a_moved_prefix() {
    let project = Project::with(&with_program(), "");
    project.run("deps").ok();
    let moved = project.top.join("moved");
    fs::rename(project.prefix(), &moved).unwrap();
    fs::remove_dir_all(&project.cache).unwrap();
    tool(Command::new(moved.join("bin/tool")).env_clear());
    assert!(readelf("-d", &moved.join("bin/tool")).contains("runpath: [$ORIGIN/../lib]"));
    assert!(readelf("-h", &moved.join("bin/tool")).contains("DYN"));
    assert!(
        readelf("-d", &moved.join("lib/demo/plugins/libdemo-v34.so"))
            .contains("runpath: [$ORIGIN:$ORIGIN/../..]")
    );
}

#[test]
fn runpath_can_be_turned_off() {
    for (library, extra) in [
        (with_program(), "runpath = false\n".to_owned()),
        (with_plugin(), format!("{FROM_BUILD}[project]\nrunpath = false\n")),
    ] {
        let project = Project::with(&library, &extra);
        project.run("deps").ok();
        let script = "find . -type f -perm -u+x -exec readelf -d {} +";
        let dynamic = tool(Command::new("sh").args(["-c", script]).current_dir(project.prefix()));
        assert!(dynamic.contains("[libdemo.so.1]") && !dynamic.contains("PATH"), "{dynamic}");
        assert_eq!(project.evaluate("demo", "demo_value()"), "1");
    }
}

#[test]
fn clean_refuses_a_flag_that_seems_to_spare_something() {
    let project = Project::demo("[platform.none]\ndeps = []\n");
    project.run("deps").ok();
    for line in ["clean --platform none", "-g normal clean", "clean --packages --option x"] {
        project.run(line).exits(2).says("`clean` cannot be limited with --");
    }
    project.run("cache gc --max-size 0 --remote-cache /srv/cache").exits(2);
    assert_eq!((project.deps("").0.as_str(), project.store().len()), ("fresh", 1));
    project.run("clean demo --platform none").ok();
    project.run("clean --platform all").ok();
    assert!(!project.prefix().exists());
}

#[test]
fn a_folder_of_the_users_is_never_replaced() {
    let project = Project::demo("");
    project.write("mine/notes.txt", "keep");
    project.run("deps --prefix mine").fails().error(
        "
        error: [ROOT]/mine is not empty, and underpin did not make it
        hint: a prefix is replaced as a whole: give --prefix a new or empty folder",
    );
    project.run("deps --prefix .").fails().error(
        "
        error: [ROOT] holds the manifest or the cache, so it cannot be the prefix
        hint: a prefix is replaced as a whole: give --prefix a new or empty folder",
    );
    assert_eq!(project.read("mine/notes.txt"), "keep");
    fs::create_dir(project.path("empty")).unwrap();
    project.run("deps --prefix empty").ok();
}

#[test]
fn libraries_in_a_multiarch_folder_can_be_linked_and_the_newest_major_gets_the_name() {
    let install = "install(TARGETS demo DESTINATION lib/${CMAKE_LIBRARY_ARCHITECTURE})\n\
        foreach(major 9 10)\n  add_library(v${major} demo.c)\n  target_include_directories(v${major} PRIVATE include)\n  \
        set_target_properties(v${major} PROPERTIES OUTPUT_NAME two SOVERSION ${major} LIBRARY_OUTPUT_DIRECTORY ${major})\n  \
        install(TARGETS v${major} LIBRARY NAMELINK_SKIP)\nendforeach()";
    let project = Project::with(
        &Library::new("demo").edit("CMakeLists.txt", "install(TARGETS demo EXPORT demo)", install),
        "",
    );
    project.run("deps").ok();
    assert_eq!(project.evaluate("demo", "demo_value()"), "1");
    assert!(listing(&project).contains("lib/libtwo.so libtwo.so.10\n"));
}

#[test]
fn a_library_that_was_linked_without_a_runpath_gets_one() {
    let library =
        with_program().cmake(&relinking("demo-v34", "-Wl,--no-as-needed $<TARGET_FILE:demo>"));
    let project = Project::with(&library, "");
    project.run("deps").ok();
    let plugin = project.prefix().join("lib/demo/plugins/libdemo-v34.so");
    project.finish(project.program("ldd").arg(plugin)).ok().prints("plugins/../../libdemo.so.1");
}
