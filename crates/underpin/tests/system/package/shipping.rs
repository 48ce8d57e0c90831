//! Wheels, relocated rpms and another processor, judged by Python, rpm and qemu.

use std::fs;

use super::judges::{as_root, rpm_query};
use crate::fixtures::package::{
    PROJECT, only, program, run_alone, scratch, scripted, shared, unpacked,
};
use crate::harness::{Project, installed, repository, sha256, tool};

#[test]
fn an_rpm_installs_under_another_prefix_and_requires_what_is_not_shipped() {
    let project = Project::new();
    let manifest = shared(&project, "one", "int one(void) { return 5; }", &[])
        + &program(&project, "int one(void);", "one()", &["one"]);
    project.manifest(&(manifest + PROJECT)).run("package --format rpm --dist out").ok();
    let (rpm, root) = (only(&project.path("out"), ".rpm"), scratch(&project, "root"));
    tool(
        as_root(&project, "rpm", &root)
            .args(["--dbpath=/db", "--nodeps", "--install", "--prefix=/srv/here"])
            .arg(&rpm),
    );
    assert_eq!(run_alone(&root.join("srv/here/bin/app")), "5");

    project.replace("third_party.toml", "[deps.one]\n", "[deps.one]\nship = false\n");
    project.run("package --format rpm --dist out").ok();
    assert!(rpm_query(&project, &rpm, "[%{REQUIRES} ]").contains("libone.so()(64bit)"));
}

#[test]
fn the_load_check_and_private_names_work_for_aarch64() {
    let project = Project::new();
    let code = |name: &str| {
        format!(
            "#include <stdlib.h>\n__attribute__((noinline)) int seed(void) {{ return strtol(\"3\", 0, rand() < 0); }}\nint {name}(void) {{ return seed(); }}\n"
        )
    };
    let manifest = shared(&project, "one", &code("one"), &[])
        + &shared(
            &project,
            "two",
            &(code("two") + "char *more(void) { return getenv(\"MORE\"); }"),
            &[],
        )
        + &program(&project, "int one(void), two(void);", "one() * 10 + two()", &["one", "two"]);
    project.manifest(&(manifest + PROJECT + "[package]\nprivate-names = true\n"));
    let target = "--target aarch64-unknown-linux-gnu";
    let app = unpacked(&project, target).join("bin/app");
    assert_eq!(
        tool(project.program("qemu-aarch64").args(["-L", "/usr/aarch64-linux-gnu"]).arg(app)),
        "33"
    );

    project.replace("two/code.c", "\"3\"", "\"4\"");
    project.run(&format!("deps {target}")).fails().says("which has different code for seed\n");
    project.replace("two/code.c", "\"4\"", "\"3\"").replace(
        "two/code.c",
        "getenv(\"MORE\")",
        "({ char *gone(void); gone(); })",
    );
    project
        .run(&format!("deps {target}"))
        .fails()
        .says("nothing that is loaded with it defines gone\n");
}

#[test]
fn a_wheel_has_the_plugins_and_finds_its_sibling() {
    let (project, tools) = (Project::new(), installed("shipping"));
    let python = |site: &std::path::Path, code: &str| {
        tool(project.program(tools.join("python")).env("PYTHONPATH", site).args(["-c", code]))
    };
    project.write("vendor/sibling.c", "int sibling(void) { return 40; }");
    project.write(
        "vendor/w/acme_gpu-2.0.dist-info/METADATA",
        "Metadata-Version: 2.1\nName: acme-gpu\nVersion: 2.0\n",
    );
    let script = "mkdir -p w/acme/gpu/lib; cc -shared -fPIC -Wl,-soname,libsibling.so sibling.c -o w/acme/gpu/lib/libsibling.so; \
        cd w; python3 -m zipfile -c ../gpu.zip *";
    tool(project.program("sh").args(["-ec", script]).current_dir(project.path("vendor")));
    let code = "#include <dlfcn.h>\n#ifdef PLUGIN\nint plugin(void) { return 2; }\n#else\nint sibling(void);\nint demo(void) {\n\
        int (*plugin)(void) = dlsym(dlopen(\"$ORIGIN/demo/alias.so\", RTLD_NOW), \"plugin\"); return sibling() + plugin(); }\n#endif\n";
    let line = "mkdir $L/demo; $CC -DPLUGIN -fPIC -shared code.c -o $L/demo/plugin.so; ln -s plugin.so $L/demo/alias.so; \
        $CC -fPIC -shared -Wl,-soname,libdemo.so.1 code.c -o $L/libdemo.so.1 -lsibling -ldl";
    let sibling = format!(
        "[deps.gpu]\nversion = \"2.0\"\nurl = \"vendor/gpu.zip\"\nsha256 = \"{}\"\nsubdir = \"acme/gpu\"\nprebuilt.libs = [\"sibling\"]\nship = false\n",
        sha256(&project.path("vendor/gpu.zip"))
    );
    let unused = shared(&project, "unused", "int unused(void) { return 0; }", &[]);
    let manifest = sibling + &unused + &scripted(&project, "demo", code, line, "needs = [\"gpu\"]");
    project.manifest(&(manifest + PROJECT + "[package]\nwheel = \"acme\"\n"));
    let link = repository().join("crates/underpin-link");
    project.write("Cargo.toml", "[workspace]\nresolver = \"3\"\nmembers = [\"py\"]\n");
    project.write("py/Cargo.toml", format!(
        "[package]\nname = \"acme\"\nversion = \"1.0.0\"\nedition = \"2024\"\n[lib]\nname = \"answer\"\ncrate-type = [\"cdylib\"]\n[build-dependencies]\nunderpin-link = {{ path = {link:?} }}\n"
    ));
    project.write("py/pyproject.toml", "[build-system]\nrequires = [\"maturin>=1,<2\"]\nbuild-backend = \"maturin\"\n[tool.maturin]\nbindings = \"cffi\"\n");
    project.write("py/build.rs", "fn main() { underpin_link::link(\"demo\"); }");
    project.write("py/src/lib.rs", "unsafe extern \"C\" { safe fn demo() -> i32; }\n#[unsafe(no_mangle)] pub extern \"C\" fn answer() -> i32 { demo() }\n");
    project.run("package --format wheel").fails().says("a wheel needs `maturin`");

    let package = |round: &str| {
        let mut command =
            project.command(&format!("package --offline --format wheel --dist {round}"));
        let path = command.get_envs().find(|(name, _)| *name == "PATH").unwrap().1.unwrap();
        let path = format!("{}:{}", tools.display(), path.to_str().unwrap());
        command.env("PATH", path).env("CARGO_TARGET_DIR", project.top.join(round));
        project.finish(&mut command)
    };
    let linking = project.read("py/build.rs");
    project.write("py/build.rs", "fn main() { println!(\"cargo::rustc-link-lib=demo\"); }");
    package("first").fails().says("the crate acme links the host's libdemo");
    project.write("py/build.rs", linking);
    let hashes = ["first", "second"].map(|round| {
        package(round).ok();
        sha256(&only(&project.path(round), ".whl"))
    });
    assert_eq!(hashes[0], hashes[1]);
    let (wheel, site) = (only(&project.path("first"), ".whl"), scratch(&project, "site"));
    assert!(wheel.to_str().unwrap().contains("-manylinux_2_"), "{wheel:?}");
    tool(
        project
            .program(tools.join("pip"))
            .args(["install", "--no-deps", "--no-index", "--target"])
            .arg(&site)
            .arg(&wheel),
    );
    tool(project.program("cp").args(["-r", "vendor/w/acme"]).arg(&site));
    for round in ["first", "second"] {
        fs::remove_dir_all(project.top.join(round)).unwrap();
    }
    assert_eq!(python(&site, "import answer; print(answer.lib.answer())"), "42\n");
    let info = site.join("acme-1.0.0.dist-info");
    let record = fs::read_to_string(info.join("RECORD")).unwrap();
    assert!(!record.contains("unused") && !record.contains("libsibling"), "{record}");
    assert!(
        info.join("licenses/demo/LICENSE").is_file() && info.join("sboms/sbom.cdx.json").is_file(),
        "{record}"
    );
    assert!(
        fs::read_to_string(info.join("METADATA"))
            .unwrap()
            .contains("Requires-Dist: acme-gpu>=2.0\n")
    );
    // It checks each hash in RECORD.
    tool(project.program(tools.join("wheel")).args(["unpack", "--dest", "checked"]).arg(wheel));
}
