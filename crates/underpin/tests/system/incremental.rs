//! Long sequences of edits to a build tree that is reused.

use crate::fixtures::host_files::{archive, header, sysroot, user, wrapper};
use crate::fixtures::incremental::{from_scratch, library};
use crate::harness::{Project, fingerprint, triple};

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
