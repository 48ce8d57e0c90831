//! Reading the manifest: its errors, its forms, and overrides.

use crate::fixtures::key::input;
use crate::harness::{Project, repository};

const HASH: &str = "aa935de1fcd07c42f7237b0284b5697b1ace2a64f2bcfca3893185bc91b8c74d";

fn demo(extra: &str) -> String {
    format!(
        "[deps.demo]\nversion = \"1.2.3\"\nurl = \"demo-{{version}}.tar.gz\"\nsha256 = \"{HASH}\"\n{extra}"
    )
}

#[test]
fn an_error_shows_the_line_and_suggests_the_name() {
    let project = Project::new();
    project.manifest(&demo("pacthes = []\n")).run("deps").fails().error(
        "
        error: third_party.toml:5: unknown key `pacthes`
          5 | pacthes = []
          valid: version, license, version-file, license-files, purl, cpe, url, sha256, token-env, git, rev, path, subdir, patches, [..]
        hint: did you mean `patches`?",
    );
    project.manifest(&demo("needs = [\n  \"dmeo\",\n]\n")).run("deps").fails().error(
        r#"
        error: third_party.toml:6: unknown dependency `dmeo`
          6 | "dmeo",
          valid: demo
        hint: did you mean `demo`?"#,
    );
}

#[test]
fn each_mistake_is_named_at_its_line() {
    let project = Project::new();
    let cases = [
        (
            demo("").replace("\"1.2.3\"", "42.10"),
            "
            error: third_party.toml:2: a version must be in quotes: as a number, 42.10 cannot be told from 42.1
              2 | version = 42.10",
        ),
        (demo("").replace("deps.demo", "deps.\"../x\""), r#"
            error: third_party.toml:1: `../x` is not a usable name: names become paths, so they start with a letter or digit and hold at most 64 letters, digits, `_`, `-`, `+` and `.`
              1 | [deps."../x"]"#),
        (demo("").replace("{version}", "{verison}"), r#"
            error: third_party.toml:3: unknown placeholder `verison`
              3 | url = "demo-{verison}.tar.gz"
              valid: platform, target, version, version.major, version.minor, version.numeric, version.patch
            hint: did you mean `version`?
            hint: `{{verison}}` gives the text `{verison}`"#),
        (demo("").replace(HASH, "abc"), r#"
            error: third_party.toml:4: `abc` is not a SHA-256, which has 64 hexadecimal digits
              4 | sha256 = "abc""#),
        (
            demo("").replace("demo-{", "ftp://host/{"),
            r#"
            error: third_party.toml:3: `ftp://host/1.2.3.tar.gz` is not a usable URL: only http, https and file are supported
              3 | url = "ftp://host/{version}.tar.gz""#,
        ),
        ("[deps.demo]\nversion = \"1\"\nurl = \"x.tar\"\n".into(), r#"
            error: third_party.toml:3: a `url` needs its `sha256`
              3 | url = "x.tar"
            hint: `sha256sum FILE` prints it"#),
        ("[deps.demo]\nversion = \"1\"\n".into(), "
            error: third_party.toml:1: demo needs exactly one source: `url` with `sha256`, `git` with `rev`, `path`, or a `prebuilt` table
              1 | [deps.demo]"),
        (
            "[deps.demo]\nversion = \"1\"\ngit = \"x\"\nrev = \"main\"\n".into(),
            r#"
            error: third_party.toml:4: `rev` must be a full commit id, not `main`: branches and tags can move
              4 | rev = "main"
            hint: `git ls-remote URL NAME` prints the id"#,
        ),
        ("schema = 3\n[future]\n".into(), "
            error: third_party.toml:1: schema 3 is not supported: this underpin reads up to schema 2
              1 | schema = 3
            hint: a newer schema needs a newer underpin"),
        ("[deps.demo\n".into(), "
            error: third_party.toml:1: unclosed table, expected `]`
              1 | [deps.demo"),
        (demo("patches = [\"https://host/a.patch\"]"), r#"
            error: third_party.toml:5: a `url` needs its `sha256`
              5 | patches = ["https://host/a.patch"]
            hint: `sha256sum FILE` prints it"#),
        (demo("subdir = \"../x\""), r#"
            error: third_party.toml:5: `../x` must be a relative path that stays inside its tree
              5 | subdir = "../x""#),
        (
            demo("install.headers = [\"/usr/include/*.h\"]"),
            r#"
            error: third_party.toml:5: `/usr/include/*.h` must be a relative path that stays inside its tree
              5 | install.headers = ["/usr/include/*.h"]"#,
        ),
        (demo("install.aliases = { \"../a.so\" = \"b.so\" }"), r#"
            error: third_party.toml:5: `../a.so` must be a plain name, without a folder
              5 | install.aliases = { "../a.so" = "b.so" }"#),
        (demo("install.from = \"biuld\""), r#"
            error: third_party.toml:5: unknown name `biuld`
              5 | install.from = "biuld"
              valid: install, build
            hint: did you mean `build`?"#),
        (demo("cmake.defines.CMAKE_C_FLAGS = \"-O3\""), r#"
            error: third_party.toml:5: underpin sets CMAKE_C_FLAGS itself
              5 | cmake.defines.CMAKE_C_FLAGS = "-O3"
            hint: use `cflags`, which adds to the hardening flags"#),
        (demo("cmake.targets = [\"CC=evil\"]"), r#"
            error: third_party.toml:5: `CC=evil` is not a target's name
              5 | cmake.targets = ["CC=evil"]"#),
        (demo("cflags = [\"-I{deps.demo.root}\"]"), r#"
            error: third_party.toml:5: unknown placeholder `deps.demo.root`
              5 | cflags = ["-I{deps.demo.root}"]
              valid: platform, target, version, version.major, version.minor, version.numeric, version.patch
            hint: `{deps.NAME.root}` works in what a build is given, for a dependency in `needs`"#),
        (demo("waive.fortify = \" \""), r#"
            error: third_party.toml:5: a waiver needs a reason, which the audit prints
              5 | waive.fortify = " ""#),
        (demo("waive.fortfy = \"x\""), r#"
            error: third_party.toml:5: unknown name `fortfy`
              5 | waive.fortfy = "x"
              valid: machine, relro, bind-now, noexecstack, no-textrel, pie, stripped, stack-protector, fortify, stack-clash, control-flow, links, runpath, needed, max-glibc, paths, native-cpu, install-path, host-archive, unseen-code, undefined-symbol, duplicate-symbol, duplicate-state, format-security, glibcxx-assertions
            hint: did you mean `fortify`?"#),
        (demo("[[deps.demo.overrides]]\nwhen.product = \"edge\""), r#"
            error: third_party.toml:6: unknown product `edge`
              6 | when.product = "edge"
              there are none to choose from"#),
        (demo("[[deps.demo.overrides]]\nversion = \"2\""), "
            error: third_party.toml:5: an override needs `when`
              5 | [[deps.demo.overrides]]"),
        (demo("[platform.all]"), "
            error: third_party.toml:5: `all` is built in: it is the union of the platforms
              5 | [platform.all]"),
        (demo("[platform.train]\ndeps = [\"x\"]"), r#"
            error: third_party.toml:6: unknown dependency `x`
              6 | deps = ["x"]
              valid: demo"#),
        (
            demo("needs = [\"b\"]\n[deps.b]\npath = \".\"\nneeds = [\"demo\"]"),
            r#"
            error: third_party.toml:8: the dependencies form a cycle: b -> demo -> b
              8 | needs = ["demo"]"#,
        ),
    ];
    for (manifest, message) in cases {
        project.manifest(&manifest).run("deps --offline").fails().error(message);
    }
    assert!(!project.path("target").exists());
}

#[test]
fn a_manifest_as_windows_saves_it_gives_the_same_key() {
    let project = Project::new();
    let key = |text: &str| {
        project.manifest(text).run("explain --json").ok().json()["deps"][0]["key"].clone()
    };
    let clean = demo("cmake.defines.TEXT = \"\"\"a\nb\"\"\"\n");
    let saved =
        format!("\u{feff}{}", clean.replace('\n', "\r\n").replace(HASH, &HASH.to_uppercase()));
    assert_eq!(key(&clean), key(&saved));

    let utf16: Vec<u8> = saved.encode_utf16().flat_map(u16::to_le_bytes).collect();
    project.write("third_party.toml", utf16).run("deps").fails().error(
        "
        error: [ROOT]/third_party.toml is not UTF-8 text
          invalid utf-8 sequence of 1 bytes from index 0
        hint: save it with the UTF-8 encoding",
    );
}

#[test]
fn files_past_the_limits_are_refused() {
    let project = Project::new();
    let huge =
        |name: &str| std::fs::File::create(project.path(name)).unwrap().set_len(1 << 40).unwrap();
    huge("huge.patch");
    project.manifest(&demo("patches = [\"huge.patch\"]")).run("deps").fails().error(
        "
        error: demo 1.2.3: cannot read the patch huge.patch
          [ROOT]/huge.patch is larger than the limit of 128 MiB",
    );
    huge("demo-1.2.3.tar.gz");
    project.manifest(&demo("")).run("deps --mirror .").fails().error(
        "
        error: demo 1.2.3: cannot get demo-1.2.3.tar.gz
          expected SHA-256 aa935de1fcd07c42f7237b0284b5697b1ace2a64f2bcfca3893185bc91b8c74d
          tried [ROOT]/demo-1.2.3.tar.gz: it is larger than the limit of 8 GiB
          tried [ROOT]: no file there has this hash
          tried [ROOT]/demo-1.2.3.tar.gz: it is larger than the limit of 8 GiB
        hint: put the file, under any name, in the mirror folder [ROOT]",
    );
    huge("third_party.toml");
    project
        .run("deps")
        .fails()
        .error("error: [ROOT]/third_party.toml is larger than the limit of 16 MiB");
}

#[test]
fn the_manifest_is_searched_upward_or_named() {
    let project = Project::new();
    project.run("deps").fails().error(
        "
        error: no third_party.toml in [ROOT] or any folder above it
        hint: name the manifest with --manifest, or make one with `underpin init`",
    );
    project.manifest(&demo("")).write("a/b/file", "");
    project
        .finish(project.command("explain").current_dir(project.path("a/b")))
        .ok()
        .prints("demo 1.2.3 would be built");
    project
        .finish(
            project
                .command("explain --manifest checkout/third_party.toml")
                .current_dir(&project.top),
        )
        .ok()
        .prints("demo 1.2.3");
}

const VARIED: &str = r#"cflags = ["-DBASE"]
cmake.defines = { KEPT = 1, MODE = "base", TRACE = "{option.tracing}", WHO = "{product}" }
cmake.targets = ["common"]
[[deps.demo.overrides]]
when = { product = "edge" }
cflags = ["-DEDGE"]
cmake.defines.MODE = "edge"
[[deps.demo.overrides]]
when = { platform = "train" }
cmake.targets = ["common", "trainer"]
cmake.defines.BATCH = 8
[[deps.demo.overrides]]
when = { platform = "inference", option = "tracing=off" }
cmake.targets = ["server"]
[project]
products = ["normal", "edge"]
[options]
tracing = { default = false, help = "Trace points" }
[platform.train]
deps = ["demo"]
[platform.inference]
deps = ["demo"]
"#;

#[test]
fn overrides_merge_tables_and_replace_lists() {
    let project = Project::new();
    project.manifest(&demo(VARIED));
    for (flags, kind, value) in [
        ("", "define MODE", "base"),
        ("", "define WHO", "normal"),
        ("-g EDGE", "define MODE", "edge"),
        ("-g EDGE", "define WHO", "edge"),
        ("-g edge", "define KEPT", "1"),
        ("-g edge", "cflags", "-DEDGE"),
        ("", "define TRACE", "OFF"),
        ("--option tracing", "define TRACE", "ON"),
        ("-p train", "targets", "common trainer"),
        ("-p inference", "targets", "server"),
        ("-p inference", "define BATCH", "none"),
        ("-p inference --option tracing=on", "targets", "common"),
        ("-p all", "targets", "server common trainer"),
        ("-p all", "define BATCH", "8"),
    ] {
        assert_eq!(input(&project, flags, kind), value, "{flags}: {kind}");
    }
    project.run("deps -g egde").exits(2).error(
        "
        error: unknown product `egde`
          valid: normal, edge
        hint: did you mean `edge`?",
    );
    project.run("deps --option trace").exits(2).error(
        "
        error: unknown option `trace`
          valid: tracing
          tracing: Trace points
        hint: did you mean `tracing`?",
    );
    project.run("deps nothing").exits(2).error(
        "
        error: unknown dependency `nothing`
          valid: demo",
    );
}

#[test]
fn platforms_that_disagree_need_an_override_for_all() {
    let project = Project::new();
    project.manifest(&demo(
        &VARIED.replace("[\"server\"]\n", "[\"server\"]\ncmake.defines.BATCH = 1\n"),
    ));
    project
        .run("explain -p all")
        .fails()
        .error(r#"
            error: third_party.toml:15: demo: platform `train` and another set this differently, so `all` cannot have both
              15 | cmake.defines.BATCH = 8
            hint: decide it in an override with `when = { platform = "all" }`"#);
    project.append("[[deps.demo.overrides]]\nwhen.platform = \"all\"\ncmake.defines.BATCH = 4\n");
    assert_eq!(input(&project, "-p all", "define BATCH"), "4");
    assert_eq!(input(&project, "-p train", "define BATCH"), "8");
}

#[test]
fn the_root_manifest_plans_rdma_core_42_7() {
    let project = Project::new();
    let flags =
        format!("--manifest {}/third_party.toml --prefix out -p train", repository().display());
    assert_eq!(input(&project, &flags, "source"), HASH);
    assert_eq!(input(&project, &flags, "targets"), "ibverbs rdmacm ibumad hns-rdmav34");
    assert_eq!(input(&project, &flags, "define ENABLE_RESOLVE_NEIGH"), "OFF");
    assert_eq!(
        input(&project, &flags, "patch"),
        input(&project, &format!("{flags} -g debian"), "patch")
    );

    // A copy, because the checkout's own mirror may hold the file.
    let root = std::fs::read_to_string(repository().join("third_party.toml")).unwrap();
    project.manifest(&root).write("patches/rdma-core/load-bundled-providers.patch", "");
    project.run("deps --offline").fails().error(&format!(
        "
        error: rdma-core 42.7: cannot get rdma-core-42.7.tar.gz
          expected SHA-256 {HASH}
          tried [ROOT]/mirror: no such folder
          tried https://gitcode.com/cann-src-third-party/rdma-core/releases/download/v42.7-h1/rdma-core-42.7.tar.gz: not tried, because of --offline
          tried https://github.com/linux-rdma/rdma-core/archive/refs/tags/v42.7.tar.gz: not tried, because of --offline
        hint: put the file, under any name, in the mirror folder [ROOT]/mirror"
    ));
}

#[test]
fn all_keeps_flags_whole_and_never_mixes_sources() {
    let project = Project::new();
    let platforms =
        "[platform.train]\ndeps = [\"demo\"]\n[platform.inference]\ndeps = [\"demo\"]\n";
    let on = |platform: &str, keys: &str| {
        format!("[[deps.demo.overrides]]\nwhen.platform = \"{platform}\"\n{keys}\n")
    };
    let inference =
        on("inference", "cflags = [\"-g1\", \"-include\", \"a.h\"]\ninstall.libs = [\"a\"]");
    let train = on("train", "cflags = [\"-g1\", \"-include\", \"b.h\"]");
    project.manifest(&demo(&format!("cflags = [\"-g1\"]\n{inference}{train}{platforms}")));
    assert_eq!(input(&project, "-p all", "cflags"), "-g1 -include a.h -include b.h");
    assert_eq!(input(&project, "-p all", "install.libs"), "none");
    project
        .append(&on("train", "version = \"2\""))
        .run("explain -p all")
        .fails()
        .error(r#"
            error: third_party.toml:19: demo: platform `train` and another set this differently, so `all` cannot have both
              19 | version = "2"
            hint: decide it in an override with `when = { platform = "all" }`"#);
}
