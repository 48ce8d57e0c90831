//! Private names, judged by the loader with the host's copy in the same process.

use std::path::Path;

use crate::fixtures::package::{PROJECT, run_alone, scripted, shared, unpacked};
use crate::harness::{Project, readelf, tool};

/// Its calls to itself and its variable must stay at home too.
const BASE: &str = "int level = N;\n__attribute__((noinline)) int inner(void) { return N; }\nint base(void) { return inner() * 10 + level; }\n";

/// Opens each library that it is given, and prints the `top` of those that have one.
const OPENER: &str = "#include <dlfcn.h>\n#include <stdio.h>\nint main(int count, char **words) {\n\
    for (int i = 1; i < count; i++) { void *library = dlopen(words[i], RTLD_NOW | RTLD_GLOBAL);\n\
    if (!library) return puts(dlerror());\nint (*top)(void) = dlsym(library, \"top\"); if (top) printf(\"%d \", top()); } }\n";

fn cc(project: &Project, code: &str, output: &Path, flags: &str) {
    let source = project.top.join("code.c");
    std::fs::write(&source, code).unwrap();
    tool(project.program("cc").arg(source).arg("-o").arg(output).args(flags.split_whitespace()));
}

fn packaged(link_flags: &str) -> Project {
    let project = Project::new();
    project.write("base/map", "BASE_1 { global: *; };\n");
    let line = format!(
        "$CC -fPIC -shared -Wl,-soname,libbase.so.1 {link_flags} code.c -o $L/libbase.so.1"
    );
    let top = "int base(void); extern int level; int top(void) { return base() * 10 + level; }";
    let manifest = scripted(&project, "base", &BASE.replace('N', "1"), &line, "")
        + &shared(&project, "top", top, &["base"]);
    project.manifest(&(manifest + PROJECT + "[package]\nprivate-names = true\n"));
    project
}

#[test]
fn each_copy_serves_its_own_users() {
    for flags in ["", "-Wl,--hash-style=sysv", "-Wl,--version-script=map"] {
        let project = packaged(flags);
        let (ours, host) = (unpacked(&project, "").join("lib/libtop.so"), &project.top);
        let (base, user, opener) =
            (host.join("libbase.so.1"), host.join("libuser.so"), host.join("opener"));
        let host_flags = flags.replace("=map", "=base/map");
        cc(
            &project,
            &BASE.replace('N', "2"),
            &base,
            &format!("-fPIC -shared -Wl,-soname,libbase.so.1 {host_flags}"),
        );
        let linked = format!("-fPIC -shared {} -Wl,-rpath,{}", base.display(), host.display());
        cc(&project, "int base(void); int top(void) { return base(); }", &user, &linked);
        cc(&project, OPENER, &opener, "-ldl");
        let open = |libraries: [&Path; 2]| tool(project.program(&opener).args(libraries));

        assert_eq!(
            open([&user, &project.prefix().join("lib/libtop.so")]),
            "22 222 ",
            "the prefix keeps its names"
        );
        assert_eq!(open([&user, &ours]), "22 111 ", "{flags}");
        let ours_first = open([&ours, &user]);
        // The loader gives a user that names no version the first definition that it meets.
        assert!(
            ours_first.starts_with(if flags.contains("map") { "111 22 " } else { "111 " }),
            "{ours_first}"
        );
    }
}

#[test]
fn a_consumer_links_by_the_usual_name_and_shares_the_variables() {
    let project = packaged("");
    let lib = project.top.join("package");
    std::fs::rename(unpacked(&project, "").join("lib"), &lib).unwrap();
    assert!(lib.join("libbase.so.1").is_symlink());
    assert!(readelf("-d", &lib.join("libbase.so.1")).contains("soname: [libbase-"));
    project
        .finish(project.program("readelf").arg("-a").arg(lib.join("libbase.so")))
        .ok()
        .never_says("Warning");
    // A distribution's tools strip whatever they package.
    tool(project.program("strip").arg(lib.join("libbase.so")).arg(lib.join("libtop.so")));
    let code = "#include <stdio.h>\nextern int level; int top(void);\nint main(void) { level = 3; printf(\"%d\", top()); }";
    let app = project.top.join("app");
    cc(&project, code, &app, &format!("-L{0} -Wl,-rpath,{0} -ltop -lbase", lib.display()));
    assert_eq!(run_alone(&app), "133");
}

#[test]
fn a_library_that_replaces_a_function_of_the_system_goes_on_doing_so() {
    let project = Project::new();
    let manifest =
        shared(&project, "base", "int rand(void) { return 4; } int base(void) { return 1; }", &[]);
    project.manifest(&(manifest + PROJECT + "[package]\nprivate-names = true\n"));
    let symbols = readelf("--dyn-syms", &unpacked(&project, "").join("lib/libbase.so"));
    assert!(symbols.contains(" rand\n") && symbols.contains(" base@@PRIVATE_"), "{symbols}");
}
