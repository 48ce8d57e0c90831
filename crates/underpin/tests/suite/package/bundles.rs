//! Which files a package holds, where, with which modes, and whether they run there.

use std::fs;

use crate::fixtures::package::{PROJECT, library, listing, names_in, run_alone, runpath, unpacked};
use crate::harness::{Project, sha256};

#[test]
fn bundles_are_laid_out_as_written_and_run_anywhere() {
    let project = Project::with(&library(), PROJECT);
    project
        .write("data/ops/a.json", "{}")
        .write("data/ops/old/b.json", "{}")
        .write("share/note.txt", "hello");
    project.write("LICENSE", "Ours.\n").append(
        r#"
        [package]
        archive = "fixed_lib"
        [platform.train]
        deps = ["demo"]
        bundles = ["runtime"]
        [platform.inference]
        deps = ["demo"]
        bundles = ["small"]
        [bundle.runtime]
        files = [
            { from = "lib/libdemo*.so*", to = "lib64" },
            { from = "lib/libplug.so", to = "lib64" },
            { from = "lib/libplug.so", to = "lib64/plugin/engine" },
            { from = "bin/tool" },
            { from = "data/ops", to = "conf" },
            { from = "./share/*.txt", to = "." },
        ]
        exclude = ["*_stub.so", "old"]
        modes = [{ match = "*", mode = "750" }, { match = "*.so*", mode = "500" }, { match = "conf/**", mode = "440" }]
        [bundle.small]
        dir = "small-{version}"
        files = [{ from = "lib/libdemo.so.1", to = "lib64" }, { from = "lib/libdemo.so.1.*", to = "real" }, { from = "bin/*", to = "." }]
        "#,
    );
    let root = unpacked(&project, "-p train");
    assert_eq!(
        names_in(&project.path("target/dist")),
        ["SHA256SUMS", "fixed_lib.intoto.json", "fixed_lib.tar"]
    );
    assert_eq!(names_in(&root), ["runtime", "share"]);
    assert_eq!(
        listing(&root.join("runtime")),
        "750 bin\n750 bin/tool\n750 conf\n750 conf/ops\n440 conf/ops/a.json\n750 lib64\n\
         lib64/libdemo.so -> libdemo.so.1\nlib64/libdemo.so.1 -> libdemo.so.1.2.3\n\
         500 lib64/libdemo.so.1.2.3\n500 lib64/libplug.so\n\
         750 lib64/plugin\n750 lib64/plugin/engine\n500 lib64/plugin/engine/libplug.so\n750 note.txt\n"
    );
    assert_eq!(run_alone(&root.join("runtime/bin/tool")), "1");
    assert_eq!(runpath(&root.join("runtime/bin/tool")), "$ORIGIN/../lib64");
    assert_eq!(
        runpath(&root.join("runtime/lib64/plugin/engine/libplug.so")),
        "$ORIGIN:$ORIGIN/../.."
    );
    for unchanged in ["libdemo.so.1.2.3", "libplug.so"] {
        let shipped = sha256(&root.join("runtime/lib64").join(unchanged));
        assert_eq!(shipped, sha256(&project.prefix().join("lib").join(unchanged)));
    }
    assert_eq!(listing(&root.join("share/licenses")), "644 LICENSE\n755 demo\n644 demo/LICENSE\n");
    assert_eq!(names_in(&root.join("share/doc/acme")), ["sbom.cdx.json", "sbom.spdx.json"]);
    project.finish(project.command("audit").arg(&root)).ok();

    let root = unpacked(&project, "-p all");
    assert_eq!(names_in(&root), ["runtime", "share", "small-1.0.0"]);
    fs::remove_dir_all(root.join("runtime")).unwrap();
    assert_eq!(
        listing(&root.join("small-1.0.0")),
        "755 lib64\nlib64/libdemo.so.1 -> ../real/libdemo.so.1.2.3\n755 real\n755 real/libdemo.so.1.2.3\n755 tool\n"
    );
    assert_eq!(run_alone(&root.join("small-1.0.0/tool")), "1");
}

#[test]
fn a_bundle_that_cannot_work_is_refused_and_the_last_package_stays() {
    let project = Project::with(&library(), "");
    project.write("data/libplug.so", "another");
    let manifest = project.read("third_party.toml");
    let with = |files: &str| {
        project.manifest(&format!("{manifest}[bundle.b]\nfiles = [{files}]\n"));
        project.run("package --dist dist")
    };
    with(r#"{ from = "lib/libdemo.so*" }"#).ok();
    let before = crate::harness::fingerprint(&project.path("dist"));

    with(r#"{ from = "lib/libdeno.so" }"#).fails().error(
        r#"
        error: third_party.toml:6: `lib/libdeno.so` matches nothing in the prefix or among the crates' binaries
          6 | files = [{ from = "lib/libdeno.so" }]
          valid: lib/libdemo.so, lib/libdemo.so.1, lib/libdemo.so.1.2.3, lib/libdemo_stub.so, lib/libplug.so
        hint: did you mean `lib/libdemo.so`?
        hint: for a file of the repository, write `./lib/libdeno.so`"#,
    );
    with(r#"{ from = "lib/libplug.so", to = "x" }, { from = "data/*", to = "x" }"#).fails().error(
        r#"
        error: third_party.toml:6: two files go to b/x/libplug.so
          6 | files = [{ from = "lib/libplug.so", to = "x" }, { from = "data/*", to = "x" }]
          lib/libplug.so
          data/libplug.so"#,
    );
    with(r#"{ from = "bin/tool" }"#).fails().error(
        "
        error: b/bin/tool needs libdemo.so.1, which its bundle does not hold
        hint: add `lib/libdemo.so.1*` to the bundle's `files`, and check its `exclude`",
    );
    for (files, complaint) in [
        (
            r#"{ from = "data/*.txt" }"#,
            r#"
            error: third_party.toml:6: `data/*.txt` matches nothing in the repository
              6 | files = [{ from = "data/*.txt" }]
              looked in [ROOT]/data
            hint: a path in the prefix starts with `lib`, `bin`, `include` or `share`"#,
        ),
        (
            r#"{ from = "lib/libdemo.so" }"#,
            "
            error: b/lib/libdemo.so is a link to libdemo.so.1, which its bundle does not hold
            hint: links stay links: take the whole chain, as `lib/libNAME.so*` does",
        ),
        (
            r#"{ from = "data/*", to = "." }, { from = "data/*", to = "libplug.so" }"#,
            r#"
            error: third_party.toml:6: two files go to b/libplug.so
              6 | files = [{ from = "data/*", to = "." }, { from = "data/*", to = "libplug.so" }]
              data/libplug.so
              data/libplug.so"#,
        ),
        (
            r#"{ from = "bin/tool", to = "../out" }"#,
            r#"
            error: third_party.toml:6: `../out` must be a relative path that stays inside its folder
              6 | files = [{ from = "bin/tool", to = "../out" }]"#,
        ),
        (
            r#"{ from = "bin/tool", to = "a:b" }"#,
            r#"
            error: third_party.toml:6: a folder with ':' in its name cannot be put in a search path
              6 | files = [{ from = "bin/tool", to = "a:b" }]"#,
        ),
        (
            r#"{ from = "/etc/passwd" }"#,
            r#"
            error: third_party.toml:6: `/etc/passwd` must be a relative path, in the prefix or the repository
              6 | files = [{ from = "/etc/passwd" }]"#,
        ),
        (
            r#"{ from = "lib/[" }"#,
            r#"
            error: third_party.toml:6: `lib/[` is not a valid pattern: invalid range pattern
              6 | files = [{ from = "lib/[" }]"#,
        ),
        (
            r#"{ from = "lib/{verison}" }"#,
            r#"
            error: third_party.toml:6: unknown placeholder `verison`
              6 | files = [{ from = "lib/{verison}" }]
              valid: arch, deps.demo.version, name, platform, target, version
            hint: did you mean `version`?"#,
        ),
        (
            "",
            "
            error: third_party.toml:5: bundle `b` needs `files`
              5 | [bundle.b]",
        ),
    ] {
        with(files).fails().error(complaint);
    }
    for (rest, complaint) in [
        (
            "modes = [{ match = \"*\", mode = \"4755\" }]",
            r#"
            error: third_party.toml:7: `4755` is not a mode: write three octal digits, such as "750"
              7 | modes = [{ match = "*", mode = "4755" }]"#,
        ),
        (
            "[platform.p]\nbundles = [\"c\"]",
            r#"
            error: third_party.toml:8: unknown bundle `c`
              8 | bundles = ["c"]
              valid: b
            hint: did you mean `b`?"#,
        ),
    ] {
        project
            .manifest(&format!("{manifest}[bundle.b]\nfiles = [{{ from = \"data\" }}]\n{rest}\n"));
        project.run("deps").fails().error(complaint);
    }
    assert_eq!(crate::harness::fingerprint(&project.path("dist")), before);
}

#[test]
fn a_binary_from_the_repository_is_audited_too() {
    let project = Project::new();
    project.write("main.c", "int main(void) { return 0; }\n");
    project.finish(project.program("cc").args(["main.c", "-s", "-Wl,-z,lazy", "-o", "blob"])).ok();
    project.manifest("[bundle.b]\nfiles = [{ from = \"blob\" }]\nexclude = [\"*.bak\"]\n");
    project
        .run("package")
        .fails()
        .error(r#"
            error: the audit failed
              b/blob: bind-now: it binds lazily, so RELRO is only partial: linked with -z lazy, or without underpin's flags
            hint: fix the cause, or accept it in `[audit]` with `waive.bind-now = "the reason"`"#)
        .says("warning: bundle b: the rule for `*.bak` applies to no file");
    project.append("[audit]\nwaive.bind-now = \"a vendor's file\"\n");
    assert_eq!(sha256(&unpacked(&project, "").join("b/blob")), sha256(&project.path("blob")));
}

#[test]
fn a_project_without_runpaths_is_packaged_with_a_warning() {
    let project = Project::with(&library(), "[project]\nrunpath = false\n");
    project.run("package").ok().says("bin/tool has no RUNPATH, so it needs LD_LIBRARY_PATH");
    assert_eq!(runpath(&unpacked(&project, "").join("bin/tool")), "");
}
