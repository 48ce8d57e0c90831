//! `tools`, which are built for this machine, and the programs of `needs`.

use crate::fixtures::building::{generated, generator, names_in};
use crate::harness::{Library, Project};

#[test]
fn a_tool_is_on_the_builds_path_and_in_nothing_that_ships() {
    let project = Project::with(&generated(), "tools = [\"gen\"]\nlicense = \"MIT\"\n");
    project.append(&(generator().pinned(&project) + "license = \"GPL-3.0-only\"\n"));
    project.run("deps").ok().says("gen 1.2.3 (tool)");
    assert_eq!(project.evaluate("demo", "demo_value()"), "7");
    assert_eq!(names_in(&project, "include") + &names_in(&project, "bin"), "demo");
    project.run("sbom").ok().never_says("GPL");
    assert_eq!(project.deps("").0, "fresh");

    project.append("cflags = [\"-DOTHER\"]\n");
    let (status, reason) = project.deps("");
    assert!(status == "built" && reason.contains("gen"), "{status}: {reason}");
}

#[test]
fn a_needed_program_that_cannot_run_is_not_replaced_by_the_hosts() {
    let broken = Library::new("gen")
        .file("gen.sh", "#!/nowhere/sh\n")
        .cmake("install(PROGRAMS gen.sh DESTINATION bin RENAME gen)");
    let project = Project::with(&generated(), "needs = [\"gen\"]\n");
    project.append(&broken.pinned(&project));
    let namesake = project.script("../host/gen", "echo '#define VALUE 0'");
    let path = format!("{}:{}", namesake.parent().unwrap().display(), crate::search_path());
    project.finish(project.command("deps").env("PATH", path)).fails().error(
        "
        error: demo 1.2.3: the program `gen` of gen cannot run here: its interpreter /nowhere/sh is not installed
        hint: `underpin shell demo` opens the build folder with this step's environment",
    );
}

#[test]
fn tools_must_not_need_each_other_in_a_ring() {
    let project = Project::demo("tools = [\"gen\"]\n");
    project.append(&(generator().pinned(&project) + "tools = [\"demo\"]\n"));
    project.run("deps").fails().error(
        r#"
        error: third_party.toml:5: the dependencies form a cycle: demo -> gen -> demo
          5 | tools = ["gen"]"#,
    );
}
