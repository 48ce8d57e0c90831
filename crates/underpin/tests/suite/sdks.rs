//! Prebuilt SDKs. The NIXL here is a folder layout with libraries of our own.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use crate::harness::{Library, Project, Run, fingerprint, readelf, sha256, tool};

const NIXL: &str = r#"[deps.nixl]
optional = true
[deps.nixl.prebuilt]
root-env = "NIXL_ROOT"
root-command = ["nixl-config", "--root"]
root = "../default"
headers = ["nixl.h"]
libs = ["nixl", "nixl_build", "serdes"]
optional-libs = ["ucx_utils", "plugin_UCX"]
"#;

/// Lays out an SDK beside the checkout. Like many a vendor's, it has no RUNPATH and no hardening.
pub fn nixl(project: &Project, folder: &str, lib: &str, compiler: &str) -> PathBuf {
    let root = project.top.join(folder);
    project.write(
        root.join("include/nixl.h"),
        "#define NIXL_MAJOR 1\n# define NIXL_MINOR 10 /* x */\nint nixl_value(void);\n",
    );
    let script = r#"mkdir -p "$0/plugins"; cd "$0"; cc=$1
        make() { echo "$2" | $cc -shared -fPIC -xc - -Wl,-soname,lib$1.so.1 -o lib$1.so.1 -L. $3; ln -sf lib$1.so.1 lib$1.so; }
        make serdes 'int serdes(void) { return 42; }'
        make nixl_build 'int nixl_build;'
        make nixl 'int serdes(void); int nixl_value(void) { return serdes(); }' -lserdes
        cd plugins; make plugin_UCX 'int plugin;'"#;
    tool(project.program("sh").args(["-ec", script]).arg(root.join(lib)).arg(compiler));
    root
}

fn at(project: &Project, root: &str, arguments: &str) -> Run {
    project.finish(project.command(arguments).env("NIXL_ROOT", project.top.join(root)))
}

#[test]
fn the_root_comes_from_the_variable_then_the_command_then_the_default() {
    let project = Project::new();
    project.manifest(NIXL);
    let (status, reason) = project.deps("");
    assert!(
        status == "absent"
            && reason.starts_with("NIXL_ROOT is not set; `nixl-config` is not installed;"),
        "{reason}"
    );
    assert_eq!(
        project.run("deps").ok().stderr,
        "1 dependency up to date in target/third_party/[TRIPLE]; absent: nixl\n"
    );

    let multiarch = format!("lib/{}-linux-gnu", std::env::consts::ARCH);
    let roots = [("default", "lib"), ("told", "lib64"), ("the variable's", &multiarch)]
        .map(|(folder, lib)| nixl(&project, folder, lib, "cc"));
    assert_eq!(
        project.deps(""),
        ("found".into(), format!("in {} (from the default)", roots[0].display()))
    );
    project.script("../bin/nixl-config", &format!("echo {}", roots[1].display()));
    let mut command = project.command("deps");
    project
        .finish(
            command.env("PATH", format!("{}/bin:{}", project.top.display(), crate::search_path())),
        )
        .ok()
        .says("found in [TOP]/told (from `nixl-config --root`)");
    project.finish(command.env("NIXL_ROOT", &roots[2])).ok().says("(from NIXL_ROOT)");
}

#[test]
fn a_wrong_root_is_an_error_even_for_an_optional_sdk() {
    let project = Project::new();
    project.manifest(NIXL);
    at(&project, "typo", "deps")
        .fails()
        .error("error: nixl: NIXL_ROOT gives [TOP]/typo, which is not a folder");
    nixl(&project, "arm", "lib", "aarch64-linux-gnu-gcc");
    at(&project, "arm", "deps").fails().error(
        "error: nixl: [TOP]/arm/lib/libnixl.so is built for aarch64, and the target is [TRIPLE]",
    );
    at(&project, "arm", "deps --target aarch64-unknown-linux-gnu").ok().says("found");

    let root = nixl(&project, "part", "lib", "cc");
    fs::remove_file(root.join("include/nixl.h")).unwrap();
    fs::remove_file(root.join("lib/libserdes.so")).unwrap();
    std::os::unix::fs::symlink(
        nixl(&project, "other", "lib", "cc").join("lib/libserdes.so"),
        root.join("lib/libserdes.so"),
    )
    .unwrap();
    at(&project, "part", "deps").fails().error(
        "
        error: nixl: the SDK in [TOP]/part (from NIXL_ROOT) is incomplete
          missing: header nixl.h
          missing: library libserdes.so
          not used: [TOP]/part/lib/libserdes.so leads outside the root
          looked for headers in: include, include/[..]-linux-gnu
          looked for libraries in: lib/[..]-linux-gnu, lib64, lib, lib/[..]-linux-gnu/plugins, lib64/plugins, lib/plugins",
    );
    // The host has a libz, which is not below this root.
    project.replace("third_party.toml", "\"serdes\"", "\"z\"");
    at(&project, "other", "deps").fails().error("
        error: nixl: the SDK in [TOP]/other (from NIXL_ROOT) is incomplete
          missing: library libz.so
          looked for headers in: include, include/[..]-linux-gnu
          looked for libraries in: lib/[..]-linux-gnu, lib64, lib, lib/[..]-linux-gnu/plugins, lib64/plugins, lib/plugins");
    project.manifest(&NIXL.replace("true", "false")).run("deps").fails().error(
        "
        error: nixl: the SDK was not found
          NIXL_ROOT is not set
          `nixl-config` is not installed
          [ROOT]/../default does not exist
          missing: nixl.h, libnixl.so, libnixl_build.so, libserdes.so
        hint: install it, or set NIXL_ROOT to its root",
    );
}

#[test]
fn an_absent_sdk_does_not_need_its_prerequisites() {
    let project = Project::new();
    project.manifest(
        &(NIXL.replace("true", "true\nneeds = [\"ucx\"]")
            + "[deps.ucx.prebuilt]\npkg-config = \"no-such-package\"\n"),
    );
    project.run("deps").ok().says("nixl: absent, and optional").never_says("ucx");
    nixl(&project, "default", "lib", "cc");
    project.run("deps").fails().error(
        "
        error: ucx: the SDK was not found
          pkg-config does not know `no-such-package`
        hint: install it, with its development files",
    );
}

#[test]
fn the_version_is_read_and_can_be_constrained() {
    let project = Project::new();
    nixl(&project, "default", "lib", "cc");
    project.script("../default/bin/nixl-info", "echo 'NIXL 64 bit, version v1.11.0-rc1'");
    project.write("../default/lib/pkgconfig/nixl.pc", "Name: nixl\nVersion: 1.12\n");
    for (setting, version) in [
        (
            "version-header = { file = \"nixl.h\", macros = [\"NIXL_MAJOR\", \"NIXL_MINOR\"] }",
            "1.10",
        ),
        ("version-command = [\"nixl-info\"]", "1.11.0-rc1"),
        ("version-pc = \"nixl\"", "1.12"),
    ] {
        project.manifest(&format!("{NIXL}{setting}\nrequire-version = \">=1.9, <2\"\n"));
        assert_eq!(project.run("deps --json").ok().json()["deps"][0]["version"], version);
        project
            .replace("third_party.toml", "<2", "<1.10")
            .run("deps")
            .fails()
            .error(&format!("error: nixl: the SDK in [TOP]/default (from the default) has version {version}, and the manifest requires >=1.9, <1.10"));
    }
}

fn user() -> Library {
    Library::new("demo").returning("#include <nixl.h>", "nixl_value()").cmake(
        "find_library(NIXL nixl REQUIRED)\ntarget_link_libraries(demo PRIVATE ${NIXL} -Wl,--no-as-needed serdes)\n\
         if(NOT EXISTS ${ROOT}/include/nixl.h OR NOT FOUND)\n  message(FATAL_ERROR root)\nendif()",
    )
}

const USES_NIXL: &str = "needs = [\"nixl\"]\ncmake.defines = { ROOT = \"{deps.nixl.root}\", FOUND = \"{deps.nixl.found}\" }\n";

#[test]
fn a_changed_sdk_rebuilds_its_users_and_a_moved_one_does_not() {
    let project = Project::with(&user(), &format!("{USES_NIXL}{NIXL}"));
    let root = nixl(&project, "the sdk", "lib64", "cc");
    let before = fingerprint(&root);
    assert_eq!(at(&project, "the sdk", "deps --json").ok().last_dep().0, "built");
    assert_eq!(project.evaluate("demo", "demo_value()"), "42");
    assert!(!project.prefix().join("lib/libnixl.so").exists() && fingerprint(&root) == before);
    at(&project, "the sdk", "audit")
        .ok()
        .prints("weak .underpin/sdk/nixl/lib64/libnixl.so (prebuilt): bind-now");
    let built = sha256(&project.prefix().join("lib/libdemo.so"));

    fs::rename(&root, project.top.join("moved")).unwrap();
    assert_eq!(at(&project, "moved", "deps --json").ok().last_dep().0, "fresh");
    assert_eq!(project.evaluate("demo", "demo_value()"), "42");
    // And the key is right to say so.
    fs::remove_dir_all(&project.cache).unwrap();
    fs::remove_dir_all(project.prefix()).unwrap();
    at(&project, "moved", "deps").ok();
    assert_eq!(sha256(&project.prefix().join("lib/libdemo.so")), built);

    project.write("../moved/include/extra.h", "");
    assert!(
        at(&project, "moved", "deps --json").ok().last_dep().1.starts_with("needs nixl changed")
    );
}

#[test]
fn a_copied_sdk_or_a_binary_archive_outlives_its_origin() {
    for pinned in [false, true] {
        let project = Project::new();
        let root = nixl(&project, "default", "lib64", "cc");
        let mut entry = format!("{NIXL}copy = true\n");
        if pinned {
            tool(project.program("tar").args(["-czf", "nixl.tar.gz", "-C", "..", "default"]));
            let hash = sha256(&project.path("nixl.tar.gz"));
            entry = format!(
                "[deps.nixl]\nversion = \"1\"\nurl = \"nixl.tar.gz\"\nsha256 = \"{hash}\"\n[deps.nixl.prebuilt]\n{}",
                &NIXL[NIXL.find("headers").unwrap()..]
            );
        }
        project.manifest(&format!("{}{USES_NIXL}{entry}", user().pinned(&project)));
        assert_eq!(project.run("deps --json").ok().json()["deps"][0]["status"], "found");
        project.run("deps").ok().says("up to date");
        assert_eq!(
            sha256(&project.prefix().join("lib/libnixl.so")),
            sha256(&root.join("lib64/libnixl.so"))
        );
        fs::remove_dir_all(root).unwrap();
        assert_eq!(project.evaluate("demo", "demo_value()"), "42");
        assert!(project.prefix().join("lib/plugins/libplugin_UCX.so").exists());
        project.run("audit").ok().prints("weak lib/libnixl.so.1 (prebuilt)");
    }
}

#[test]
fn rust_sees_a_cfg_and_gets_every_library() {
    let project = Project::demo(NIXL);
    project.with_crates().replace(
        "third_party.toml",
        "deps = [\"demo\"]",
        "deps = [\"demo\", \"nixl\"]",
    );
    project.write("app/build.rs", "fn main() { underpin_link::link(\"nixl\"); }\n").write(
        "app/src/main.rs",
        "#![deny(warnings)]\nfn main() {\n#[cfg(has_nixl)] { unsafe extern \"C\" { safe fn nixl_value() -> i32; } print!(\"{}\", nixl_value()); }\n}\n",
    );
    let app = project.path("target/release/app");
    project.run("build -p train").ok();
    assert_eq!(tool(Command::new(&app).env_clear()), "");

    nixl(&project, "default", "lib64", "cc");
    project.run("build -p train").ok();
    assert_eq!(tool(Command::new(&app).env_clear()), "42");
    let dynamic = readelf("-d", &app);
    assert!(
        ["nixl", "nixl_build", "serdes", "plugin_UCX"]
            .iter()
            .all(|name| dynamic.contains(&format!("[lib{name}.so.1]"))),
        "{dynamic}"
    );
    assert!(
        !dynamic.contains(":/") && !dynamic.contains("[/") && !dynamic.contains("../../"),
        "{dynamic}"
    );
    assert_eq!(project.cargo("run").ok().stdout, "42");
}

#[test]
fn a_copy_follows_what_its_libraries_need_and_is_packaged_with_its_licence() {
    let project = Project::new();
    let root = nixl(&project, "default", "lib", "cc");
    fs::remove_file(root.join("lib/libnixl.so")).unwrap();
    project
        .write(root.join("lib/libnixl.so"), "INPUT(libnixl.so.1)\n")
        .write(root.join("LICENSE"), "The vendor's.\n");
    project.manifest(&(NIXL.replace(", \"nixl_build\", \"serdes\"", "") + "copy = true\n"));
    project
        .run("deps")
        .ok()
        .says("libnixl.so.1 has no RUNPATH, so programs find its libserdes.so.1 only if");
    tool(project.program("sh").args(["-c", "echo >>../default/lib/libserdes.so.1"]));
    project.run("package --format tar --dist ../dist").ok();
    assert_eq!(
        sha256(&project.prefix().join("lib/libserdes.so.1")),
        sha256(&root.join("lib/libserdes.so.1"))
    );
    let members = tool(project.program("sh").args(["-c", "tar -tf ../dist/*.tar"]));
    assert!(
        members.contains("lib/libnixl.so.1\n") && members.contains("licenses/nixl/LICENSE"),
        "{members}"
    );
}

#[test]
fn an_sdk_in_place_is_required_and_not_shipped_and_a_debug_build_is_not_packaged() {
    let project = Project::with(
        &user(),
        &format!("{USES_NIXL}{NIXL}[project]\nname = \"acme\"\nversion = \"1\"\n"),
    );
    nixl(&project, "default", "lib", "cc");
    project.run("package --format tar,rpm --dist ../dist").ok();
    let seen =
        tool(project.program("sh").args(["-c", "tar -tf ../dist/*.tar; rpm -qpi ../dist/*.rpm"]));
    assert!(seen.contains("lib/libdemo.so.1\n") && !seen.contains("nixl"), "{seen}");
    assert!(
        tool(project.program("sh").args(["-c", "rpm -qpR ../dist/*.rpm"])).contains("libnixl.so.1")
    );
    project.replace("third_party.toml", "needs = ", "build-type = \"debug\"\nneeds = ");
    project.run("package").fails().error(
        "
        error: demo 1.2.3 is a debug build, which is not for shipping
        hint: select a product or options for which its `build-type` is `release`",
    );
}

#[test]
fn pkg_config_is_asked_past_an_empty_default_and_the_lock_holds_present_and_absent() {
    let project = Project::new();
    let root = nixl(&project, "private", "lib", "cc");
    let pc = format!(
        "prefix={}\nName: nixl\nDescription: x\nVersion: 1\nLibs: -L${{prefix}}/lib -lnixl -lserdes -lm\n",
        root.display()
    );
    project.write("pc/nixl.pc", pc).write("../left/README", "");
    project.manifest("[deps.nixl]\noptional = true\nprebuilt = { root = \"../left\", pkg-config = \"nixl\", headers = [\"nixl.h\"] }\n");
    let with = |arguments: &str| {
        project.finish(project.command(arguments).env("PKG_CONFIG_PATH", project.path("pc")))
    };
    with("lock").ok();
    project.run("lock").ok();
    with("deps --locked").ok().says("found: nixl");
    project.run("deps --locked").ok().says("absent: nixl");
}
