//! The binary from `ci/release`, from an empty folder to a linked library.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::install::{clone, write_test};
use super::{kept, online};
use crate::fixtures::pins::{in_debian, pin};
use crate::harness::{
    Library, Project, Reply, Server, UNDERPIN, readelf, repository, sha256, tool, triple,
};

/// Returns the release's folder, and the binary in it.
fn release(project: &Project) -> (PathBuf, PathBuf) {
    let (source, dist) = (clone(project, "adopt-release"), kept("adopt-dist"));
    // The same commit elsewhere, because the binary must not name the folder that it is built in.
    let origin = clone(project, "adopt-origin");
    _ = fs::remove_dir_all(&dist);
    // Optimising would take three times as long, and changes nothing that is checked here.
    fs::create_dir(source.join(".cargo")).unwrap();
    let profile = "[profile.dist]\nopt-level = 0\nlto = false\ncodegen-units = 16\n\
                   package.sha2.opt-level = 3\n";
    fs::write(source.join(".cargo/config.toml"), profile).unwrap();
    let mut script = online(project, source.join("ci/release"), &kept("release-target"));
    // So this also shows that the oldest supported Rust compiles underpin.
    let (rust, client) = (crate::harness::installed("old-rust"), crate::registry::conda_client());
    script.env("PATH", format!("{}:{}:{}", rust.display(), crate::search_path(), client.display()));
    script.arg("--git").arg(format!("file://{}", origin.display())).arg("--to").arg(&dist);
    // A toolchain in another place would have Cargo compile everything again.
    let cache = std::env::var_os("UNDERPIN_CACHE_DIR").unwrap_or(kept("release-cache").into());
    script.env("UNDERPIN_CACHE_DIR", cache).env("UNDERPIN_MIRROR", repository().join("mirror"));
    project.finish(script.env("UNDERPIN_BIN", UNDERPIN).arg(std::env::consts::ARCH)).ok();
    let binary = dist.join(format!("underpin-{}-v{}", triple(), env!("CARGO_PKG_VERSION")));
    (dist, binary)
}

fn is_fit_to_publish(dist: &Path, binary: &Path) {
    tool(Command::new("sha256sum").args(["--check", "SHA256SUMS"]).current_dir(dist));
    let name = binary.file_name().unwrap().to_str().unwrap();
    let unpack = format!("tar -xOf {name}.tgz {name}/underpin | cmp - {name}");
    tool(Command::new("sh").args(["-ec", &unpack]).current_dir(dist));
    assert!(!readelf("-S", binary).contains(".symtab"));
    let versions = readelf("-V", binary);
    let minors = versions.split("GLIBC_2.").skip(1).map(|rest| {
        rest.split(|letter: char| !letter.is_ascii_digit()).next().unwrap().parse::<u32>().unwrap()
    });
    assert!(minors.max().unwrap() <= 17, "{versions}");
}

fn cargo(project: &Project, arguments: &str) -> Command {
    let mut cargo = online(project, "cargo", &project.path("target"));
    cargo.args(arguments.split(' '));
    cargo
}

fn links_a_library(project: &Project, run: impl Fn(Command) -> Command) {
    let passes = |arguments: &str| project.finish(&mut run(cargo(project, arguments))).ok();
    Library::new("demo").archive(project);
    passes("xtask add vendor/demo-1.2.3.tar.gz --sys").never_says("compiling underpin");
    write_test(project);
    passes("xtask deps");
    passes("test -p demo-sys").prints("test calls ... ok");
}

#[test]
fn a_release_links_a_library_from_a_server_and_on_debian_11() {
    let project = Project::new();
    let (dist, binary) = release(&project);
    is_fit_to_publish(&dist, &binary);

    let served = dist.clone();
    let server = Server::start(move |path| match path.strip_prefix("/moved") {
        Some(path) => Reply::Redirect(path.to_owned()),
        None => fs::read(served.join(&path[1..])).map_or(Reply::Status(404), Reply::Body),
    });
    project.run(&format!("init --release {}/moved", server.url)).ok();
    assert!(project.read("xtask/underpin.toml").contains(&sha256(&binary)));
    links_a_library(&project, |command| command);
    assert_eq!(server.requests().len(), 4, "{:?}", server.requests());
    fs::remove_dir_all(&project.cache).unwrap();
    project.run("fetch --to mirror").ok();
    assert_eq!(
        sha256(&project.path(format!("mirror/underpin-{}", sha256(&binary)))),
        sha256(&binary)
    );

    // This system has no compiler, so Cargo too links with the pinned one.
    let old = Project::new();
    let mut init = old.program(&binary);
    old.finish(&mut in_debian("bullseye", &old, init.arg("init"))).ok();
    pin(&old).run("toolchain install").ok();
    old.script(
        "../bin/cc",
        "exec \"$UNDERPIN_CACHE_DIR\"/v1/work/_toolchain-*/bin/*-conda-linux-gnu-gcc \"$@\"",
    );
    let rust = Path::new(env!("CARGO")).parent().unwrap();
    let path = format!("{}:{}/bin:/usr/bin:/bin", rust.display(), old.top.display());
    links_a_library(&old, |mut command| in_debian("bullseye", &old, command.env("PATH", &path)));
}

#[test]
fn a_wrong_download_is_not_run_and_offline_asks_no_server() {
    let project = Project::new();
    let server = Server::start(|path| match path.starts_with("/wrong/") {
        true => Reply::Body(b"#!/bin/sh\ntouch ran\n".to_vec()),
        false => Reply::Status(404),
    });
    let (url, hash) = (server.url.replace("://", "://me:secret@"), "ab".repeat(32));
    project.run("init --version 0.1.0").ok();
    let pin =
        format!("schema = 1\npath = \"gone\"\nsha256.{} = \"{hash}\"\n", std::env::consts::ARCH);
    project.write("xtask/underpin.toml", pin);
    let run = |arguments: &str| {
        project.cargo(&format!("xtask deps {arguments}")).fails().never_says("secret")
    };
    run(&format!("--offline --mirror={url}/wrong")).says("not tried, because of --offline");
    assert!(server.requests().is_empty());
    run(&format!("--mirror {url}/none")).says("error: 404").says("compiling underpin (");
    run(&format!("--mirror {url}/wrong"))
        .says("is not the pinned underpin")
        .never_says("compiling");
    assert!(!project.path("ran").exists());
}

#[test]
fn fish_completes_cargo_xtask() {
    let script = "$argv[1] completions fish | source; complete -C 'cargo xtask deps --lau'";
    let printed = tool(Project::new().program("fish").args(["-c", script, UNDERPIN]));
    assert!(printed.starts_with("--launcher\t"), "{printed}");
}
