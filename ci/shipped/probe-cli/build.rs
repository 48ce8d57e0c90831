fn main() {
    underpin_link::rpath();
}
