//! The defaults, which fit vendoring.

use crate::fixtures::building::names_in;
use crate::harness::{Library, Project};

const SHARED: &str = "libdemo.so libdemo.so.1 libdemo.so.1.2.3";

#[test]
fn tests_examples_and_manuals_are_off_unless_asked_for() {
    let library = Library::new("demo").cmake(
        "option(DEMO_BuildTests \"\" ON)\noption(WITH_EXAMPLES \"\" ON)\noption(DEMO_DISABLE_DOCS \"\" OFF)\noption(DEMO_FAST \"\" ON)\n\
         file(WRITE ${CMAKE_BINARY_DIR}/seen \"${DEMO_BuildTests} ${WITH_EXAMPLES} ${DEMO_DISABLE_DOCS} ${DEMO_FAST}\")\n\
         install(FILES ${CMAKE_BINARY_DIR}/seen DESTINATION include)",
    );
    for (project, seen) in [
        (Project::with(&library, ""), "OFF OFF ON ON"),
        (Project::with(&library, "cmake.defines.WITH_EXAMPLES = true\n"), "OFF ON ON ON"),
    ] {
        project.run("deps").ok();
        assert_eq!(project.read(project.prefix().join("include/seen")), seen);
    }
}

#[test]
fn the_chosen_options_are_stored_with_the_result() {
    let library =
        Library::new("demo").cmake("option(DEMO_DOCS \"\" ON)\noption(DEMO_TESTS \"\" ON)");
    let project = Project::with(&library, "cmake.defines.DEMO_TESTS = true\n");
    project.run("deps").ok();
    project.run("explain demo").ok().prints("\n  underpin chose: DEMO_DOCS=OFF\n");
    project.run("clean").ok();
    assert_eq!(
        project.run("explain --json").ok().json()["deps"][0]["chosen_options"],
        serde_json::json!(["BUILD_SHARED_LIBS=ON", "BUILD_TESTING=OFF", "DEMO_DOCS=OFF"])
    );
}

#[test]
fn a_program_may_link_the_kind_of_library_that_is_not_wanted() {
    let library = Library::new("demo").file("main.c", "int main(void) {}\n").cmake(
        "option(DEMO_SHARED \"\" ON)\noption(DEMO_STATIC \"\" ON)\nadd_executable(main main.c)\n\
         if(NOT DEMO_STATIC)\nmessage(FATAL_ERROR \"main needs the static library\")\nendif()",
    );
    Project::with(&library, "").run("deps").ok();
}

#[test]
fn headers_are_found_in_a_folder_of_any_name() {
    for header in ["include/demo/a.hpp", "include/vendor/test/deep/down/a.h"] {
        let project = Project::new();
        project.write(format!("src/{header}"), "").manifest("[deps.demo]\npath = \"src\"\n");
        project.run("deps").ok();
        assert!(project.prefix().join(header).is_file());
    }
}

#[test]
fn linkage_sets_a_switch_of_the_projects_own() {
    let library = Library::new("demo").edit(
        "CMakeLists.txt",
        "add_library(demo demo.c)",
        "option(DEMO_SHARED \"\" OFF)\nif(DEMO_SHARED)\nadd_library(demo SHARED demo.c)\nelse()\nadd_library(demo STATIC demo.c)\nendif()",
    );
    let project = Project::with(&library, "");
    project.run("deps").ok();
    assert_eq!(names_in(&project, "lib"), SHARED);
    project.append("linkage = \"static\"\n").run("deps").ok().never_says("only as");
    assert_eq!(names_in(&project, "lib"), "libdemo.a");
}

#[test]
fn a_static_twin_is_left_out_and_the_other_kind_is_said() {
    let twins = Library::new("demo").cmake(
        "add_library(twin STATIC demo.c)\ntarget_include_directories(twin PRIVATE include)\n\
         set_target_properties(twin PROPERTIES OUTPUT_NAME demo)\ninstall(TARGETS twin)",
    );
    let project = Project::with(&twins, "");
    project.run("deps").ok();
    assert_eq!(names_in(&project, "lib"), SHARED);
    let fixed =
        Library::new("demo").edit("CMakeLists.txt", "(demo demo.c)", "(demo SHARED demo.c)");
    Project::with(&fixed, "linkage = \"static\"\n")
        .run("deps")
        .ok()
        .says("the project gives libdemo only as a shared library, and `linkage` is \"static\"");
}

#[test]
fn a_build_that_downloads_fails_and_says_how_to_pin() {
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    server.set_nonblocking(true).unwrap();
    let library = Library::new("demo").cmake(&format!(
        "include(FetchContent)\nFetchContent_Declare(extra URL http://{}/extra.tar.gz)\nFetchContent_MakeAvailable(extra)",
        server.local_addr().unwrap()
    ));
    let project = Project::with(&library, "");
    project.run("deps").fails().error(
        "
        error: demo 1.2.3: the configure step failed (exit status: 1)
          ...
          it tried to download http://127.0.0.1:[..]/extra.tar.gz
          log: [CACHE]/v1/logs/demo-[..].log
        hint: builds must not download: add what it wanted as a dependency, with `url` and `sha256`, and list that in `needs`; or turn the feature off in `cmake.defines`
        hint: `underpin shell demo` opens the build folder with this step's environment",
    );
    assert!(server.accept().is_err(), "the build has connected");
}

#[test]
fn every_schema_means_the_same() {
    let project = Project::demo("");
    let entry = project.read("third_party.toml");
    assert_eq!(project.deps("").0, "built");
    for line in ["schema = 1\n", "schema = 2\n"] {
        assert_eq!(project.manifest(&format!("{line}{entry}")).deps("").0, "fresh");
    }
}

#[test]
fn init_writes_the_latest_schema() {
    let project = Project::new();
    project.write("Cargo.toml", "[workspace]\nresolver = \"3\"\n").run("init").ok();
    assert!(project.read("third_party.toml").lines().any(|line| line == "schema = 2"));
}
