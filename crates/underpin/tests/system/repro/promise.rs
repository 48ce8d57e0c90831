//! The same bytes under conditions that these tests set themselves, also those that `repro` cannot vary.

use std::io::Write;
use std::path::PathBuf;
use std::process::Command;

use crate::harness::{Library, Project, UNDERPIN, fingerprint, repository, sha256, tool};

/// Two checkouts whose paths and caches differ in length. The second lies in a tagged git repository.
fn two_places() -> [Project; 2] {
    let second = Project::named("some/much longer/checkout", "a-cache/further/down");
    for step in ["init", "commit --allow-empty -m first", "tag -m first v7"] {
        let mut git = second.program("git");
        git.current_dir(&second.top).env("EMAIL", "test@example.org");
        tool(git.args(["-c", "user.name=test"]).args(step.split(' ')));
    }
    [Project::named("a", "c"), second]
}

/// Runs `words` with another umask, zone, locale, user name and flags than the harness gives.
fn disturbed(project: &Project, words: &[&str]) -> Command {
    let mut command = project.program("sh");
    command.args(["-c", "umask 077; exec \"$@\"", "sh"]).args(words);
    command.envs([
        ("TZ", "EAST-14"),
        ("LC_ALL", "C.UTF-8"),
        ("USER", "other"),
        ("CFLAGS", "-O0 -DSTRAY"),
    ]);
    command
}

#[test]
fn the_prefix_is_the_same_for_another_user_in_another_year() {
    let library = Library::new("demo")
        .returning("const char stamp[] = __DATE__ \" \" __TIME__ \" \" __FILE__ \" \" SEEN;", "1")
        .cmake(
            r#"execute_process(COMMAND git describe OUTPUT_VARIABLE tag OUTPUT_STRIP_TRAILING_WHITESPACE)
            string(TIMESTAMP now)
            add_compile_definitions(SEEN="${tag}${now}$ENV{USER}")"#,
        );
    let [first, second] = two_places();
    for (project, clock) in [(&first, "+0"), (&second, "+400d")] {
        project.manifest(&library.pinned(project));
        // Builds clear the environment, so the faked clock has to come in through the compiler.
        project.write(project.top.join("bin/clock"), clock);
        project.script(
            project.top.join("bin/cc"),
            "exec faketime -f \"$(cat \"${0%/*}/clock\")\" /usr/bin/cc \"$@\"",
        );
    }
    first.finish(first.command("deps -j1").env("CC", first.top.join("bin/cc"))).ok();

    let program = second.top.join("underpin");
    tool(Command::new("install").arg(UNDERPIN).arg(&program));
    let mut words = vec!["faketime", "-f", "+400d", program.to_str().unwrap(), "deps", "-j3"];
    if rustix::process::geteuid().is_root() {
        tool(Command::new("chown").args(["-R", "65534:65534"]).arg(&second.top));
        words.splice(..0, ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]);
    } else {
        writeln!(std::io::stderr(), "note: the user id is not varied, which needs root").unwrap();
    }
    second.finish(disturbed(&second, &words).env("CC", second.top.join("bin/cc"))).ok();

    assert_eq!(fingerprint(&first.prefix()), fingerprint(&second.prefix()));
    let strings = tool(Command::new("strings").arg(first.prefix().join("lib/libdemo.so")));
    assert!(
        strings.contains("Jan  1 1980 00:00:00 /_underpin/demo/src/demo.c 1980-01-01T00:00:00"),
        "{strings}"
    );
}

fn app(project: &Project) -> PathBuf {
    project.path("target/release/app")
}

/// `app` gets a C shim, generated code, and a registry crate, each of which names its own file.
fn add_shim_and_registry_crate(project: &Project) {
    // This repository's versions are on the machine already.
    project.write("Cargo.lock", std::fs::read(repository().join("Cargo.lock")).unwrap());
    project.replace("app/Cargo.toml", "[dependencies]", "cc = '1'\n[dependencies]\nfastrand = '2'");
    project.write(
        "app/shim.c",
        "const char *shim(void) { return __DATE__ \" \" __TIME__ \", \" __TIMESTAMP__; }\n",
    );
    project.write(
        "app/build.rs",
        r#"fn main() {
            let out = std::env::var("OUT_DIR").unwrap();
            std::fs::write(out + "/made.rs", "const MADE: &str = file!();").unwrap();
            let flags = underpin_link::link("demo").cflags();
            cc::Build::new().file("shim.c").flags(flags).warnings_into_errors(true).compile("shim");
        }"#,
    );
    project.write(
        "app/src/main.rs",
        r#"include!(concat!(env!("OUT_DIR"), "/made.rs"));
        unsafe extern "C" { fn shim() -> *const std::ffi::c_char; }
        fn main() {
            let shim = unsafe { std::ffi::CStr::from_ptr(shim()) };
            println!("{shim:?} {MADE} {}", fastrand::usize(..std::env::args().count()));
        }"#,
    );
}

#[test]
fn a_binary_is_the_same_elsewhere_and_after_plain_cargo() {
    let [first, second] = two_places();
    for project in [&first, &second] {
        project.manifest(&Library::new("demo").pinned(project));
        add_shim_and_registry_crate(project.with_crates());
    }
    first.run("build -p inference").ok();
    let bytes = sha256(&app(&first));
    let printed = tool(&mut Command::new(app(&first)));
    assert!(
        printed
            .starts_with("\"Jan  1 1980 00:00:00, Tue Jan  1 00:00:00 1980\" /_underpin/target/"),
        "{printed}"
    );
    first.cargo("build --release -p app").ok().never_says("Compiling");
    first.run("build -p inference").ok().never_says("ompiling");
    assert_eq!(sha256(&app(&first)), bytes);

    second.run("deps").ok();
    second.cargo("build --release -p app").ok();
    let mut build = disturbed(&second, &[UNDERPIN, "build", "-p", "inference", "-j3"]);
    second.finish(&mut build).ok().says("recompiling");
    assert_eq!(sha256(&app(&second)), bytes);
}

#[test]
fn paths_that_only_debug_information_holds_change_nothing_and_rebuild_nothing() {
    let [first, second] = two_places();
    for project in [&first, &second] {
        project.manifest("[platform.p]\ncrates = ['app']\n").write("src/main.rs", "fn main() {}");
        project.write(
            "Cargo.toml",
            "[package]\nname = 'app'\nedition = '2024'\n[profile.release]\ndebug = true\n",
        );
    }
    first.run("build").ok();
    second.cargo("build --release").ok();
    let linked = sha256(&app(&second));
    second.run("build").ok().never_says("ompiling");
    assert_ne!(sha256(&app(&second)), linked);
    assert_eq!(sha256(&app(&second)), sha256(&app(&first)));

    let mut gdb = second.program("gdb");
    gdb.args(["-nx", "-batch", "-iex"])
        .arg(format!("set debug-file-directory {}/debug", second.cache.display()));
    let answer = tool(gdb.args(["-ex", "info line app::main"]).arg(app(&second)));
    assert!(answer.contains("Line 1 of \"src/main.rs\""), "{answer}");
}
