//! A team's own spec template, rendered and given to the real rpmbuild.

use super::judges::{install_rpms, rpm_query};
use crate::fixtures::package::{ARCH, names_in};
use crate::harness::{Project, UNDERPIN, sha256};

const TEMPLATE: &str = include_str!("collective.spec.in");

fn project() -> Project {
    // Unstripped, so that stripping by rpmbuild would show.
    let project = Project::demo(
        r#"waive.stripped = "for a test"
        [project]
        name = "acme"
        version = "2.18.3-rc1"
        [package]
        revision = "4"
        spec = "pkg/demo.spec.in"
        [package.placeholders]
        nccl = "{version}"
        cuda = "{deps.demo.version}"
        "site:Motto" = "a/b & 100%{{name}} %(false) ${pkg:Arch}"
        "#,
    );
    project.write("pkg/demo.spec.in", TEMPLATE).write("pkg/extra.conf", "extra\n");
    project
}

#[test]
fn rpmbuild_makes_the_same_packages_whoever_runs_it() {
    let project = project();
    project.run("package --format rpm --dist first").ok();
    let names =
        ["libdemo", "libdemo-devel"].map(|name| format!("{name}-2.18.3~rc1-4+cuda1.2.{ARCH}.rpm"));
    let mut written = names_in(&project.path("first"));
    written.retain(|name| name.ends_with(".rpm"));
    assert_eq!(written, names);
    let rpms = names.map(|name| project.path("first").join(name));
    assert_eq!(
        rpm_query(&project, &rpms[0], "%{SUMMARY}|%{BUILDHOST}|%{BUILDTIME}|%{DESCRIPTION}"),
        "a/b & 100%{name} %(false) ${pkg:Arch}|underpin|315532800|Made at Tue, 01 Jan 1980 00:00:00 +0000."
    );
    let summary = |rpm| rpm_query(&project, rpm, "%{SUMMARY}");
    assert_eq!(summary(&rpms[1]), summary(&rpms[0]));
    let root = install_rpms(&project, &rpms);
    assert_eq!(
        sha256(&root.join(format!("usr/lib/{ARCH}-linux-gnu/libdemo.so"))),
        sha256(&project.prefix().join("lib/libdemo.so"))
    );

    project.write("../home/.rpmmacros", "%from_user .mine\n%_topdir /nowhere\n");
    let script = "umask 077; exec \"$0\" package --format rpm --dist second";
    project
        .finish(project.program("sh").args(["-c", script, UNDERPIN]).env("TZ", "Asia/Tokyo"))
        .ok();
    assert_eq!(project.read("second/SHA256SUMS"), project.read("first/SHA256SUMS"));

    project.replace("pkg/demo.spec.in", "cp -r include/demo", "cp -r include/gone");
    project.run("package --format rpm").fails().error(
        "
        error: rpmbuild made no package (exit status: 1)
          ...
          cp: [..]include/gone[..]
          ...
        hint: `underpin package --print-spec` shows the spec as rpm reads it",
    );
}

#[test]
fn a_spec_is_rendered_without_building() {
    let project = project();
    let spec = project.run("package --print-spec").ok().stdout;
    assert!(!project.prefix().exists() && project.store().is_empty());
    for kept in [
        "%global full 2.18.3\n",
        "${RPM_BUILD_ROOT:?}/${folder:skip}",
        "${UNSET:-usr}",
        "${folder:0:200}",
    ] {
        assert!(spec.contains(kept), "no `{kept}` in:\n{spec}");
    }
    project.write("pkg/demo.spec.in", format!("\u{feff}{}", TEMPLATE.replace('\n', "\r\n")));
    assert_eq!(project.run("package --print-spec").ok().stdout, spec);

    let cc = project.script("../cc", "[ \"$1\" = -print-multiarch ] || exec gcc \"$@\"");
    project.write("pkg/demo.spec.in", "${pkg:MultiArch} ${demo:Patch} ${acme:Suffix}\n");
    let printed = project.finish(project.command("package --print-spec").env("CC", cc)).ok().stdout;
    assert_eq!(printed, format!("{ARCH}-linux-gnu 3 ~rc1\n"));

    project.write("pkg/demo.spec.in", "Name: x\nVersion: ${rocm:Major}\n");
    project.run("package --print-spec").fails().error(
        r#"
        error: pkg/demo.spec.in:2: nothing fills `${rocm:Major}`
          2 | Version: ${rocm:Major}
          valid: acme:Major, acme:Minor, acme:Patch, acme:Suffix, acme:Version, cuda:Major, cuda:Minor, cuda:Patch, cuda:Suffix, cuda:Version, demo:Major, demo:Minor, demo:Patch, demo:Suffix, demo:Version, nccl:Major, nccl:Minor, nccl:Patch, nccl:Suffix, nccl:Version, pkg:Arch, pkg:Major, pkg:Minor, pkg:MultiArch, pkg:Name, pkg:Patch, pkg:Revision, pkg:Suffix, pkg:Timestamp, pkg:Version, site:Motto
        hint: did you mean `acme:Major`?
        hint: in `[package.placeholders]`, give a version as `rocm = "…"` or a text as `"rocm:Major" = "…"`"#,
    );
    project.write("pkg/demo.spec.in", "${nccl:major}\n");
    project.run("package --print-spec").fails().error(r#"
        error: pkg/demo.spec.in:1: nothing fills `${nccl:major}`
          1 | ${nccl:major}
          valid: acme:Major, acme:Minor, acme:Patch, acme:Suffix, acme:Version, cuda:Major, cuda:Minor, cuda:Patch, cuda:Suffix, cuda:Version, demo:Major, demo:Minor, demo:Patch, demo:Suffix, demo:Version, nccl:Major, nccl:Minor, nccl:Patch, nccl:Suffix, nccl:Version, pkg:Arch, pkg:Major, pkg:Minor, pkg:MultiArch, pkg:Name, pkg:Patch, pkg:Revision, pkg:Suffix, pkg:Timestamp, pkg:Version, site:Motto
        hint: did you mean `nccl:Major`?
        hint: in `[package.placeholders]`, give a version as `nccl = "…"` or a text as `"nccl:major" = "…"`"#);
}
