//! RUNPATH entries, and paths that are compiled in.

use crate::fixtures::package::{
    PROJECT, listing, program, run_alone, runpath, scripted, shared, unpacked,
};
use crate::harness::{Library, Project, fingerprint, readelf};

#[test]
fn a_runpath_of_any_length_is_written() {
    let project = Project::new();
    let far = ["far"; 100].join("/");
    let manifest = shared(&project, "one", "int one(void) { return 5; }", &[])
        + &program(&project, "int one(void);", "one()", &["one"])
        + &format!(
            "[bundle.all]\nfiles = [{{ from = \"bin/app\" }}, {{ from = \"lib/*\", to = \"{far}\" }}]\n"
        );
    project.manifest(&(manifest + PROJECT));
    let app = unpacked(&project, "").join("all/bin/app");
    assert_eq!(runpath(&app), format!("$ORIGIN/../{far}"));
    assert_eq!(run_alone(&app), "5");
    project.finish(project.program("readelf").arg("-a").arg(&app)).ok().never_says("Warning");
    project.finish(project.program("strip").arg(&app)).ok();
    assert_eq!(run_alone(&app), "5");
}

#[test]
fn an_origin_entry_from_ldflags_reaches_the_package() {
    let project =
        Project::demo(&format!("ldflags = [\"-Wl,-rpath,$ORIGIN/../../sibling/lib\"]{PROJECT}"));
    for root in [unpacked(&project, ""), project.prefix()] {
        assert_eq!(runpath(&root.join("lib/libdemo.so")), "$ORIGIN:$ORIGIN/../../sibling/lib");
    }
}

#[test]
fn a_static_program_gets_no_runpath() {
    let project = Project::new();
    let line = "$CC -fPIE -static-pie code.c -o $B/app";
    project.manifest(&scripted(
        &project,
        "app",
        "#include <stdio.h>\nint main(void) { printf(\"up\"); }",
        line,
        "",
    ));
    let app = unpacked(&project, "").join("bin/app");
    assert!(!readelf("-d", &app).contains("PATH"));
    assert_eq!(run_alone(&app), "up");
}

#[test]
fn a_path_to_something_installed_fails_with_all_of_them() {
    let library = Library::new("demo")
        .returning("const char *demo_paths[] = { P \"/share/demo\", P \"/lib/demo/%s.so\", P \"/ssl\", \"--libdir=\" P \"/lib\" };", "1")
        .file("demo.service.in", "[Service]\nExecStart=${CMAKE_INSTALL_PREFIX}/share/demo/LICENSE\n")
        .cmake(
            "target_compile_definitions(demo PRIVATE P=\"${CMAKE_INSTALL_PREFIX}\")\nconfigure_file(demo.service.in demo.service)\n\
             install(FILES LICENSE DESTINATION share/demo)\ninstall(FILES ${CMAKE_BINARY_DIR}/demo.service DESTINATION lib/demo)",
        );
    let project = Project::with(&library, "");
    project.run("deps").fails().error(
        r#"
        error: demo 1.2.3: the audit failed
          lib/demo/demo.service: install-path: it looks for installed files at /_underpin/share/demo/LICENSE, where they never are: set that folder with an option of the project, or patch it to look beside itself
          lib/libdemo.so.1.2.3: install-path: it looks for installed files at /_underpin/lib/demo/%s.so, /_underpin/share/demo, where they never are (it also has /_underpin/ssl): set that folder with an option of the project, or patch it to look beside itself
        hint: fix the cause, or accept it in `[deps.demo]` with `waive.install-path = "the reason"`"#,
    );
    project.append("waive.install-path = \"nothing reads them\"\n").run("deps").ok();
}

#[test]
fn the_root_of_a_need_is_the_same_text_in_every_folder() {
    let prefixes = ["cache", "a-much-longer-cache"].map(|cache| {
        let project = Project::named("checkout", cache);
        let user = Library::new("user").returning("#include <demo/demo.h>\nconst char *user_line = LINE;", "demo_value()").cmake(
            "find_library(DEMO demo PATHS ${WITH}/lib NO_DEFAULT_PATH REQUIRED)\ntarget_link_libraries(user ${DEMO})\n\
             target_compile_definitions(user PRIVATE LINE=\"--with=${WITH}\")",
        );
        let settings = "needs = [\"demo\"]\ncmake.defines.WITH = \"{deps.demo.root}\"\n";
        project.manifest(&(Library::new("demo").pinned(&project) + &user.pinned(&project) + settings));
        project.run("deps").ok().never_says("warning");
        assert_eq!(project.evaluate("user", "user_value()"), "1");
        assert!(readelf("-p.rodata", &project.prefix().join("lib/libuser.so")).contains("--with=/_underpin/_needs"));
        fingerprint(&project.prefix().join("lib"))
    });
    assert_eq!(prefixes[0], prefixes[1]);
}

#[test]
fn a_picked_link_to_a_library_in_another_folder_stays_a_link() {
    let project = Project::new();
    let line = "$CC -fPIC -shared -Wl,-soname,libone.so code.c -o $L/libone.so; mkdir $L/host; ln -s ../libone.so $L/host/one.so";
    let picks = "install = { libs = [\"one\"], files = [\"lib/host/*\"] }";
    project.manifest(&scripted(&project, "one", "int one(void) { return 1; }", line, picks));
    project.run("deps").ok();
    assert_eq!(listing(&project.prefix().join("lib/host")), "one.so -> ../libone.so\n");
}
