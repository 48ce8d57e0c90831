//! `build`, and plain Cargo on the same workspace.

use std::path::Path;
use std::process::Command;

use crate::harness::{Library, Project, readelf, tool};

fn workspace() -> Project {
    let project = Project::demo("");
    project.with_crates();
    project
}

fn bare(binary: &Path) -> String {
    tool(Command::new(binary).env_clear())
}

fn loaded_from(prefix: &Path) -> String {
    format!(" {}/lib/libdemo.so.1.2.3\n", prefix.display())
}

#[test]
fn plain_cargo_loads_the_vendored_library_everywhere() {
    let project = workspace();
    project
        .cargo("build")
        .exits(101)
        .error("
            error: [..]: the native libraries are not built yet: run `cargo xtask deps` (looked in [ROOT]/target/third_party/[TRIPLE])
            ...");
    assert!(!project.cache.exists());
    project.run("deps").ok();
    let expected = format!("1{}", loaded_from(&project.prefix()));
    assert_eq!(project.cargo("run").ok().stdout, expected);
    assert_eq!(bare(&project.path("target/debug/app")), expected);
    let tests = project
        .cargo("test -p demo-sys")
        .ok()
        .prints("test calls ... ok")
        .prints("(line 1) ... ok");
    let unit_tests = tests.stderr.split_once("src/lib.rs (").unwrap().1.split_once(')').unwrap().0;
    assert!(bare(&project.path(unit_tests)).contains("1 passed"));
    project.cargo(&format!("build --target {}", crate::harness::triple())).ok();
    assert_eq!(
        bare(&project.path("target").join(crate::harness::triple()).join("debug/app")),
        expected
    );
}

#[test]
fn the_prefix_follows_cargos_target_folder() {
    let project = workspace();
    project.run("deps").ok();
    let elsewhere = project.top.join("else, where");
    let there =
        |command: &mut Command| project.finish(command.env("CARGO_TARGET_DIR", &elsewhere)).ok();
    let cargo_run = || there(project.program("cargo").arg("run"));
    // With no prefix of its own, it uses the workspace's.
    assert!(cargo_run().stdout.ends_with(&loaded_from(&project.prefix())));
    cargo_run().never_says("Compiling");
    there(&mut project.command("deps"));
    let own = loaded_from(&elsewhere.join("third_party").join(crate::harness::triple()));
    assert!(cargo_run().stdout.ends_with(&own));
    assert!(bare(&elsewhere.join("debug/app")).ends_with(&own));

    project.write(".cargo/config.toml", "[build]\ntarget-dir = \"out\"\n");
    project.run("deps").ok().says("in out/third_party/[TRIPLE]");
}

#[test]
fn build_takes_a_platforms_crates_and_features() {
    let project = workspace();
    let app = project.path("target/release/app");
    for (flags, value) in
        [("-p Inference -j8 -v", "1"), ("--platform TRAIN", "1!"), ("-p all", "1!")]
    {
        project.run(&format!("build {flags}")).ok();
        assert_eq!(bare(&app), format!("{value}{}", loaded_from(&project.prefix())));
    }
    let runpath = format!(
        "runpath: [$ORIGIN/../third_party/{}/lib:$ORIGIN/../lib]",
        crate::harness::triple()
    );
    assert!(readelf("-d", &app).contains(&runpath) && !readelf("-S", &app).contains(".symtab"));
    project.run("build -p trian").exits(2).error(
        "
        error: unknown platform `trian`
          valid: inference, train, all
        hint: did you mean `train`?",
    );

    project.run("build -p train --prefix ../out").ok();
    assert!(bare(&app).ends_with(&loaded_from(&project.top.join("out"))));
}

#[test]
fn nothing_is_rebuilt_until_the_library_changes() {
    let project = workspace();
    project.append(&Library::new("other").pinned(&project));
    project.run("build -p inference").ok();
    project.cargo("clippy --release -p app").ok();
    project.cargo("build --release -p app").ok().never_says("Compiling");
    project.run("build -p inference").ok().never_says("Compiling");
    project.run("deps").ok().says("1 built");
    project.cargo("clippy --release -p app").ok().never_says("Compiling").never_says("Checking");

    project.write("two.patch", Library::patch("1", "2"));
    project.replace(
        "third_party.toml",
        "[deps.demo]\n",
        "[deps.demo]\npatches = [\"two.patch\"]\n",
    );
    project.run("deps").ok();
    project.cargo("run --release -p app").ok().says("Compiling app").prints("2 /");
}

#[test]
fn a_binary_that_would_load_the_hosts_copy_is_refused() {
    let project = workspace();
    project.write("app/build.rs", "fn main() {}\n");
    project
        .run("build -p train")
        .fails()
        .error(r#"
            error: the audit failed
              target/release/app: runpath: it would load the host's libdemo.so.1, not the prefix's: call `underpin_link::rpath()` in this crate's build.rs
            hint: mend the cause, or accept it in `[audit]` with `waive.runpath = "the reason"`"#);
}

#[test]
fn the_cmake_feature_gives_glue_the_prefix_and_the_flags() {
    let project = Project::named("check out", "cache");
    project.manifest(&crate::prefix::with_descriptions("demo").pinned(&project)).with_crates();
    project.replace(
        "app/Cargo.toml",
        "underpin-link = { ",
        "underpin-link = { features = [\"cmake\"], ",
    );
    project.write(
        "app/build.rs",
        r#"fn main() {
            let out = underpin_link::link("demo").cmake("glue").build();
            println!("cargo::rustc-link-search={}/lib", out.display());
            println!("cargo::rustc-link-arg=-lglue");
            println!("cargo::rustc-link-arg=-ldemo");
        }"#,
    );
    project.write(
        "app/glue/CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.10)\nproject(glue C)\nfind_package(demo REQUIRED)\nadd_library(glue STATIC glue.c)\n\
         target_link_libraries(glue demo::demo)\ninstall(TARGETS glue DESTINATION lib)\n",
    );
    project.write(
        "app/glue/glue.c",
        "#include <stdio.h>\n#include <demo/demo.h>\n#if _FORTIFY_SOURCE != 3 || !__SSP_ALL__ || STRAY\n#error\n#endif\n\
         int glue(char *text) { puts(__FILE__); return demo_value() + 6; }\n",
    );
    project.write("app/src/main.rs", "unsafe extern \"C\" { safe fn glue(_: usize) -> i32; }\nfn main() { println!(\"{}\", glue(0)); }\n");
    project.run("deps").ok();
    let run = || project.finish(project.program("cargo").arg("run").env("CFLAGS", "-DSTRAY"));
    assert_eq!(run().ok().stdout, "7\n/_underpin/crate/glue/glue.c\n");

    project.replace("app/glue/glue.c", "puts(__FILE__)", "printf(text)");
    run().exits(101).says("-Werror=format-security");
}
