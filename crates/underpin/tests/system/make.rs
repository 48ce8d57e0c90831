//! The builder `make`: plain Makefiles, and hand-written configure scripts.

use crate::fixtures::audit::copying;
use crate::fixtures::building::names_in;
use crate::harness::{Library, Project, readelf};

/// It names `gcc`, overwrites the flags, and sets no SONAME.
const LIBRARY: &str = "CFLAGS = -O1 -Iinclude\nall: libdemo.so.1 tests\n\
    libdemo.so.1: demo.c\n\tgcc $(CFLAGS) -c demo.c\n\tgcc -shared demo.o -o $@\ntests:\n\tfalse\n";

fn with_makefile(text: &str) -> Library {
    copying().without("CMakeLists.txt").file("Makefile", text)
}

#[test]
fn each_usual_way_to_install_gives_the_same_hardened_library() {
    let install = |variable: &str, root: &str| {
        format!(
            "{variable} = /usr/local\ninstall: libdemo.so.1\n\tcp libdemo.so.1 {root}/lib\n\tcp -r include {root}\n\tldconfig --no-such-option\n"
        )
    };
    for install in [
        install("PREFIX", "$(DESTDIR)$(PREFIX)"),
        install("prefix", "$(prefix)"),
        install("INSTALL_TOP", "$(INSTALL_TOP)"),
        install("PREFIX", "$(DSTROOT)$(PREFIX)"),
        "top = /_underpin\n".to_owned()
            + &install("PREFIX", "$(top)")
            + "\t: $(PREFIX)\n# $(DESTDIR)\n",
        String::new(),
    ] {
        let project = Project::with(&with_makefile(&format!("{LIBRARY}{install}")), "");
        project.run("deps").ok().says("builds with make");
        assert_eq!(names_in(&project, "lib"), "libdemo.so libdemo.so.1", "{install}");
        assert_eq!(project.evaluate("demo", "demo_value()"), "1");
        let dynamic = readelf("-ds", &project.prefix().join("lib/libdemo.so.1"));
        for sign in ["BIND_NOW", "__stack_chk_fail", "__strcpy_chk", "soname: [libdemo.so.1]"] {
            assert!(dynamic.contains(sign), "no {sign} in:\n{dynamic}");
        }
    }
}

#[test]
fn a_makefile_that_names_gcc_and_ar_is_reproducible_and_crosses() {
    let archive =
        "libdemo.a: demo.c\n\tgcc -g -Iinclude -c demo.c\n\tar rcU $@ demo.o\n\tranlib $@\n";
    let project = Project::with(&with_makefile(archive), "linkage = \"static\"\n");
    project.run("repro").ok();
    project.run("deps --target aarch64-unknown-linux-gnu --prefix arm").ok();
    assert!(readelf("-h", &project.path("arm/lib/libdemo.a")).contains("AArch64"));
}

#[test]
fn a_hand_written_configure_gets_only_what_it_knows_and_the_manifests_settings() {
    let configure = "#!/bin/sh\nfor word; do case $word in\n--help) echo '  --prefix=DIR' >&2; echo '  --disable-tests' >&2; exit;;\n\
        --prefix=*) echo prefix=${word#*=};;\n--disable-tests) echo TESTS=;;\n--base=*) echo BASE=${word#*=};;\n*) exit 1;;\nesac >>config.mk; done\n";
    let makefile = "TESTS = false\ninclude config.mk\nbroken:\n\tfalse\n\
        mine:\n\t$(TESTS)\n\t$(CC) -Iinclude '-DVALUE=$(BASE)+$(MORE)' -shared demo.c -o libdemo.so\n\
        put:\n\tcp libdemo.so $(DESTDIR)$(prefix)/lib\n\tcp -r include $(DESTDIR)$(prefix)\n";
    let library =
        with_makefile(makefile).edit("demo.c", "return copy();", "return copy() + VALUE;");
    let project = Project::with(
        &library.file("configure", configure),
        "make = { configure = [\"--base=10\"], vars.MORE = 100, targets = [\"mine\"], install-targets = [\"put\"] }\n",
    );
    project.run("deps").ok();
    assert_eq!(project.evaluate("demo", "demo_value()"), "111");
    project.replace("third_party.toml", "MORE = 100", "MORE = 200");
    assert!(project.deps("").1.contains("make.vars MORE"));
    assert_eq!(project.evaluate("demo", "demo_value()"), "211");
}

#[test]
fn add_reads_the_source_as_deps_does() {
    let project = Project::new();
    let library = Library::new("demo").without("CMakeLists.txt").file("src/Makefile", LIBRARY);
    library.archive(&project);
    project.manifest("").run("add vendor/demo-1.2.3.tar.gz").ok().says("builds with make in src");
}

#[test]
fn a_protection_that_the_makefile_turns_off_is_refused_with_the_file() {
    let library = with_makefile(&LIBRARY.replace("-O1", "-fno-stack-protector"));
    let project = Project::with(&library, "");
    project.run("deps").fails().error(
        r#"
        error: demo 1.2.3: the audit failed
          lib/libdemo.so.1: stack-protector: demo.c was compiled with -fno-stack-protector: the project turns the protection off
        hint: fix the cause, force it with `cflags = ["-fstack-protector-all"]`, or accept it in `[deps.demo]` with `waive.stack-protector = "the reason"`"#,
    );
    project.append("cflags = [\"-fstack-protector-all\"]\n").run("deps").ok();
}

#[test]
fn an_install_may_expect_root_and_loses_no_goal_unless_told() {
    let install = "install:\n\tinstall -o no-such-user -gnogroup -D libdemo.so.1 -t $(DESTDIR)$(PREFIX)/lib\n\
        \tchown no-such-user $(DESTDIR)$(PREFIX)/lib\ninstall-lib:\n\tcp libdemo.a $(DESTDIR)$(PREFIX)/lib\n";
    let project = Project::with(&with_makefile(&format!("default: all\n{LIBRARY}{install}")), "");
    project
        .run("deps")
        .fails()
        .says("underpin chose `make install install-lib`; `make.install-targets`");
    project.append("make.install-targets = [\"install\"]\n").run("deps").ok();
    assert_eq!(names_in(&project, "lib"), "libdemo.so libdemo.so.1");
}

#[test]
fn a_makefile_that_configures_itself_does_so_with_the_wanted_switches() {
    let makefile = "SHARED = no\n-include config.mk\nall: $(NAME)\nconfig.mk:\n\techo NAME=libdemo-$(SHARED).so >$@\n\
        $(NAME):\n\t$(CC) -shared -Iinclude demo.c -o $@\n";
    let project = Project::with(&with_makefile(makefile), "");
    project.run("deps").ok();
    assert_eq!(names_in(&project, "lib"), "libdemo-yes.so");
    project.run("explain demo").ok().prints("underpin chose: SHARED=yes");
}

#[test]
fn leaving_tests_out_keeps_the_variables_of_the_default_goal() {
    let library = with_makefile(&format!("all: CFLAGS += -DMORE=2\n{LIBRARY}"));
    let project =
        Project::with(&library.edit("demo.c", "return copy();", "return copy() + MORE;"), "");
    project.run("deps").ok().says("its libraries and headers are collected");
    assert_eq!(project.evaluate("demo", "demo_value()"), "3");
}

#[test]
fn a_makefile_that_builds_nothing_is_an_error() {
    Project::with(&with_makefile("help:\n\t@echo run make linux\n"), "").run("deps").fails().error(
        r#"
        error: demo 1.2.3: make has built no library and no program, although the source has code
        hint: name the goals in `make.targets` and `make.install-targets`, or set `builder = "none"` to take only the headers"#,
    );
}

#[test]
fn code_that_goes_through_assembly_or_around_the_wrapper_is_noticed() {
    let linking = |compile: &str, file: &str| {
        let text = format!(
            "libdemo.so:\n\t{compile} -fPIC -Iinclude -fno-stack-protector demo.c\n\t$(CC) -shared {file} -o $@\n"
        );
        Project::with(&with_makefile(&text), "").run("deps")
    };
    linking("$(CC) -S", "demo.s").fails().says("demo.c was compiled with -fno-stack-protector");
    linking("/usr/bin/gcc -c", "demo.o")
        .fails()
        .says("demo.c was compiled with -fno-stack-protector");
    linking("UNDERPIN_WATCH=c env /usr/bin/gcc -c", "demo.o")
        .fails()
        .says("unseen-code: it holds the function copy of demo.o");
}

#[test]
fn a_runpath_into_the_build_folder_serves_the_build_and_changes_no_byte() {
    let hashes = ["cache", "a/much/longer/cache"].map(|cache| {
        let project = Project::named("checkout", cache);
        project.write("demo/a.c", "int a(void) { return 0; }\n").write("demo/b.c", "int a(void);\nint main(void) { return a(); }\n");
        project.write(
            "demo/Makefile",
            "libdemo.so:\n\t$(CC) -shared -o $@ a.c -Wl,-rpath,$(CURDIR)/1 -Wl,-rpath=$(CURDIR)/2 -Wl,-R -Wl,$(CURDIR)/3 -Xlinker -rpath -Xlinker $(CURDIR)/4 \
             @$$(echo -Wl,-rpath,$(CURDIR)/5 >words; echo words)\n\
             \t$(CC) b.c -o b -L. -ldemo -Wl,-rpath,$(CURDIR)\n\tmkdir moved; mv b moved\n\
             \tpython3 -c 'import subprocess; subprocess.check_call(\"moved/b\")'\n",
        );
        project.manifest("[deps.demo]\npath = \"demo\"\n").run("deps").ok();
        crate::harness::sha256(&project.prefix().join("lib/libdemo.so"))
    });
    assert_eq!(hashes[0], hashes[1]);
}
