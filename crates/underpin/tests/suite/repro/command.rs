//! `repro`: what it varies, what it catches, and what it leaves alone.

use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::harness::{Library, Project, Reply, Server, fingerprint, sha256, tool};

fn leftovers(project: &Project) -> usize {
    std::fs::read_dir(project.top.join("tmp")).unwrap().count()
}

fn listed<'a>(list: &'a Value, key: &str) -> Vec<&'a str> {
    let entries = list.as_array().unwrap().iter();
    entries.map(|entry| entry[key].as_str().unwrap()).collect()
}

#[test]
fn an_honest_project_passes_with_one_download_and_the_users_files_untouched() {
    let project = Project::new();
    let archive = Library::new("demo").archive(&project);
    let bytes = std::fs::read(&archive).unwrap();
    let server = Server::start(move |_| Reply::Body(bytes.clone()));
    project.write("fix.patch", Library::patch("1", "2")).manifest(&format!(
        "[deps.demo]\nversion = '1.2.3'\nurl = '{}/demo.tar.gz'\nsha256 = '{}'\npatches = ['fix.patch']\n\
         [deps.unasked]\npath = 'nowhere'\n",
        server.url,
        sha256(&archive)
    ));
    project.write("third_party.local.toml", "launcher = 'false'\n");
    let before = fingerprint(&project.root);
    let mut command = project.command("repro demo --json");
    command.env("UNDERPIN_LAUNCHER", "false").env("UNDERPIN_PREFIX", project.path("own-prefix"));
    let run = project.finish(&mut command).ok().says("identical in both builds");
    let json = run.says("varied: checkout path, cache path").never_says("not varied").json();
    assert_eq!((&json["reproducible"], &json["kept"]), (&Value::Bool(true), &Value::Null));
    assert_eq!(listed(&json["varied"], "what").len(), 12, "{json:#}");
    assert_eq!(server.requests().len(), 1);
    assert_eq!(fingerprint(&project.root), before);
    assert_eq!((project.store().len(), leftovers(&project)), (0, 0));
}

#[test]
fn a_difference_is_named_by_file_section_and_string() {
    let library = Library::new("demo")
        .returning("const char stamp[] = \"built at \" STAMP;", "1")
        .cmake(
            r#"execute_process(COMMAND date +%s OUTPUT_VARIABLE now OUTPUT_STRIP_TRAILING_WHITESPACE)
            add_compile_definitions(STAMP="${now}")
            add_library(fixed STATIC demo.c)
            target_include_directories(fixed PRIVATE include)
            file(WRITE ${CMAKE_BINARY_DIR}/notes "same\nmade ${now}\n")
            install(TARGETS fixed)
            install(FILES ${CMAKE_BINARY_DIR}/notes DESTINATION share)
            install(FILES LICENSE DESTINATION share RENAME only-${now})"#,
        );
    let project = Project::with(&library, "");
    let run = project.run("repro -q --json").fails().error(
        "
        error: not reproducible: the two builds differ in 5 of [..] files
          prefix/lib/libdemo.so.1.2.3
            section .rodata
              first:  built at [..]
              second: built at [..]
          prefix/lib/libfixed.a
            member demo.c.o, section .rodata
              first:  built at [..]
              second: built at [..]
          prefix/share/notes
            line 2
              first:  made [..]
              second: made [..]
          prefix/share/only-[..]
            entry
              first:  a file
              second: missing
          prefix/share/only-[..]
            entry
              first:  missing
              second: a file
        hint: both results are kept: compare [..]/first with [..]/second",
    );
    let json = run.json();
    for (index, side) in ["first", "second"].into_iter().enumerate() {
        let notes = Path::new(json["kept"][index].as_str().unwrap()).join("prefix/share/notes");
        let line = json["differences"][2]["findings"][0][side].as_str().unwrap();
        assert_eq!(project.read(notes), format!("same\n{line}\n"));
    }
}

#[test]
fn a_number_in_the_code_is_named_by_section_and_offset() {
    let library = Library::new("demo").returning("", "LENGTH").cmake(
        "string(LENGTH ${CMAKE_BINARY_DIR} length)\nadd_compile_definitions(LENGTH=${length})",
    );
    Project::with(&library, "")
        .run("repro")
        .fails()
        .error("
            error: not reproducible: the two builds differ in 1 of 8 files
              prefix/lib/libdemo.so.1.2.3
                section .text, at byte [..]
                  first:  [..]
                  second: [..]
            hint: both results are kept: compare [TOP]/tmp/underpin-repro-[..]/first with [TOP]/tmp/underpin-repro-[..]/second");
}

#[test]
fn a_build_script_sees_the_conditions_vary_and_its_binary_is_caught() {
    let project = Project::new();
    project.manifest("[platform.p]\ncrates = ['app']\n");
    project.write("Cargo.toml", "[package]\nname = 'app'\nedition = '2024'\n");
    project.write("src/main.rs", "fn main() { println!(\"built by {}\", env!(\"USER\")); }");
    let log = project.top.join("seen");
    let script = format!(
        "(umask; pwd; date +%z; echo $HOME; echo $LC_ALL; echo $NUM_JOBS; git describe || echo none) >>{log:?}"
    );
    project.write(
        "build.rs",
        format!("fn main() {{ std::process::Command::new(\"sh\").args([\"-c\", {script:?}]).status().unwrap(); }}"),
    );
    project
        .run("repro")
        .fails()
        .error("
            error: not reproducible: the two builds differ in 1 of 3 files
              binaries/app
                section .rodata
                  first:  built by first
                  second: built by second-user
                ...
            hint: both results are kept: compare [TOP]/tmp/underpin-repro-[..]/first with [TOP]/tmp/underpin-repro-[..]/second");
    let seen = project.read(log);
    let lines: Vec<&str> = seen.lines().collect();
    assert_eq!(lines.len(), 14, "{seen}");
    assert!((0..7).all(|index| lines[index] != lines[index + 7]), "{seen}");
    assert!(!project.path("target").exists() && !project.path("Cargo.lock").exists());
}

#[test]
fn a_checkout_that_reads_beside_itself_is_built_in_place_and_that_is_said() {
    let project = Project::new();
    Library::new("demo").write(&project, "../beside");
    Library::new("pinned").write(&project, "../repository");
    let git = |arguments: &str| {
        let mut git = Command::new("git");
        git.env_clear().env("EMAIL", "test@example.org").args(["-c", "user.name=test"]);
        tool(git.current_dir(project.top.join("repository")).args(arguments.split(' ')))
    };
    let commit = ["init", "add .", "commit -m first", "rev-parse HEAD"].map(git)[3].clone();
    project.manifest(&format!(
        "[deps.demo]\npath = '../beside'\n[deps.pinned]\nversion = '1'\ngit = '../repository'\nrev = '{}'\n",
        commit.trim()
    ));
    let run = project
        .run("repro --json")
        .ok()
        .says("not varied: checkout path: a copy would not have [TOP]/beside");
    assert!(!listed(&run.json()["varied"], "what").contains(&"checkout path"));
    assert!(!project.path("target").exists());
}

#[test]
fn a_failed_build_is_no_verdict_and_its_log_is_kept() {
    let project = Project::with(&Library::new("demo").cmake("message(FATAL_ERROR broken)"), "");
    let run = project.run("repro --in-place -j1").fails().error(
        "
        error: demo 1.2.3: the configure step failed (exit status: 1)
          CMake Error at CMakeLists.txt:8 (message):
            broken
          log: [TOP]/tmp/underpin-repro-[..]/a/cache/v1/logs/demo-[..].log
        hint: `underpin shell demo` opens the build folder with this step's environment
        error: the first build: failed (exit status: 1)
          its files are kept in [TOP]/tmp/underpin-repro-[..]",
    );
    run.says("not varied: checkout path: --in-place was given")
        .says("not varied: job count")
        .never_says("reproducible");
    assert_eq!(leftovers(&project), 1);
    project.run("repro nope").exits(2).error(
        "
        error: unknown dependency `nope`
          valid: demo",
    );
}
