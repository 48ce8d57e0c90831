//! This repository's own workspace, packaged, installed and used.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::judges::{deb_field, find_package, install_debs, install_rpms, rpm_query, with_module};
use crate::fixtures::package::{names_in, only, run_alone, unpack};
use crate::harness::{Project, repository};

const VERBS_PROGRAM: &str = "#include <stdio.h>\n#include <infiniband/verbs.h>\n\
    int main(void) { printf(\"%s\", ibv_port_state_str(IBV_PORT_ACTIVE)); }\n";

/// Packages one platform with the target folder `round`, and returns the folder of its packages.
fn package(project: &Project, round: &str, platform: &str) -> PathBuf {
    let dist = project.top.join(format!("{round}-{platform}"));
    let flags = format!(
        "package --offline -g debian -p {platform} --format tar,tar.gz,tar.xz,rpm,deb --dist"
    );
    let mut command = project.command(&flags);
    command.arg(&dist).current_dir(repository());
    command.env("CARGO_TARGET_DIR", project.top.join(round));
    command.env("UNDERPIN_CACHE_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("root-cache"));
    project.finish(&mut command).ok();
    dist
}

#[track_caller]
fn probe_runs(bundle: &Path) {
    let report = run_alone(&bundle.join("bin/rdma-probe"));
    let loaded: Vec<&str> =
        report.lines().filter_map(|line| line.strip_prefix("loaded ")).collect();
    assert!(loaded.iter().any(|path| path.contains("libibverbs")), "{report}");
    assert!(loaded.iter().all(|path| Path::new(path).starts_with(bundle)), "{report}");
}

/// The linters fail for any error, so what counts is that the documentation explains each.
fn errors_are_explained(project: &Project, linter: &str, package: &Path) {
    let report = project.finish(project.program(linter).arg(package)).stdout;
    let errors: BTreeSet<&str> = report
        .lines()
        .filter_map(|line| match line.strip_prefix("E: ") {
            Some(lintian) => lintian.split(' ').nth(1),
            None => line.split_once(": E: ")?.1.split(' ').next(),
        })
        .collect();
    assert!(errors.contains("dir-or-file-in-opt"), "{linter} did not read the package:\n{report}");
    let page = fs::read_to_string(repository().join("docs/packaging.md")).unwrap();
    let unexplained: Vec<_> =
        errors.iter().filter(|tag| !page.contains(&format!("`{tag}`"))).collect();
    assert!(unexplained.is_empty(), "{linter}: {unexplained:?}");
}

#[test]
fn every_platform_is_packaged_twice_alike_and_works_when_installed() {
    let project = Project::new();
    for (platform, folders) in [
        ("inference", "acllib share"),
        ("train", "atc fwkacllib share"),
        ("all", "acllib atc fwkacllib share"),
    ] {
        let [first, second] =
            ["first", "second-target"].map(|round| package(&project, round, platform));
        let sums = |dist: &Path| fs::read_to_string(dist.join("SHA256SUMS")).unwrap();
        assert_eq!(sums(&first), sums(&second));
        assert_eq!(sums(&first).lines().count(), 6);
        assert_eq!(names_in(&unpack(&project, &only(&first, ".tar.xz"))).join(" "), folders);
    }

    let dist = project.top.join("first-all");
    let (rpm, deb) = (only(&dist, ".rpm"), only(&dist, ".deb"));
    let relations =
        rpm_query(&project, &rpm, "[%{REQUIRES} ][%{PROVIDES} ]") + &deb_field(&deb, "Depends");
    assert!(relations.contains("libc.so.6") && !relations.contains("ibverbs"), "{relations}");
    errors_are_explained(&project, "rpmlint", &rpm);
    errors_are_explained(&project, "lintian", &deb);
    for root in [install_rpms(&project, &[rpm]), install_debs(&project, &[deb])] {
        for bundle in ["acllib", "fwkacllib"] {
            probe_runs(&root.join("opt/rdma-probe-all-debian").join(bundle));
        }
    }

    let moved = project.top.join("moved");
    fs::rename(unpack(&project, &only(&dist, ".tar.gz")), &moved).unwrap();
    let report = with_module(&project, &moved, "rdma-probe/0.1.0", "rdma-probe");
    assert!(report.contains(&format!("loaded {}/", moved.display())), "{report}");
    let program =
        find_package(&project, &moved, "rdma-core 56", "rdma-core::ibverbs", VERBS_PROGRAM);
    assert_eq!(run_alone(&program), "active");
    let libraries = project.finish(project.program("ldd").arg(program));
    libraries.ok().prints(&format!("{}/fwkacllib/lib64/libibverbs.so.1", moved.display()));
}
