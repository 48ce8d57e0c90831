//! The audit, with a deliberately weak library for each rule. readelf and
//! Debian's hardening-check confirm that each one is weak in that way.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::harness::{Library, Project, readelf, tool};

const COPIES: &str = "#include <string.h>\nchar *volatile text = \"x\";\nstatic int copy(void) { char buffer[8]; strcpy(buffer, text); text = strdup(buffer); return 1; }";

/// Has a buffer and a call that can be fortified, so that the judges can tell.
fn copying() -> Library {
    Library::new("demo").returning(COPIES, "copy()")
}

fn hardening_check(path: &Path) -> String {
    String::from_utf8(Command::new("hardening-check").arg(path).output().unwrap().stdout).unwrap()
}

/// Checks that `library` is refused for `rule` alone, and then builds it under a waiver for the judges.
#[track_caller]
fn weak(library: &Library, file: &str, rule: &str, cause: &str) -> (Project, PathBuf) {
    let project = Project::with(library, "");
    project.run("deps").fails().error(&format!(
        r#"
        error: demo 1.2.3: the audit failed
          {file}: {rule}: {cause}
        hint: mend the cause, or accept it in `[deps.demo]` with `waive.{rule} = "the reason"`"#
    ));
    assert!(project.store().is_empty() && !project.prefix().exists());
    project
        .append(&format!("waive.{rule} = \"upstream insists\"\n"))
        .run("deps")
        .ok()
        .says(&format!("{rule} is waived: upstream insists"));
    project.run("audit").ok().prints(&format!("waived {rule} (")).prints("upstream insists");
    let path = project.prefix().join(file);
    (project, path)
}

const LIBRARY: &str = "lib/libdemo.so.1.2.3";

fn linked_with(option: &str) -> Library {
    copying().cmake(&format!("target_link_options(demo PRIVATE {option})"))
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
    let cause = "it has no RELRO segment: linked with -z norelro, or the project probably overwrites the link flags";
    let (_project, file) = weak(&linked_with("-Wl,-z,norelro"), LIBRARY, "relro", cause);
    assert!(hardening_check(&file).contains("Read-only relocations: no"));
}

#[test]
fn lazy_binding() {
    let cause = "it binds lazily, so RELRO is only partial: linked with -z lazy, or the project probably overwrites the link flags";
    let (_project, file) = weak(&linked_with("-Wl,-z,lazy"), LIBRARY, "bind-now", cause);
    assert!(hardening_check(&file).contains("Immediate binding: no"));
}

#[test]
fn an_executable_stack() {
    let cause = "its stack is executable: linked with -z execstack, or assembly lacks a .note.GNU-stack section";
    let (_project, file) = weak(&linked_with("-Wl,-z,execstack"), LIBRARY, "noexecstack", cause);
    assert!(
        readelf("-l", &file).lines().any(|line| line.contains("GNU_STACK") && line.contains("RWE"))
    );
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
    let cause = "it loads at a fixed address: linked with -no-pie or -static, or the project probably overwrites the link flags";
    let (_project, file) = weak(&library, "bin/tool", "pie", cause);
    assert!(hardening_check(&file).contains("Position Independent Executable: no"));
}

#[test]
fn no_stack_protector() {
    let library = copying().cmake("target_compile_options(demo PRIVATE -fno-stack-protector)");
    let cause = "demo.c was compiled with -fno-stack-protector: the project overwrites or undoes the default flags";
    let (_project, file) = weak(&library, LIBRARY, "stack-protector", cause);
    assert!(hardening_check(&file).contains("Stack protected: no"));
}

#[test]
fn no_fortification() {
    for (option, named) in
        [("-U_FORTIFY_SOURCE", "-U_FORTIFY_SOURCE"), ("-O0", "-O0, which turns fortification off")]
    {
        let library = copying().cmake(&format!("target_compile_options(demo PRIVATE {option})"));
        let cause = format!(
            "demo.c was compiled with {named}: the project overwrites or undoes the default flags"
        );
        let (_project, file) = weak(&library, LIBRARY, "fortify", &cause);
        assert!(hardening_check(&file).contains("Fortify Source functions: no"));
    }
}

#[test]
fn a_project_that_overwrites_the_flags_is_caught_also_in_one_file_or_an_archive() {
    let run = Project::with(&Library::new("demo").cmake("set(CMAKE_C_FLAGS -O2)"), "")
        .run("deps")
        .fails();
    run.error(r#"
        error: demo 1.2.3: the audit failed
          lib/libdemo.so.1.2.3: stack-protector: demo.c was compiled without -fstack-protector-all: the project overwrites or undoes the default flags
          lib/libdemo.so.1.2.3: fortify: demo.c was compiled without -D_FORTIFY_SOURCE: the project overwrites or undoes the default flags
          lib/libdemo.so.1.2.3: stack-clash: demo.c was compiled without -fstack-clash-protection: the project overwrites or undoes the default flags
        hint: mend the cause, or accept it in `[deps.demo]` with `waive.stack-protector = "the reason"`"#);

    let library = copying()
        .file("fast.c", "int fast(void) { return 2; }\n")
        .cmake("add_library(fast STATIC fast.c)\ntarget_compile_options(fast PRIVATE -fno-stack-protector)\ninstall(TARGETS fast)")
        .cmake("target_link_libraries(demo PRIVATE -Wl,--whole-archive fast -Wl,--no-whole-archive)");
    let run = Project::with(&library, "").run("deps").fails();
    run.error(r#"
        error: demo 1.2.3: the audit failed
          lib/libdemo.so.1.2.3: stack-protector: fast.c was compiled with -fno-stack-protector: the project overwrites or undoes the default flags
          lib/libfast.a: stack-protector: fast.c was compiled with -fno-stack-protector: the project overwrites or undoes the default flags
        hint: mend the cause, or accept it in `[deps.demo]` with `waive.stack-protector = "the reason"`"#);
}

#[test]
fn an_honest_project_is_not_accused() {
    let library = Library::new("demo").file("bench.c", "int main(void) { return 0; }\n").cmake(
        "target_compile_options(demo PRIVATE -fstack-protector-strong)\n\
         add_executable(bench bench.c demo.c)\ntarget_include_directories(bench PRIVATE include)\n\
         target_compile_options(bench PRIVATE -fno-stack-protector -U_FORTIFY_SOURCE)",
    );
    let project = Project::with(&library, "");
    project.run("deps").ok();
    assert!(!readelf("--dyn-syms", &project.prefix().join(LIBRARY)).contains("_chk"));
    assert!(!project.run("audit").ok().stdout.contains("? stack-protector"));
}

#[test]
fn an_absolute_runpath() {
    let library =
        copying().cmake("set(CMAKE_SHARED_LINKER_FLAGS \"-Wl,-z,relro,-z,now,-rpath,/opt/lib\")");
    let cause =
        "its RUNPATH entry /opt/lib is not relative to $ORIGIN: the link passes its own -rpath";
    let (_project, file) = weak(&library, LIBRARY, "runpath", cause);
    assert!(readelf("-d", &file).contains("[/opt/lib]"));
}

#[test]
fn a_dangling_link() {
    let library = copying().cmake("file(CREATE_LINK gone.so ${CMAKE_BINARY_DIR}/libold.so SYMBOLIC)\ninstall(FILES ${CMAKE_BINARY_DIR}/libold.so DESTINATION lib)");
    let cause = "it points at gone.so, which is not there";
    let (_project, link) = weak(&library, "lib/libold.so", "links", cause);
    assert!(link.is_symlink() && !link.exists());
}

#[test]
fn a_build_path_in_a_binary_or_a_header() {
    let library = Library::new("demo")
        .returning("const char *where = WHERE;", "1")
        .cmake("target_compile_definitions(demo PRIVATE WHERE=\"${CMAKE_BINARY_DIR}\")");
    let cause = "it holds the path [CACHE]/v1/work/demo-[..]/build: the project writes a folder's name into its output";
    let (project, file) = weak(&library, LIBRARY, "paths", cause);
    assert!(readelf("-p.rodata", &file).contains(project.cache.to_str().unwrap()));
    let library = Library::new("demo").cmake("file(WRITE ${CMAKE_BINARY_DIR}/config.h \"// ${CMAKE_SOURCE_DIR}\")\ninstall(FILES ${CMAKE_BINARY_DIR}/config.h DESTINATION include)");
    let cause = "it holds the path [CACHE]/v1/work/demo-[..]/src: the project writes a folder's name into its output";
    weak(&library, "include/config.h", "paths", cause);
}

#[test]
fn a_host_library_is_an_error_until_the_manifest_lists_it() {
    let library = Library::new("demo")
        .returning("#include <zlib.h>", "zlibVersion()[0] == '1'")
        .cmake("target_link_libraries(demo PRIVATE z)");
    let project = Project::with(&library, "");
    project.run("deps").fails().error(r#"
        error: demo 1.2.3: the audit failed
          lib/libdemo.so.1.2.3: needed: it needs libz.so.1 from the host: add it to `install.libs` if the project builds it, or its dependency to `needs`; turn the feature off, or list it in `system-libs`
        hint: mend the cause, or accept it in `[deps.demo]` with `waive.needed = "the reason"`"#);
    project.append("[audit]\nsystem-libs = [\"libz.so.1\"]\n").run("deps").ok();
    assert!(readelf("-d", &project.prefix().join(LIBRARY)).contains("[libz.so.1]"));
    // A stricter policy is applied to what is already built.
    project
        .replace("third_party.toml", "\"libz.so.1\"", "")
        .run("deps")
        .fails()
        .error(r#"
            error: demo 1.2.3: the audit failed
              lib/libdemo.so.1.2.3: needed: it needs libz.so.1 from the host: add it to `install.libs` if the project builds it, or its dependency to `needs`; turn the feature off, or list it in `system-libs`
            hint: mend the cause, or accept it in `[deps.demo]` with `waive.needed = "the reason"`"#)
        .never_says("compile");
}

#[test]
fn max_glibc_names_the_symbols_that_exceed_it() {
    let library = Library::new("demo").returning("#include <unistd.h>", "getentropy(0, 0)");
    let project = Project::with(&library, "[audit]\nmax-glibc = \"2.25\"\n");
    project.run("deps").ok();
    assert!(
        readelf("--dyn-syms", &project.prefix().join(LIBRARY)).contains("getentropy@GLIBC_2.25")
    );
    project.replace("third_party.toml", "2.25", "2.17");
    project.run("audit").fails().prints("newer than 2.17 for getentropy@GLIBC_2.25:");
    project.run("deps").fails().error(r#"
        error: demo 1.2.3: the audit failed
          lib/libdemo.so.1.2.3: max-glibc: it needs a glibc newer than 2.17 for getentropy@GLIBC_2.25: build on an older system
        hint: mend the cause, or accept it in `[deps.demo]` with `waive.max-glibc = "the reason"`"#);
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
        hint: mend the cause, or accept it in `[audit]` with `waive.noexecstack = "the reason"`"#);
}

#[test]
fn link_time_optimisation_and_early_stripping_hide_nothing() {
    let lto = "set_target_properties(demo PROPERTIES INTERPROCEDURAL_OPTIMIZATION ON)";
    let library =
        copying().cmake(lto).cmake("target_compile_options(demo PRIVATE -fno-stack-protector)");
    Project::with(&library, "").run("deps").fails().error(r#"
        error: demo 1.2.3: the audit failed
          lib/libdemo.so.1.2.3: stack-protector: demo.c was compiled with -fno-stack-protector: the project overwrites or undoes the default flags
        hint: mend the cause, or accept it in `[deps.demo]` with `waive.stack-protector = "the reason"`"#);
    let archived =
        Project::with(&copying().cmake(lto), "cmake.defines.BUILD_SHARED_LIBS = false\n");
    archived.run("deps").fails().error("
        error: demo 1.2.3: libdemo.a holds only GCC's intermediate code, which Rust's linker cannot use
        hint: turn the project's link-time optimisation off, or build a shared library");

    let library = copying().file("tool.c", "int main(void) { return 0; }\n").cmake(
        "add_executable(tool tool.c)\ntarget_compile_options(tool PRIVATE -O0)\ntarget_link_options(tool PRIVATE -s)\ninstall(TARGETS tool)",
    );
    Project::with(&library, "").run("deps").fails().error(r#"
        error: demo 1.2.3: the audit failed
          bin/tool: fortify: tool.c was compiled with -O0, which turns fortification off: the project overwrites or undoes the default flags
        hint: mend the cause, or accept it in `[deps.demo]` with `waive.fortify = "the reason"`"#);
}

#[test]
fn a_project_may_fortify_itself() {
    let library =
        copying().cmake("target_compile_options(demo PRIVATE -Werror -D_FORTIFY_SOURCE=2)");
    Project::with(&library, "").run("deps").ok();
}
