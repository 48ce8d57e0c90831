//! Reusing a build tree, and knowing when not to.

use crate::harness::{Library, Project, fingerprint};

/// Its configure step reads `version.h` and globs the sources.
fn library() -> Library {
    Library::new("demo")
        .file("value.h", "#define VALUE 1\n")
        .file("version.h", "#define VERSION 1\n")
        .file("parts/a.c", "#include \"../value.h\"\nint a(void) { return VALUE; }\n")
        .file("parts/b.c", "int b(void) { return 1 + VERSION; }\n")
        .file("notes.txt", "1\n")
        .cmake("file(GLOB parts parts/*.c)\ntarget_sources(demo PRIVATE ${parts})")
        .cmake("file(STRINGS version.h line)\nstring(REGEX MATCH \"[0-9]+\" version ${line})\ntarget_compile_definitions(demo PRIVATE VERSION=${version})")
        .cmake("configure_file(notes.txt notes.out)\ninstall(FILES ${CMAKE_BINARY_DIR}/notes.out DESTINATION share)")
}

fn from_scratch(project: &Project) -> String {
    let (cache, prefix) = (tempfile::tempdir_in(&project.top).unwrap(), project.top.join("clean"));
    _ = std::fs::remove_dir_all(&prefix);
    project
        .finish(project.command("deps --prefix ../clean").env("UNDERPIN_CACHE_DIR", cache.path()))
        .ok();
    fingerprint(&prefix)
}

#[test]
fn a_changed_patch_recompiles_one_file_and_gives_the_bytes_of_a_clean_build() {
    let project = Project::with(&library(), "patches = [\"fix.patch\"]\n");
    project.write("fix.patch", Library::patch("1", "2")).run("deps").ok();
    let run = project
        .write("fix.patch", Library::patch("1", "3"))
        .run("deps -v")
        .ok()
        .never_says(": configure");
    assert_eq!(run.stderr.matches("Building C object").count(), 1, "{}", run.stderr);
    assert_eq!(fingerprint(&project.prefix()), from_scratch(&project));
    project.run("lock").ok().says("the cached build was incremental").says(": configure");

    project
        .append("incremental = false\n")
        .write("fix.patch", Library::patch("1", "4"))
        .run("deps")
        .ok()
        .says(": configure");
}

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
            run.stderr.contains(": recompile"),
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
fn a_failed_build_is_not_reused() {
    let project = Project::demo("patches = [\"fix.patch\"]\n");
    project.write("fix.patch", Library::patch("1", "2")).run("deps").ok();
    project.write("fix.patch", Library::patch("1", "undeclared")).run("deps").fails().error(
        "
        error: demo 1.2.3: the recompile step failed (exit status: 1)
          demo.c:5:[..]: error: [..]undeclared[..]
          ...
          log: [CACHE]/v1/logs/demo-[..].log
        hint: `underpin shell demo` opens the build folder with this step's environment",
    );
    project.write("fix.patch", Library::patch("1", "3")).run("deps").ok().says(": configure");
}
