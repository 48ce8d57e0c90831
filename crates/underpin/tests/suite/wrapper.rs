//! The compiler wrapper owns the flags, whatever a project does with its own.

use crate::fixtures::audit::{LIBRARY, copying};
use crate::harness::{Library, Project, readelf};

#[track_caller]
fn is_hardened(project: &Project) {
    let dynamic = readelf("-ds", &project.prefix().join(LIBRARY));
    for sign in ["BIND_NOW", "__stack_chk_fail", "__strcpy_chk"] {
        assert!(dynamic.contains(sign), "no {sign} in:\n{dynamic}");
    }
}

#[test]
fn a_project_that_overwrites_or_weakens_its_flags_is_hardened_and_keeps_its_own() {
    for flags in ["-O2", "-O1 -fstack-protector -D_FORTIFY_SOURCE=1", "-Wall -Wno-format"] {
        let library = copying().edit("demo.c", "return copy();", "return copy() + OWN;").cmake(
            &format!("set(CMAKE_C_FLAGS \"{flags} -DOWN=4\")\nset(CMAKE_SHARED_LINKER_FLAGS \"\")"),
        );
        let project = Project::with(&library, "");
        project.run("deps").ok();
        is_hardened(&project);
        assert_eq!(project.evaluate("demo", "demo_value()"), "5", "{flags}");
    }
}

#[test]
fn a_flag_in_the_manifest_forces_a_protection_that_the_project_turns_off() {
    let library = copying().cmake(
        "target_compile_options(demo PRIVATE -fno-stack-protector)\ntarget_link_options(demo PRIVATE -Wl,-z,lazy)",
    );
    let project = Project::with(
        &library,
        "cflags = [\"-fstack-protector-all\"]\nldflags = [\"-Wl,-z,now\"]\n",
    );
    project.run("deps").ok();
    is_hardened(&project);
}

#[test]
fn flags_that_a_project_stores_hold_no_path_of_the_build() {
    let library = Library::new("demo")
        .file("flags.h.in", "#define FLAGS \"@CMAKE_C_FLAGS@ @CMAKE_SHARED_LINKER_FLAGS@\"\n")
        .cmake("configure_file(flags.h.in flags.h)\ninstall(FILES ${CMAKE_BINARY_DIR}/flags.h DESTINATION include)");
    let project = Project::with(&library, "needs = [\"base\"]\n");
    project.append(&Library::new("base").pinned(&project)).run("deps").ok();
    let flags = project.read(project.prefix().join("include/flags.h"));
    assert!(flags.contains("-fstack-clash-protection"), "{flags}");
    assert!(!flags.contains(project.top.to_str().unwrap()), "{flags}");
}

#[test]
fn a_failure_that_the_default_flags_cause_names_the_waiver() {
    let library = Library::new("demo")
        .returning("#include <stdio.h>\nchar *volatile text = \"\";", "printf(text) + 1");
    let project = Project::with(&library, "");
    project.run("deps").fails().error(
        r#"
        error: demo 1.2.3: the compile step failed (exit status: [..])
          demo.c:6:[..]: error: format [..]format-security]
          ...
          log: [CACHE]/v1/logs/demo-[..].log
        hint: this passes without underpin's flags: patch it, or drop them with `waive.format-security = "the reason"`
        hint: `underpin shell demo` opens the build folder with this step's environment"#,
    );
    project.append("waive.format-security = \"the text is constant\"\n").run("deps").ok();
}

#[test]
fn a_warning_that_only_the_default_flags_bring_out_is_no_error() {
    let library = Library::new("demo")
        .returning("#ifdef _FORTIFY_SOURCE\n#warning fortified\n#endif", "1")
        .cmake("target_compile_options(demo PRIVATE -Werror)");
    Project::with(&library, "").run("deps").ok();
}

#[test]
fn code_for_this_very_processor_is_refused() {
    let library = Library::new("demo").cmake("target_compile_options(demo PRIVATE -march=native)");
    let project = Project::with(&library, "");
    project.run("deps").fails().error(
        r#"
        error: demo 1.2.3: the audit failed
          lib/libdemo.so.1.2.3: native-cpu: demo.c was compiled with -march=native, so it differs from machine to machine: turn the project's option off, or name a processor in `cflags`
        hint: fix the cause, or accept it in `[deps.demo]` with `waive.native-cpu = "the reason"`"#,
    );
    let baseline = if cfg!(target_arch = "x86_64") { "x86-64" } else { "armv8-a" };
    project.append(&format!("cflags = [\"-march={baseline}\"]\n"));
    project.run("deps").ok().never_says("native");
}

#[test]
fn assembly_in_an_archive_gets_no_executable_stack() {
    let library = Library::new("demo")
        .file("fast.S", ".data\n.byte 1\n")
        .cmake("enable_language(ASM)\ntarget_sources(demo PRIVATE fast.S)");
    let project = Project::with(&library, "linkage = \"static\"\n");
    project.run("deps").ok();
    let sections = readelf("-S", &project.prefix().join("lib/libdemo.a"));
    assert_eq!(sections.matches(".note.GNU-stack").count(), 2, "{sections}");
}

#[test]
fn an_archive_that_would_weaken_what_links_it_is_refused() {
    let library =
        Library::new("demo").cmake("target_compile_options(demo PRIVATE -Wa,--execstack)");
    Project::with(&library, "linkage = \"static\"\n").run("deps").fails().error(
        r#"
        error: demo 1.2.3: the audit failed
          lib/libdemo.a: noexecstack: a member asks for an executable stack, or has no .note.GNU-stack section
        hint: fix the cause, or accept it in `[deps.demo]` with `waive.noexecstack = "the reason"`"#,
    );
}

#[test]
fn control_flow_protection_that_is_turned_off_is_refused() {
    let off = if cfg!(target_arch = "x86_64") {
        "-fcf-protection=none"
    } else {
        "-mbranch-protection=none"
    };
    let library =
        Library::new("demo").cmake(&format!("target_compile_options(demo PRIVATE {off})"));
    Project::with(&library, "")
        .run("deps")
        .fails()
        .says(&format!("control-flow: demo.c was compiled with {off}"));
}
