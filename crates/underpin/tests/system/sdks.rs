//! Prebuilt SDKs with pkg-config, rpm, a cross compiler and Cargo.

use std::fs;
use std::process::Command;

use crate::fixtures::sdks::{NIXL, USES_NIXL, at, nixl, user};
use crate::harness::{Project, readelf, tool};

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

#[test]
fn an_sdks_defines_reach_the_build_script() {
    let project = Project::demo("[deps.nixl]\nprebuilt.pkg-config = \"nixl\"\n");
    let root = nixl(&project, "sdk", "lib", "cc");
    project.with_crates().write("pc/nixl.pc", format!("prefix={}\nName: nixl\nDescription: x\nVersion: 1\nCflags: -DNIXL_ABI=3\nLibs: -lnixl\n", root.display()));
    project.finish(project.command("deps").env("PKG_CONFIG_PATH", project.path("pc"))).ok();
    project.write("app/build.rs", "fn main() { println!(\"cargo::warning={:?}\", underpin_link::link(\"nixl\").header_flags()); }");
    project.cargo("check").ok().says("[\"-DNIXL_ABI=3\", ");
}
