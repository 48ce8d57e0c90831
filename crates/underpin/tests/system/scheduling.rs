//! The bound on compilers, with each generator and under make.

use std::process::Command;

use crate::fixtures::faults::UNWATCHED;
use crate::harness::{Library, Project, UNDERPIN, installed, tool};

/// Three libraries of five files each, and a compiler that logs when it starts and ends on one.
fn counted() -> Project {
    let project = Project::new();
    project.manifest("");
    for name in ["a", "b", "c"] {
        let files = (0..5).map(|index| {
            (format!("counted{index}.c"), format!("int {name}{index}(void) {{ return 0; }}\n"))
        });
        let library = files.fold(Library::new(name), |library, (file, code)| {
            library.file(&file, &code).cmake(&format!("target_sources({name} PRIVATE {file})"))
        });
        project.append(&library.pinned(&project));
    }
    let log = project.top.join("log");
    let log = log.display();
    project.script("../cc", &format!("{UNWATCHED}case \"$*\" in *' -c '*counted*) echo + >>{log}; sleep 0.2; echo - >>{log};; esac\nexec gcc \"$@\""));
    project
}

fn most_at_once(project: &Project, command: &mut Command) -> i32 {
    project.finish(command.env("CC", project.top.join("cc"))).ok();
    let log = project.read("../log");
    assert_eq!(log.lines().count(), 30);
    let running = log.lines().scan(0, |running, line| {
        *running += if line == "+" { 1 } else { -1 };
        Some(*running)
    });
    running.max().unwrap()
}

#[test]
fn jobs_bound_the_compilers_of_all_builds_with_each_generator() {
    for generator in ["make", "ninja", "new ninja"] {
        let project = counted();
        tool(project.program("sh").args(["-c", "mkdir ../bin && ln -s /usr/bin/* ../bin"]));
        let ninja = project.top.join("bin/ninja");
        if generator != "ninja" {
            std::fs::remove_file(&ninja).unwrap();
        }
        if generator == "new ninja" {
            std::os::unix::fs::symlink(installed("new-cmake").join("ninja"), ninja).unwrap();
        }
        assert_eq!(
            most_at_once(
                &project,
                project.command("deps -j3").env("PATH", project.top.join("bin"))
            ),
            3,
            "{generator}"
        );
    }
}

#[test]
fn an_outer_jobserver_is_respected_and_gets_its_tokens_back() {
    let project = counted();
    project.write("Makefile", format!("all:\n\t+{UNDERPIN} deps -j8 2>/dev/null\n"));
    let mut make = project.program("sh");
    // make complains at its end about any token that is missing.
    assert_eq!(most_at_once(&project, make.args(["-c", "make -s -j2 2>complaints"])), 2);
    assert_eq!(project.read("complaints"), "");
}
