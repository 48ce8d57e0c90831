//! Requirements, versions and build ids, judged by the package managers' own tools.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::judges::{as_root, deb_field, install_debs, install_rpms, rpm_query};
use crate::fixtures::package::{PROJECT, library, names_in, only, run_alone, unpack};
use crate::harness::{Library, Project, tool};

/// Packages one program, and returns its requirements as a deb after comparing both formats with their generators.
#[track_caller]
fn judged(file: &str, code: &str, libraries: &str) -> String {
    let cmake = format!(
        "enable_language(CXX)\nadd_executable(tool {file})\ntarget_link_libraries(tool demo {libraries})\n\
         install(TARGETS tool)\ninstall(PROGRAMS run.sh DESTINATION bin)\ninstall(FILES data.py DESTINATION share)"
    );
    let library = Library::new("demo").file(file, code).cmake(&cmake);
    let library =
        library.file("run.sh", "#! /usr/bin/env bash\n").file("data.py", "#!/usr/bin/python3\n");
    let project = Project::with(&library, "system-libs = [\"libz.so\", \"libzstd.so\"]\n");
    project.run("package --format tar,rpm,deb --dist dist").ok();
    let (dist, tree) =
        (project.path("dist"), unpack(&project, &only(&project.path("dist"), ".tar")));
    let sh = |script: &str| tool(project.program("sh").args(["-ec", script]).current_dir(&tree));

    let expected = sh(
        "find bin/tool lib/*.so* -type f | /usr/lib/rpm/elfdeps --requires; find bin -type f | /usr/lib/rpm/script.req",
    );
    let requires = rpm_query(&project, &only(&dist, ".rpm"), "[%{REQUIRES}\n]");
    assert_eq!(
        BTreeSet::from_iter(requires.lines().filter(|line| !line.starts_with("rpmlib"))),
        BTreeSet::from_iter(expected.lines().filter(|line| !line.starts_with("libdemo")))
    );

    let expected = sh(
        "mkdir debian; touch debian/control; dpkg-shlibdeps -O --ignore-missing-info bin/tool lib/libdemo.so.1.2.3",
    );
    let depends = deb_field(&only(&dist, ".deb"), "Depends");
    let relations = |line: &str| BTreeSet::from_iter(line.split(", ").map(str::to_owned));
    assert_eq!(
        relations(&depends),
        relations(expected.trim().trim_start_matches("shlibs:Depends="))
    );
    depends
}

#[test]
fn a_c_program_needs_what_the_generators_derive() {
    let code = "#include <zlib.h>\nunsigned ZSTD_versionNumber(void); int __libc_alloca_cutoff(size_t);\n\
                int main(int count) { return compressBound(count) + ZSTD_versionNumber() + __libc_alloca_cutoff(1); }\n";
    let depends = judged("tool.c", code, "z -l:libzstd.so.1");
    for part in ["zlib1g (>= 1:1.2.0)", "libzstd1 (>= ", "libc6 (<< "] {
        assert!(depends.contains(part), "{depends}");
    }
}

#[test]
fn a_cxx_program_needs_what_the_generators_derive() {
    // Its newest version is one of CXXABI, not of GLIBCXX.
    let code = "#include <exception>\n#include <string>\n\
                int main(int count, char **words) { auto error = std::current_exception(); return std::string(*words).size() + !error; }\n";
    let depends = judged("tool.cpp", code, "");
    assert!(
        depends.contains("libstdc++6 (>= 11)") && depends.contains("libgcc-s1 (>= 3.0)"),
        "{depends}"
    );
}

#[test]
fn sysconf_needs_the_glibc_of_its_headers_unless_an_older_one_is_promised() {
    let library = Library::new("demo").returning("#include <unistd.h>", "sysconf(_SC_PAGESIZE)");
    let project = Project::with(&library, "");
    for (audit, depends) in
        [("", "libc6 (>= 2.34)"), ("[audit]\nmax-glibc = \"2.17\"\n", "libc6 (>= 2.4)")]
    {
        project.append(audit).run("package --format deb --dist dist").ok();
        assert_eq!(deb_field(&only(&project.path("dist"), ".deb"), "Depends"), depends);
    }
}

#[test]
fn a_library_that_dpkg_does_not_know_must_be_named() {
    let project = Project::new();
    project
        .write("own.c", "int own(void) { return 1; }\n")
        .write("tool.c", "int own(void); int main(void) { return own(); }\n");
    let build = "cc -shared own.c -o libown.so.7 -Wl,-soname,libown.so.7 && cc tool.c libown.so.7 -s -Wl,-z,now -o tool";
    tool(project.program("sh").args(["-c", build]));
    project.manifest(&format!(
        "{PROJECT}runpath = false\n[audit]\nsystem-libs = [\"libown.so\"]\n[bundle.b]\nfiles = [{{ from = \"tool\" }}]\n"
    ));
    project.run("package --format rpm,deb --dist dist").fails().error(
        r#"
        error: the deb needs libown.so.7, and underpin does not know which package has it
        hint: name it in `[package]`: `deb-depends."libown.so.7" = "PACKAGE"`, or "" for none"#,
    );
    assert!(!project.path("dist").exists());
    project.append("[package]\ndeb-depends.\"libown.so.7\" = \"own7 >= 1\"\n");
    project
        .run("package --format deb --dist dist")
        .fails()
        .says("a deb's requirement is written as in");
    project.replace("third_party.toml", " >= 1", "").run("package --format deb --dist dist").ok();
    assert!(deb_field(&only(&project.path("dist"), ".deb"), "Depends").ends_with(", own7"));
}

/// Writes both formats for a manifest with one file and these lines.
fn of_data(project: &Project, lines: &str) -> (PathBuf, PathBuf) {
    _ = std::fs::remove_dir_all(project.path("dist"));
    project.write("data", "x").manifest(&format!(
        "[bundle.b]\nfiles = [{{ from = \"data\" }}]\n[project]\nname = \"acme\"\n{lines}"
    ));
    project.run("package --format rpm,deb --dist dist").ok();
    (only(&project.path("dist"), ".rpm"), only(&project.path("dist"), ".deb"))
}

#[test]
fn versions_sort_as_their_releases_do() {
    let order = "1.0.0-alpha 1.0.0-alpha.1 1.0.0-rc.1 1.0.0-rc.1+b1 1.0.0-rc.1+7 1.0.0-rc.1.1 1.0.0 1.1.1 1.1.1b 1.2 \
                 v1.2-9-gabcdef0 1.2.3 1.2.3-dirty 1.2.3-4-gabcdef0 1.2.3-4-gabcdef0-dirty 1.2.3-10-g0123456 1.2.3.1 \
                 2.0.0-rc.1 2.0.0-rc.1-3-gabcdef0 2.0.0-rc.2 2.0.0 2.1.0.dev3 2.1.0a1 2.1.0_beta1 2.1.0rc1 2.1.0 2.1.0-p1 2.1.1";
    let project = Project::new();
    let spelled = Vec::from_iter(order.split_whitespace().map(|version| {
        let (rpm, deb) = of_data(&project, &format!("version = \"{version}\"\n"));
        (rpm_query(&project, &rpm, "%{EVR}"), deb_field(&deb, "Version"))
    }));
    for pair in spelled.windows(2) {
        let lua = format!("%{{lua: print(rpm.vercmp('{}', '{}'))}}", pair[0].0, pair[1].0);
        assert_eq!(tool(project.program("rpm").args(["--eval", &lua])), "-1\n", "{pair:?}");
        tool(project.program("dpkg").args(["--compare-versions", &pair[0].1, "lt", &pair[1].1]));
    }
}

#[test]
fn requirements_vendor_and_url_come_from_the_manifest() {
    let project = Project::new();
    let (rpm, deb) = of_data(
        &project,
        r#"version = "1.0-rc1"
        [package]
        vendor = "Acme & Co, 100%"
        url = "https://example.org/{name}"
        requires.rpm = ["kmod-acme = 2.1", "python3 >= 3.9", "(ucx or libfabric)", "/bin/bash"]
        requires.deb = ["python3 (>= 3.9)", "libucx0 | libfabric1"]"#,
    );
    assert_eq!(
        rpm_query(&project, &rpm, "%{VENDOR}|%{URL}"),
        "Acme & Co, 100%|https://example.org/acme"
    );
    let requires = rpm_query(&project, &rpm, "[%{REQUIRENEVRS}\n]");
    for line in [
        "kmod-acme = 2.1",
        "python3 >= 3.9",
        "(ucx or libfabric)",
        "/bin/bash",
        "rpmlib(TildeInVersions) <= 4.10.0-1",
    ] {
        assert!(requires.lines().any(|found| found == line), "{requires}");
    }
    let fields = ["Vendor", "Homepage", "Depends"].map(|field| deb_field(&deb, field));
    assert_eq!(
        fields,
        ["Acme & Co, 100%", "https://example.org/acme", "libucx0 | libfabric1, python3 (>= 3.9)"]
    );
}

#[test]
fn two_platforms_install_with_their_debug_packages_and_each_keeps_its_own() {
    let project = Project::with(&library(), PROJECT);
    project.append("[platform.a]\ndeps = [\"demo\"]\n[platform.b]\ndeps = [\"demo\"]\n");
    for platform in ["a", "b"] {
        project
            .run(&format!("package -p {platform} --format rpm,deb --split debug --dist dist"))
            .ok();
    }
    let dist = project.path("dist");
    let all = |end: &str| {
        Vec::from_iter(
            names_in(&dist).iter().filter(|name| name.ends_with(end)).map(|name| dist.join(name)),
        )
    };
    let has_lines = |root: &Path, package: &str| {
        let program = root.join("opt").join(package).join("bin/tool");
        assert_eq!(run_alone(&program), "1");
        let setting = format!("set debug-file-directory {}/usr/lib/debug", root.display());
        let mut gdb = project.program("gdb");
        project
            .finish(gdb.args(["-batch", "-iex", &setting, "-ex", "info line main"]).arg(program))
            .stdout
            .contains("tool.c")
    };
    let (by_rpm, by_deb) =
        (install_rpms(&project, &all(".rpm")), install_debs(&project, &all(".deb")));
    for root in [&by_rpm, &by_deb] {
        assert!(has_lines(root, "acme-a") && has_lines(root, "acme-b"));
    }
    tool(as_root(&project, "dpkg", &by_deb).args(["--log=/dev/null", "--remove", "acme-b-dbg"]));
    assert!(has_lines(&by_deb, "acme-a") && !has_lines(&by_deb, "acme-b"));
}
