//! The five formats, their metadata, their components, and their bytes.

use std::fs;
use std::path::PathBuf;

use super::judges::{deb_field, install_debs, install_rpms, rpm_query};
use crate::fixtures::package::{
    ARCH, PROJECT, library, listing, names_in, only, run_alone, unpack,
};
use crate::harness::{Project, UNDERPIN, fingerprint, tool};

const ALL: &str = "--format tar,tar.gz --format tar.xz --format rpm deb";

#[test]
fn every_format_holds_the_same_files_and_has_the_same_bytes_anywhere() {
    let project = Project::with(&library(), "");
    project.run(&format!("package {ALL} --dist dist")).ok();
    let dist = project.path("dist");
    let checked = tool(
        project.program("sha256sum").args(["--strict", "-c", "SHA256SUMS"]).current_dir(&dist),
    );
    assert_eq!(checked.matches(": OK").count(), 6);

    let tar = unpack(&project, &dist.join(format!("demo-1.2.3-{ARCH}.tar")));
    let (rpm, deb) = (only(&dist, ".rpm"), only(&dist, ".deb"));
    let trees = [
        unpack(&project, &only(&dist, ".tar.gz")),
        unpack(&project, &only(&dist, ".tar.xz")),
        install_rpms(&project, std::slice::from_ref(&rpm)).join("opt/demo"),
        install_debs(&project, std::slice::from_ref(&deb)).join("opt/demo"),
    ];
    for tree in trees {
        assert_eq!(fingerprint(&tree), fingerprint(&tar));
        assert_eq!(run_alone(&tree.join("bin/tool")), "1");
    }
    let shipped = fingerprint(&tar);
    for line in fingerprint(&project.prefix()).lines().filter(|line| !line.contains(".underpin")) {
        assert!(shipped.contains(line), "{line} is not in:\n{shipped}");
    }

    let requires = rpm_query(&project, &rpm, "[%{REQUIRES}\n]");
    assert!(
        requires.contains("libc.so.6()(64bit)")
            && requires.contains("libc.so.6(GLIBC_2.34)(64bit)"),
        "{requires}"
    );
    assert!(!(requires + &rpm_query(&project, &rpm, "[%{PROVIDES}\n]")).contains("libdemo"));
    assert_eq!(deb_field(&deb, "Depends"), "libc6 (>= 2.34)");

    let other = Project::named("an other checkout", "second-cache");
    other.manifest(&library().pinned(&other));
    let script = format!("umask 077; exec faketime -f +400d \"$0\" package {ALL} --dist dist");
    other.finish(other.program("sh").args(["-c", &script, UNDERPIN]).env("TZ", "Asia/Tokyo")).ok();
    assert_eq!(other.read("dist/SHA256SUMS"), project.read("dist/SHA256SUMS"));
}

#[test]
fn components_become_packages_that_install_together() {
    let project = Project::with(&library(), PROJECT);
    project.append("[package]\nsplit = [\"lib\", \"dev\", \"bin\", \"debug\"]\n");
    project.run("package --format tar,rpm,deb --dist dist").ok();
    let dist = project.path("dist");
    let files = |suffix: &str| {
        let tree = unpack(&project, &dist.join(format!("acme-1.0.0-{ARCH}{suffix}.tar")));
        tool(
            project.program("sh").args(["-c", "find * ! -type d | sort | xargs"]).current_dir(tree),
        )
    };
    assert_eq!(files(""), "share/modulefiles/acme/1.0.0.lua\n");
    assert_eq!(files("-bin"), "bin/tool\n");
    assert_eq!(
        files("-lib"),
        "lib/libdemo.so.1 lib/libdemo.so.1.2.3 lib/libdemo_stub.so lib/libplug.so \
         share/doc/acme/sbom.cdx.json share/doc/acme/sbom.spdx.json share/licenses/demo/LICENSE\n"
    );
    assert_eq!(
        files("-dev"),
        "include/demo/demo.h lib/cmake/acme/acmeConfig.cmake lib/cmake/acme/acmeConfigVersion.cmake \
         lib/cmake/demo/demoConfig.cmake lib/cmake/demo/demoConfigVersion.cmake lib/libdemo.so \
         lib/pkgconfig/acme.pc lib/pkgconfig/demo.pc\n"
    );

    let all = |end: &str| -> Vec<PathBuf> {
        let names = names_in(&dist).into_iter().filter(|name| name.ends_with(end));
        names.map(|name| dist.join(name)).collect()
    };
    for root in [install_rpms(&project, &all(".rpm")), install_debs(&project, &all(".deb"))] {
        let program = root.join("opt/acme/bin/tool");
        assert_eq!(run_alone(&program), "1");
        let setting = format!("set debug-file-directory {}/usr/lib/debug", root.display());
        let answer = tool(
            project
                .program("gdb")
                .args(["-batch", "-iex", &setting, "-ex", "info line main"])
                .arg(program),
        );
        assert!(answer.contains("tool.c"), "{answer}");
    }
    let devel = dist.join(format!("acme-devel-1.0.0-1.{ARCH}.rpm"));
    assert!(rpm_query(&project, &devel, "[%{REQUIRENEVRS}\n]").contains("acme = 1.0.0-1"));
    let main = all(".deb").pop().unwrap();
    assert_eq!(deb_field(&main, "Depends"), "acme-lib (= 1.0.0-1)");

    fs::remove_dir_all(&project.cache).unwrap();
    // Only the cache can tell that a build was clean, and only it has the debug information.
    project
        .run("package --split debug")
        .ok()
        .says("1 built")
        .never_says("-dev.tar.gz")
        .says("-debug.tar.gz");
}

#[test]
fn metadata_comes_from_the_manifest_and_the_target() {
    let project = Project::demo("[project]\nname = \"Acme_X\"\nversion-file = \"VERSION\"\n");
    project.write("VERSION", "\u{feff}2.0.0-rc.1\r\n").append(
        r#"[package]
        revision = "3+demo{deps.demo.version}"
        maintainer = "Acme builds <builds@example.org>"
        description = "100% %{{name}} & more\r\n\r\nDepends: nothing\r\n\r\nEnd"
        install-dir = "/usr/local/acme {version}"
        archive-root = "top/{arch}"
        "#,
    );
    let mut command = project
        .command("package --target aarch64-unknown-linux-gnu --format tar,rpm,deb --dist dist");
    project.finish(command.env("SOURCE_DATE_EPOCH", "1700000000")).ok();
    let dist = project.path("dist");
    let rpm = dist.join("Acme_X-2.0.0~rc.1-3+demo1.2.3.aarch64.rpm");
    assert_eq!(
        rpm_query(
            &project,
            &rpm,
            "%{ARCH}|%{BUILDTIME}|%{FILEMTIMES}|%{SUMMARY}|%{PACKAGER}|%{FILENAMES}"
        ),
        "aarch64|1700000000|1700000000|100% %{name} & more|Acme builds <builds@example.org>|/usr/local/acme 2.0.0-rc.1"
    );
    let deb = dist.join("acme-x_2.0.0~rc.1-3+demo1.2.3_arm64.deb");
    assert_eq!(deb_field(&deb, "Architecture"), "arm64");
    assert!(
        deb_field(&deb, "Description")
            .starts_with("100% %{name} & more\n Depends: nothing\n .\n End")
    );
    assert!(!deb_field(&deb, "Depends").contains("nothing"));
    let tree = unpack(&project, &only(&dist, ".tar"));
    assert!(listing(&tree).contains("top/aarch64/share/modulefiles/Acme_X/2.0.0-rc.1.lua"));
}
