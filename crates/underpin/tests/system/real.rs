//! Real upstream sources: rdma-core through the root manifest, and the workspace in `ci/real`.

use std::path::Path;
use std::process::Command;

use crate::caches::servers::{await_port, free_ports};
use crate::fixtures::caches::forget;
use crate::harness::{Project, Running, fingerprint, readelf, repository, tool};

fn manifest(path: &str) -> String {
    format!("--offline --manifest {}", repository().join(path).join("third_party.toml").display())
}

/// The probe, with a private /dev and a sysfs that show one HiSilicon adapter.
fn with_simulated_device(project: &Project, probe: &Path) -> String {
    for (path, content) in [
        ("infiniband_verbs/abi_version", "6"),
        ("infiniband_verbs/uverbs0/ibdev", "hns_0"),
        ("infiniband_verbs/uverbs0/dev", "231:192"),
        ("infiniband_verbs/uverbs0/abi_version", "1"),
        ("infiniband/hns_0/node_type", "1"),
        ("infiniband/hns_0/device/modalias", "pci:v000019E5d0000A222sv0"),
    ] {
        project.write(format!("sys/class/{path}"), format!("{content}\n"));
    }
    let mut bwrap = Command::new("/usr/bin/bwrap");
    bwrap.args("--unshare-net --ro-bind / / --dev /dev --proc /proc --dev-bind /dev/null /dev/infiniband/uverbs0".split(' '));
    tool(bwrap.arg(probe).env_clear().env("SYSFS_PATH", project.path("sys")))
}

#[test]
fn the_probe_finds_a_simulated_device_through_vendored_rdma_core() {
    // rdma-core's own build breaks on a space in its path.
    let project = Project::named("checkout", "the cäche");
    let target = project.top.join("the tärget");
    let run = |arguments: &str| {
        let mut command = project.command(&format!("{arguments} -g debian {}", manifest(".")));
        project.finish(command.env("CARGO_TARGET_DIR", &target)).ok()
    };
    let (prefix, probe) = (
        target.join("third_party").join(crate::harness::triple()),
        target.join("release/rdma-probe"),
    );
    run("build -p inference");
    let inference = tool(Command::new(&probe).env_clear());
    assert!(
        inference.contains("RDMA_CM_EVENT_ADDR_RESOLVED") && !inference.contains("umad"),
        "{inference}"
    );

    assert!(inference.contains("NIXL absent"), "{inference}");
    let mut with_nixl = project.command(&format!("build -p inference -g debian {}", manifest(".")));
    with_nixl
        .env("CARGO_TARGET_DIR", &target)
        .env("NIXL_ROOT", crate::fixtures::sdks::nixl(&project, "nixl", "lib64", "cc"));
    project.finish(&mut with_nixl).ok().says("found: ucx, nixl");
    let inference = tool(Command::new(&probe).env_clear());
    assert!(
        inference.contains("NIXL linked") && inference.contains("/nixl/lib64/libserdes.so.1"),
        "{inference}"
    );

    run("build -p train").says("0 built");
    let report = with_simulated_device(&project, &probe);
    for line in ["device hns_0 (uverbs0", "= 103125", "= active", "= SubnAdm"] {
        assert!(report.contains(line), "{report}");
    }
    assert!(
        tool(Command::new("/sbin/ldconfig").arg("-p")).contains("libibverbs.so.1"),
        "the host should have a copy to avoid"
    );
    let loaded: Vec<&str> =
        report.lines().filter_map(|line| line.strip_prefix("loaded ")).collect();
    let files = [
        "libhns.so.1.0.56.1",
        "libibumad.so.3.4.56.1",
        "libibverbs.so.1.14.56.1",
        "librdmacm.so.1.3.56.1",
    ];
    assert_eq!(loaded, files.map(|file| prefix.join("lib").join(file).display().to_string()));

    for file in loaded.iter().map(Path::new) {
        let facts = readelf("-dlSs", file);
        let soname = facts.split("soname: [").nth(1).unwrap().split(']').next().unwrap();
        assert_eq!(
            std::fs::read_link(file.with_file_name(soname)).unwrap(),
            Path::new(file.file_name().unwrap())
        );
        for wanted in
            ["BIND_NOW", "GNU_RELRO", "runpath: [$ORIGIN]", "__stack_chk_fail", "printf_chk"]
        {
            assert!(facts.contains(wanted), "{}: no {wanted}", file.display());
        }
        assert!(!facts.contains(".symtab") && !facts.contains(".debug_") && !facts.contains("RWE"));
    }
    let links = fingerprint(&prefix);
    assert!(
        links.contains("libibverbs.so libibverbs.so.1\n")
            && links.contains("libhns-rdmav25.so libhns-rdmav34.so\n")
    );
    run("audit");

    project.write("all.c", "#include <rdma/rdma_verbs.h>\n#include <infiniband/umad_str.h>\n#include <infiniband/umad_types.h>\n");
    let included =
        tool(project.program("cc").args(["-M", "all.c", "-I"]).arg(prefix.join("include")));
    assert!(
        !included.contains("/usr/include/infiniband") && !included.contains("/usr/include/rdma"),
        "{included}"
    );
}

#[test]
fn json_c_and_c_ares_build_with_debians_patch_series() {
    let project = Project::new();
    let flags = format!("--prefix out {}", manifest("ci/real"));
    assert_eq!(project.run(&format!("deps {flags}")).ok().stderr.matches(": apply ").count(), 7);
    project
        .run(&format!("audit {flags}"))
        .ok()
        .prints("lib/libjson-c.so.5.2.0")
        .prints("lib/libcares.so.2.5.1");
    project.write(
        "main.c",
        "#include <stdio.h>\n#include <json.h>\n#include <ares.h>\n\
         int main(void) { printf(\"%s %s\", json_object_to_json_string(json_tokener_parse(\"[1]\")), ares_version(0)); }\n",
    );
    let script = "mv out moved; cc main.c $(PKG_CONFIG_LIBDIR=moved/lib/pkgconfig pkg-config --cflags --libs json-c libcares); LD_LIBRARY_PATH=moved/lib ./a.out";
    assert_eq!(tool(project.program("sh").args(["-ec", script])), "[ 1 ] 1.18.1");
}

#[test]
fn zstd_builds_through_cmake_in_a_subfolder_and_through_meson() {
    let project = Project::new();
    project.write("main.c", "#include <stdio.h>\n#include <zstd.h>\nint main(void) { printf(\"%s\", ZSTD_versionString()); }\n");
    for product in ["cmake", "meson"] {
        let manifest = repository().join("ci/real/zstd.toml");
        project
            .run(&format!(
                "deps --offline --prefix out -g {product} --manifest {}",
                manifest.display()
            ))
            .ok()
            .says("1 built");
        let script = "cc main.c $(PKG_CONFIG_LIBDIR=out/lib/pkgconfig pkg-config --cflags --libs libzstd); LD_LIBRARY_PATH=out/lib ./a.out";
        assert_eq!(tool(project.program("sh").args(["-ec", script])), "1.5.7");
    }
}

#[test]
fn rdma_core_resolves_neighbours_through_vendored_libnl() {
    let project = Project::new();
    project
        .run(&format!(
            "deps --option resolve-neigh -g debian -p train --prefix out {}",
            manifest(".")
        ))
        .ok()
        .says("2 built");
    let loaded = tool(
        Command::new("ldd")
            .arg(project.path("out/lib/libibverbs.so"))
            .env_remove("LD_LIBRARY_PATH"),
    );
    for name in ["libnl-3.so.200", "libnl-route-3.so.200"] {
        assert!(loaded.contains(project.path("out/lib").join(name).to_str().unwrap()), "{loaded}");
    }
}

#[test]
fn rdma_core_cross_built_for_aarch64_runs_under_qemu() {
    let project = Project::new();
    let flags = format!(
        "--target aarch64-unknown-linux-gnu -g debian -p train --prefix out {}",
        manifest(".")
    );
    project.run(&format!("deps {flags}")).ok();
    project.run(&format!("audit {flags}")).ok();
    project.write("main.c", "#include <stdio.h>\n#include <infiniband/verbs.h>\nint main(void) { printf(\"%d\", ibv_rate_to_mbps(16)); }\n");
    let script = "aarch64-linux-gnu-gcc main.c -Iout/include -Lout/lib -libverbs -Wl,-rpath,$PWD/out/lib; qemu-aarch64 -L /usr/aarch64-linux-gnu ./a.out";
    assert_eq!(tool(project.program("sh").args(["-ec", script])), "103125");
}

#[test]
fn an_in_house_cxx_library_builds_on_rdma_core_ucx_open_mpi_and_rocm() {
    let project = Project::new();
    let flags = format!("--prefix out {}", manifest("ci/stack"));
    let run = project.run(&format!("test {flags}")).ok().says("0 tests failed out of 1");
    run.says("found in /usr (from `hipconfig --rocmpath`)")
        .says("(from pkg-config's `ucx`)")
        .says("(from pkg-config's `ompi-c`)");
    project.write("main.c", "#include <stdio.h>\n#include <shmem/shmem.h>\nint main(void) { puts(shmem_describe()); }\n");
    let script =
        "cc main.c -Iout/include -Lout/lib -lshmem -Wl,-rpath,$PWD/out/lib; ./a.out; ldd ./a.out";
    let ucx = tool(Command::new("pkg-config").args(["--modversion", "ucx"]));
    let printed = tool(project.program("sh").args(["-ec", script]));
    assert!(
        printed.starts_with(&format!("shmem 2.1.0-rc1, verbs 103125, UCX {}, MPI ", ucx.trim())),
        "{printed}"
    );
    assert!(
        printed.contains("/out/lib/libibverbs.so.1")
            && project.path("out/lib/libshmem.so.2.1.0").is_file(),
        "{printed}"
    );
    project.run(&format!("deps -g static {flags}")).ok().says("1 built");
    assert!(project.read("out/.underpin/link/shmem").contains("needed-lib dylib=stdc++"));
}

#[test]
fn clang_builds_json_c_and_sccache_changes_none_of_its_bytes() {
    let (project, [port]) = (Project::new(), free_ports());
    let variables = [("SCCACHE_SERVER_PORT", port.to_string()), ("SCCACHE_NO_DAEMON", "1".into())];
    let sccache = || {
        let mut command = project.program("sccache");
        command.envs(variables.clone());
        command
    };
    let mut server = Running::start(sccache().env("SCCACHE_START_SERVER", "1"), &project);
    await_port(&mut server, port);
    let build = |compiler: &str, flags: &str| {
        forget(&project);
        let mut deps = project.command(&format!(
            "deps json-c --prefix {} {flags} {}",
            project.prefix().display(),
            manifest("ci/real")
        ));
        project.finish(deps.envs(variables.clone()).env("CC", compiler)).ok().says("1 built");
        fingerprint(&project.prefix())
    };
    let plain = build("gcc", "");
    assert_eq!(build("gcc", "--launcher sccache"), plain);
    let statistics: serde_json::Value =
        serde_json::from_str(&tool(sccache().args(["--show-stats", "--stats-format=json"])))
            .unwrap();
    assert!(statistics["stats"]["requests_executed"].as_u64() > Some(10), "{statistics}");
    build("clang", "");
    assert!(
        readelf("--string-dump=.comment", &project.prefix().join("lib/libjson-c.so"))
            .contains("clang")
    );
}
