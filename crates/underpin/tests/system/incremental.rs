//! Long sequences of edits to a build tree that is reused.

use crate::fixtures::host_files::{archive, header, sysroot, user, wrapper};
use crate::fixtures::incremental::{from_scratch, library};
use crate::harness::{Library, Project, fingerprint, triple};

#[test]
fn random_edit_sequences_give_the_bytes_of_clean_builds() {
    let project = Project::new();
    library().write(&project, "native");
    project.manifest("[deps.demo]\npath = \"native\"\n").run("deps").ok();
    let mut random = fastrand::Rng::with_seed(5);
    let mut kinds: Vec<usize> = (0..10).chain([0, 0, 1, 1, 2]).collect();
    random.shuffle(&mut kinds);
    for (step, kind) in kinds.into_iter().enumerate() {
        let number = 100 + step;
        match kind {
            0 => project.write(
                "native/parts/b.c",
                format!("int b(void) {{ return {number} + VERSION; }}\n"),
            ),
            1 => project.write("native/value.h", format!("#define VALUE {number}\n")),
            2 => project.write(
                "native/include/demo/demo.h",
                format!("int demo_value(void); /* {number} */\n"),
            ),
            3 => project.write("native/version.h", format!("#define VERSION {number}\n")),
            4 => {
                project.write(format!("native/parts/new{number}.c"), format!("int new{number};\n"))
            }
            5 => {
                std::fs::remove_file(project.path("native/parts/a.c")).unwrap();
                &project
            }
            6 => project.write("native/notes.txt", format!("{number}\n")),
            7 => project.write(
                "native/CMakeLists.txt",
                project.read("native/CMakeLists.txt")
                    + "target_compile_options(demo PRIVATE -O1)\n",
            ),
            8 => project.append("cflags = [\"-fwrapv\"]\n"),
            _ => project.append("cmake.defines.BUILD_SHARED_LIBS = false\n"),
        };
        let reused = kind < 3;
        let run = project.run("deps").ok();
        assert_eq!(
            !run.stderr.contains(": configure"),
            reused,
            "step {step}, kind {kind}:\n{}",
            run.stderr
        );
        assert_eq!(
            fingerprint(&project.prefix()),
            from_scratch(&project),
            "step {step}, kind {kind}"
        );
    }
}

#[test]
fn random_changes_to_the_machine_give_the_bytes_of_clean_builds() {
    let project = Project::new();
    let top = project.top.display();
    // The build itself saves the header that `pending` holds, after it has compiled with the old one.
    let saving = format!(
        "add_custom_command(TARGET demo POST_BUILD COMMAND sh -c \"UNDERPIN_WATCH= mv {top}/pending {top}/host/host.h 2>/dev/null || true\" VERBATIM)"
    );
    let search = format!("target_include_directories(demo SYSTEM BEFORE PRIVATE {top}/before)");
    let library = user(&project, library()).cmake(&saving).cmake(&search);
    library
        .file("parts/board.c", "#include <board.h>\n#if __has_include(<extra.h>)\n#include <extra.h>\n#endif\nint board = BOARD;\n")
        .write(&project, "native");
    let compiler = wrapper(&project, "");
    let manifest = |sysroot: String| {
        project.manifest(&format!("[target.{}]\nsysroot = \"{sysroot}\"\n[deps.demo]\npath = \"native\"\ncc = \"{compiler}\"\n{}", triple(), crate::fixtures::host_files::ALLOW))
    };
    manifest(sysroot(&project, "first", 1)).run("deps").ok();
    let mut random = fastrand::Rng::with_seed(14);
    let mut kinds: Vec<usize> = (0..9).chain(0..9).collect();
    random.shuffle(&mut kinds);
    for (step, kind) in kinds.into_iter().enumerate() {
        // Few values, so that earlier states come back.
        let value = random.usize(1..4);
        match kind {
            0 => header(&project, value),
            1 => archive(&project, value),
            2 => _ = manifest(sysroot(&project, ["first", "second"][step % 2], value)),
            3 => _ = wrapper(&project, ["-fno-plt", "-fno-common", "-fno-ident"][value - 1]),
            // A file is added, one shadows another, and both are removed.
            6 => _ = project.write("../before/extra.h", format!("int extra = {value};\n")),
            7 => _ = project.write("../before/board.h", format!("#define BOARD {}\n", 10 + value)),
            8 => _ = std::fs::remove_dir_all(project.top.join("before")),
            _ => {
                project.write("native/value.h", format!("#define VALUE {}\n", 100 + step));
                if kind == 5 {
                    project.write("../pending", format!("#define HOST {}\n", 100 + step));
                }
            }
        }
        project.run("deps").ok();
        assert!(!project.top.join("pending").exists());
        assert_eq!(
            fingerprint(&project.prefix()),
            from_scratch(&project),
            "step {step}, kind {kind}"
        );
    }
}

/// A Makefile that knows no header, with `rules` for more.
fn by_make(rules: &str) -> Project {
    let project = Project::new();
    project.write(
        "native/Makefile",
        format!("libdemo.so: a.o b.o\n\t$(CC) -shared -o $@ $^\n{rules}"),
    );
    project.write("native/a.c", "#include \"value.h\"\nint a(void) { return VALUE; }\n");
    project
        .write("native/b.c", "int b(void) { return 1; }\n")
        .write("native/value.h", "#define VALUE 1\n");
    project.manifest("[deps.demo]\npath = \"native\"\n").run("deps").ok();
    project
}

#[test]
fn make_builds_incrementally_only_where_that_gives_the_bytes_of_a_clean_build() {
    let counting = "libdemo.so: count.o\ncount.c: a.o b.o\n\techo x >>n; echo \"int count = $$(wc -l <n);\" >$@\n";
    let appending = "libdemo.so: libpart.a\nlibpart.a: a.o b.o\n\tar q $@ $^\n";
    let unlisted =
        "libdemo.so: | libcopy.so\nlibcopy.so: | a.o b.o\n\t$(CC) -shared -o $@ a.o b.o\n";
    let archived = "libdemo.so: libone.a libtwo.a\nlibone.a: a.o b.o\n\tar rcs $@ $^\nlibtwo.a: | a.o b.o\n\tar rcs $@ a.o b.o\n";
    let same_words = "libdemo.so: one.txt two.txt\none.txt: a.o b.o\n\tcat a.o b.o >$@\ntwo.txt: | a.o b.o\n\tcat a.o b.o >$@\n";
    let growing = "libdemo.so: | notes\nnotes: a.o b.o\n\techo line >>$@\n";
    let ordered = |rules: &str| rules.replace("libdemo.so:", "libdemo.so: |");
    let (archived, same_words) = (&*ordered(archived), &*ordered(same_words));
    let faulty =
        [counting, appending, unlisted, archived, same_words, growing].map(|rules| (rules, false));
    for (rules, is_safe) in [("", true), ("override CC += -flto\n", true)].into_iter().chain(faulty)
    {
        let project = by_make(rules);
        for (file, old, new) in [("b.c", "1", "2"), ("value.h", "1", "2")] {
            let run = project.replace(&format!("native/{file}"), old, new).run("deps -v").ok();
            assert_eq!(!run.stderr.contains("from scratch"), is_safe, "{rules}{}", run.stderr);
            assert!(!is_safe || run.stderr.matches(" -c ").count() == 1, "{}", run.stderr);
            assert_eq!(fingerprint(&project.prefix()), from_scratch(&project), "{rules}{file}");
        }
    }
}

#[test]
fn a_generator_that_the_rules_do_not_run_again_starts_a_clean_build() {
    let cmake = "project(demo C)\nadd_library(core core.c)\nadd_executable(gen gen.c)\ntarget_link_libraries(gen core)\n\
        add_custom_command(OUTPUT made.c COMMAND gen > made.c)\nadd_library(demo made.c)\ninstall(TARGETS demo)\n";
    let meson = "project('demo', 'c')\ngen = executable('gen', 'gen.c', link_with: shared_library('core', 'core.c'))\n\
        library('demo', custom_target('made', output: 'made.c', command: [gen], capture: true), install: true)\n";
    for (file, rules) in [("CMakeLists.txt", cmake), ("meson.build", meson)] {
        let project = Project::new();
        project
            .write(format!("native/{file}"), rules)
            .write("native/core.c", "int core(void) { return 1; }\n");
        project.write("native/gen.c", "#include <stdio.h>\nint core(void);\nint main(void) { printf(\"int made = %d;\", core()); }\n");
        project.manifest("[deps.demo]\npath = \"native\"\n").run("deps").ok();
        project.replace("native/core.c", "1", "2").run("deps").ok().says("from scratch");
        assert_eq!(fingerprint(&project.prefix()), from_scratch(&project), "{file}");
    }
}

#[test]
fn random_edits_to_a_stack_give_the_bytes_of_clean_builds() {
    let project = by_make("");
    let middle = "#include <value.h>\nint a(void);\nint middle(void) { return a() + VALUE; }\n";
    project
        .write("middle/m.c", middle)
        .write("middle/Makefile", "libmiddle.so: m.o\n\t$(CC) -shared -o $@ $^ -ldemo\n");
    project.write("middle/middle.h", "int middle(void);\n");
    project.write("top/t.c", "extern int table[] __attribute__((weak));\nint middle(void);\nint main(void) { return middle() + !table; }\n");
    project.write("top/meson.build", "project('top', 'c')\nexecutable('top', 't.c', link_args: ['-lmiddle', '-ldemo'], install: true)\n");
    project.append("[deps.middle]\npath = \"middle\"\nneeds = [\"demo\"]\n[deps.top]\npath = \"top\"\nneeds = [\"middle\"]\n");
    project.run("deps").ok();
    let (mut random, mut kept) = (fastrand::Rng::with_seed(27), 0);
    for step in 0..8 {
        let number = 2 + step;
        match random.usize(0..5) {
            0 | 1 => project.write(
                "native/a.c",
                format!("#include \"value.h\"\nint a(void) {{ return VALUE * {number}; }}\n"),
            ),
            2 => project.write("native/b.c", format!("int table[{number}];\n")),
            3 => project.write("native/value.h", format!("#define VALUE {number}\n")),
            _ => project.write("middle/m.c", middle.replace("VALUE;", &format!("{number};"))),
        };
        kept += usize::from(project.run("deps").ok().stderr.contains("1 built"));
        assert_eq!(fingerprint(&project.prefix()), from_scratch(&project), "step {step}");
    }
    assert!(kept > 0);
}

#[test]
fn meson_s_look_at_the_word_size_keeps_a_user_and_its_hash_does_not() {
    for (more, outcome) in [
        ("", "1 built, 0 restored, 1 fresh"),
        ("message(import('fs').hash(file, 'md5'))\n", "2 built"),
    ] {
        let project = Project::new();
        Library::new("demo").write(&project, "demo");
        project
            .write("user/u.c", "int demo_value(void);\nint user(void) { return demo_value(); }\n");
        project.write("user/meson_options.txt", "option('root', type: 'string')\n");
        project.write("user/meson.build", format!(
            "project('user', 'c')\ndemo = meson.get_compiler('c').find_library('demo', static: false)\n\
             file = get_option('root') / 'lib/libdemo.so'\n{more}library('user', 'u.c', dependencies: demo, install: true)\n"
        ));
        project.manifest("[deps.demo]\npath = \"demo\"\n[deps.user]\npath = \"user\"\nneeds = [\"demo\"]\nmeson.options.root = \"{deps.demo.root}\"\n");
        project.run("deps").ok();
        project.replace("demo/demo.c", "return 1;", "return 2;").run("deps").ok().says(outcome);
        assert_eq!(fingerprint(&project.prefix()), from_scratch(&project));
    }
}

#[test]
fn what_a_failed_command_has_left_is_never_taken_for_finished() {
    let project = by_make("");
    let rules = project.read("native/Makefile");
    project.write("native/Makefile", rules + "b.o: half.h\nhalf.h:\n\ttest -f whole.h || { echo >whole.h; false; }\n\tcp whole.h $@\n");
    for jobs in [1, 1, 2] {
        project.run(&format!("deps -j{jobs}")).fails();
    }

    let project = by_make("");
    project.write(
        "native/Makefile",
        "libdemo.so: a.c b.c\n\t$(CC) -c a.c\n\t-$(CC) -c b.c\n\t$(CC) -shared -o $@ *.o\n",
    );
    project.run("deps").ok();
    project
        .replace("native/b.c", "return 1", "return undeclared")
        .run("deps")
        .ok()
        .says("from scratch");
    assert_eq!(fingerprint(&project.prefix()), from_scratch(&project));
}

#[test]
fn the_size_of_a_data_file_counts_in_the_source_and_in_a_need() {
    let project = Project::new();
    Library::new("demo")
        .file("data", "12")
        .cmake("install(FILES data DESTINATION share)")
        .write(&project, "demo");
    Library::new("user")
        .file("own", "1")
        .returning("", "OWN * 10 + NEEDED")
        .cmake("file(SIZE ${CMAKE_SOURCE_DIR}/own OWN)\nfile(SIZE ${ROOT}/share/data NEEDED)")
        .cmake("target_compile_definitions(user PRIVATE OWN=${OWN} NEEDED=${NEEDED})")
        .write(&project, "user");
    project.manifest("[deps.demo]\npath = \"demo\"\n[deps.user]\npath = \"user\"\nneeds = [\"demo\"]\ncmake.defines.ROOT = \"{deps.demo.root}\"\n");
    for (file, text, value) in
        [("user/own", "1", "12"), ("user/own", "123", "32"), ("demo/data", "1234", "34")]
    {
        project.write(file, text).run("deps").ok();
        assert_eq!(project.evaluate("user", "user_value()"), value);
    }
}

#[test]
fn an_install_step_that_edits_a_file_or_reads_its_time_gives_the_bytes_of_a_clean_build() {
    for rule in ["sed -i s/1/11/ made.h; cp made.h", "gzip -c value.txt >"] {
        let project = Project::new();
        project.write("native/value.txt", "1").write(
            "native/Makefile",
            format!("made.h:\n\techo 1 >$@\ninstall:\n\tmkdir -p $(DESTDIR)$(PREFIX)\n\t{rule} $(DESTDIR)$(PREFIX)/out\n"),
        );
        project.manifest("[deps.demo]\npath = \"native\"\n").run("deps").ok();
        project.write("native/value.txt", "2").run("deps").ok();
        assert_eq!(fingerprint(&project.prefix()), from_scratch(&project), "{rule}");
    }
}

#[test]
fn the_answer_of_a_makefiles_own_probe_reaches_the_commands_that_use_it() {
    for probe in ["$(CC) -DFAILS -c probe.c -o /dev/null", "$(CC) probe.c -o probe && ./probe"] {
        let project = Project::new();
        project
            .write("native/Makefile", "libdemo.so:\n\tcd src && make\n\tcp src/libdemo.so .\n.PHONY: libdemo.so\n")
            .write(
                "native/src/Makefile",
                format!(
                    "VALUE := $(shell {probe} 2>/dev/null && echo 1 || echo 0)\n\
                     libdemo.so: demo.c\n\t$(CC) -DVALUE=$(VALUE) -shared demo.c -o $@\n"
                ),
            )
            .write("native/src/probe.c", "#include \"fast.h\"\n#if FAILS && !FAST\n#error\n#endif\nint main(void) { return !FAST; }\n")
            .write("native/src/demo.c", "int demo_value(void) { return VALUE; }\n")
            .manifest("[deps.demo]\npath = \"native\"\ninstall = { from = \"build\", libs = [\"demo\"] }\n");
        for value in ["0", "1", "0"] {
            project.write("native/src/fast.h", format!("#define FAST {value}\n")).run("deps").ok();
            assert_eq!(fingerprint(&project.prefix()), from_scratch(&project), "{probe}: {value}");
        }
    }
}
