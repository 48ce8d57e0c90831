//! The libraries that the loader takes for a build's programs, and the places where it looks.

use super::{on_host, printed, scripted};

#[test]
fn a_library_counts_wherever_the_loader_has_looked_for_it() {
    const TOOLS: &str = "mkdir first second; echo 'char *word = WORD;' >word.c
        echo 'extern char *word; int puts(); int main() { puts(word); }' >linked.c
        echo '#include <dlfcn.h>\nint puts(); int main() { void *it = dlopen(\"libword.so\", 1); puts(it ? *(char **)dlsym(it, \"word\") : \"none\"); }' >opening.c
        for word in old new; do cc -shared -fPIC -DWORD=\\\"$word\\\" word.c -Wl,-soname,libword.so -o $word.so; done
        cc linked.c old.so -o linked; cc opening.c -o opening
        for tool in linked opening; do cc $tool.c old.so -Wl,-rpath,'$ORIGIN/first:$ORIGIN/second' -o $tool-runpath; done";
    let with_path = |tool| format!("LD_LIBRARY_PATH=[TOP]/first:[TOP]/second [TOP]/{tool}");
    for command in [
        with_path("linked"),
        with_path("opening"),
        "[TOP]/linked-runpath".into(),
        "[TOP]/opening-runpath".into(),
    ] {
        let project = scripted(&format!("{command} 2>/dev/null || echo none"), "");
        for (change, status, output) in [
            (TOOLS, "built", "none"),
            ("cp old.so second/libword.so", "built", "old"),
            ("cp new.so first/libother.so", "fresh", "old"),
            ("cp new.so first/libword.so", "built", "new"),
        ] {
            on_host(&project, change);
            assert_eq!(
                (&*project.deps("").0, &*printed(&project)),
                (status, output),
                "{command}: {change}"
            );
        }
    }
}

#[test]
fn a_library_counts_by_the_name_under_which_the_system_has_it() {
    let project = scripted("[TOP]/tool 2>/dev/null || echo none", "");
    on_host(
        &project,
        "mkdir first second; echo 'char *word = WORD;' >word.c; printf '%s\\n' $PWD/first $PWD/second >ld.so.conf
        for word in old new; do cc -shared -fPIC -DWORD=\\\"$word\\\" word.c -Wl,-soname,libword.so.1 -o $word.so; done
        echo 'extern char *word; int puts(); int main() { puts(word); }' | cc -xc - -xnone old.so -o tool",
    );
    for (change, output) in [
        (":", "none"),
        ("cp old.so second/libword.so.1", "old"),
        ("cp new.so first/libword.so.1", "new"),
    ] {
        on_host(&project, &format!("{change}; /sbin/ldconfig -X -i -f ld.so.conf -C ld.so.cache"));
        let mut bwrap = project.program("bwrap");
        bwrap.args(["--dev-bind", "/", "/", "--ro-bind"]).arg(project.top.join("ld.so.cache"));
        project
            .finish(bwrap.args(["/etc/ld.so.cache", env!("CARGO_BIN_EXE_underpin"), "deps"]))
            .ok();
        assert_eq!(printed(&project), output);
    }
}

#[test]
fn a_library_counts_for_a_probe_that_is_deleted_and_ends_abruptly() {
    let project = scripted("cc probe.c -Wl,-rpath,[TOP]/host -o probe; ./probe; rm probe", "");
    project.write(
        "native/probe.c",
        "#include <dlfcn.h>\n#include <unistd.h>\nint main(void) { void *it = dlopen(\"libword.so\", RTLD_NOW);\n\
         _exit(write(1, it ? ((char *(*)(void))dlsym(it, \"word\"))() : \"not\", 3) != 3); }\n",
    );
    let inner = |word| {
        format!(
            "echo 'char *inner(void) {{ return \"{word}\"; }}' | cc -shared -xc - -o host/libinner.so"
        )
    };
    let outer = "echo 'char *inner(); char *word(void) { return inner(); }' | cc -shared -xc - -Lhost -linner -Wl,-rpath,'$ORIGIN' -o host/libword.so";
    for (change, output) in [
        ("mkdir host".into(), "not"),
        (format!("{}; {outer}", inner("old")), "old"),
        (inner("new"), "new"),
    ] {
        on_host(&project, &change);
        project.run("deps").ok();
        assert_eq!(printed(&project), output);
    }
}

#[test]
fn a_library_that_a_program_names_by_its_path_in_the_build_is_no_file_of_the_host() {
    let project =
        scripted("/usr/bin/cc -shared a.c -o $PWD/help.so; cc main.c $PWD/help.so; ./a.out", "");
    project.write("native/a.c", "int a(void) { return 0; }\n");
    project
        .write("native/main.c", "int a(void);\nint main(void) { return a(); }\n")
        .run("deps")
        .ok();
    assert!(!project.read(project.store()[0].join("entry.json")).contains("help.so"));
}
