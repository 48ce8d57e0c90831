fn main() {
    underpin_link::link("squares-shared");
    underpin_link::link("squares-static");
    underpin_link::link("nccl");
}
