use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::{printed, scripted};
use crate::harness::{Project, repository, tool};

#[test]
fn a_result_lasts_as_long_as_each_answer_that_the_build_got() {
    let project = scripted(
        "cd [TOP]/host; cat read; test -e tested && echo there; ls listed; generate; later 2>/dev/null || :",
        "",
    );
    project
        .write("../host/read", "1\n")
        .write("../host/listed/a", "")
        .script("../second/generate", "echo old");
    let path = format!("{0}/first:{0}/second:{1}", project.top.display(), crate::search_path());
    for (change, reason, output) in [
        (":", "not built before", "1 a old"),
        ("echo 2 >host/read", "host/read changed", "2 a old"),
        ("touch host/tested", "host/tested has appeared", "2 there a old"),
        (
            "echo more >host/tested; echo more >host/listed/a; touch host/other second/other",
            "up to date",
            "2 there a old",
        ),
        ("touch host/listed/b", "host/listed changed", "2 there a b old"),
        (
            "mkdir first; sed s/old/new/ second/generate >first/generate; chmod +x first/*",
            "first/generate changed",
            "2 there a b new",
        ),
        ("cp second/generate first/later", "first/later has appeared", "2 there a b new old"),
        ("rm host/tested", "host/tested is gone", "2 a b new old"),
    ] {
        tool(project.program("sh").args(["-c", change]).current_dir(&project.top));
        let (_, said) =
            project.finish(project.command("deps --json").env("PATH", &path)).ok().last_dep();
        assert!(said.contains(reason), "`{change}`: {said}");
        assert_eq!(printed(&project).replace('\n', " "), output, "{change}");
    }
}

#[test]
fn links_count_in_both_directions_and_so_does_any_file_on_path() {
    let script = "readlink [TOP]/current; ln -s [TOP]/later link; cat link 2>/dev/null || :; test -f [TOP]/bin/conf && echo conf; :";
    let project = scripted(script, "");
    let path = format!("{}/bin:{}", project.top.display(), crate::search_path());
    for (change, output) in [
        ("mkdir bin v1 v2; ln -s v1 current", "v1"),
        ("ln -sfn v2 current", "v2"),
        ("echo later >later", "v2 later"),
        ("touch bin/conf", "v2 later conf"),
    ] {
        tool(project.program("sh").args(["-c", change]).current_dir(&project.top));
        project.finish(project.command("deps").env("PATH", &path)).ok();
        assert_eq!(printed(&project).replace('\n', " "), output);
    }
}

#[test]
fn the_record_lies_beside_the_prefix_which_is_not_current_without_it() {
    let project = scripted("cat [TOP]/value", "");
    project.write("../value", "1").run("deps").ok();
    assert!(!project.read(project.prefix().join(".underpin/receipt.json")).contains("/value"));
    let record = format!("target/third_party/.{}.underpin-reads", crate::harness::triple());
    std::fs::remove_file(project.path(&record)).unwrap();
    assert_eq!(project.deps("").0, "restored");
    assert_eq!(project.deps("").0, "fresh");
    project.write(record, "{").write("../value", "2").run("deps").ok();
    assert_eq!(printed(&project), "2");
}

#[test]
fn a_static_program_is_named_and_known_by_its_hash() {
    let project = scripted("[TOP]/tool", "");
    for value in ["1", "2"] {
        project.write("../tool.c", format!("int puts(); int main() {{ puts(\"{value}\"); }}"));
        tool(
            project
                .program("cc")
                .args(["-static", "tool.c", "-o", "tool"])
                .current_dir(&project.top),
        );
        project.run("deps").ok();
        assert_eq!(printed(&project), value);
    }
    let line = format!("not watched, and known by its hash: {}/tool\n", project.top.display());
    assert!(project.run("explain demo").ok().stdout.ends_with(&line));
}

/// What the C library and the loader open by themselves.
const LIBCS_OWN: [&str; 13] = [
    "/dev",
    "/proc",
    "/sys",
    "/etc/ld.so.cache",
    "/etc/group",
    "/etc/passwd",
    "/etc/nsswitch.conf",
    "/etc/locale.alias",
    "/usr/lib/locale",
    "/usr/share/locale",
    "/usr/share/zoneinfo",
    "/etc/localtime",
    "/usr/lib/x86_64-linux-gnu/gconv",
];

/// The files that strace has seen a build's processes open or start. Those have the hook in their environment.
fn opened(traces: &Path) -> BTreeSet<PathBuf> {
    let mut files = BTreeSet::new();
    for trace in std::fs::read_dir(traces).unwrap() {
        let text =
            String::from_utf8_lossy(&std::fs::read(trace.unwrap().path()).unwrap()).into_owned();
        let mut is_watched = false;
        for line in text.lines() {
            let Some(path) = line.split('"').nth(1) else { continue };
            if line.starts_with("execve") {
                is_watched = line.contains("LD_PRELOAD=");
            }
            if is_watched && path.starts_with('/') && !line.contains("O_PATH") {
                files.extend(Path::new(path).canonicalize().ok().filter(|real| real.is_file()));
            }
        }
    }
    files
}

#[test]
fn strace_sees_no_file_that_the_record_lacks_for_a_real_library_of_each_builder() {
    let manifest = repository().join("ci/libraries/third_party.toml");
    for name in ["cjson", "libinih", "libmd", "libaio", "duktape"] {
        let project = Project::new();
        project.write("traces/empty", "");
        let mut strace = project.program("strace");
        strace
            .args("-ff -v -z -qq --seccomp-bpf -e trace=open,openat,execve -o traces/t".split(' '));
        strace.args([
            env!("CARGO_BIN_EXE_underpin"),
            "deps",
            "--offline",
            name,
            "--prefix",
            "out",
            "--manifest",
        ]);
        project.finish(strace.arg(&manifest)).ok();
        let entry: serde_json::Value =
            serde_json::from_str(&project.read(project.store()[0].join("entry.json"))).unwrap();
        let lines = entry[1]["output"]["reads"]["host-files"].as_str().unwrap().lines();
        let hashed =
            lines.filter_map(|line| line.split_once("  ")).filter(|(answer, _)| answer.len() == 64);
        let real = |(_, file): (&str, &str)| {
            Path::new(&file.replace("<PATH>", "/usr/bin")).canonicalize().ok()
        };
        let recorded = BTreeSet::from_iter(hashed.filter_map(real));
        let mut opened = opened(&project.path("traces"));
        opened.retain(|file| !file.starts_with(&project.top) && !file.starts_with(repository()));
        opened.retain(|file| !LIBCS_OWN.iter().any(|own| file.starts_with(own)));
        assert!(
            opened.iter().any(|file| file.ends_with("cc1")) && opened.len() > 30,
            "{name}: {opened:?}"
        );
        assert_eq!(Vec::from_iter(opened.difference(&recorded)), [""; 0].map(Path::new), "{name}");
    }
}

#[test]
fn what_is_asked_through_a_link_counts() {
    for (script, change, output) in [
        ("ln -s [TOP]/v1 own; ls own/", "touch v1/b", "a\nb"),
        ("ln -s [TOP]/v1 own; test -f own/b && echo there; :", "touch v1/b", "there"),
        ("cat [TOP]/current/a; readlink [TOP]/current", "ln -sfn v2 current", "v2"),
        (
            "echo '$(info $(realpath [TOP]/current/a))all:;@:' | make -f - | grep -o v./a",
            "ln -sfn v2 current",
            "v2/a",
        ),
    ] {
        let project = scripted(script, "");
        for change in ["mkdir v1 v2; touch v1/a v2/a; ln -s v1 current", change] {
            tool(project.program("sh").args(["-c", change]).current_dir(&project.top));
            project.run("deps").ok();
        }
        assert_eq!(printed(&project), output, "{script}");
    }
}
