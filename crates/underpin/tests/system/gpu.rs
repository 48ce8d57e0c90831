//! GPU code, compiled by the pinned nvcc and by Debian's hipcc. No kernel runs.

use std::fs;
use std::process::Command;

use crate::fixtures::pins::pin;
use crate::harness::{Project, readelf, repository, tool};

const ROCM: &str = "[deps.rocm]\nprebuilt = { root-command = [\"hipconfig\", \"--rocmpath\"], libs = [\"amdhip64\"] }\n";

/// The manifest has the pinned toolkit as `cuda`, and then `rest`.
fn with_cuda(project: &Project, rest: &str) {
    let read = |name: &str| fs::read_to_string(repository().join("ci/kernels").join(name)).unwrap();
    project.manifest(&(read("third_party.toml") + rest));
    project.write("third_party.toolchain.lock", read("third_party.toolchain.lock"));
    project.write(
        "third_party.local.toml",
        format!("mirrors = [{:?}]\n", repository().join("mirror")),
    );
}

fn is_guarded(project: &Project, library: &str, function: &str) -> bool {
    let mut objdump = Command::new("objdump");
    objdump
        .args(["-dr", &format!("--disassemble={function}")])
        .arg(project.prefix().join("lib").join(library));
    tool(&mut objdump).contains("__stack_chk_fail")
}

fn app_prints(project: &Project) -> String {
    project.cargo("run --quiet --package app").ok().prints("static");
    tool(Command::new(project.path("target/debug/app")).env_clear())
}

#[test]
fn a_library_with_separable_compilation_links_into_rust_and_is_reproducible() {
    let project = Project::new();
    project.write(
        "demo/a.cu",
        "__device__ int twice(int);\nnamespace { __global__ void kernel(int *p) { *p = twice(*p); } }\n\
         extern \"C\" void demo_launch(int *p) { kernel<<<1, 1>>>(p); }\n\
         extern \"C\" int demo_value() { return cudaGetErrorName(cudaSuccess)[0] == 'c' ? __GNUC__ : 0; }\n",
    );
    project.write("demo/b.cu", "__device__ int twice(int x) { return 2 * x; }\n");
    project.write(
        "demo/CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.24)\nproject(demo CXX CUDA)\nadd_library(demo a.cu b.cu)\n\
         set_target_properties(demo PROPERTIES CUDA_SEPARABLE_COMPILATION ON)\n\
         target_compile_options(demo PRIVATE -lineinfo)\ninstall(TARGETS demo)\n",
    );
    with_cuda(
        &project,
        "[project]\ngpu-archs = [\"sm_90\", \"compute_80\", \"gfx90a\"]\n\
         [deps.demo]\npath = \"demo\"\nneeds = [\"cuda\"]\nlinkage = \"static\"\n",
    );
    project.run("repro --offline").ok().says("reproducible");

    let sdk = project.read("third_party.toolchain.lock");
    let lock = pin(&project).read("third_party.toolchain.lock").replace("schema = 1", "schema = 2");
    project.write("third_party.toolchain.lock", lock + &sdk[sdk.find("[[sdk]]").unwrap()..]);
    project.with_crates().run("build --offline").ok();
    assert_eq!(tool(Command::new(project.path("target/release/app")).env_clear()), "14! static\n");
    assert!(is_guarded(&project, "libdemo.a", "demo_value"));
    project.run("audit").ok().prints("gpu lib/libdemo.a: compute_80 sm_90\n");
    project
        .run("sbom --offline")
        .ok()
        .prints("\"version\": \"12.9.86\"")
        .prints("LicenseRef-NVIDIA-End-User-License-Agreement")
        .prints("libcudart_static.a is statically linked into each program that links demo");
}

#[test]
fn make_gets_the_toolkit_and_the_architectures_and_the_stub_serves_only_the_link() {
    let project = Project::new();
    project.write("demo/a.cu", "#include <cuda.h>\n__global__ void kernel() {}\nextern \"C\" int demo_value() { return cuInit(0); }\n");
    project
        .write("demo/main.c", "int demo_value(void);\nint main(void) { return demo_value(); }\n");
    project.write(
        "demo/Makefile",
        "libdemo.so: a.cu\n\t$(CUDA_HOME)/bin/nvcc $(ARCH) -shared -o $@ a.cu -lcuda\n\t$(CC) main.c -L. -ldemo -o main\n",
    );
    with_cuda(
        &project,
        "[deps.demo]\npath = \"demo\"\nneeds = [\"cuda\"]\nmake.vars.ARCH = \"-arch=native\"\n",
    );
    project
        .run("deps --offline")
        .fails()
        .says("-arch=native builds for this machine's GPU")
        .says("hint: name the architectures in `gpu-archs`");
    project.replace("third_party.toml", "-arch=native", "{gpu.gencode}");
    project.run("deps --offline").fails().says("`{gpu.gencode}` has no architecture to name");
    project
        .append("gpu-archs = [\"native\"]\n")
        .run("deps --offline")
        .fails()
        .says("`native` differs from machine to machine");
    project.replace("third_party.toml", "native", "sm_90a");
    project.run("deps --offline --remote-cache ../remote --push").ok();
    let dynamic = readelf("-d", &project.prefix().join("lib/libdemo.so"));
    assert!(dynamic.contains("[libcuda.so.1]") && !dynamic.contains("stubs"), "{dynamic}");
    project.run("audit").ok().prints("gpu lib/libdemo.so: sm_90a\n");
    project
        .run("sbom")
        .ok()
        .prints("libcudart_static.a is statically linked into lib/libdemo.so of demo");
    let pushed = tool(Command::new("find").arg(project.top.join("remote")).args(["-type", "f"]));
    let lock = project.read("third_party.toolchain.lock");
    assert!(
        !pushed.is_empty()
            && pushed.lines().all(|file| !lock.contains(file.rsplit('/').next().unwrap())),
        "{pushed}"
    );
    project.with_crates().run("deps --offline").ok();
    project.cargo("build --quiet --package app").ok();
    assert!(!readelf("-d", &project.path("target/debug/app")).contains("stubs"));
}

#[test]
fn a_gcc_that_is_too_new_is_refused_before_anything_builds() {
    let project = Project::demo(
        "[deps.cuda]\nprebuilt = { root = \"cuda\", headers = [\"crt/host_config.h\"] }\n[deps.user]\npath = \"user\"\nneeds = [\"cuda\", \"demo\"]\n",
    );
    project.script("cuda/bin/nvcc", "exit 1");
    project.write("cuda/include/crt/host_config.h", "#if __GNUC__ > 4\n#error\n#endif\n");
    project.write("cuda/include/cuda_runtime_api.h", "#define CUDART_VERSION  7050\n");
    project.write("user/a.cu", "");
    project.run("deps --offline").fails().never_says("building").error(
        "
        error: user: GCC [..] is too new for the nvcc of CUDA 7.5, which accepts up to GCC 4
        hint: set `cxx = \"g++-4\"` for this dependency, pin `gcc = \"4\"` in `[toolchain]`, or take a newer toolkit",
    );
}

#[test]
fn a_project_that_wants_a_toolkit_gets_the_lines_to_add() {
    for (file, text) in [
        ("CMakeLists.txt", "cmake_minimum_required(VERSION 3.24)\nproject(demo CUDA)\n"),
        ("meson.build", "project('demo', 'cuda')\n"),
        ("Makefile", "libdemo.so:\n\tnvcc -shared a.cu -o $@\n"),
    ] {
        let project = Project::new();
        project.write(format!("demo/{file}"), text).manifest("[deps.demo]\npath = \"demo\"\n");
        project.run("deps --offline").fails().says("add `[deps.cuda]` with `prebuilt.conda = [");
    }
}

#[test]
fn a_hip_kernel_links_into_rust_and_is_reproducible() {
    let project = Project::new();
    project.write(
        "demo/a.cpp",
        "#include <hip/hip_runtime.h>\nnamespace { __global__ void kernel(int *p) { *p = 1; } }\n\
         extern \"C\" void demo_launch(int *p) { kernel<<<1, 1>>>(p); }\nextern \"C\" int demo_value() { return __HIP__; }\n",
    );
    project
        .write("demo/Makefile", "libdemo.a: a.cpp\n\t$(CXX) -c $(abspath a.cpp)\n\tar rc $@ a.o\n");
    project.manifest(&format!(
        "[project]\ngpu-archs = [\"sm_90\", \"gfx90a\"]\n{ROCM}[deps.demo]\npath = \"demo\"\nneeds = [\"rocm\"]\n\
         cxx = \"{{deps.rocm.root}}/bin/hipcc\"\nlinkage = \"static\"\n"
    ));
    project.run("repro --offline").ok().says("reproducible");
    project.with_crates().run("deps --offline").ok();
    assert_eq!(app_prints(&project), "1 static\n");
    assert!(is_guarded(&project, "libdemo.a", "demo_value"));
    project.run("audit").ok().prints("gpu lib/libdemo.a: gfx90a\n");
}

#[test]
fn a_copied_toolkit_gives_its_runtime_to_c_code_and_to_the_package_and_never_its_stub() {
    let project = Project::new();
    project.write("demo/a.c", "#include <cuda_runtime_api.h>\nint demo_value(void) { return cudaGetErrorName(0)[0] == 'c'; }\n");
    let rules = "libdemo.a: a.o\n\tar rc $@ a.o\ninstall:\n\tinstall -D libdemo.a $(DESTDIR)$(PREFIX)/lib/libdemo.a\n";
    let copying = "\tcp $(CUDA_HOME)/lib64/stubs/libcuda.so $(DESTDIR)$(PREFIX)/lib/libcuda.so.1\n";
    with_cuda(
        &project,
        "prebuilt.copy = true\n[project]\nname = \"app\"\nversion = \"1.0.0\"\nlicense = \"MIT\"\n\
         [deps.demo]\npath = \"demo\"\nneeds = [\"cuda\"]\nlinkage = \"static\"\n",
    );
    project.write("demo/Makefile", format!("{rules}{copying}"));
    project.run("deps --offline").fails().says("lib/libcuda.so.1 is the stub that cuda has");
    project.write("demo/Makefile", rules).with_crates().run("deps --offline").ok();
    assert_eq!(app_prints(&project), "1 static\n");

    project.replace("third_party.toml", "prebuilt.copy = true\n", "");
    project.run("package --offline -p inference --format rpm --dist dist").ok();
    let ask = |question: &str| tool(project.program("sh").args(["-c", question]));
    assert!(ask("rpm -qp --qf '%{LICENSE}' dist/*.rpm").contains("LicenseRef-NVIDIA"));
    project.run("package --offline -p inference --dist dist").ok();
    let described = ask("tar -xOf dist/*.tar.gz --wildcards '*/demo.pc'");
    assert!(described.contains("-lcudart_static -ldl"), "{described}");
    let licence = ask("tar -xOf dist/*.tar.gz --wildcards '*share/licenses/cuda/*cudart-static/*'");
    assert!(licence.contains("NVIDIA"), "{licence}");
}
