fn main() {
    for name in ["rdma-core", "liburing", "xxhash"] {
        underpin_link::link(name);
    }
    // This also links fmt, which spdlog requires, and gives the defines that spdlog was built with.
    let spdlog = underpin_link::link("spdlog");
    println!("cargo::rerun-if-changed=src/log.cpp");
    let mut build = cc::Build::new();
    build.cpp(true).file("src/log.cpp").includes(spdlog.include_dirs()).flags(spdlog.cflags());
    build.compile("log");
}
