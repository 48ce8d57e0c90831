//! rdma-core with the root manifest's option `portable`: the same bytes everywhere, for old systems and for AArch64.

use std::process::Command;

use crate::caches::servers::Nginx;
use crate::fixtures::pins::{ARM, in_debian, with_old_rust};
use crate::harness::{Project, fingerprint, readelf, repository, tool};

fn portable(command: &mut Command) -> &mut Command {
    command
        .args("--offline --locked --option portable -g debian -p train --manifest".split(' '))
        .arg(repository())
}

fn underpin(project: &Project, arguments: &str) -> Command {
    let mut command = project.command(arguments);
    portable(&mut command).env("CARGO_TARGET_DIR", project.top.join("target"));
    command
}

#[test]
fn debian_13_without_a_compiler_makes_the_same_packages_which_run_on_debian_11() {
    let (here, there) = (Project::new(), Project::named("elsewhere", "other cache"));
    assert!(!repository().join("target/tools/trixie/usr/bin/cc").exists());
    let package = "package --format tar.gz,rpm --dist dist";
    here.finish(&mut underpin(&here, package)).ok();
    there.finish(&mut in_debian("trixie", &there, &underpin(&there, package))).ok().says("1 built");
    // That root has no git, so its provenance names no commit.
    let archives = |project: &Project| {
        let all = fingerprint(&project.path("dist"));
        String::from_iter(
            all.lines().filter(|line| line.contains(".rpm") || line.contains(".tar.gz")),
        )
    };
    let packages = archives(&here);
    assert!(packages.contains(".rpm") && packages.contains(".tar.gz"), "{packages}");
    assert_eq!(packages, archives(&there));

    // These may use the network, for the cache. All that they need besides is in the mirror.
    let (nginx, third) = (Nginx::start(), Project::new());
    let sharing = |project: &Project, flags: &str| {
        let mut command = project.command(&format!("deps --locked --option portable -g debian -p train --prefix out --remote-cache {} {flags}", nginx.url));
        command.arg("--manifest").arg(repository());
        command
    };
    here.finish(&mut sharing(&here, "--push")).ok().says("pushed gcc_impl_linux-64");
    let restored = third.finish(&mut in_debian("trixie", &third, &sharing(&third, "")));
    restored.ok().says("restored from the remote cache").never_says("GCC");

    tool(
        here.program("sh").args([
            "-ec",
            "mkdir unpacked; tar -C unpacked -xf $(ls dist/*.tar.gz | grep -v debug)",
        ]),
    );
    let probe = tool(here.program("find").arg(here.path("unpacked")).args([
        "-name",
        "rdma-probe",
        "-type",
        "f",
    ]));
    let printed = tool(&mut in_debian("bullseye", &here, &here.program(probe.trim())));
    assert!(
        printed.contains("ibv_rate_to_mbps(16) = 103125") && printed.contains("/unpacked/"),
        "{printed}"
    );
}

#[test]
fn the_oldest_rust_builds_a_probe_for_aarch64() {
    let project = Project::new();
    let target = project.top.join("target");
    project.finish(with_old_rust(&mut underpin(&project, &format!("build --target {ARM}")))).ok();
    let probe = target.join(ARM).join("release/rdma-probe");
    assert!(readelf("-h", &probe).contains("AArch64"));
    let sysroot = tool(
        project.program("sh").args(["-c", "echo ../cache/v1/work/_toolchain-*/aarch64-*/sysroot"]),
    );
    assert!(project.path(sysroot.trim()).join("lib64/libc-2.28.so").exists());
    let printed = tool(project.program("qemu-aarch64").args(["-L", sysroot.trim()]).arg(probe));
    assert!(printed.contains("ibv_rate_to_mbps(16) = 103125"), "{printed}");
}
