//! The xtask that `init` writes: where it takes underpin from, and how its pin moves.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Command;

use crate::harness::{
    Library, Project, Run, Running, UNDERPIN, fingerprint, repository, sha256, tool, wait_until,
};

const PIN: &str = "xtask/underpin.toml";

fn xtask(project: &Project, arguments: &str) -> Run {
    project.cargo(&format!("xtask {arguments}"))
}

#[test]
fn it_runs_the_program_that_wrote_it_and_a_mirror_carries_that_to_another_machine() {
    let project = Project::new();
    Library::new("demo").archive(&project);
    project.run("init").ok();
    xtask(&project, "add vendor/demo-1.2.3.tar.gz --sys").ok().says("`cargo xtask deps`");
    xtask(&project, "deps").ok().never_says("compiling underpin");
    xtask(&project, "no-such-verb").exits(2);
    let lock: toml::Table = project.read("Cargo.lock").parse().unwrap();
    let names = lock["package"].as_array().unwrap().iter().map(|one| one["name"].as_str().unwrap());
    assert_eq!(Vec::from_iter(names), ["demo-sys", "underpin-link", "xtask"]);
    assert!(!project.read("Cargo.toml").contains("profile"));

    xtask(&project, "fetch --to mirror").ok().says("2 files in the mirror");
    let hash = sha256(UNDERPIN.as_ref());
    let forget = || fs::remove_dir_all(&project.cache).unwrap();
    forget();
    let took = format!("took underpin from mirror/underpin-{hash}");
    xtask(&project, "graph --offline --mirror mirror").ok().says(&took);
    xtask(&project, "graph").ok().never_says("took underpin");

    forget();
    let local = "\u{feff}mirrors = [\r\n  'none', # \"Gone.\"]\r\n  \"mirror\",\r\n]\r\n";
    project.write("third_party.local.toml", local);
    project.write(PIN, format!("\u{feff}{}", project.read(PIN).replace('\n', "\r\n")));
    xtask(&project, "graph --offline").ok().says("took underpin from [ROOT]/mirror/");

    forget();
    let wrong = project.script(format!("mirror/underpin-{hash}"), "touch ran");
    xtask(&project, "graph").fails().error(&format!(
        "
        error: [ROOT]/mirror/underpin-{hash} is not the pinned underpin, so nothing was run
          expected SHA-256 {hash}
          its SHA-256 is {}
        hint: replace that file, or correct underpin.toml in [ROOT]/xtask",
        sha256(&wrong)
    ));
    assert!(!project.path("ran").exists());

    project.replace(PIN, &hash, "abc");
    xtask(&project, "graph").fails().error(
        "error: [ROOT]/xtask/underpin.toml: `sha256.[..]` must be 64 hexadecimal digits in quotes",
    );
    project.replace(PIN, "sha256.", "[sha256]\n");
    xtask(&project, "graph").fails().says("this xtask reads no tables");
    project.replace(PIN, "schema = 1", "schema = 2");
    xtask(&project, "graph")
        .fails()
        .error("error: [ROOT]/xtask/underpin.toml: this xtask reads only `schema = 1`");
}

/// A workspace that pins a small crate, whose compile waits while the file `hold` exists.
fn pinned_to_a_small_crate() -> (Project, impl Fn(&Project) -> Command) {
    let project = Project::named("a \"checkout\"", "a cache");
    let package = "[package]\nname = \"underpin\"\nversion = \"0.1.0\"\nedition = \"2024\"\n";
    let build = r#"fn main() {
        println!("cargo::rerun-if-changed=build.rs");
        std::fs::write("../started", "").unwrap();
        while std::path::Path::new("../hold").exists() { std::thread::sleep(std::time::Duration::from_millis(10)); }
    }"#;
    let main = r#"fn main() {
        let arguments = Vec::from_iter(std::env::args_os().skip(1));
        println!("first {} {arguments:?}", std::process::id());
        if arguments.is_empty() { std::process::abort() }
    }"#;
    project.write("../it's \"small\"/Cargo.toml", package);
    project.write("../it's \"small\"/build.rs", build).write("../it's \"small\"/src/main.rs", main);
    let source = project.top.join("it's \"small\"");
    project.finish(project.program("cargo").arg("generate-lockfile").current_dir(&source)).ok();
    project.finish(project.command("init --path").arg(source)).ok().says("no binary is pinned");
    project.cargo("build").ok();
    (project, |project: &Project| project.program(project.path("target/debug/xtask")))
}

#[test]
fn without_a_binary_it_compiles_once_through_a_kill_and_two_runs_and_becomes_the_program() {
    let (project, command) = pinned_to_a_small_crate();
    project.write("../hold", "");
    let killed = Running::start(command(&project).arg("a"), &project);
    wait_until("the compile has started", || project.top.join("started").exists());
    assert!(killed.output().starts_with("compiling underpin (--path="), "{}", killed.output());
    drop(killed);
    let runs =
        ["b c", "--offline"].map(|word| Running::start(command(&project).arg(word), &project));
    wait_until("both wait", || runs.iter().all(|run| run.output().contains("waiting for another")));
    fs::remove_file(project.top.join("hold")).unwrap();
    let ids = runs.each_ref().map(|run| run.child.id());
    let said = runs.map(Running::succeeds);
    assert!(said[0].ends_with(&format!("first {} [\"b c\"]\n", ids[0])), "{said:?}");
    assert!(said[1].ends_with(&format!("first {} [\"--offline\"]\n", ids[1])), "{said:?}");
    assert_eq!(said.concat().matches("compiling underpin (").count(), 1, "{said:?}");
    assert_eq!(command(&project).output().unwrap().status.signal(), Some(6));

    project.replace("../it's \"small\"/src/main.rs", "first", "second");
    xtask(&project, "a").ok().says("compiling underpin").prints("second");
    xtask(&project, "a").ok().never_says("compiling underpin");
    project.replace("../it's \"small\"/src/main.rs", "second", "\"");
    xtask(&project, "a").fails().says("error: cannot compile underpin").never_says("first");
}

#[test]
fn the_pin_moves_together_with_the_link_crate() {
    let project = Project::new();
    project.run("init --repin").fails().error(
        "
        error: this workspace has no crate named xtask
        hint: `init` writes one",
    );
    Library::new("demo").archive(&project);
    project.run("init --version 0.1.0").ok();
    project.run("add vendor/demo-1.2.3.tar.gz --sys").ok();
    project.replace("demo-sys/Cargo.toml", "\"=0.1.0\" }", "\"=0.1.0\", features = [\"cmake\"] }");
    project.run("fetch --to mirror").ok().says("not in the mirror: the xtask pins no binary");
    project.write(PIN, project.read(PIN) + "# Mine.\n").write("xtask/src/underpin.rs", "old");
    let before = fingerprint(&project.root);
    project.run("init --version 0.2.0").ok().says("add --repin to move it");
    assert_eq!(fingerprint(&project.root), before);

    let (git, hash) = ("git = \"https://example.org/u.git\"", "ab".repeat(32));
    let release = format!("version = \"0.2.0\"\n{git}\nrev = \"c0ffee\"\n");
    project
        .write("dist/underpin.toml", format!("schema = 1\n{release}sha256.aarch64 = \"{hash}\"\n"));
    project.run("init --repin --release dist").ok();
    let rest = format!("mirrors = [\"../dist\"]\nsha256.aarch64 = \"{hash}\"\n# Mine.\n");
    assert!(project.read(PIN).ends_with(&(release + &rest)), "{}", project.read(PIN));
    let link = format!("underpin-link = {{ features = [\"cmake\"], {git}, rev = \"c0ffee\" }}\n");
    assert!(project.read("demo-sys/Cargo.toml").ends_with(&link));
    assert!(project.read("xtask/src/underpin.rs").contains("fn program()"));
    project.run("init --repin --release https://example.org/r --offline").fails().error(
        "error: cannot read the release in https://example.org/r: not tried, because of --offline",
    );
}

#[test]
fn a_pin_is_exact_and_safe_to_commit_and_can_be_written_again() {
    let project = Project::new();
    project.run("init --git git@example.org:u.git").exits(2).says("Cargo needs a whole URL");
    project.run("init --git ../clone --rev c0ffee").ok();
    assert!(
        project.read(PIN).contains(&format!("git = \"file://{}/clone\"", project.top.display()))
    );
    project.run("init --repin --git https://me:secret@example.org/u.git --rev c0ffee").ok();
    assert!(project.read(PIN).contains("git = \"https://example.org/u.git\""));
    project.write(PIN, "<<<<<<< ours\n").run("init --repin").fails().says("delete it and run");
    fs::remove_file(project.path(PIN)).unwrap();
    project.run("init --repin --version 0.1").ok();
    assert!(project.read(PIN).ends_with("version = \"0.1.0\"\n"));
}

#[test]
fn it_runs_in_a_workspace_that_is_built_for_another_target() {
    let project = Project::new();
    project.write(".cargo/config.toml", "[build]\ntarget = \"riscv64gc-unknown-linux-gnu\"\n");
    project.run("init").ok();
    xtask(&project, "--help").ok().prints("Usage: cargo xtask");
}

#[test]
fn an_xtask_that_compiles_underpin_is_converted_and_keeps_its_own_verbs() {
    let project = Project::new();
    let members = "[workspace]\nresolver = \"3\"\nmembers = [\"xtask\"]\n";
    project.write("Cargo.toml", members);
    let package = |origin: &str| {
        let text = format!(
            "[package]\nname = \"xtask\"\nedition = \"2021\"\n[dependencies]\nunderpin = {{ {origin} }}\n"
        );
        project.write("xtask/Cargo.toml", text);
        project.write(
            "xtask/src/main.rs",
            "fn main() -> std::process::ExitCode {\n\
             if std::env::args().nth(1).as_deref() == Some(\"own\") { return 7.into(); }\n\
             underpin::main()\n}\n",
        );
    };
    package(&format!("path = {:?}", repository().join("crates/underpin")));
    project.run("init").ok().says("`init --convert` makes it run a pinned underpin");
    project.run("init --convert").ok();
    assert_eq!(project.read("Cargo.toml"), members);
    xtask(&project, "own").exits(7);
    xtask(&project, "--help").ok().prints("Usage: cargo xtask").never_says("warning:");
    project.run("init --convert").ok().says("is set up already");

    tool(project.program("rm").args([PIN, "xtask/src/underpin.rs"]));
    package("git = \"https://example.org/u.git\", branch = \"b\"");
    let source = "git+https://example.org/u.git?branch=b#c0ffee";
    let locked =
        format!("[[package]]\nname = \"underpin\"\nversion = \"0.1.0\"\nsource = \"{source}\"\n");
    project.write("Cargo.lock", locked).run("init --convert --offline").ok();
    assert!(project.read(PIN).ends_with("u.git\"\nrev = \"c0ffee\"\n"), "{}", project.read(PIN));
}

#[test]
fn a_cached_engine_is_checked_against_its_hash_and_its_version() {
    let project = Project::new();
    project.run("init --version 0.0.1").ok();
    let hash = sha256(&project.script("mirror/engine", "echo engine"));
    fs::rename(project.path("mirror/engine"), project.path(format!("mirror/underpin-{hash}")))
        .unwrap();
    let pin = format!(
        "schema = 1\nversion = \"1\"\npath = \"gone\"\nsha256.{} = \"{hash}\"\n",
        std::env::consts::ARCH
    );
    project.write(PIN, pin);
    xtask(&project, "--mirror mirror").ok().prints("engine");
    project.write(project.cache.join(format!("v1/engines/{hash}/xtask")), "");
    xtask(&project, "").fails();
    xtask(&project, "--mirror mirror").ok().says("took underpin").prints("engine");
    xtask(&project, "").ok().prints("engine");

    project.replace(PIN, "\"1\"", "\"2\"");
    xtask(&project, "--mirror mirror").fails().says("is that of another version");
    let released = format!("mirror/underpin-{}-v2", crate::harness::triple());
    fs::copy(project.path(format!("mirror/underpin-{hash}")), project.path(released)).unwrap();
    xtask(&project, "--mirror mirror").ok().prints("engine");
}

#[test]
fn it_compiles_from_the_workspaces_sources_and_checks_the_result() {
    let project = Project::new();
    project.write("Cargo.toml", "[workspace]\nresolver = \"3\"\nexclude = [\"vendor\"]\n");
    project.run("init --version 0.0.1").ok();
    let package = "name = \"underpin\"\nversion = \"0.0.1\"\n";
    project
        .write("vendor/underpin/Cargo.toml", format!("[package]\n{package}edition = \"2024\"\n"));
    project.write("vendor/underpin/Cargo.lock", format!("version = 4\n[[package]]\n{package}"));
    project.write("vendor/underpin/src/main.rs", "fn main() { println!(\"stand-in\") }");
    project.write("vendor/underpin/.cargo-checksum.json", "{\"files\": {}}");
    let sources =
        "[source.crates-io]\nreplace-with = \"ours\"\n[source.ours]\ndirectory = \"vendor\"\n";
    project.write(".cargo/config.toml", project.read(".cargo/config.toml") + sources);
    xtask(&project, "--offline").ok().prints("stand-in");
    xtask(&project, "--offline").ok().never_says("compiling underpin");
    tool(project.program("sh").args(["-c", "truncate -s 0 ../cache/v1/engines/compiled-*/xtask"]));
    xtask(&project, "--offline").ok().says("compiling underpin").prints("stand-in");
}

#[test]
fn bash_completes_cargo_xtask_and_leaves_the_rest_to_cargo() {
    let script = r#"_cargo() { COMPREPLY=(theirs); }; source <("$0" completions bash)
        COMP_WORDS=(cargo xtask deps --lau); COMP_CWORD=3; _underpin_cargo cargo --lau deps; echo "${COMPREPLY[@]}"
        COMP_WORDS=(cargo bu); COMP_CWORD=1; _underpin_cargo cargo bu cargo; echo "${COMPREPLY[@]}""#;
    let printed = tool(Command::new("bash").args(["-c", script]).arg(Path::new(UNDERPIN)));
    assert_eq!(printed, "--launcher\ntheirs\n");
}
