//! The pinned compiler's runtimes in a prefix.

use crate::fixtures::pins::{in_debian, pin};
use crate::harness::{Project, tool};

fn cxx_project(project: &Project, name: &str, code: &str, more: &str) {
    let cmake = format!(
        "cmake_minimum_required(VERSION 3.16)\nproject({name} CXX)\nadd_library({name} code.cc)\ninstall(TARGETS {name})\n{more}"
    );
    project.write(format!("{name}/CMakeLists.txt"), cmake).write(format!("{name}/code.cc"), code);
}

#[test]
fn libraries_and_crates_share_one_copy_that_does_not_clash_with_the_hosts() {
    let project = Project::new();
    let first = "#include <system_error>\nstd::error_code late() { return std::make_error_code(std::errc::timed_out); }\n";
    cxx_project(&project, "first", first, "");
    let second = "#include <sstream>\n#include <system_error>\nstd::error_code late();\n\
        extern \"C\" int same() { int threads = 0;\n#pragma omp parallel num_threads(2) reduction(+: threads)\nthreads++;\n\
        std::ostringstream text; text << threads; return late() == std::errc::timed_out && text.str() == \"2\"; }\n";
    let more = "find_package(OpenMP REQUIRED)\ntarget_link_libraries(second PRIVATE first OpenMP::OpenMP_CXX)\n\
        add_executable(check check.cc)\ntarget_link_libraries(check second)\ninstall(TARGETS check)\n";
    cxx_project(&project, "second", second, more);
    project.write("second/check.cc", "extern \"C\" int same();\nint main() { return !same(); }\n");
    cxx_project(
        &project,
        "demo",
        "#include <iostream>\nextern \"C\" int demo_value() { std::cout << \"hello\" << std::endl; return 1; }\n",
        "",
    );
    project.manifest("[deps.first]\npath = \"first\"\n[deps.second]\npath = \"second\"\nneeds = [\"first\"]\n[deps.demo]\npath = \"demo\"\nlinkage = \"static\"\n");
    pin(project.with_crates()).run("deps").ok();

    tool(&mut in_debian(
        "bullseye",
        &project,
        &project.program(project.prefix().join("bin/check")),
    ));
    let library = project.prefix().join("lib/libsecond.so");
    for order in ["host, ours", "ours, host"] {
        let script = format!(
            "import ctypes, sys\nhost, ours = ['libstdc++.so.6', 'libgomp.so.1'], [sys.argv[1]]\n\
             for names in {order}: [ctypes.CDLL(name, ctypes.RTLD_GLOBAL) for name in names]\nprint(ctypes.CDLL(ours[0]).same())"
        );
        assert_eq!(
            tool(project.program("/usr/bin/python3").args(["-c", &script]).arg(&library)).trim(),
            "1"
        );
    }
    project.cargo("run").ok().prints("hello\n1 static");
    project.run("sbom -p all").ok().prints("\"libstdc++\"");
}
