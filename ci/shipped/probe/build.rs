fn main() {
    underpin_link::link("survey");
    underpin_link::rpath();
}
