//! What a package asks of its users reaches the crates, and nothing else does.

use crate::fixtures::cargo::bare;
use crate::harness::{Library, Project, readelf, tool, triple};

const EXPORT: &str = "install(EXPORT demo FILE demoConfig.cmake DESTINATION lib/cmake/demo)";

fn workspace(demo: &Library, settings: &str) -> Project {
    let project = Project::with(demo, settings);
    project.with_crates().run("deps").ok().never_says("warning");
    project
}

#[test]
fn cmake_itself_says_what_its_targets_give() {
    let demo = Library::new("demo")
        .edit("CMakeLists.txt", "VERSION 3.10", "VERSION 3.24")
        .file("extra.h", "")
        .file("driver.c", "int puts(const char *);\n__attribute__((constructor)) static void enrol(void) { puts(\"driver\"); }\n")
        .cmake("add_library(settings INTERFACE)\ntarget_compile_definitions(settings INTERFACE WIDE BITS=$<IF:$<EQUAL:1,1>,64,32>)")
        .cmake("target_sources(settings INTERFACE FILE_SET HEADERS FILES extra.h)\nadd_library(driver STATIC driver.c)")
        .cmake("target_link_libraries(demo PUBLIC settings INTERFACE \"$<LINK_LIBRARY:WHOLE_ARCHIVE,driver>\")")
        .cmake("install(TARGETS settings driver EXPORT demo FILE_SET HEADERS DESTINATION include/demo-1)")
        .cmake(EXPORT);
    let project = workspace(&demo, "linkage = \"static\"\n");
    project.write("demo-sys/build.rs", "fn main() { println!(\"cargo::warning={:?}\", underpin_link::link(\"demo\").header_flags()); }");
    project
        .cargo("run")
        .ok()
        .says("\"-DBITS=64\", \"-DWIDE\"")
        .says("/include/demo-1\"")
        .prints("driver\n");
}

#[test]
fn a_library_that_the_package_does_not_name_is_linked_only_by_name() {
    let hook = "int puts(const char *);\nvoid *signal(int number, void *handler) { puts(\"interposed\"); return 0; }\n";
    let with_hook = || {
        Library::new("demo")
            .file("hook.c", hook)
            .cmake("add_library(hook hook.c)\ninstall(TARGETS hook EXPORT demo)")
    };
    let described = with_hook()
        .file("demo.pc", "Name: demo\nDescription: demo\nVersion: 1\nLibs: -l demo -l m\n")
        .cmake("install(FILES demo.pc DESTINATION lib/pkgconfig)");
    for demo in [described, with_hook().cmake(EXPORT)] {
        let project = workspace(&demo, "");
        assert!(!project.cargo("run").ok().stdout.contains("interposed"));
        project.replace(
            "demo-sys/build.rs",
            "link(\"demo\")",
            "link_only(\"demo\", &[\"demo\", \"hook\"])",
        );
        project.cargo("run").ok().prints("interposed");
    }
}

#[test]
fn every_builder_agrees_with_cflags_on_assertions() {
    let code = "int demo_value(void) {\n#ifdef NDEBUG\nreturn 1;\n#else\nreturn 0;\n#endif\n}\n";
    let meson = "project('demo', 'c')\nlibrary('demo', 'demo.c', install: true)\n";
    for (file, text, settings, is_defined) in [
        ("Makefile", "libdemo.so: demo.c\n\t$(CC) -shared -o $@ demo.c\n", "", true),
        ("meson.build", meson, "", true),
        ("meson.build", meson, "meson.options.b_ndebug = false\n", false),
        (
            "CMakeLists.txt",
            "project(demo C)\nadd_library(demo demo.c)\n",
            "cflags = [\"-UNDEBUG\"]\n",
            false,
        ),
    ] {
        let project = Project::new();
        project.write("native/demo.c", code).write(format!("native/{file}"), text);
        project.write("native/include/demo/demo.h", "int demo_value(void);\n");
        let headers =
            "install = { from = \"build\", libs = [\"demo\"], headers = [\"demo/demo.h\"] }\n";
        project
            .manifest(&format!("[deps.demo]\npath = \"native\"\n{headers}{settings}"))
            .run("deps")
            .ok();
        assert_eq!(
            project.evaluate("demo", "demo_value()") == "1",
            is_defined,
            "{file} {settings}"
        );
        let link_file = project.read(project.prefix().join(".underpin/link/demo"));
        assert_eq!(link_file.contains("cflag -DNDEBUG\n"), is_defined);
    }
}

#[test]
fn a_static_program_links_nothing_shared_and_runs() {
    let demo = Library::new("demo")
        .returning("#include <math.h>\nvolatile double x = 1;", "pow(x, x)")
        .file("demo.pc", "Name: demo\nDescription: demo\nVersion: 1\nLibs: -ldemo\nLibs.private: -lm\n")
        .file("tool.c", "int main(void) { return 0; }\n")
        .cmake("add_executable(tool tool.c)\ntarget_link_options(tool PRIVATE -static-pie)\ninstall(TARGETS tool)")
        .cmake("install(FILES demo.pc DESTINATION lib/pkgconfig)");
    let project = Project::with(&demo, "linkage = \"static\"\n");
    project.with_crates().run("deps").ok().says("it holds code of the host's");
    assert_eq!(bare(&project.prefix().join("bin/tool")), "");
    let target = triple();
    project.write(".cargo/config.toml", format!("build.target = \"{target}\"\ntarget.{target}.rustflags = [\"-Ctarget-feature=+crt-static\"]\n"));
    project.run("build -p inference").ok();
    let program = project.path(format!("target/{target}/release/app"));
    assert_eq!(bare(&program), "1 static\n");
    assert!(!readelf("-d", &program).contains("NEEDED"));

    project
        .replace("third_party.toml", "linkage = \"static\"\n", "")
        .run("build -p inference")
        .fails()
        .says("linkage = \"static\"");
}

#[test]
fn documentation_needs_no_prefix_and_a_new_source_file_is_a_change() {
    let project = Project::new();
    Library::new("demo").write(&project, "native");
    project.manifest("[deps.demo]\npath = \"native\"\n").with_crates();
    project.finish(project.program("cargo").args(["doc", "--no-deps"]).env("DOCS_RS", "1")).ok();
    project.cargo("check").exits(101).says("not built yet");
    project.run("deps").ok();
    project.cargo("check").ok().never_says("warning");
    project
        .write("native/include/demo/new.h", "")
        .cargo("check")
        .ok()
        .says("native/include/demo/new.h is new");
    project.run("deps").ok();
    project.cargo("check").ok().never_says("warning");
}

#[test]
fn a_package_that_cannot_say_what_its_users_need_is_an_error_unless_it_is_left_out() {
    let demo = Library::new("demo")
        .file("demoConfig.cmake", "find_package(Nowhere REQUIRED)\n")
        .cmake("install(FILES demoConfig.cmake DESTINATION lib/cmake/demo)");
    let project = Project::with(&demo, "");
    let run = project.run("deps").fails().says("CMake cannot load lib/cmake/demo/demoConfig.cmake");
    run.says("Nowhere").says("naming the wanted files in `install`");
    project.append("install.libs = [\"demo\"]\n").run("deps").ok().never_says("warning");
}

#[test]
fn of_a_library_and_its_static_twin_only_the_wanted_kind_is_linked() {
    let demo = Library::new("demo").edit("CMakeLists.txt", "add_library(demo ", "add_library(demo SHARED ").cmake(
        "add_library(demo_static STATIC demo.c)\ntarget_include_directories(demo_static PRIVATE include)\ninstall(TARGETS demo_static)",
    );
    // Its package names only the static one.
    let demo = demo
        .file("other.pc", "Libs: -ldemo_static\n")
        .cmake("install(FILES other.pc DESTINATION lib/pkgconfig)");
    for (settings, is_shared, flag) in
        [("", true, "-ldemo\n"), ("linkage = \"static\"\n", false, "-ldemo_static -lm\n")]
    {
        let project = Project::with(&demo, settings);
        project.with_crates().run("deps").ok().never_says("only as a");
        project.cargo("run").ok();
        let needed = readelf("-d", &project.path("target/debug/app"));
        assert_eq!(needed.contains("libdemo.so"), is_shared, "{needed}");
        project.run("package -p inference --dist dist").ok();
        let described = tool(
            project
                .program("sh")
                .args(["-c", "tar -xOf dist/*.tar.gz --wildcards '*/demo.pc'; echo ."]),
        );
        assert!(described.contains(&format!("/lib {flag}")), "{described}");
    }
}
