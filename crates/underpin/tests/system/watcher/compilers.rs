use super::scripted;
use crate::harness::{Project, readelf, tool};

const COPY: &str = "#include <stdio.h>\n#include <string.h>\nint demo(char *s) { char b[16]; strcpy(b, s); return puts(b); }\n";

/// Compiles `demo.o` with `compile`, and installs a library of it.
fn library(source: &str, compile: &str, settings: &str) -> Project {
    let link =
        "$CC -shared demo.o -o libdemo.so; install -D libdemo.so $DESTDIR$PREFIX/lib/libdemo.so";
    let project = scripted(&format!("{compile}\n{link}"), settings);
    project.write("native/demo.c", source);
    project
}

fn assert_hardened(project: &Project) {
    project.run("deps").ok();
    let imports = readelf("--dyn-syms", &project.prefix().join("lib/libdemo.so"));
    assert!(imports.contains("__strcpy_chk") && imports.contains("__stack_chk_fail"), "{imports}");
}

#[test]
fn a_compiler_is_hardened_under_any_name_or_path() {
    for compiler in [
        "/usr/bin/gcc",
        "gcc-$(gcc -dumpversion)",
        "$(gcc -dumpmachine)-gcc",
        "env -i PATH=/usr/bin cc",
        "ln -s /usr/bin/gcc mine; ./mine",
        "ln -s $(command -v gcc) cc; ./cc",
        "clang",
    ] {
        assert_hardened(&library(COPY, &format!("{compiler} -c demo.c"), ""));
    }
}

#[test]
fn a_compiler_for_another_machine_gets_no_flags() {
    let other = "echo 'int f;' >f.c; aarch64-linux-gnu-gcc -c f.c; $CC -c demo.c";
    assert_hardened(&library(COPY, other, ""));
}

#[test]
fn a_source_cannot_undefine_fortification() {
    assert_hardened(&library(&format!("#undef _FORTIFY_SOURCE\n{COPY}"), "$CC -c demo.c", ""));
    assert_hardened(&library(&format!("#undef __OPTIMIZE__\n{COPY}"), "$CC -c demo.c", ""));
    assert_hardened(&library(COPY, "$CC -U__OPTIMIZE__ -c demo.c", ""));
}

#[test]
fn two_compilers_in_a_pipe_share_one_job() {
    for reader in ["as -o demo.o", "$CC -xassembler -c - -o demo.o"] {
        let project =
            library(COPY, &format!("(sleep 0.2; timeout 30 $CC -S demo.c -o -) | {reader}"), "");
        project.run("deps -j1").ok();
        assert_hardened(&project);
    }
}

#[test]
fn mold_and_precompiled_headers_work() {
    let compile = "echo '#include <stdio.h>' >all.h; $CC all.h; $CC -x c-header all.h -o b.gch; $CC -include all.h -c demo.c\n\
        echo 'int main(void) {}' >m.c; $CC m.c -o m; install -D m $DESTDIR$PREFIX/bin/m";
    let project = library(COPY, compile, "ldflags = [\"-fuse-ld=mold\"]");
    assert_hardened(&project);
}

#[test]
fn the_audit_reads_a_command_as_the_compiler_does() {
    for compile in [
        "mv demo.c demo.inc; $CC -fno-stack-protector -x c -c demo.inc -o demo.o",
        "echo '-fno-stack-protector -c demo.c' >inner; echo @inner >outer; $CC @outer",
    ] {
        library(COPY, compile, "")
            .run("deps")
            .fails()
            .says("was compiled with -fno-stack-protector");
    }
}

#[test]
fn a_protection_is_not_turned_off_under_another_spelling() {
    for (compiler, cause) in [
        ("$CC --no-stack-protector", "-fno-stack-protector"),
        ("$CC --undefine-macro _FORTIFY_SOURCE", "-U_FORTIFY_SOURCE"),
        ("$CC --optimize=0", "-O0"),
        ("$CC -O00", "-O0"),
        ("clang -Xclang -stack-protector -Xclang 0", "-Xclang -stack-protector"),
    ] {
        let project = library(COPY, &format!("{compiler} -c demo.c"), "");
        project.run("deps").fails().says(&format!("demo.c was compiled with {cause}"));
    }
}

#[test]
fn a_weak_compile_counts_whichever_way_its_code_takes_to_the_link() {
    for way in [
        "$WEAK -S demo.c; sed s/none/other/ demo.s >other.s; $CC -c other.s -o demo.o",
        "$WEAK -S demo.c -o - | as -o demo.o",
        "$CC -S demo.c -o /dev/null; $WEAK -S demo.c; $CC -c demo.s",
        "$WEAK -flto -c demo.c -o other.o; mv other.o demo.o; CC=\"$CC -fuse-ld=gold\"",
        "$WEAK -flto -c demo.c -o other.o; mv other.o demo.o",
        "$WEAK -flto -ffat-lto-objects -c demo.c -o other.o; mv other.o demo.o",
        "$WEAK -flto -c demo.c -o other.o; $CC -r other.o -o demo.o; rm other.o",
    ] {
        let script = format!(
            "WEAK=\"$CC -fno-stack-protector\"; {way}; $CC -flto -c sound.c\n\
             $CC -flto -shared demo.o sound.o -o libdemo.so; rm *.o; install -D libdemo.so $DESTDIR$PREFIX/lib/libdemo.so"
        );
        let project = scripted(&script, "");
        project
            .write("native/demo.c", COPY)
            .write("native/sound.c", "int sound(void) { return 1; }\n");
        project.run("deps").fails().says("demo.c was compiled with -fno-stack-protector");
        project.replace("native/build.sh", "-fno-stack-protector", "").run("deps").ok();
    }
}

#[test]
fn a_project_that_strips_a_library_hides_none_of_its_objects() {
    let link = "$CC -c caller.c; $CC $STRIP -shared caller.o demo.o -o libdemo.so; install $LATER -D libdemo.so $DESTDIR$PREFIX/lib/libdemo.so";
    for (script, complaint) in [
        ("STRIP=-s; $WEAK -c demo.c", "demo.c was compiled with"),
        ("STRIP=-s; $WEAK -c demo.c -o part.o; ld -r part.o -o demo.o", "demo.c was compiled with"),
        ("STRIP=-s; cp shipped.o demo.o", "holds the function demo"),
        ("LATER=-s; $WEAK -c demo.c", "demo.c was compiled with"),
    ] {
        let project = scripted(
            &format!("WEAK=\"$CC -fvisibility=hidden -fno-stack-protector\"; {script}; {link}"),
            "",
        );
        project.write("native/demo.c", COPY).write(
            "native/caller.c",
            "int demo(char *);\nint caller(char *s) { return demo(s); }\n",
        );
        tool(
            project
                .program("sh")
                .args(["-c", "cd native; cc -fPIC -fvisibility=hidden -c demo.c -o shipped.o"]),
        );
        project.run("deps").fails().says(complaint);
        project
            .write("native/build.sh", format!("STRIP=-s; $CC -c demo.c; {link}"))
            .run("deps")
            .ok();
    }
}

#[test]
fn silencing_warnings_does_not_silence_format_security() {
    let source = "#include <stdio.h>\nint demo(char *s) { int unused; return printf(s); }\n";
    let project = library(source, "$CC -Wall -Werror=unused-variable -w -c demo.c", "");
    project.run("deps").fails().says("waive.format-security");
    project.replace("native/build.sh", " -w ", " --no-warnings ").run("deps").fails();
    project.replace("native/demo.c", "printf(s)", "puts(s)").run("deps").ok();
}

#[test]
fn the_audit_passes_no_code_whose_command_it_has_not_seen() {
    let project = Project::new();
    project
        .write("native/a.c", "int a(void) { return 1; }\n")
        .write("native/b.c", "int b(void) { return 2; }\n");
    tool(project.program("cc").args(["-fPIC", "-c", "native/b.c", "-o", "native/vendor.o"]));
    project.write("native/Makefile", "libdemo.so: a.o vendor.o\n\t$(CC) -shared -o $@ $^\n");
    project
        .manifest("[deps.demo]\npath = \"native\"\n")
        .run("deps")
        .fails()
        .says("holds the function b of vendor.o")
        .says("`waive.unseen-code = ");
    project.append("waive.unseen-code = \"a vendor's object\"\n").run("deps").ok();
    assert_eq!(
        project.run("audit --json").ok().json()["files"][0]["checks"]["stack-protector"]["verdict"],
        "unknown"
    );

    let bitcode = "libdemo.so: a.o\n\tclang -flto -fno-stack-protector -c b.c\n\tclang -flto -shared -o $@ a.o b.o\n";
    project
        .write("native/Makefile", bitcode)
        .run("deps")
        .fails()
        .says("b.c was compiled with -fno-stack-protector");
    project.write("native/Makefile", "libdemo.a:\n\tclang -flto -c b.c\n\tar rc $@ b.o\n");
    project.run("deps").fails().says("LLVM's intermediate code");
}

#[test]
fn a_shipped_object_does_not_pass_for_the_compiled_one_whose_place_it_takes() {
    for replacing in ["cp", "mv"] {
        let project = library(COPY, &format!("$CC -c demo.c; {replacing} shipped.o demo.o"), "");
        let compile = ["-fPIC", "-c", "native/demo.c", "-o", "native/shipped.o"];
        tool(project.program("cc").args(compile));
        project.run("deps").fails().says("holds the function demo of demo.o");
    }
}

#[test]
fn ar_gets_the_hosts_llvm_only_in_a_build_with_link_time_optimisation() {
    for (compiler, has_llvm) in [("cc", false), ("clang -flto", true)] {
        let project = scripted(&format!("{compiler} -c a.c; ar rc liba.a a.o; nm -s liba.a"), "");
        project.write("native/a.c", "int a(void) { return 1; }\n").run("deps").ok();
        assert!(super::printed(&project).contains("a in a.o"), "{compiler}");
        assert_eq!(
            project.read(project.store()[0].join("entry.json")).contains("LLVMgold"),
            has_llvm
        );
    }
}

#[test]
fn a_needed_archive_may_be_merged_into_another() {
    let project = scripted(
        "cp $INNER libdemo.a; cc -c own.c; ar r libdemo.a own.o; install -D libdemo.a $DESTDIR$PREFIX/lib/libdemo.a",
        "needs = [\"inner\"]\nlinkage = \"static\"\nenv.INNER = \"{deps.inner.root}/lib/libinner.a\"",
    );
    project.write("native/own.c", "int own(void) { return 1; }\n");
    project
        .write("inner/a.c", "int inner(void) { return 2; }\n")
        .write("inner/Makefile", "libinner.a: a.o\n\tar rc $@ a.o\n");
    project
        .append("[deps.inner]\npath = \"inner\"\nlinkage = \"static\"\n")
        .run("deps")
        .ok()
        .never_says("warning");
}

#[test]
fn a_shipped_object_is_found_however_it_gets_into_the_link() {
    for compile in [
        "$CC -shared demo.c shipped.o -o libdemo.so",
        "ar rc libshipped.a shipped.o; $CC -shared demo.c -L. -Wl,-u,shipped -lshipped -o libdemo.so",
        "$CC -r demo.c shipped.o -o all.o; $CC -shared all.o -o libdemo.so",
        "$CC -shared demo.c shipped.o -o libdemo.so; rm shipped.o",
        "$CC -flto -shared demo.c slim.o -o libdemo.so",
        "cp shipped.o shipped.os; $CC -shared demo.c shipped.os -o libdemo.so",
    ] {
        let project = scripted(
            &format!("{compile}; install -D libdemo.so $DESTDIR$PREFIX/lib/libdemo.so"),
            "",
        );
        project
            .write("native/demo.c", COPY)
            .write("native/shipped.c", "int shipped(void) { return 1; }\n");
        tool(project.program("sh").args([
            "-c",
            "cd native; cc -fPIC -c shipped.c; cc -flto -fPIC -c shipped.c -o slim.o",
        ]));
        project.run("deps").fails().says("unseen-code: it holds the ");
    }
}

#[test]
fn code_is_seen_whichever_way_it_takes_from_the_source() {
    let assembly = ".globl hand\n.type hand, @function\nhand: ret\n.size hand, .-hand\n";
    for compile in [
        "as hand.s -o demo.o",
        "cat hand.s | as -o demo.o",
        "$CC -r demo.c -o demo.o",
        "$CC -save-temps -r demo.c -o demo.o",
        "$CC -E demo.c -o demo.i; $CC -c demo.i",
        "echo 'export module a; export int a() { return 1; }' >a.cppm; clang++ -std=c++20 -c a.cppm -o demo.o",
        "echo 'export module a; export int a() { return 1; }' >a.cc; clang++ -std=c++20 -x c++-module -c a.cc -o demo.o",
        "$CC -c demo.c; objcopy --weaken demo.o",
        "mkdir test; cp demo.c test; $CC -O0 -S test/demo.c -o test/demo.s; $CC -S demo.c; $CC -c demo.s",
        "mkdir tool; echo 'int table = 1;' >tool/a.c; $CC -O0 -c tool/a.c -o tool/a.o; $CC -c demo.c -o a.o\n\
         ar rc liba.a a.o; install -D liba.a $DESTDIR$PREFIX/lib/liba.a; cp a.o demo.o",
        "$CC -flto -c demo.c -o part.o; $CC -r -flto -flinker-output=nolto-rel part.o -o demo.o",
    ] {
        library(COPY, compile, "")
            .write("native/hand.s", assembly)
            .run("deps")
            .ok()
            .never_says("warning");
    }
    let project = Project::new();
    project.write("demo/demo.c", COPY).script("demo/configure", "$CC -c demo.c");
    project.write("demo/Makefile", "libdemo.so:\n\t$(CC) -shared demo.o -o $@\n");
    project.manifest("[deps.demo]\npath = \"demo\"\n").run("deps").ok();
}

#[test]
fn a_compiler_may_be_the_very_program_of_a_step() {
    let project = library(COPY, "", "");
    project.replace(
        "third_party.toml",
        "script.steps = [",
        "script.steps = [[\"/usr/bin/gcc\", \"-c\", \"demo.c\"], ",
    );
    assert_hardened(&project);
}
