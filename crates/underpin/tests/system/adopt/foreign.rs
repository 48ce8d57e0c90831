//! Crates that find their library through pkg-config, and know nothing of underpin.

use std::fs;
use std::process::Command;

use super::{kept, online};
use crate::harness::{Library, Project, UNDERPIN, repository, tool, triple};

/// The package `app`, whose build script only sets the RUNPATH for `dep`.
fn app(project: &Project, dep: &str, dependency: &str, main: &str) {
    let link = repository().join("crates/underpin-link");
    project.write(
        "Cargo.toml",
        format!(
            "[package]\nname = \"app\"\nversion = \"0.1.0\"\nedition = \"2024\"\n[workspace]\n\
             [dependencies]\n{dependency}\n[build-dependencies]\nunderpin-link = {{ path = {link:?} }}\n"
        ),
    );
    let script = format!("fn main() {{ underpin_link::link_only({dep:?}, &[]); }}");
    project.write("build.rs", script).write("src/main.rs", main);
}

#[test]
fn the_published_rdma_sys_loads_the_vendored_libraries() {
    let project = Project::new();
    let root = fs::read_to_string(repository().join("third_party.toml")).unwrap();
    let mut manifest: toml::Table = root.parse().unwrap();
    manifest.insert("cargo".into(), toml::toml! { pkg-config = "only" }.into());
    project.manifest(&manifest.to_string());
    for folder in ["mirror", "patches"] {
        std::os::unix::fs::symlink(repository().join(folder), project.path(folder)).unwrap();
    }
    app(
        &project,
        "rdma-core",
        "rdma-sys = \"=0.3.0\"",
        r#"fn main() {
            let (state, event) = unsafe { (rdma_sys::ibv_port_state_str(4), rdma_sys::rdma_event_str(0)) };
            println!("{:?}", [state, event].map(|text| unsafe { std::ffi::CStr::from_ptr(text) }));
            println!("{}", std::fs::read_to_string("/proc/self/maps").unwrap());
        }"#,
    );
    let target = kept("adopt-foreign");
    let run = |program: &str, arguments: &str| {
        let mut command = online(&project, program, &target);
        project.finish(command.args(arguments.split(' '))).ok()
    };
    run(UNDERPIN, "deps rdma-core --offline -g debian");
    run("cargo", "build");

    let host = tool(Command::new("/sbin/ldconfig").arg("-p"));
    assert!(host.contains("libibverbs.so.1"), "the host should have a copy to avoid");
    let lib = target.canonicalize().unwrap().join("third_party").join(triple()).join("lib");
    let bare = tool(Command::new(target.join("debug/app")).env_clear());
    for output in [bare, run("cargo", "run").stdout] {
        assert!(output.starts_with("[\"active\", \"RDMA_CM_EVENT_ADDR_RESOLVED\"]"), "{output}");
        for name in ["libibverbs.so", "librdmacm.so"] {
            let vendored = output.matches(lib.join(name).to_str().unwrap()).count();
            assert!(vendored > 0 && vendored == output.matches(name).count(), "{output}");
        }
    }
}

#[test]
fn xtask_and_plain_cargo_share_their_work_and_follow_the_library() {
    let library = Library::new("demo")
        .file("demo.pc.in", "prefix=@CMAKE_INSTALL_PREFIX@\nName: demo\nDescription: d\nVersion: 1\nLibs: -L${prefix}/lib -ldemo\n")
        .cmake("configure_file(demo.pc.in demo.pc @ONLY)\ninstall(FILES ${CMAKE_BINARY_DIR}/demo.pc DESTINATION lib/pkgconfig)");
    let project = Project::with(
        &library,
        "[cargo]\npkg-config = \"only\"\nenv.DEMO_DIR = \"{prefix}/a \\\"b\\\"\"\n[platform.p]\ndeps = [\"demo\"]\ncrates = [\"app\"]\n",
    );
    app(
        &project,
        "demo",
        "theirs = { path = \"theirs\" }",
        "fn main() { println!(\"{} {}\", theirs::demo_value(), theirs::HOST_ZLIB); }",
    );
    project.write("src/lib.rs", "//! ```\n//! assert_eq!(theirs::demo_value(), 1);\n//! ```\n");
    project.write(
        "theirs/Cargo.toml",
        "[package]\nname = \"theirs\"\nversion = \"0.1.0\"\nedition = \"2024\"\n[build-dependencies]\npkg-config = \"0.3\"\n",
    );
    project.write(
        "theirs/build.rs",
        r#"fn main() {
            pkg_config::probe_library("demo").unwrap();
            assert!(std::env::var("DEMO_DIR").unwrap().ends_with("-linux-gnu/a \"b\""));
            println!("cargo::rustc-env=HOST_ZLIB={}", pkg_config::get_variable("zlib", "libdir").is_ok());
        }"#,
    );
    project.write(
        "theirs/src/lib.rs",
        "unsafe extern \"C\" { pub safe fn demo_value() -> i32; }\npub const HOST_ZLIB: &str = env!(\"HOST_ZLIB\");\n",
    );
    project.write(".cargo/config.toml", "# Ours.\n[alias]\nb = \"build\"\n");
    let mut fetch = online(&project, "cargo", &project.path("target"));
    project.finish(fetch.arg("fetch")).ok();

    project.run("build -p p").ok().says("updated .cargo/config.toml");
    let config = project.read(".cargo/config.toml");
    assert!(config.contains("# Ours.\n[alias]"));
    let run = || project.cargo("run --release").ok();
    run().never_says("Compiling").prints("1 false");
    project.run("build -p p").ok().never_says("Compiling");
    project.cargo("test --release --doc -p app").ok().prints("1 passed");

    project.write("two.patch", Library::patch("1", "2"));
    project.replace("third_party.toml", "[cargo]", "patches = [\"two.patch\"]\n[cargo]");
    project.run("deps").ok();
    run().says("Compiling theirs").prints("2 false");
    project.replace("third_party.toml", "\"only\"", "\"first\"");
    project.run("deps").ok();
    run().prints("2 true");
    assert_eq!(project.read(".cargo/config.toml"), config);
}
