//! Runs that are killed, or that overlap.

use std::path::Path;

use crate::fixtures::caches::quick;
use crate::fixtures::faults::{gated, started};
use crate::harness::{Project, Running, UNDERPIN, fingerprint, tool, wait_until};

/// Kills `command` at its first system call of these kinds, then at its second, and so on. Each time `then` must end as an undisturbed run does.
fn at_each(project: &Project, calls: &str, command: &str, then: &[&str]) {
    let shell =
        |script: &str| tool(project.program("sh").args(["-c", script]).current_dir(&project.top));
    let finish = || {
        then.iter().for_each(|command| _ = project.run(command));
        fingerprint(&project.root)
    };
    shell("rm -rf start && cp -a checkout start");
    project.run(command).ok();
    let expected = finish();
    for call in 1.. {
        shell("rm -rf checkout && cp -a start checkout");
        let mut strace = project.program("strace");
        strace
            .args(["-o", "/dev/null", "-e"])
            .arg(format!("inject={calls}:error=EINTR:signal=KILL:when={call}"));
        if project.finish(strace.arg(UNDERPIN).args(command.split(' '))).code == Some(0) {
            assert!(call > 1, "{command} made no such call");
            return;
        }
        assert_eq!(finish(), expected, "{command}, killed at call {call}");
    }
}

#[test]
fn each_command_that_writes_recovers_and_leaves_no_litter() {
    let (project, renames) = (Project::new(), "?rename,?renameat,renameat2");
    quick("x", "").archive(&project);
    project.write("Cargo.toml", "[workspace]\nmembers = []\n");
    for command in ["init --version 0.1.0", "add vendor/x-1.2.3.tar.gz --sys", "lock"] {
        at_each(&project, renames, command, &[command]);
    }
    project.run("patch edit x").ok();
    project.write("third_party.edit/x/LICENSE", "Changed.\n");
    at_each(&project, renames, "patch save x mine", &["patch save x mine", "deps", "clean"]);
    project.run("deps").ok();
    at_each(&project, "unlinkat", "clean", &["deps", "clean"]);
}

#[test]
fn cargo_and_the_trials_of_repro_stop_with_the_run() {
    for command in ["repro", "build"] {
        let project = Project::new();
        let library = gated(&project);
        library.write(&project, "native");
        project.manifest("[deps.demo]\npath = \"native\"\n");
        if command == "build" {
            let gate = project.path("native/gate.sh");
            project
                .manifest("[platform.one]\ncrates = [\"app\"]\n")
                .write("src/main.rs", "fn main() {}");
            project.write(
                "Cargo.toml",
                "[package]\nname = \"app\"\nedition = \"2024\"\n[workspace]\n",
            );
            project.write(
                "build.rs",
                format!(
                    "fn main() {{ _ = std::process::Command::new(\"sh\").arg({gate:?}).status(); }}"
                ),
            );
        }
        let running = Running::start(&mut project.command(command), &project);
        wait_until("the innermost process runs", || !started(&project).is_empty());
        drop(running);
        let stat = Path::new("/proc").join(&started(&project)[0]).join("stat");
        // It would otherwise wait for longer than this does.
        for attempt in 0.. {
            if !std::fs::read_to_string(&stat).is_ok_and(|stat| !stat.contains(") Z")) {
                break;
            }
            assert!(attempt < 6000, "{command} has left a process running");
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
        project.write("../go", "").run(command).ok();
        assert!(!fingerprint(&project.top.join("tmp")).contains("underpin-repro"));
    }
}

#[test]
fn two_platforms_packaged_at_once_each_get_their_own_binary() {
    let project = crate::fixtures::cargo::workspace();
    for _ in 0..3 {
        let start = |name: &str| {
            Running::start(
                &mut project.command(&format!("package -p {name} --prefix ../{name} --format tar")),
                &project,
            )
        };
        _ = ["train", "inference"].map(start).map(Running::succeeds);
        for (name, value) in [("train", "1! "), ("inference", "1 ")] {
            let script = format!(
                "rm -rf ../out && mkdir ../out && tar xf target/dist/*{name}*.tar -C ../out && ../out/bin/app"
            );
            assert!(tool(project.program("sh").args(["-c", &script])).starts_with(value));
        }
    }
}
