//! What a build reads from outside its source and its needs.

use crate::fixtures::faults::{gated, started};
use crate::fixtures::host_files::{archive, header, sysroot, user, wrapper};
use crate::harness::{Library, Project, Running, wait_until};

fn with_user(project: &Project, library: Library) {
    project
        .manifest(&user(project, library).pinned(project))
        .append(crate::fixtures::host_files::ALLOW);
}

#[test]
fn a_changed_header_or_archive_is_named_and_each_variant_is_kept() {
    let project = Project::new();
    with_user(&project, Library::new("demo"));
    project.run("deps").ok().says(
        "lib/libdemo.so.1.2.3: host-archive: it holds code of the host's [TOP]/host/libhost.a",
    );
    header(&project, 1);
    assert_eq!(project.deps("").0, "fresh");
    header(&project, 2);
    project.run("explain").ok().prints("host/host.h changed");
    project.run("deps").ok().says("building ([TOP]/host/host.h changed)");
    archive(&project, 20);
    project.run("deps").ok().says("[TOP]/host/libhost.a changed");
    assert_eq!(project.evaluate("demo", "demo_value()"), "22");
    header(&project, 1);
    archive(&project, 10);
    assert_eq!(project.deps("").0, "restored");
    assert_eq!(project.evaluate("demo", "demo_value()"), "11");
    let sbom = project.run("sbom").ok().json();
    let hash = crate::harness::sha256(&project.top.join("host/libhost.a"));
    assert_eq!(sbom["components"][1]["hashes"][0]["content"], hash);
    assert_eq!(sbom["dependencies"][1]["dependsOn"][0], sbom["components"][1]["bom-ref"]);

    // The same version with other settings may link other archives.
    project.replace("third_party.toml", "[deps.demo]\n", "[deps.demo]\nldflags = [\"-lm\"]\n");
    assert!(!project.run("sbom").ok().stdout.contains("libhost.a"));
}

#[test]
fn what_a_probe_or_cmake_has_read_counts_and_reaches_the_users() {
    let project = Project::new();
    let host = project.top.join("host").display().to_string();
    project
        .write("../host/number", "0")
        .write("../host/host.h", "\n")
        .write("../host/more.cmake", "set(MORE 10)\n");
    let demo = Library::new("demo").returning("", "VALUE").cmake(&format!(
        "file(STRINGS {host}/number NUMBER)\ninclude({host}/more.cmake)\ninclude(CheckSymbolExists)\ncheck_symbol_exists(HOST {host}/host.h HAS)\n\
         target_compile_definitions(demo PRIVATE VALUE=${{NUMBER}}+${{MORE}}+0${{HAS}})"
    ));
    let other = Library::new("other")
        .returning("int demo_value(void);", "demo_value()")
        .cmake("target_link_libraries(other demo)");
    project.manifest(&format!(
        "{}linkage = \"static\"\n{}needs = [\"demo\"]\n",
        demo.pinned(&project),
        other.pinned(&project)
    ));
    for (file, text, value) in [
        ("host.h", "\n", "10"),
        ("host.h", "#define HOST 1\n", "11"),
        ("more.cmake", "set(MORE 20)\n", "21"),
        ("number", "100", "121"),
    ] {
        project.write(format!("../host/{file}"), text).run("deps").ok();
        assert_eq!(project.evaluate("other", "other_value()"), value);
    }
    project
        .write("../host/more.cmake", "set(MORE 20) # The same.\n")
        .run("deps")
        .ok()
        .says("1 built, 0 restored, 1 fresh");
}

#[test]
fn a_sysroot_counts_by_the_files_that_were_read_and_not_by_its_place() {
    let project = Project::with(&Library::new("demo").returning("#include <board.h>", "BOARD"), "");
    for (name, board, status) in [("a", 1, "built"), ("b", 2, "built"), ("c", 1, "restored")] {
        assert_eq!(
            project.deps(&format!("--sysroot {}", sysroot(&project, name, board))).0,
            status
        );
        assert_eq!(project.evaluate("demo", "demo_value()"), board.to_string());
    }
}

#[test]
fn the_compiler_behind_a_wrapper_counts() {
    let project = Project::demo("");
    // Neither flag shows in a predefined macro.
    for (flag, status) in
        [("-fno-common", "built"), ("-fno-common", "fresh"), ("-fno-plt", "built")]
    {
        let run = project.finish(project.command("deps --json").env("CC", wrapper(&project, flag)));
        assert_eq!(run.ok().last_dep().0, status);
    }
}

#[test]
fn a_folder_on_path_gives_programs_and_no_packages() {
    let lines = "find_package(extra CONFIG QUIET)\nfind_program(TOOL extra-tool DOC \"\" REQUIRED)\nexecute_process(COMMAND ${TOOL})\nmessage(\"found=${extra_FOUND}\")";
    let project = Project::with(&Library::new("demo").cmake(lines), "");
    project
        .write("../env/lib/cmake/extra/extraConfig.cmake", "")
        .script("../env/bin/extra-tool", "");
    let path = format!("{}/env/bin:{}", project.top.display(), crate::search_path());
    let deps = || project.finish(project.command("deps -v").env("PATH", &path)).ok();
    deps().says("found=0");
    project.script("../env/bin/extra-tool", "true");
    deps().says("[TOP]/env/bin/extra-tool changed");
}

#[test]
fn a_header_saved_during_the_build_starts_it_again_and_a_patch_fails_the_run() {
    let project = Project::new();
    with_user(&project, gated(&project).cmake("add_dependencies(gate demo)"));
    project
        .append("patches = [\"empty.patch\"]\n")
        .write("empty.patch", "--- /dev/null\n+++ b/one\n@@ -0,0 +1 @@\n+1\n");
    let first = Running::start(&mut project.command("deps"), &project);
    wait_until("the build has compiled", || !started(&project).is_empty());
    project.replace("empty.patch", "+1\n", "+2\n");
    let mut second = Running::start(&mut project.command("deps"), &project);
    wait_until("the second run has planned", || second.output().contains("waiting"));
    header(&project, 5);
    project.replace("empty.patch", "+2\n", "+3\n").write("../go", "");
    assert!(first.succeeds().contains("host.h changed during the build"));
    assert_eq!(project.evaluate("demo", "demo_value()"), "15");
    assert_eq!(second.child.wait().unwrap().code(), Some(1));
    assert!(second.output().contains("empty.patch changed during the run"), "{}", second.output());
}

#[test]
fn the_audit_tells_how_it_knows_and_matches_whole_paths() {
    let project = Project::new();
    let library = |path: String| {
        Library::new("demo").returning(&format!("const char *text = \"{path}\";"), "1")
    };
    let root = project.root.display();
    project
        .manifest(&library(format!("{root}-data/x /mnt{root}")).pinned(&project))
        .run("deps")
        .ok();
    project.run("audit").ok().prints("cmd cmd  cmd");
    let json = project.run("audit --json").ok().json();
    let file =
        json["files"].as_array().unwrap().iter().find(|file| file["binary"] == true).unwrap();
    assert_eq!(
        [
            &file["evidence"]["relro"],
            &file["evidence"]["fortify"],
            &file["checks"]["fortify"]["verdict"]
        ],
        ["file", "command", "pass"]
    );
    project
        .manifest(&library(format!("-I{root}/x")).pinned(&project))
        .run("deps")
        .fails()
        .says("it holds the path [ROOT]/x");
}
