//! `abi` against its judge: a program that was linked against the old library runs on the new one, or does not.

use crate::harness::{Project, tool};

/// A library's C++ code, and after `|` its version script.
fn build(project: &Project, side: &str, library: &str) {
    let (code, versions) = library.split_once('|').unwrap_or((library, ""));
    project.write(format!("{side}/demo.cc"), code).write(format!("{side}/map"), versions);
    let script = if versions.is_empty() { "" } else { "-Wl,--version-script=map" };
    let link = format!(
        "mkdir -p lib && c++ -shared -fPIC demo.cc -Wl,-soname,libdemo.so.1 {script} -o lib/libdemo.so.1"
    );
    tool(project.program("sh").args(["-c", &link]).current_dir(project.path(side)));
}

#[test]
fn the_verdict_is_the_loaders() {
    let function = "extern \"C\" int f() { return 1; }";
    let hidden = "extern \"C\" { int old() { return 1; } int g() { return 1; } } asm(\".symver old, f@V2\");";
    let calls = "extern \"C\" int f(); int main() { return f() != 1; }";
    let table = |items: &str| {
        format!("int t[] = {{{items}}}; int last() {{ return t[sizeof t / 4 - 1]; }}")
    };
    let template = "template <class T> T one() { return 1; }";
    let cases = [
        (
            table("1"),
            table("1, 2, 3, 4, 5, 6, 7, 1"),
            "extern int t[]; int last(); int main() { return t[0] != last(); }",
        ),
        (
            "int v = 1;".into(),
            "__thread int v = 1;".into(),
            "extern int v; int main() { return v != 1; }",
        ),
        (
            "__thread int v[1] = {1};".into(),
            "__thread int v[4] = {1};".into(),
            "extern __thread int v[]; int main() { return v[0] != 1; }",
        ),
        (function.into(), format!("{hidden}|V1 {{ g; }}; V2 {{ f; }} V1;"), calls),
        (function.into(), format!("{hidden}|V2 {{ f; }};"), calls),
        (
            "int v; void set() { v = 1; }".into(),
            "[[gnu::visibility(\"protected\")]] int v; void set() { v = 1; }".into(),
            "extern int v; void set(); int main() { set(); return v != 1; }",
        ),
        (function.into(), format!("{function}|V1 {{ }}; V2 {{ f; }} V1;"), calls),
        (
            format!("{function}|V1 {{ f; }};"),
            format!("{function}|V1 {{ }}; V2 {{ f; }} V1;"),
            calls,
        ),
        (format!("{function}|V1 {{ f; }};"), format!("{function}|V1 {{ }};"), calls),
        (
            format!("{template} extern \"C\" int f() {{ return one<int>(); }}"),
            function.into(),
            calls,
        ),
        (
            "#include <memory>\nextern \"C\" int f() { return *std::make_shared<int>(1); }".into(),
            function.into(),
            calls,
        ),
        (
            format!("{template} template int one<int>(); {function}"),
            function.into(),
            "template <class T> T one(); int main() { return one<int>() != 1; }",
        ),
    ];
    let mut verdicts = Vec::new();
    for (old, new, main) in &cases {
        let project = Project::new();
        build(&project, "old", old);
        build(&project, "new", new);
        project.write("main.cc", main).manifest("").write("new/.underpin/link/none", "");
        tool(project.program("c++").args([
            "-no-pie",
            "-fno-pie",
            "main.cc",
            "old/lib/libdemo.so.1",
            "-o",
            "main",
        ]));
        let runs = |side: &str| {
            project
                .program("./main")
                .env("LD_LIBRARY_PATH", format!("{side}/lib"))
                .output()
                .unwrap()
                .status
                .success()
        };
        assert!(runs("old"), "{old}");
        let run = project.run("abi --prefix new --against ./old").prints("libdemo.so.1: ");
        assert_eq!(run.code == Some(0), runs("new"), "{old}\n{new}\n{}", run.stdout);
        verdicts.push(runs("new"));
    }
    assert!(verdicts.contains(&true) && verdicts.contains(&false));
}
