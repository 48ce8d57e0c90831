//! Cargo's target folder, Clippy, and the `cmake` feature of underpin-link.

use std::process::Command;

use crate::fixtures::cargo::{bare, loaded_from, workspace};
use crate::harness::{Library, Project};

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
fn the_cmake_feature_gives_glue_the_prefix_and_the_flags() {
    let project = Project::named("check out", "cache");
    project
        .manifest(&crate::fixtures::prefix::with_descriptions("demo").pinned(&project))
        .with_crates();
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
