//! Options: what they select, how they constrain each other, and that they leave no trace.

use std::process::Command;

use crate::harness::{Library, Project, fingerprint, tool};

const OPTIONS: &str = r#"[options]
tracing = { help = "Trace points", features = ["app/loud", "elsewhere/x"] }
deep = { requires = ["tracing"] }
tiny = { conflicts = ["tracing"] }
"#;

#[test]
fn an_option_selects_needs_defines_features_and_a_header_and_then_leaves_no_trace() {
    let library = Library::new("demo")
        .returning("#include <demo/options.h>\n#if DEMO_TRACING\n#include <tracer/tracer.h>\n#else\n#define tracer_value() 0\n#endif", "1 + tracer_value()")
        .cmake("if(TRACE)\n  target_link_libraries(demo PRIVATE tracer)\nendif()");
    let entry = "options-header = \"demo/options.h\"\ncmake.defines.TRACE = \"{option.tracing}\"\n\
                 [[deps.demo.overrides]]\nwhen.option = \"tracing\"\nneeds = [\"tracer\"]\n";
    let project = Project::with(&library, &format!("{entry}{OPTIONS}"));
    project.append(&Library::new("tracer").pinned(&project)).with_crates();
    let app = |flags: &str| {
        project.run(&format!("build -p inference {flags}")).ok();
        tool(Command::new(project.path("target/release/app")).env_clear())
    };
    assert!(app("").starts_with("1 "));
    let without = fingerprint(&project.prefix());
    assert!(app("--option tracing").starts_with("2! "));
    assert!(
        project
            .read(project.prefix().join("include/demo/options.h"))
            .contains("#define DEMO_TRACING 1\n")
    );
    assert!(app("--option tracing=off").starts_with("1 "));
    project.run("deps").ok().says("up to date");
    assert_eq!(fingerprint(&project.prefix()), without);
}

#[test]
fn requirements_and_conflicts_are_usage_errors() {
    let project = Project::demo(OPTIONS);
    project.run("deps --option deep").exits(2).error(
        "
        error: option `deep` requires `tracing`
        hint: add `--option tracing=on`, or `--option deep=off`",
    );
    project.run("deps --option tiny --option tracing").exits(2).error(
        "
        error: option `tiny` conflicts with `tracing`
        hint: add `--option tracing=off`, or `--option tiny=off`",
    );
    project.run("explain --option deep --option tracing").ok();
    project
        .replace("third_party.toml", "[\"tracing\"] }\ntiny", "[\"tarcing\"] }\ntiny")
        .run("deps")
        .fails()
        .error(
            r#"
            error: third_party.toml:7: unknown option `tarcing`
              7 | deep = { requires = ["tarcing"] }
              valid: deep, tiny, tracing
              tracing: Trace points
            hint: did you mean `tracing`?"#,
        );
}
