use super::{printed, scripted};
use crate::harness::{Library, Project, tool};

const PROBES: &str = "for header in zlib.h rdma/rdma_cma.h stdio.h linux/fs.h omp.h; do
    if echo \"#include <$header>\" | $CC -E - >/dev/null 2>&1; then echo $header; fi
done
for library in z ibverbs m gomp; do
    if echo 'int main(){}' | $CC -xc - -l$library -o probe 2>/dev/null; then echo $library; fi
done
if pkg-config --exists zlib; then echo zlib.pc; fi
find /usr/include >/dev/null
ls /usr/include | grep -x zconf.h || :";

#[test]
fn a_build_sees_only_the_c_library_the_kernel_and_the_compiler() {
    let project = scripted(PROBES, "");
    project.run("deps").ok().says("looked for, and hidden on the host: ");
    assert_eq!(printed(&project), "stdio.h\nlinux/fs.h\nomp.h\nm\ngomp");
    let explained = project.run("explain demo").ok();
    let explained = explained.prints("looked for, and hidden: /usr/include/zlib.h");
    explained.prints("/libibverbs.so").prints("/zlib.pc");
}

#[test]
fn an_allowed_library_comes_with_its_headers_and_no_others() {
    let project = scripted(PROBES, "system-libs = [\"libz.so.1\"]");
    project.run("deps").ok();
    assert_eq!(
        printed(&project),
        "zlib.h\nstdio.h\nlinux/fs.h\nomp.h\nz\nm\ngomp\nzlib.pc\nzconf.h"
    );
}

#[test]
fn cmake_finds_openmp_and_no_package_of_the_host() {
    let library = Library::new("demo").cmake(
        "find_package(ZLIB)\nfind_package(ucx CONFIG QUIET)\nfind_library(VERBS ibverbs)\nfind_package(OpenMP REQUIRED)\n\
         target_link_libraries(demo PRIVATE OpenMP::OpenMP_C)\n\
         if(ZLIB_FOUND OR ucx_FOUND OR VERBS)\nmessage(FATAL_ERROR found)\nendif()",
    );
    let threads = "static int count(void) {\nint n = 0;\n#pragma omp parallel num_threads(3) reduction(+:n)\nn++;\nreturn n; }";
    let project = Project::with(&library.returning(threads, "count()"), "");
    project.run("deps").ok();
    assert_eq!(project.evaluate("demo", "demo_value()"), "3");
    project.run("explain demo").ok().prints("ucx-config.cmake").prints("libibverbs.so");
}

#[test]
fn a_program_that_clears_its_environment_stays_watched() {
    let test = "test -e /usr/include/zlib.h || echo hidden";
    let project = scripted(
        &format!(
            "env -i /bin/sh -c '{test}'\n\
             python3 -c 'import os; os.environ.clear(); os.system(\"{test}\")'\n\
             python3 -c 'import subprocess; subprocess.run(\"{test}\", shell=True, env={{}})'"
        ),
        "",
    );
    project.run("deps").ok();
    assert_eq!(printed(&project), "hidden\nhidden\nhidden");
}

#[test]
fn no_other_path_leads_to_a_hidden_file() {
    let script = "ln -s /usr/include/zlib.h .; ln -s /usr/include all\n\
        for file in zlib.h all/zlib.h all/stdio.h /lib/$($CC -dumpmachine)/pkgconfig/zlib.pc; do\n\
        if cat $file >/dev/null 2>&1; then echo $file; fi; done";
    let project = scripted(script, "");
    project.run("deps").ok();
    assert_eq!(printed(&project), "all/stdio.h");
}

#[test]
fn no_development_file_of_the_c_library_or_the_kernel_is_hidden() {
    let project = scripted("while read -r file; do test -e $file || echo $file; done <list", "");
    let listed = tool(project.program("dpkg").args(["--listfiles", "libc6-dev", "linux-libc-dev"]));
    let files = Vec::from_iter(listed.lines().filter(|file| std::path::Path::new(file).is_file()));
    assert!(files.len() > 1000);
    project.write("native/list", files.join("\n") + "\n").run("deps").ok();
    assert_eq!(printed(&project), "");
}

#[test]
fn an_allowed_library_links_under_each_of_its_names() {
    let link = "echo 'int main(){}' | $CC -xc - -lpng -lpng16 -o probe; ! $CC probe.c -libverbs 2>/dev/null";
    let project = scripted(link, "system-libs = [\"libpng16.so.16\"]");
    project.write("native/probe.c", "int main(){}").run("deps").ok();
}
