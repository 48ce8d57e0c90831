//! Signals, full disks, and awkward paths and users.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use crate::fixtures::faults::{gated, started};
use crate::harness::{Library, Project, Running, UNDERPIN, fingerprint, tool, wait_until};

#[test]
fn the_compilers_stop_however_the_run_is_ended() {
    for signal in ["INT", "TERM", "KILL"] {
        let project = Project::new();
        project.manifest(&gated(&project).pinned(&project));
        // A shell has background jobs ignore SIGINT, and the test may be run as one.
        let mut run = Running::start(
            project.program("env").args(["--default-signal", UNDERPIN, "deps"]),
            &project,
        );
        wait_until("the build runs", || !started(&project).is_empty());
        tool(Command::new("sh").args(["-c", &format!("kill -{signal} {}", run.child.id())]));
        assert!(!run.child.wait().unwrap().success());
        let state = Path::new("/proc").join(&started(&project)[0]).join("stat");
        let waited = Instant::now();
        wait_until("the build has stopped", || {
            !fs::read_to_string(&state).is_ok_and(|state| !state.contains(") Z "))
        });
        assert!(waited.elapsed() < Duration::from_secs(100), "the gate only timed out");
        project.write("../go", "").run("deps").ok();
    }
}

#[test]
fn a_kill_at_any_file_operation_leaves_a_whole_prefix_and_the_next_run_succeeds() {
    let project = Project::demo("patches = [\"fix.patch\"]\n");
    let with_value =
        |value: usize| project.write("fix.patch", Library::patch("1", &value.to_string()));
    with_value(100).run("deps").ok();
    let mut random = fastrand::Rng::with_seed(3);
    let mut killed = 0;
    for value in 101..125 {
        // strace sends the signal at the nth such call of a thread, which reaches moments that no timer would.
        let calls = random
            .choice([
                "rename,renameat,renameat2",
                "mkdir,mkdirat",
                "unlink,unlinkat",
                "symlink,symlinkat",
                "chmod,fchmodat",
            ])
            .unwrap();
        let inject = format!("inject={calls}:signal=KILL:when={}", random.usize(1..9));
        let mut strace = with_value(value).program("strace");
        strace.args(["-f", "-b", "execve", "-o", "/dev/null", "-e", &inject, UNDERPIN, "deps"]);
        killed += usize::from(project.finish(&mut strace).code != Some(0));
        let found = project.evaluate("demo", "demo_value()").parse::<usize>().unwrap();
        assert!(found == value || found == value - 1, "{inject}: {found}");
        project.run("deps").ok();
        assert_eq!(project.evaluate("demo", "demo_value()"), value.to_string(), "{inject}");
    }
    assert!(killed >= 12, "only {killed} runs were killed");
    // The prefix, and the record of what its builds have read.
    assert_eq!(fs::read_dir(project.path("target/third_party")).unwrap().count(), 2);
}

#[test]
fn a_full_disk_leaves_the_last_prefix_and_the_next_run_succeeds() {
    let project = Project::demo("patches = [\"fix.patch\"]\n");
    project
        .write("two.patch", Library::patch("1", "2"))
        .write("three.patch", Library::patch("1", "3"));
    // A small file system of this test's own holds the cache or the prefix. It is filled to leave a little more room each time.
    let script = r#"mkdir -p "$1"; mount -t tmpfs -o size=4m tmpfs "$1"
        lib=$(echo target/third_party); cp two.patch fix.patch; "$0" deps -q; good=$(cat $lib/*/lib/libdemo.so | sha256sum)
        cp three.patch fix.patch
        for room in 0 8 16; do
            rm -f "$1/filler"; cat /dev/zero >"$1/filler" 2>/dev/null || truncate -s -${room}K "$1/filler"
            if "$0" deps -q; then echo "room $room: succeeded"; exit 1; else test $? = 1; fi
            test "$good" = "$(cat $lib/*/lib/libdemo.so | sha256sum)"
        done
        rm "$1/filler"; "$0" deps -q; test "$good" != "$(cat $lib/*/lib/libdemo.so | sha256sum)""#;
    for small in [project.cache.clone(), project.path("target")] {
        let mut unshare = project.program("unshare");
        unshare.args(["--map-root-user", "--mount", "sh", "-ec", script, UNDERPIN]).arg(small);
        let full = "error: [..]: No space left on device (os error 28)\nhint: free some space and run the command again\n";
        project.finish(&mut unshare).ok().error(&full.repeat(3));
    }
}

#[test]
fn paths_with_spaces_and_other_letters_give_the_same_prefix() {
    let library = Library::new("demo").cmake("if(CMAKE_SOURCE_DIR MATCHES \" \" OR CMAKE_BINARY_DIR MATCHES \" \")\n  message(FATAL_ERROR space)\nendif()");
    let plain = Project::with(&library, "");
    plain.run("deps").ok();
    let odd = Project::named("my prøject's $dir", "home/Zoë K/.cache/underpin");
    odd.manifest(&library.pinned(&odd)).with_crates();
    odd.finish(
        odd.command("build -p train")
            .env_remove("UNDERPIN_CACHE_DIR")
            .env("HOME", odd.top.join("home/Zoë K")),
    )
    .ok();
    assert_eq!(fingerprint(&odd.prefix()), fingerprint(&plain.prefix()));
    assert_eq!(odd.store().len(), 1);
    assert!(tool(Command::new(odd.path("target/release/app")).env_clear()).starts_with("1! "));
}

#[test]
fn an_ordinary_user_gets_past_read_only_files_and_folders() {
    let library = Library::new("demo").cmake(
        "install(DIRECTORY include/ DESTINATION share/locked FILE_PERMISSIONS OWNER_READ)\n\
         install(CODE \"execute_process(COMMAND chmod -R a-w \\$ENV{DESTDIR})\")",
    );
    let project = Project::with(&library, "");
    tool(Command::new("cp").arg(UNDERPIN).arg(project.top.join("underpin-copy")));
    // As root, permissions would stop nothing.
    let script = r#"if [ "$(id -u)" = 0 ]; then chown -R 65534 ..; as="setpriv --reuid=65534 --regid=65534 --clear-groups"; fi
        umask 077; $as ../underpin-copy deps; echo 'cflags = ["-DAGAIN"]' >>third_party.toml; $as ../underpin-copy deps"#;
    project.finish(project.program("sh").args(["-ec", script])).ok();
    assert!(fingerprint(&project.prefix()).contains("-rw-r--r-- ./share/locked/demo/demo.h"));
    tool(Command::new("chmod").args(["-R", "u+w"]).arg(&project.top));
}
