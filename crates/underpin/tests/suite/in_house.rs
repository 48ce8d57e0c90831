//! In-house projects: versions, compilers of their own, debug builds and `shell`.

use crate::fixtures::in_house::in_house;
use crate::fixtures::key::input;
use crate::harness::{Library, readelf};

#[test]
fn the_version_comes_from_a_file_in_its_full_and_numeric_forms() {
    let entry = "version-file = \"native/VERSION\"\ncmake.defines.V = \"{version} {version.numeric} {version.major}.{version.patch}\"\n";
    let project = in_house(&Library::new("demo").file("VERSION", "\u{feff}2.1-rc1+abc\r\n"), entry);
    assert_eq!(input(&project, "", "define V"), "2.1-rc1+abc 2.1 2.0");
    project.write("native/VERSION", "\n").run("deps").fails().error(
        r#"
        error: third_party.toml:3: native/VERSION holds no version
          3 | version-file = "native/VERSION""#,
    );
}

#[test]
fn a_compiler_can_come_from_an_sdk() {
    let entry = "needs = [\"kit\"]\ncc = \"{deps.kit.root}/bin/kitcc\"\n[deps.kit.prebuilt]\nroot = \"../kit\"\nheaders = [\"kit.h\"]\n";
    let project = in_house(&Library::new("demo").returning("", "FROM_KIT"), entry);
    project
        .write("../kit/include/kit.h", "")
        .script("../kit/bin/kitcc", "exec cc -DFROM_KIT=8 \"$@\"");
    project.run("deps").ok();
    assert_eq!(project.evaluate("demo", "demo_value()"), "8");
    project.script("../kit/bin/kitcc", "exec cc -DFROM_KIT=9 \"$@\"");
    assert!(project.deps("").1.starts_with("C compiler changed"));
    assert_eq!(project.evaluate("demo", "demo_value()"), "9");
}

#[test]
fn a_debug_build_keeps_its_symbols_and_assertions() {
    let project = in_house(
        &Library::new("demo")
            .returning("#ifdef NDEBUG\n#define N 1\n#else\n#define N 2\n#endif", "N"),
        "",
    );
    project.run("deps --debug").ok().says("stripped is waived: a debug build");
    assert!(readelf("-S", &project.prefix().join("lib/libdemo.so")).contains(".debug_info"));
    assert_eq!(project.evaluate("demo", "demo_value()"), "2");
    assert_eq!(project.deps("").0, "built");
    assert_eq!(project.append("build-type = \"debug\"\n").deps("").0, "restored");
}

#[test]
fn shell_reruns_a_failed_step_in_its_exact_environment() {
    let project = in_house(
        &Library::new("demo").returning("", "undeclared"),
        "version = \"0\"\nenv.MODE = \"{version} x\"\n",
    );
    project.run("shell demo").fails().error("
        error: demo has no build folder in this cache
        hint: `underpin deps demo`, with the same product and options, makes one unless the result is cached");
    project.run("deps").fails().error(
        "
        error: demo: the compile step failed (exit status: 1)
          demo.c:5:[..]: error: [..]undeclared[..]
          ...
          log: [CACHE]/v1/logs/demo-[..].log
        hint: `underpin shell demo` opens the build folder with this step's environment",
    );
    project.run("shell demo -- ninja").fails().prints("undeclared");
    project
        .finish(project.command("shell demo -- env").env("SECRET", "1"))
        .ok()
        .prints("MODE=0 x\n")
        .prints("SOURCE_DATE_EPOCH=")
        .never_says("SECRET");
}
