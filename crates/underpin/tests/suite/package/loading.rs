//! The load check. With the waiver, the real loader shows that each failure was one.

use crate::fixtures::package::{program, run_alone, scripted, shared};
use crate::harness::Project;

fn waived(project: &Project, rule: &str) -> std::path::PathBuf {
    project.append(&format!("[audit]\nwaive.{rule} = \"the loader is to judge\"\n"));
    project.run("deps").ok();
    project.prefix().join("bin/app")
}

#[test]
fn a_symbol_that_nothing_defines_fails() {
    let project = Project::new();
    let library = shared(&project, "one", "int gone(void); int one(void) { return gone(); }", &[]);
    project.manifest(&(library + &program(&project, "int one(void);", "one()", &["one"])));
    project.run("deps").fails().error(
        r#"
        error: the load check failed
          lib/libone.so: undefined-symbol: nothing that is loaded with it defines gone
        hint: fix the cause, or accept it in `[deps.one]` with `waive.undefined-symbol = "the reason"`"#,
    );
    assert!(!project.prefix().exists());
    let app = waived(&project, "undefined-symbol");
    project.finish(&mut project.program(app)).exits(127).says("undefined symbol: gone");
    project.replace("third_party.toml", "waive.undefined-symbol", "# ");
    project.run("deps").fails().says("undefined-symbol");
}

/// Two libraries that each have a `seed`, under a program that calls both.
fn with_seeds(first: &str, second: &str) -> Project {
    let project = Project::new();
    let code = |name: &str, seed: &str| {
        format!(
            "#include <stdlib.h>\nint {name}(void);\n__attribute__((noinline)) {seed}\nint {name}(void) {{ return seed(); }}\n"
        )
    };
    let manifest = shared(&project, "one", &code("one", first), &[])
        + &shared(
            &project,
            "two",
            &(code("two", second) + "long more(void) { return random(); }"),
            &[],
        )
        + &program(&project, "int one(void), two(void);", "one() * 10 + two()", &["one", "two"]);
    project.manifest(&manifest);
    project
}

#[test]
fn a_symbol_with_two_different_definitions_fails() {
    for pattern in
        ["int seed(void) { return N; }", "int seed(void) { return strtol(\"N\", 0, rand() < 0); }"]
    {
        let project = with_seeds(&pattern.replace('N', "1"), &pattern.replace('N', "2"));
        project.run("deps").fails().error(
            r#"
            error: the load check failed
              lib/libtwo.so: duplicate-symbol: it is loaded with lib/libone.so, which has different code for seed
            hint: fix the cause, or accept it in `[deps.two]` with `waive.duplicate-symbol = "the reason"`"#,
        );
        assert_eq!(run_alone(&waived(&project, "duplicate-symbol")), "11");
    }
}

#[test]
fn equal_and_weak_copies_pass() {
    let same = "int seed(void) { return strtol(\"3\", 0, rand() < 0); }";
    let weak = "__attribute__((weak)) int seed(void) { return 4; }";
    for (second, printed) in [(same, "33"), (weak, "33")] {
        let project = with_seeds(same, second);
        project.run("deps").ok();
        assert_eq!(run_alone(&project.prefix().join("bin/app")), printed);
    }
}

#[test]
fn a_static_library_with_state_in_two_shared_ones_fails() {
    for (counter, has_state) in [
        ("static int count; int next(void) { return ++count; }", true),
        ("int next(void) { return 1; }", false),
    ] {
        let project = Project::new();
        let line = "$CC -fPIC -fvisibility=hidden -c code.c; ar rc $L/libcounter.a code.o";
        let user = |name: &str| {
            let code = format!("int next(void); int {name}(void) {{ return next(); }}");
            shared(&project, name, &code, &["counter"])
        };
        let app = program(&project, "int one(void), two(void);", "one() + two()", &["one", "two"]);
        project.manifest(
            &(scripted(&project, "counter", counter, line, "")
                + &user("one")
                + &user("two")
                + &app),
        );
        if !has_state {
            project.run("deps").ok();
            continue;
        }
        project.run("deps").fails().error(
            r#"
            error: the load check failed
              lib/libtwo.so: duplicate-state: it and lib/libone.so each hold libcounter.a, which should be a shared library, with a copy of its variable count
            hint: fix the cause, or accept it in `[deps.two]` with `waive.duplicate-state = "the reason"`"#,
        );
        assert_eq!(
            run_alone(&waived(&project, "duplicate-state")),
            "2",
            "one counter would give 3"
        );
    }
}

#[test]
fn a_plugin_may_call_its_host_and_nothing_else() {
    let project = Project::new();
    let code = "#include <dlfcn.h>\n#include <stdio.h>\nint host(void);\n#ifdef PLUGIN\nint plugin(void) { return host(); }\n#else\n\
        int host(void) { return 7; }\nint main(void) {\n\
        int (*plugin)(void) = dlsym(dlopen(\"$ORIGIN/../lib/host/plugin.so\", RTLD_NOW), \"plugin\"); printf(\"%d\", plugin()); }\n#endif\n";
    let line = "mkdir $L/host; $CC -DPLUGIN -fPIC -shared code.c -o $L/host/plugin.so; $CC -rdynamic code.c -o $B/app -ldl";
    project.manifest(&scripted(&project, "host", code, line, ""));
    project.run("deps").ok();
    assert_eq!(run_alone(&project.prefix().join("bin/app")), "7");
    project.replace("host/code.c", "return host();", "int ghost(void); return ghost();");
    project
        .run("deps")
        .fails()
        .says("lib/host/plugin.so: undefined-symbol: nothing that is loaded with it defines ghost");
}

#[test]
fn a_cdylib_counts_as_one_of_the_two() {
    let project = Project::new();
    let line = "$CC -fPIC -fvisibility=hidden -c code.c; ar rc $L/libcounter.a code.o";
    let counter = scripted(
        &project,
        "counter",
        "static int count; int next(void) { return ++count; }",
        line,
        "",
    );
    project.manifest(
        &(counter
            + &shared(
                &project,
                "demo",
                "int next(void); int demo_value(void) { return next(); }",
                &["counter"],
            )),
    );
    project.with_crates().replace(
        "app/Cargo.toml",
        "[features]",
        "[lib]\ncrate-type = [\"cdylib\"]\n[features]",
    );
    project.write("app/build.rs", "fn main() { underpin_link::link(\"counter\"); }");
    let code = "unsafe extern \"C\" { safe fn next() -> i32; }\n\
        #[unsafe(no_mangle)] pub extern \"C\" fn both() -> i32 { next() + demo_sys::demo_value() }";
    project.write("app/src/lib.rs", code);
    project
        .run("build -p train")
        .fails()
        .says("duplicate-state: it and target/release/libapp.so each hold libcounter.a");
}
