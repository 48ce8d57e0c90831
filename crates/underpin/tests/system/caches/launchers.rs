//! ccache and distcc do the compiling, and change neither key nor bytes.

use std::os::unix::fs::PermissionsExt;

use super::servers::{await_port, free_ports};
use crate::fixtures::caches::forget;
use crate::harness::{Library, Project, Running, fingerprint, tool, wait_until};

/// Its macros span lines and shift columns, which shows in the debug information of preprocessed text.
fn project() -> Project {
    let code = "#include <string.h>\n\
        #define LARGER(a, b) ({ int x = (a),   y = (b); x > y ? x : y; })\n\
        const char *demo_name = __FILE__;\n\
        static int size(void) {\n\tchar   copy[99];\n\treturn LARGER(strlen(strcpy(copy, demo_name)),\n\t\tdemo_name[1]);\n}\n";
    Project::with(&Library::new("demo").returning(code, "size()"), "")
}

/// Builds from nothing. The store's listing has the key, the files and the debug information.
fn build(project: &Project, flags: &str, variables: &[(&str, &str)]) -> String {
    forget(project);
    let mut command = project.command(&format!("deps {flags}"));
    project.finish(command.envs(variables.iter().copied())).ok().says("1 built");
    fingerprint(&project.cache.join("v1/store"))
}

#[test]
fn ccache_hits_on_a_rebuild() {
    let project = project();
    let hits = || -> u32 {
        let statistics = tool(project.program("ccache").arg("--print-stats"));
        let counts = statistics.lines().filter_map(|line| line.split_once("_cache_hit\t"));
        counts.map(|(_, count)| count.parse::<u32>().unwrap()).sum()
    };
    let plain = build(&project, "", &[]);
    let base = [("CCACHE_BASEDIR", project.top.to_str().unwrap())];
    assert_eq!(build(&project, "--launcher ccache", &base), plain);
    assert_eq!(hits(), 0);
    assert_eq!(build(&project, "", &[("UNDERPIN_LAUNCHER", "ccache")]), plain);
    assert_eq!(hits(), 1);
    assert_eq!(build(&project, "", &[("CC", "ccache cc")]), plain);
    assert_eq!(hits(), 2);
}

#[test]
fn a_file_that_only_the_assembler_reads_counts_behind_a_launcher() {
    for file in ["../blob", "native/blob"] {
        let project = Project::new();
        let path = if file == "../blob" { project.top.join("blob") } else { "blob".into() };
        let code = format!(
            "__asm__(\".section .rodata\\n.hidden blob\\nblob: .incbin \\\"{}\\\"\\n.text\");\nextern const char blob;",
            path.display()
        );
        let search = "target_compile_options(demo PRIVATE -Wa,-I${CMAKE_SOURCE_DIR})";
        Library::new("demo").returning(&code, "blob - '0'").cmake(search).write(&project, "native");
        project.manifest("[deps.demo]\npath = \"native\"\n");
        for digit in ["1", "2"] {
            project.write(file, digit).run("deps --launcher ccache").ok();
            assert_eq!(project.evaluate("demo", "demo_value()"), digit, "{file}");
        }
    }
}

#[test]
fn a_response_file_counts_behind_a_launcher() {
    let project = Project::new();
    let flags = format!("target_compile_options(demo PRIVATE @{}/flags)", project.top.display());
    Library::new("demo").returning("", "DIGIT").cmake(&flags).write(&project, "native");
    project.manifest("[deps.demo]\npath = \"native\"\n");
    for digit in ["1", "2"] {
        project.write("../flags", format!("-DDIGIT={digit}")).run("deps --launcher ccache").ok();
        assert_eq!(project.evaluate("demo", "demo_value()"), digit);
    }
}

#[test]
fn distccd_compiles_alone_and_behind_ccache() {
    let (project, [port]) = (project(), free_ports());
    // Started by root, distccd becomes another user.
    let scratch = tempfile::tempdir().unwrap();
    std::fs::set_permissions(&scratch, PermissionsExt::from_mode(0o1777)).unwrap();
    let mut command = project.program("distccd");
    command.env("TMPDIR", scratch.path()).args(
        format!(
            "--daemon --no-detach --no-fork --listen 127.0.0.1 --allow 127.0.0.1 --port {port} \
             --log-stderr --log-level info"
        )
        .split_whitespace(),
    );
    let mut server = Running::start(&mut command, &project);
    await_port(&mut server, port);
    let compiled = |count: usize| {
        wait_until("distccd logs the job", || {
            server.output().matches("COMPILE_OK").count() == count
        });
    };
    let hosts = format!("127.0.0.1:{port}");
    let farm = [("DISTCC_HOSTS", hosts.as_str()), ("DISTCC_FALLBACK", "0")];

    let plain = build(&project, "", &[]);
    assert_eq!(build(&project, "--launcher distcc", &farm), plain);
    compiled(1);
    let both = [&farm[..], &[("CCACHE_PREFIX", "distcc")]].concat();
    assert_eq!(build(&project, "--launcher ccache", &both), plain);
    compiled(2);
    assert_eq!(build(&project, "--launcher distcc", &[("DISTCC_HOSTS", "localhost")]), plain);

    project.append("cflags = [\"-Wunused-macros\"]\n");
    assert_ne!(build(&project, "--launcher distcc", &farm), plain);
}
