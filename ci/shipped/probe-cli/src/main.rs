fn main() {
    probe::probe_report();
}
