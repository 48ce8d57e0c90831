//! The audit, where Debian's hardening-check is the judge or the weak file takes GCC, zlib or a cross compiler to
//! make.

use std::path::Path;
use std::process::Command;

use crate::fixtures::audit::{LIBRARY, copying, linked_with, weak};
use crate::harness::{Library, Project, readelf, tool};

fn hardening_check(path: &Path) -> String {
    String::from_utf8(Command::new("hardening-check").arg(path).output().unwrap().stdout).unwrap()
}

#[test]
fn the_judges_agree_that_a_default_build_is_hardened() {
    let project = Project::with(&copying(), "");
    project.run("deps").ok();
    let judged = hardening_check(&project.prefix().join(LIBRARY));
    for line in [
        "Stack protected: yes",
        "Fortify Source functions: yes",
        "Read-only relocations: yes",
        "Immediate binding: yes",
    ] {
        assert!(judged.contains(line), "{judged}");
    }
    let json = project.run("audit --json").ok().json();
    let report =
        json["files"].as_array().unwrap().iter().find(|file| file["path"] == LIBRARY).unwrap();
    for rule in "machine relro bind-now noexecstack no-textrel pie stripped stack-protector fortify stack-clash links runpath needed paths".split(' ') {
        assert_eq!(report["checks"][rule]["verdict"], "pass", "{rule}");
    }
    let noted = readelf("-n", &project.prefix().join(LIBRARY)).contains("IBT");
    assert_eq!(report["checks"]["control-flow"]["verdict"], if noted { "pass" } else { "unknown" });
}

#[test]
fn no_relro() {
    let cause = "it has no RELRO segment: linked with -z norelro, or without underpin's flags";
    let (_project, file) = weak(&linked_with("-Wl,-z,norelro"), LIBRARY, "relro", cause);
    assert!(hardening_check(&file).contains("Read-only relocations: no"));
}

#[test]
fn lazy_binding() {
    let cause = "it binds lazily, so RELRO is only partial: linked with -z lazy, or without underpin's flags";
    let (_project, file) = weak(&linked_with("-Wl,-z,lazy"), LIBRARY, "bind-now", cause);
    assert!(hardening_check(&file).contains("Immediate binding: no"));
}

#[test]
fn text_relocations() {
    let library = Library::new("demo").returning("__asm__(\".text\\n.quad demo_value\");", "1");
    let cause = "it has text relocations: some code or assembly is not position-independent";
    let (_project, file) = weak(&library, LIBRARY, "no-textrel", cause);
    assert!(readelf("-d", &file).contains("TEXTREL"));
}

#[test]
fn a_program_at_a_fixed_address() {
    let library = copying().file("tool.c", "int main(void) { return 0; }\n").cmake(
        "add_executable(tool tool.c)\ntarget_link_libraries(tool -no-pie)\ninstall(TARGETS tool)",
    );
    let cause =
        "it loads at a fixed address: linked with -no-pie or -static, or without underpin's flags";
    let (_project, file) = weak(&library, "bin/tool", "pie", cause);
    assert!(hardening_check(&file).contains("Position Independent Executable: no"));
}

#[test]
fn no_stack_protector() {
    let library = copying().cmake("target_compile_options(demo PRIVATE -fno-stack-protector)");
    let cause =
        "demo.c was compiled with -fno-stack-protector: the project turns the protection off";
    let (_project, file) = weak(&library, LIBRARY, "stack-protector", cause);
    assert!(hardening_check(&file).contains("Stack protected: no"));
}

#[test]
fn no_fortification() {
    for (option, named) in
        [("-U_FORTIFY_SOURCE", "-U_FORTIFY_SOURCE"), ("-O0", "-O0, which turns fortification off")]
    {
        let library = copying().cmake(&format!("target_compile_options(demo PRIVATE {option})"));
        let cause =
            format!("demo.c was compiled with {named}: the project turns the protection off");
        let (_project, file) = weak(&library, LIBRARY, "fortify", &cause);
        assert!(hardening_check(&file).contains("Fortify Source functions: no"));
    }
}

#[test]
fn a_host_library_is_an_error_until_the_manifest_lists_it() {
    let library = Library::new("demo")
        .returning("#include <zlib.h>", "zlibVersion()[0] == '1'")
        .cmake("target_link_libraries(demo PRIVATE z)");
    let project = Project::with(&library, "");
    project.run("deps").fails().says("the host's /usr/include/zlib.h is hidden");
    project.append("[audit]\nsystem-libs = [\"libz.so.1\"]\n").run("deps").ok();
    assert!(readelf("-d", &project.prefix().join(LIBRARY)).contains("[libz.so.1]"));
    // What is already built does not outlive the permission.
    project
        .replace("third_party.toml", "\"libz.so.1\"", "")
        .run("deps")
        .fails()
        .says("zlib.h: No such file");
}

#[test]
fn any_elf_file_can_be_audited_without_a_manifest() {
    let project = Project::new();
    project.write("x.c", "int x(void) { return 1; }\n");
    let script = "good='-shared -fPIC -Wl,-z,relro,-z,now x.c'; cc $good -s -o good.so; cc $good -o symbols.so; aarch64-linux-gnu-gcc $good -s -o arm.so
                  mkdir named; cc $good -s -Wl,-soname,libx.so.1 -o named/libx.so.1.0; head -c 100 good.so >cut.so";
    tool(project.program("sh").args(["-ec", script]));
    project
        .run("audit good.so")
        .ok()
        .prints("arch relro now nx")
        .prints("? stack-protector (1 file)");
    project
        .run("audit good.so symbols.so")
        .fails()
        .prints("FAIL symbols.so: stripped")
        .error("error: 1 of 2 files failed the audit");
    assert!(readelf("-S", &project.path("symbols.so")).contains(".symtab"));
    project.run("audit arm.so").fails().prints("machine: it is built for aarch64");
    project.run("audit arm.so --target aarch64-unknown-linux-gnu").ok();
    project.run("audit named").fails().prints("links: its SONAME is libx.so.1, and no link");
    assert_eq!(
        project.run("audit --json symbols.so").fails().json()["files"][0]["checks"]["stripped"]["verdict"],
        "fail"
    );
    project.run("audit x.c").fails().error("error: x.c is not an ELF file, and holds none");
    project.run("audit cut.so").fails().error("error: [ROOT]/cut.so is a damaged ELF file: [..]");
}

#[test]
fn damaged_elf_files_never_crash_the_audit() {
    let project = Project::with(&copying(), "");
    project.run("deps").ok();
    let good = std::fs::read(project.prefix().join(LIBRARY)).unwrap();
    let mut random = fastrand::Rng::with_seed(11);
    for _ in 0..150 {
        let mut bytes = good.clone();
        for _ in 0..12 {
            let at = if random.bool() {
                random.usize(4..1500)
            } else {
                bytes.len() - random.usize(1..3000)
            };
            bytes[at] = random.choice([0, 0xff, 0x7f, 1]).unwrap();
        }
        let run = project.write("damaged.so", bytes).run("audit damaged.so");
        assert!(matches!(run.code, Some(0 | 1)), "{}", run.stderr);
    }
}

#[test]
fn the_rust_binaries_are_audited_too() {
    let project = Project::demo("");
    project.with_crates().write("app/build.rs", "fn main() { underpin_link::rpath(); println!(\"cargo::rustc-link-arg=-Wl,-z,execstack\"); }\n");
    project.run("build -p train").fails().error(r#"
        error: the audit failed
          target/release/app: noexecstack: its stack is executable: linked with -z execstack, or assembly lacks a .note.GNU-stack section
        hint: fix the cause, or accept it in `[audit]` with `waive.noexecstack = "the reason"`"#);
}

#[test]
fn link_time_optimisation_and_early_stripping_hide_nothing() {
    let lto = "set_target_properties(demo PROPERTIES INTERPROCEDURAL_OPTIMIZATION ON)";
    let library =
        copying().cmake(lto).cmake("target_compile_options(demo PRIVATE -fno-stack-protector)");
    Project::with(&library, "").run("deps").fails().error(r#"
        error: demo 1.2.3: the audit failed
          lib/libdemo.so.1.2.3: stack-protector: demo.c was compiled with -fno-stack-protector: the project turns the protection off
        hint: fix the cause, force it with `cflags = ["-fstack-protector-all"]`, or accept it in `[deps.demo]` with `waive.stack-protector = "the reason"`"#);
    let archived =
        Project::with(&copying().cmake(lto), "cmake.defines.BUILD_SHARED_LIBS = false\n");
    archived.run("deps").fails().error("
        error: demo 1.2.3: libdemo.a holds only GCC's intermediate code, which Rust's linker cannot use
        hint: turn the project's link-time optimisation off, or take only a shared library with `install.libs`");

    let library = copying().file("tool.c", "int main(void) { return 0; }\n").cmake(
        "add_executable(tool tool.c)\ntarget_compile_options(tool PRIVATE -O0)\ntarget_link_options(tool PRIVATE -s)\ninstall(TARGETS tool)",
    );
    Project::with(&library, "").run("deps").fails().error(r#"
        error: demo 1.2.3: the audit failed
          bin/tool: fortify: tool.c was compiled with -O0, which turns fortification off: the project turns the protection off
        hint: fix the cause, force it with `cflags = ["-O2", "-D_FORTIFY_SOURCE=2"]`, or accept it in `[deps.demo]` with `waive.fortify = "the reason"`"#);
}

#[test]
fn a_narrow_terminal_gets_the_results_by_file() {
    let project = Project::demo("");
    project.run("deps").ok();
    let command = format!("stty cols 80; {} audit", crate::harness::UNDERPIN);
    let run = project.finish(project.program("script").args(["-qec", &command, "/dev/null"])).ok();
    run.prints("lib/libdemo.so.1.2.3\r\n")
        .prints("  cmd    ssp fort clash\r\n")
        .never_says("paths file");
}
