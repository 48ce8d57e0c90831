//! Long sequences of edits to a build tree that is reused.

use crate::fixtures::incremental::{from_scratch, library};
use crate::harness::{Project, fingerprint};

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
