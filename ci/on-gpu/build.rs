fn main() {
    underpin_link::link("squares-shared");
    underpin_link::link("squares-static");
    // NCCL also installs a static library, and the shared one is to be tried.
    underpin_link::link_only("nccl", &["nccl"]);
}
