use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::{on_host, printed, scripted};
use crate::harness::{Project, installed, readelf, repository, tool};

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
        on_host(&project, change);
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
        on_host(&project, change);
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

#[test]
fn so_is_a_program_that_loads_the_c_library_and_makes_its_own_system_calls() {
    for program in ["/usr/bin/qemu-aarch64".into(), installed("actionlint").join("actionlint")] {
        let project = scripted(&format!("{} -version", program.display()), "");
        assert!(readelf("--dynamic", &program).contains("libc.so.6"));
        project.run("deps").ok();
        let explained = project.run("explain demo").ok().stdout;
        let line = explained.lines().find(|line| line.contains("not watched")).unwrap();
        assert!(line.ends_with(program.file_name().unwrap().to_str().unwrap()), "{line}");
    }
}

#[test]
fn mesons_look_beside_the_folders_of_path_does_not_count() {
    let project = Project::new();
    let rules = "project('demo', 'c')\ndependency('absent', required: false)\nlibrary('demo', 'demo.c', install: true)\n";
    project
        .write("native/meson.build", rules)
        .write("native/demo.c", "int demo(void) { return 1; }\n");
    project.write("../home/bin/mine", "").manifest("[deps.demo]\npath = \"native\"\n");
    let path = format!("{}/home/bin:{}", project.top.display(), crate::search_path());
    for status in ["built", "fresh"] {
        project.write(format!("../home/{status}.txt"), "");
        assert_eq!(
            project.finish(project.command("deps --json").env("PATH", &path)).ok().last_dep().0,
            status
        );
    }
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
        let hashed = lines
            .filter_map(|line| line.split_once("  "))
            .filter(|(answer, _)| answer.trim_start_matches("program:").len() == 64);
        let real = |(_, file): (&str, &str)| {
            let file =
                file.replace("<PATH>", "/usr/bin").replace("<loader>", "/usr/lib/x86_64-linux-gnu");
            Path::new(&file).canonicalize().ok()
        };
        let recorded = BTreeSet::from_iter(hashed.filter_map(real));
        // A module's source stands for Python's cache of it.
        let source = |file: PathBuf| match file.to_str().unwrap().split_once("__pycache__/") {
            Some((folder, name)) => {
                Path::new(&format!("{folder}{}.py", name.split('.').next().unwrap()))
                    .canonicalize()
                    .unwrap()
            }
            None => file,
        };
        let mut opened =
            BTreeSet::from_iter(opened(&project.path("traces")).into_iter().map(source));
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
            on_host(&project, change);
            project.run("deps").ok();
        }
        assert_eq!(printed(&project), output, "{script}");
    }
}

#[test]
fn no_shortcut_of_the_record_loses_an_answer() {
    let python = "echo 'word = \"old\"' >tables.py; python3 -m compileall tables.py";
    let program =
        "mkdir early late; printf '#!/bin/sh\\necho old' >early/tool; chmod +x early/tool";
    let two = "mkdir early late; printf '#!/bin/sh\\necho old' >late/tool; chmod +x late/tool; sed s/old/new/ late/tool >new; chmod +x new";
    let (plain, dangling) = (
        format!("{two}; cat new >early/tool"),
        format!("{two}; mkdir real; ln -s ../real/tool early"),
    );
    for (before, script, change) in [
        (&*plain, "tool", "chmod +x early/tool"),
        (&dangling, "tool", "cp new real/tool"),
        (two, "test -x [TOP]/early/tool && echo new || echo old", "cp new early/tool"),
        (two, "command -v tool | sed 's/.*late.*/old/; s/.*early.*/new/'", "cp new early/tool"),
        (
            two,
            "tool >/dev/null; ls [TOP]/late | tail -1 | sed 's/tool-2/new/; s/tool/old/'",
            "cp new late/tool-2",
        ),
        (
            python,
            "cd [TOP]; python3 -c 'import tables; print(tables.word)'",
            "echo \"word = 'new' \" >tables.py",
        ),
        (
            program,
            "test -x [TOP]/early/tool && [TOP]/early/tool || echo new",
            "chmod -x early/tool",
        ),
        (
            program,
            "[TOP]/late/tool 2>/dev/null || tool",
            "sed s/old/new/ early/tool >late/tool; chmod +x late/tool",
        ),
        (
            "mkdir sdk-1; echo old >sdk-1/v",
            "cat [TOP]/sdk-*/v | tail -1",
            "mkdir sdk-2; echo new >sdk-2/v",
        ),
        (
            "mkdir a; echo old >\"$(printf 'a/caf\\351\\n.txt')\"",
            "cat [TOP]/a/*",
            "for one in a/*; do echo new >\"$one\"; done",
        ),
    ] {
        let project = scripted(script, "");
        let path = format!("{0}/early:{1}:{0}/late", project.top.display(), crate::search_path());
        // After the pause, the stamps are old enough to be remembered.
        for (change, status, output) in
            [(before, "built", "old"), ("sleep 0.1", "fresh", "old"), (change, "built", "new")]
        {
            on_host(&project, change);
            let (found, why) =
                project.finish(project.command("deps --json").env("PATH", &path)).ok().last_dep();
            assert_eq!((&*found, &*printed(&project)), (status, output), "{script}: {why}");
        }
    }
}

#[test]
fn each_way_in_which_the_c_library_lists_a_folder_hides_and_records() {
    const SHOW: &str = "#define _GNU_SOURCE\n#include <dirent.h>\n#include <fts.h>\n#include <ftw.h>\n#include <glob.h>\n\
        #include <stdio.h>\n#include <string.h>\n#include <wordexp.h>\n\
        int show(const char *path) { puts(basename(path)); return 0; }\n\
        int main(int n, char **folder) { char all[4096]; sprintf(all, \"%s/*\", *++folder);\n";
    for listing in [
        "glob_t found; glob(all, 0, 0, &found); for (n = 0; n < found.gl_pathc; n++) show(found.gl_pathv[n]);",
        "wordexp_t found; wordexp(all, &found, 0); for (n = 0; n < found.we_wordc; n++) show(found.we_wordv[n]);",
        "struct dirent **found; for (n = scandir(*folder, &found, 0, alphasort); n > 0;) show(found[--n]->d_name);",
        "ftw(*folder, (void *)show, 8);",
        "nftw(*folder, (void *)show, 8, FTW_CHDIR | FTW_DEPTH);",
        "FTS *walk = fts_open(folder, FTS_PHYSICAL, 0); for (FTSENT *one; (one = fts_read(walk));) show(one->fts_path);",
    ] {
        let project = scripted(
            "cc list.c -o list; cd [TOP]; $OLDPWD/list host; $OLDPWD/list /usr/include",
            "",
        );
        project
            .write("native/list.c", format!("{SHOW}{listing} }}\n"))
            .write("../host/old-name", "");
        project.run("deps").ok();
        assert_eq!(project.deps("").0, "fresh", "{listing}");
        project.write("../host/new-name", "").run("deps").ok().says("host changed");
        let names = printed(&project);
        let has = |wanted: &str| names.lines().any(|name| name == wanted);
        assert!(has("old-name") && has("new-name") && has("stdio.h"), "{listing}");
        assert!(Path::new("/usr/include/zlib.h").exists() && !has("zlib.h"), "{listing}");
    }
}

#[test]
fn a_projects_own_function_may_have_the_name_of_one_that_is_hooked() {
    let project = scripted(
        "cc -shared own.c -o libown.so; cc main.c libown.so; LD_LIBRARY_PATH=. ./a.out",
        "",
    );
    project
        .write("native/own.c", "int glob(int a, int b, int c, int d) { return a + b + c + d; }\n");
    project.write("native/main.c", "#include <stdio.h>\nint glob(int, int, int, int);\nint main(void) { printf(\"%d\", glob(1, 2, 3, 4)); }\n");
    project.run("deps").ok();
    assert_eq!(printed(&project), "10");
}

#[test]
fn realpath_answers_as_the_c_library_does() {
    const SCRIPT: &str = "mkdir -p a/b; touch a/file; ln -s a/b link; ln -s nowhere dangling; \
        for path in . a//b/ a/./b/.. link/../file link a/file/ a/none/.. dangling; do \
        echo \"all:;@echo '$path' \\$(realpath $path $PWD/$path /usr/../etc/. // /..)\" | make -f - | sed \"s,$PWD,HERE,g\"; done";
    let project = scripted(SCRIPT, "");
    project.write("bare/empty", "").run("deps").ok();
    let expected =
        tool(project.program("sh").args(["-ec", SCRIPT]).current_dir(project.path("bare")));
    assert_eq!(printed(&project), expected.trim());
    assert!(expected.contains("link/../file HERE/a/file HERE/a/file /etc / /"), "{expected}");
}

#[test]
fn the_kind_of_a_file_counts_and_a_slash_after_its_name_does_no_harm() {
    let project = scripted(
        "cd [TOP]/host; for one in */; do echo $one; done; test -x ../tool && echo runs; :",
        "",
    );
    for (change, output) in [
        ("mkdir -p host/a; touch host/b tool", "a/"),
        ("rm host/b; mkdir host/b", "a/\nb/"),
        ("chmod +x tool", "a/\nb/\nruns"),
    ] {
        on_host(&project, change);
        project.run("deps").ok().never_says("during");
        assert_eq!((&*printed(&project), &*project.deps("").0), (output, "fresh"));
    }
}

#[test]
fn a_program_with_another_c_library_runs_and_is_watched() {
    let project = scripted("for round in $(seq 20); do [TOP]/tool [TOP]/value; done", "");
    project.write("../tool.c", "#include <stdio.h>\nint main(int n, char **words) { putchar(getc(fopen(words[1], \"r\"))); }\n");
    on_host(&project, "musl-gcc tool.c -o tool");
    for value in ["1", "2"] {
        project.write("../value", value).run("deps").ok();
        assert_eq!(printed(&project), value.repeat(20));
    }
}
